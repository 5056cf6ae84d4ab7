//! The styles, scripts and icon, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use xxhash_rust::xxh3::Xxh3;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLES: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/controls.css"),
    include_str!("../assets/content.css"),
    include_str!("../assets/figures.css"),
);

/// Name, type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("console.css", "text/css; charset=utf-8", STYLES),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("console.js", SCRIPT, include_str!("../assets/console.js")),
    ("builder.js", SCRIPT, include_str!("../assets/builder.js")),
    ("editor.js", SCRIPT, include_str!("../assets/editor.js")),
    ("live.js", SCRIPT, include_str!("../assets/live.js")),
    ("page.js", SCRIPT, include_str!("../assets/page.js")),
];

/// Changes with the files, so that browsers may keep them for good.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Xxh3::new();
    FILES.iter().for_each(|(_, _, text)| hash.update(text.as_bytes()));
    format!("{:x}", hash.digest())
});

pub fn url(file: &str) -> String {
    format!("/assets/{}/{file}", *VERSION)
}

pub async fn serve(Path((version, file)): Path<(String, String)>) -> Response {
    let Some((_, kind, text)) = FILES.iter().find(|(name, ..)| *name == file) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // During an upgrade, the page may have come from a node of another release.
    let caching = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    let headers =
        [(header::CONTENT_TYPE, *kind), (header::CACHE_CONTROL, caching), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, *text).into_response()
}

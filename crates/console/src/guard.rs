//! What surrounds every page: the refusal of cross-site requests, error pages, and the headers that confine a page.

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tickring_api::{Error, Refusal};

use crate::cookies::NOTICE;
use crate::page::Page;
use crate::visit::{Failure, render};
use crate::{Console, links};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, browsers would leave the origin out of our own posts.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(console): State<Console>, mut request: Request, next: Next) -> Response {
    let page = Page::new(&console, &request);
    let mut response = if request.method().is_safe() || is_from_own_page(&request) {
        request.extensions_mut().insert(page.clone());
        next.run(request).await
    } else {
        let message = page.t("The request came from another site, so nothing was changed.");
        Failure(Refusal::Forbidden.because(message)).into_response()
    };
    if let Some(error) = response.extensions_mut().remove::<Error>() {
        response = explain(&page, &error);
    }
    if page.notice.is_some() && !response.status().is_redirection() {
        console.cookies.write(&mut response, NOTICE, "");
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// No page can forge either header. Browsers send `Sec-Fetch-Site` only by HTTPS or to loopback, and `Origin` with
/// every post.
fn is_from_own_page(request: &Request) -> bool {
    let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    if let Some(site) = text("sec-fetch-site") {
        return site == "same-origin";
    }
    let host = request.uri().authority().map(|authority| authority.as_str()).or(text("host"));
    let origin = text("origin").and_then(|origin| origin.split_once("://"));
    origin.zip(host).is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    page: &'a Page,
    title: &'a str,
    message: &'a str,
}

fn explain(page: &Page, error: &Error) -> Response {
    let title = match error.refusal {
        Refusal::Unauthenticated => {
            let sign_in = links::to("/sign-in", &[("back", page.here.as_str())]);
            return (StatusCode::SEE_OTHER, [(header::LOCATION, sign_in)]).into_response();
        }
        Refusal::Forbidden => page.t("Not allowed"),
        Refusal::NotFound => page.t("Not found"),
        Refusal::Invalid | Refusal::Conflict | Refusal::TooLarge => page.t("That cannot be done"),
        Refusal::Unavailable => page.t("Not available just now"),
        Refusal::Internal => page.t("Something went wrong"),
    };
    (error.refusal.http_status(), render(&ErrorPage { page, title, message: &error.message })).into_response()
}

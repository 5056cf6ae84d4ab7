//! Each crate knows only what `docs/architecture.md` lets it know.

use std::process::Command;

use serde_json::Value;

/// Without the `tickring-` in front. Tests may use more, and only they may use `testkit`.
const MAY_USE: &[(&str, &[&str])] = &[
    ("schedule", &[]),
    ("proto", &["tonic-prost-build"]),
    ("testkit", &[]),
    ("tonic-prost-build", &[]),
    ("model", &["schedule", "proto"]),
    ("engine", &["schedule", "model"]),
    ("simulator", &["schedule", "model", "engine"]),
    ("store", &["schedule", "proto", "model"]),
    ("cluster", &["model"]),
    ("targets", &["proto", "model"]),
    ("node", &["schedule", "proto", "model", "engine", "store", "cluster", "targets", "tonic-prost-build"]),
    ("api", &["schedule", "proto", "model", "store", "targets", "node"]),
    ("console", &["schedule", "proto", "model", "api"]),
    ("client", &["proto", "model", "targets"]),
    ("import", &["schedule", "proto", "model"]),
    (
        "tickring",
        &[
            "schedule", "proto", "model", "engine", "store", "cluster", "targets", "node", "api", "console", "client",
            "import",
        ],
    ),
];

/// These do no I/O, which is what lets the simulator run them.
const PURE: [&str; 4] = ["schedule", "model", "engine", "simulator"];
const IO_LIBRARIES: [&str; 6] = ["tokio", "hyper", "tonic", "sqlx", "redis", "etcd-client"];

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("tickring-")
}

#[test]
fn crates_depend_only_on_those_that_they_may() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).expect("cargo metadata answers");
    let (mut edges, mut forbidden) = (0, Vec::new());
    for package in metadata["packages"].as_array().unwrap() {
        let from = short_name(package);
        let (_, allowed) =
            MAY_USE.iter().find(|(name, _)| *name == from).unwrap_or_else(|| panic!("{from} has no row"));
        for dependency in package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev") {
            let (to, is_ours) = (short_name(dependency), dependency["path"].is_string());
            edges += usize::from(is_ours);
            if is_ours && !allowed.contains(&to) || PURE.contains(&from) && IO_LIBRARIES.contains(&to) {
                forbidden.push(format!("{from} -> {to}"));
            }
        }
    }
    assert!(edges > 0);
    assert_eq!(forbidden, [""; 0]);
}

//! Sessions, roles and cross-site requests, by plain HTTP.

use std::process::Command;

use tickring_testkit::{Server, free_port, http};

use crate::harness::{Node, TOKEN, wait_for};

const OWN_PAGE: (&str, &str) = ("sec-fetch-site", "same-origin");

fn status(port: u16, method: &str, path: &str, headers: &[(&str, &str)]) -> u16 {
    http(port, method, path, headers, "").unwrap().status().as_u16()
}

/// The cookie that the answer sets, if any.
fn cookie(port: u16, method: &str, path: &str, body: &str) -> Option<String> {
    let response = http(port, method, path, &[OWN_PAGE], body).unwrap();
    Some(response.headers().get("set-cookie")?.to_str().unwrap().split(';').next()?.to_owned())
}

fn session(node: &Node, token: &str) -> Option<String> {
    cookie(node.port, "POST", "/sign-in", &format!("token={}", token.trim()))
}

#[test]
fn a_cross_site_post_changes_nothing() {
    let node = Node::lone(&[]);
    node.apply("{name: a, handler: h}");
    let cookie = session(&node, TOKEN).unwrap();
    let pause = |header| status(node.port, "POST", "/job/pause?name=a", &[("cookie", &cookie), header]);
    for header in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://elsewhere.test"),
        ("origin", "null"),
        ("accept", "*/*"),
    ] {
        assert_eq!(pause(header), 403, "{header:?}");
    }
    assert_eq!(status(node.port, "GET", "/v1/jobs", &[("cookie", &cookie)]), 401);
    assert_ne!(node.json(&["jobs"])[0]["paused"], true);
    let origin = node.url();
    assert_eq!(pause(("origin", &origin)), 303);
    assert_eq!(node.json(&["jobs"])[0]["paused"], true);
}

#[test]
fn a_session_has_its_token_s_role_and_ends_with_it() {
    let node = Node::lone(&[]);
    node.apply("{name: a, handler: h}");
    assert_eq!(session(&node, "wrong"), None);
    let cookie = session(&node, &node.cli(&["token", "create", "reader", "--role", "viewer"]).ok()).unwrap();
    let visit = |method, path, cookie: &str| status(node.port, method, path, &[("cookie", cookie), OWN_PAGE]);
    assert_eq!(visit("GET", "/job?name=a", &cookie), 200);
    assert_eq!(visit("POST", "/job/pause?name=a", &cookie), 403);

    // These letters are the session's end.
    let mut prolonged = cookie.clone();
    let at = prolonged.find("AAAA").unwrap();
    prolonged.replace_range(at..at + 4, "AAAB");
    assert_eq!(visit("GET", "/job?name=a", &prolonged), 303);

    node.cli(&["token", "revoke", "reader"]).ok();
    assert_eq!(visit("GET", "/job?name=a", &cookie), 303);
    assert!(!node.process.log().contains("/sign-in"));
}

#[test]
fn a_terminal_is_given_a_link_that_works_once() {
    let (mut terminal, port) = (Server::new(), free_port());
    let serve = format!("exec \"$BINARY\" serve --data-dir data --listen 127.0.0.1:{port}");
    let mut command = Command::new("script");
    command.args(["--quiet", "--flush", "--command", &serve, "/dev/null"]).current_dir(terminal.folder());
    command.env_clear().env("BINARY", env!("CARGO_BIN_EXE_tickring")).env("HOME", terminal.folder());
    terminal.start(command);
    let path = wait_for("the link", || {
        let log = terminal.log();
        Some(log[log.find("/sign-in?code=")?..].split_once('\r')?.0.to_owned())
    });
    let session = cookie(port, "GET", &path, "").unwrap();
    assert_eq!(status(port, "GET", "/editor", &[("cookie", &session)]), 200);
    assert_eq!(cookie(port, "GET", &path, ""), None);
}

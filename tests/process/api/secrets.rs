//! What must never be shown.

use serde_json::{Value, json};

use super::{call, check_refused, get, new_token, rest};
use crate::harness::{Answer, Node, Sink, TOKEN, run};

const SECRET: &str = "c0rrect-h0rse-battery";

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn a_secret_reaches_its_target_and_nothing_else() {
    let (mut node, sink) = (Node::lone(&[]), Sink::start());
    // A careless target quotes the credential that it refuses.
    sink.answer_with(|fire| Answer { body: format!("bad {:?}", fire.headers["authorization"]), ..Answer::status(401) });
    run(&mut node.command(&["secret", "set", "KEY"]), &format!("{SECRET}\n")).ok();
    let job =
        json!({"http": {"url": sink.url("/?key=${secret.KEY}"), "headers": {"authorization": "Bearer ${secret.KEY}"}}});
    rest(&node, "PUT", "/v1/namespaces/default/jobs/call", job.clone());
    rest(&node, "PUT", "/v1/namespaces/default/jobs/broken", json!({"http": {"url": "${secret.KEY}"}}));
    rest(&node, "PUT", "/v1/namespaces/other/jobs/call", job);

    let mut shown = String::new();
    for (namespace, name) in [("default", "call"), ("default", "broken"), ("other", "call")] {
        let ran = node.cli(&["run", name, "--namespace", namespace, "--wait", "--json"]);
        shown += &ran.stdout;
        shown += &ran.failure();
    }
    let fires = sink.fires();
    assert_eq!(fires.len(), 1, "another namespace has no such secret");
    assert_eq!(fires[0].headers["authorization"], format!("Bearer {SECRET}"));
    assert!(shown.contains("bad "), "{shown}");

    for path in [
        "/v1/export",
        "/v1/runs",
        "/v1/audit",
        "/v1/secrets",
        "/v1/overview",
        "/v1/jobs?with_status=true&recent_runs=5",
        "/metrics",
    ] {
        shown += &get(&node, path).to_string();
    }
    for bad in [json!({"value": [SECRET]}), json!({"value": SECRET.repeat(9_999)}), json!(SECRET)] {
        let (status, error) = call(&node, TOKEN, "PUT", "/v1/namespaces/default/secrets/KEY", &bad);
        assert!(status >= 400);
        shown += &error.to_string();
    }
    let token = new_token(&node, "ci", "viewer", &[]);
    node.stop();
    shown += &node.process.log();
    let mut files = 0;
    for hidden in [SECRET, TOKEN, &token] {
        assert!(!shown.contains(hidden), "{hidden} is in {shown}");
        for path in std::fs::read_dir(node.folder().join("data"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file())
        {
            files += 1;
            assert!(!holds(&std::fs::read(&path).unwrap(), hidden), "{hidden} is in {}", path.display());
        }
    }
    assert!(files > 0);
}

#[test]
fn a_viewer_sees_no_literal_credential_and_its_export_cannot_be_applied() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let url = sink.url(&format!("/path?token={SECRET}")).replace("//", &format!("//ann:{SECRET}@"));
    let headers = json!({"x-billing": SECRET, "content-type": "text/plain", "authorization": "Bearer ${secret.KEY}"});
    let jobs = json!([
        {"name": "call", "http": {"url": url, "headers": headers}},
        {"name": "shell", "command": "true", "env": {"DB_PASSWORD": SECRET, "MODE": "full"}},
    ]);
    rest(
        &node,
        "POST",
        "/v1/apply",
        json!({"jobs": jobs, "alerts": [{"name": "ops", "health": false, "webhook": sink.url(&format!("/{SECRET}"))}]}),
    );

    let viewer = new_token(&node, "viewer", "viewer", &[]);
    let view = |path| call(&node, &viewer, "GET", path, &Value::Null).1;
    for path in [
        "/v1/export",
        "/v1/jobs",
        "/v1/resources",
        "/v1/namespaces/default/jobs/call",
        "/v1/namespaces/default/jobs/shell/status",
    ] {
        let seen = view(path).to_string();
        assert!(seen.contains("[hidden]") && !seen.contains(SECRET), "{path}: {seen}");
        assert!(get(&node, path).to_string().contains(SECRET), "{path}");
    }
    let jobs = &view("/v1/export")["jobs"];
    let headers =
        json!({"x-billing": "[hidden]", "content-type": "text/plain", "authorization": "Bearer ${secret.KEY}"});
    assert_eq!((&jobs[0]["http"]["headers"], &jobs[1]["env"]["MODE"]), (&headers, &json!("full")));
    check_refused(call(&node, TOKEN, "POST", "/v1/apply", &json!({"jobs": jobs})), 400, "a viewer's copy");
}

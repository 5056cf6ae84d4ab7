//! Other people's clients, and the manual's examples as they are printed.

use std::process::Command;

use serde_json::json;
use tickring_testkit::{Certificates, find_program};

use super::{get, new_token, rest};
use crate::harness::{Node, Sink, TOKEN, run, wait_until};

const MANUAL: &str = include_str!("../../../docs/api.md");

/// Runs the manual's example for `program`, with only the ports changed.
fn follow_manual(program: &str, node: &Node, sink: &Sink) -> String {
    find_program(program, &[], program);
    let example =
        MANUAL.split("```sh\n").find(|block| block.starts_with(program)).unwrap().split("```").next().unwrap();
    let example = example.replace(":7420", &format!(":{}", node.port)).replace(":8080", &format!(":{}", sink.port));
    run(Command::new("sh").args(["-c", &example]).env("TICKRING_TOKEN", TOKEN).env("no_proxy", "*"), "").ok()
}

#[test]
fn grpcurl_and_curl_register_jobs_as_the_manual_shows() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    assert!(follow_manual("grpcurl", &node, &sink).contains("\"created\""));
    assert_eq!(sink.wait_for("a fire", |fire| fire.path == "/hello").job, "default/hello");
    follow_manual("curl", &node, &sink);
    assert_eq!(get(&node, "/v1/namespaces/billing/jobs/nightly-report")["zone"], "Asia/Shanghai");
}

#[test]
fn the_listener_speaks_tls_to_both_faces() {
    let certificates = Certificates::generate();
    let [ca, cert, key] = [&certificates.ca, &certificates.cert, &certificates.key].map(|path| path.to_str().unwrap());
    let mut node = Node::new("lone", &["--tls-cert", cert, "--tls-key", key]);
    node.launch();
    let url = format!("https://localhost:{}", node.port);
    wait_until("gRPC over TLS", || node.cli(&["jobs", "--url", &url, "--ca", ca]).succeeded());

    let bearer = format!("authorization: Bearer {TOKEN}");
    for version in ["--http1.1", "--http2"] {
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--noproxy", "*", version, "--cacert", ca, "-H", &bearer, &format!("{url}/v1/caller")]);
        assert_eq!(run(&mut curl, "").json()["name"], "admin");
    }
    assert!(node.cli(&["jobs", "--url", &url]).failure().contains("certificate"));
    assert!(node.cli(&["jobs"]).failure().contains("cannot reach"));
}

/// Generated jobs can call nothing: their token has one namespace, whose only host is this test's sink, and it can
/// neither lift that limit nor run a command on the node.
#[test]
fn schemathesis_passes_the_openapi_document() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    rest(&node, "PUT", "/v1/namespaces/fuzz", json!({"allowed_hosts": [format!("127.0.0.1:{}", sink.port)]}));
    let limited = new_token(&node, "the schemathesis run", "admin", &["fuzz"]);
    let cluster_wide = "^(SetNamespace|DrainNode|UndrainNode|SwitchDatacenter|ListDatacenters|ListNodes)$";
    // It would find its own token in the list, and revoke it.
    schemathesis(
        &node,
        &limited,
        &["--exclude-operation-id-regex", &format!("{cluster_wide}|^ListTokens$|^GetCaller$")],
    );

    // These need an admin of everything, so they get a node on which no job can be made.
    schemathesis(
        &Node::lone(&[]),
        TOKEN,
        &["--include-operation-id-regex", &format!("{cluster_wide}|^ListTokens$|^GetCaller$")],
    );
}

fn schemathesis(node: &Node, token: &str, filter: &[&str]) {
    let mut command = Command::new(find_program("schemathesis", &[], "schemathesis from PyPI"));
    command.current_dir(node.folder()).env("no_proxy", "*");
    command.arg("--config-file").arg(node.write("schemathesis.toml", include_str!("schemathesis.toml")));
    command.args(["run", &format!("{}/openapi.json", node.url()), "-H", &format!("Authorization: Bearer {token}")]);
    let ran = run(command.args(["--checks", "all", "--seed", "1", "--max-examples", "10"]).args(filter), "");
    assert!(ran.succeeded(), "{}{}", ran.stdout, ran.stderr);
}

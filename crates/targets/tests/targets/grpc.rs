//! Calls to Python's grpcio.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::{Value, json};
use tickring_model::Verdict;
use tickring_testkit::{Certificates, Sink, free_port, wait_until};

use crate::node::{Node, job};
use crate::servers::{grpcio, sources};
use crate::tls;

fn billing() -> FileDescriptorSet {
    protox::compile(["billing.proto"], [sources()]).unwrap()
}

fn call(port: u16, method: &str, body: Value) -> Value {
    json!({"grpc": {"address": format!("127.0.0.1:{port}"), "method": format!("billing.Billing/{method}"), "body": body}})
}

fn with(mut spec: Value, field: &str, value: impl Into<Value>) -> Value {
    spec["grpc"][field] = value.into();
    spec
}

#[test]
fn a_call_is_typed_by_either_version_of_reflection() {
    for version in ["v1", "v1alpha"] {
        let (node, port) = (Node::new(), free_port());
        let _server = grpcio(port, &billing().encode_to_vec(), &[version]);
        let body =
            json!({"id": u64::MAX, "customer": "张三😀", "lines": [{"cents": i64::MIN}], "due": "${scheduled_at}"});
        let reply = r#"{"id":"18446744073709551615","customer":"张三😀","lines":[{"cents":"-9223372036854775808"}],"due":"2027-03-01T17:00:00Z"}"#;
        assert_eq!(node.check(call(port, "Echo", body), Verdict::Succeeded, reply).status, Some(0));
        node.send(&job(call(port, "Echo", json!({}))), 300);
        node.expect(300, Verdict::Succeeded);
        assert_eq!(node.targets.connections(), 1);
    }
}

#[test]
fn metadata_deadlines_and_statuses_cross_over() {
    let (node, port) = (Node::new(), free_port());
    let _server = grpcio(port, &billing().encode_to_vec(), &["v1alpha"]);
    node.set_secret("TOKEN", "hunter2");
    let spec = with(call(port, "Metadata", json!({})), "metadata", json!({"Authorization": "Bearer ${secret.TOKEN}"}));
    let labels = serde_json::from_str::<Value>(&node.run(spec).reply).unwrap()["labels"].take();
    assert_eq!((&labels["authorization"], &labels["deadline"]), (&json!("Bearer [secret]"), &json!("300.0")));
    assert_eq!((&labels["tickring-job"], &labels["tickring-attempt"]), (&json!("billing/report"), &json!("1")));

    let fail = |code: i32| call(port, "Fail", json!({"id": code, "customer": "余额不足"}));
    assert_eq!(node.check(fail(3), Verdict::Fatal, "INVALID_ARGUMENT: 余额不足").status, Some(3));
    node.check(fail(13), Verdict::Failed, "INTERNAL");
    node.check(fail(14), Verdict::NotTaken, "UNAVAILABLE");
    node.check(json!({"grpc": fail(14)["grpc"], "delivery": "at_most_once"}), Verdict::Failed, "UNAVAILABLE");
    node.send(&job(json!({"grpc": call(port, "Hang", json!({}))["grpc"], "timeout": "200"})), 20);
    node.expect(20, Verdict::TimedOut);
}

#[test]
fn bad_input_is_named_and_a_bad_reply_fails_that_attempt_only() {
    let (node, port) = (Node::new(), free_port());
    let _server = grpcio(port, &billing().encode_to_vec(), &["v1alpha"]);
    let refused = |spec, words| node.check(spec, Verdict::Fatal, words);
    refused(call(port, "Eco", json!({})), "grpc.method: billing.Billing has no method Eco; it has Echo, Metadata");
    refused(call(port, "Watch", json!({})), "only unary methods can be called");
    refused(
        with(call(port, "", json!({})), "method", "no.Such/Echo"),
        "grpc.method: the server has no service no.Such",
    );
    refused(call(port, "Echo", json!({"client": 1})), "unrecognized field name 'client'");
    refused(
        call(port, "Echo", json!({"lines": [{"cents": true}]})),
        "grpc.body.lines[0].cents does not fit billing.Invoice",
    );
    for (kind, words) in [("huge", "over the limit of 4 MiB"), ("deep", "recursion limit"), ("cut", "buffer underflow")]
    {
        let outcome = node.check(call(port, "Garble", json!({"customer": kind})), Verdict::Failed, words);
        assert!(outcome.reply.starts_with("the reply cannot be read: "));
    }
    node.check(call(port, "Echo", json!({})), Verdict::Succeeded, "{}");

    let not_grpc = Sink::start();
    node.check(call(not_grpc.port, "Echo", json!({})), Verdict::Failed, "it has no gRPC status");
}

#[test]
fn a_server_that_restarts_with_changed_types_is_followed() {
    let (node, port, mut types) = (Node::new(), free_port(), billing());
    let server = grpcio(port, &types.encode_to_vec(), &["v1"]);
    node.check(call(port, "Echo", json!({"lines": [{"cents": 1}]})), Verdict::Succeeded, "cents");
    drop(server);
    wait_until("the server's end to be seen", || node.targets.connections() == 0);

    let field = &mut types.file.iter_mut().find(|file| file.name() == "money.proto").unwrap().message_type[0].field[0];
    (field.name, field.json_name) = (Some("fen".into()), Some("fen".into()));
    let _server = grpcio(port, &types.encode_to_vec(), &["v1"]);
    node.check(call(port, "Echo", json!({"lines": [{"fen": 1}]})), Verdict::Succeeded, "fen");
}

#[test]
fn a_descriptor_set_serves_without_reflection_over_mutual_tls() {
    let (node, port, certificates) = (Node::new(), free_port(), Certificates::generate());
    let [ca, cert, key] = [&certificates.ca, &certificates.cert, &certificates.key].map(|file| file.to_str().unwrap());
    let _server = grpcio(port, &billing().encode_to_vec(), &["none", ca, cert, key]);
    tls::set_secrets(&node, &certificates);
    let spec = with(call(port, "Echo", json!({"id": 1})), "tls", tls::mutual());
    node.check(spec.clone(), Verdict::Fatal, "the server has no reflection: give the job a descriptor_set");

    let spec = with(spec, "descriptor_set", STANDARD.encode(billing().encode_to_vec()));
    node.check(with(spec.clone(), "tls", tls::trusting()), Verdict::NotTaken, "cannot connect to");
    let addresses = json!({"east": format!("127.0.0.1:{}", free_port()), "west": format!("grpcs://localhost:{port}")});
    node.check(with(with(spec, "address", ""), "by_datacenter", addresses), Verdict::Succeeded, r#"{"id":"1"}"#);
}

#[test]
fn a_burst_that_outruns_the_server_all_succeeds() {
    let (node, port) = (Node::new(), free_port());
    let _server = grpcio(port, &billing().encode_to_vec(), &["v1"]);
    node.send(&job(call(port, "Echo", json!({}))), 4000);
    node.expect(4000, Verdict::Succeeded);
}

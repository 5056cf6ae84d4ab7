//! Traces and logs, as other programs read them.

use serde_json::Value;

use crate::harness::*;

#[test]
fn a_runs_attempts_are_one_trace_that_continues_into_the_target() {
    let (target, collector) = (Sink::start(), Sink::start());
    target.answer_with(|fire| Answer::status(if fire.attempt == 1 { 500 } else { 200 }));
    let node = Node::lone(&["--otlp", &collector.url("/")]);
    node.apply(&format!("{{name: bill, http: {{url: {}}}, retry: {{attempts: 2, backoff: 10ms}}}}", target.url("/")));
    node.cli(&["run", "bill", "--wait"]).ok();

    let spans = wait_for("both spans", || {
        let exports = collector.fires().into_iter().filter(|post| post.path == "/v1/traces");
        let exports = exports.map(|post| serde_json::from_slice::<Value>(&post.body).unwrap());
        let spans: Vec<_> = exports
            .flat_map(|it| it["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone())
            .collect();
        (spans.len() == 2).then_some(spans)
    });
    assert_eq!(spans[0]["traceId"], spans[1]["traceId"]);
    assert_eq!([&spans[0]["status"]["code"], &spans[1]["status"]["code"]], [2, 1]);
    for (span, fire) in spans.iter().zip(target.fires()) {
        let [trace, id] = ["traceId", "spanId"].map(|key| span[key].as_str().unwrap());
        assert_eq!(fire.headers["traceparent"], format!("00-{trace}-{id}-01"));
        assert_eq!(span["name"], "default/bill");
    }
}

#[test]
fn json_logs_have_an_object_on_every_line() {
    let mut node = Node::lone(&["--log-format", "json", "--allow-commands"]);
    node.apply(r#"{name: "two \"words\"", command: "printf 'a\\nb\\033[2J'"}"#);
    node.cli(&["run", "two \"words\"", "--wait"]).ok();
    node.stop();
    let lines: Vec<Value> = node.process.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(
        lines.iter().any(|line| line["message"] == "command ended" && line["job"] == "default/two \"words\""),
        "{lines:?}"
    );
}

//! "Why did it not run?"

use serde_json::{Value, json};

use super::{apply, job, start};
use crate::harness::{Answer, Node, Sink, epoch_ms, now_ms, rfc3339, wait_until};

#[track_caller]
fn check(node: &Node, name: &str, at: &str, verdict: &str, words: &str) {
    let why = node.json(&["why", name, "--at", at]);
    assert!(why["verdict"] == verdict && why["explanation"].as_str().unwrap().contains(words), "{why:#}");
}

fn instant(run: &Value) -> &str {
    run["scheduled_at"].as_str().unwrap()
}

#[test]
fn the_definition_explains_a_time_that_has_no_run() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let daily = json!({"cron": "0 9 * * *", "zone": "Asia/Shanghai", "calendars": ["cn"], "start_at": "2098-06-01", "end_at": "2099-06-01"});
    let jobs =
        [job(&sink, "daily", daily), job(&sink, "manual", json!({})), job(&sink, "child", json!({"after": ["daily"]}))];
    node.apply(&json!({"calendars": [{"name": "cn", "dates": ["2099-01-01"]}], "jobs": jobs}).to_string());

    check(&node, "daily", "2020-01-01 09:00", "not_created", "not yet created");
    check(&node, "daily", "2099-01-01 09:00", "excluded", "the calendar \"cn\"");
    check(&node, "daily", "2099-01-02 09:00", "future", "still to come");
    check(
        &node,
        "daily",
        "2099-01-02 08:00",
        "not_scheduled",
        "2098-12-31T09:00:00+08:00 and 2099-01-02T09:00:00+08:00",
    );
    check(&node, "daily", "2098-01-01 09:00", "not_scheduled", "before start_at");
    check(&node, "daily", "2099-07-01 09:00", "not_scheduled", "past end_at");
    check(&node, "manual", "2099-01-01", "not_scheduled", "only on demand");
    check(&node, "child", "2099-01-02T01:00:00Z", "blocked", "daily (no run)");
    assert!(node.cli(&["why", "daily", "--at", "teatime"]).failure().contains("teatime"));
}

#[test]
fn history_explains_a_fire_that_ran_was_blocked_or_waits() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|fire| if fire.job.ends_with("fails") { Answer::status(500) } else { Answer::never() });
    let each_second = |name, overlap| job(&sink, name, json!({"cron": "* * * * * *", "overlap": overlap}));
    apply(
        &node,
        [
            each_second("fails", "allow"),
            each_second("skips", "skip"),
            each_second("queues", "queue"),
            job(&sink, "asked", json!({})),
        ],
    );

    check(&node, "fails", instant(&node.wait_run("fails", "failed")), "ran", "and failed");
    check(&node, "skips", instant(&node.wait_run("skips", "skipped")), "blocked", "an earlier run had not ended");
    check(&node, "queues", instant(&node.wait_run("queues", "waiting")), "waiting", "an earlier run to end");
    start(&node, "asked");
    check(&node, "asked", instant(&node.wait_run("asked", "running")), "ran", "At the request of admin");
}

#[test]
fn a_pause_and_an_outage_are_both_accounted_for() {
    let (mut node, sink) = (Node::lone(&[]), Sink::start());
    apply(&node, [job(&sink, "a", json!({"cron": "* * * * * *", "misfire": "skip"}))]);
    let let_a_whole_second_pass = || {
        let second = (now_ms() / 1_000 + 1) * 1_000;
        wait_until("time to pass", || now_ms() > second + 2_500);
        rfc3339(second)
    };
    node.cli(&["pause", "a"]).ok();
    let paused = let_a_whole_second_pass();
    check(&node, "a", &paused, "paused", "paused by admin");
    node.cli(&["resume", "a"]).ok();
    check(&node, "a", &paused, "paused", "resumed at");

    node.stop();
    let down = let_a_whole_second_pass();
    node.start();
    wait_until("the outage to be recorded", || {
        node.runs("a")
            .iter()
            .any(|run| run["state"] == "missed" && epoch_ms(&run["scheduled_at"]) >= epoch_ms(&json!(down)))
    });
    check(&node, "a", &down, "missed", "was missed");
}

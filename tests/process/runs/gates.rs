//! Overlap, pools and `max_wait`.

use std::time::Duration;

use serde_json::json;

use super::{apply, fires_of, job, most_at_once, start, wait_state};
use crate::api::rest;
use crate::harness::{Answer, Cluster, Node, Sink, now_ms, wait_until};

#[test]
fn jobs_that_skip_never_overlap_or_stay_blocked_through_a_rolling_restart() {
    const HELD_MS: i64 = 1_300;
    let (mut cluster, sink) = (Cluster::start(3), Sink::start());
    sink.answer_with(|_| Answer::ok_after(Duration::from_millis(HELD_MS as u64)));
    let names = Vec::from_iter((0..20).map(|number| format!("job-{number}")));
    apply(&cluster.nodes[0], names.iter().map(|name| job(&sink, name, json!({"every": "500ms", "overlap": "skip"}))));
    let wait_for_each = || {
        let since = now_ms();
        wait_until("each job to run again", || {
            names.iter().all(|name| fires_of(&sink, name).iter().any(|fire| fire.scheduled_ms > since))
        });
    };
    wait_for_each();
    for index in 0..3 {
        cluster.nodes[index].stop();
        cluster.revive(index);
        cluster.wait_shared_by(&[0, 1, 2]);
        wait_for_each();
    }
    for name in &names {
        assert_eq!(most_at_once(&fires_of(&sink, name), HELD_MS), 1, "{name}");
    }
    assert_eq!(cluster.nodes[0].wait_run("job-0", "skipped")["reason"], "an earlier run had not ended");
}

#[test]
fn a_pool_of_four_runs_exactly_four_across_the_cluster() {
    let (cluster, sink) = (Cluster::start(3), Sink::start());
    sink.answer_with(|_| Answer::never());
    let names = Vec::from_iter((0..12).map(|number| format!("job-{number}")));
    let jobs = Vec::from_iter(names.iter().map(|name| job(&sink, name, json!({"pool": "reports"}))));
    let node = &cluster.nodes[0];
    node.apply(&json!({"pools": [{"name": "reports", "limit": 4}], "jobs": jobs}).to_string());
    let ids = Vec::from_iter(names.iter().map(|name| start(node, name)));

    // Each call hangs until its run is cancelled, which gives its place to exactly one other.
    for ended in 0..=8 {
        wait_until("the pool to fill, and the rest to wait", || {
            let waiting = rest(node, "GET", "/v1/runs?state=waiting", json!(null));
            let waiting = waiting["runs"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|run| run["reason"] == "waiting for a place in its pool");
            assert!(sink.fires().len() <= 4 + ended, "more than four at once");
            sink.fires().len() == 4 + ended && waiting.count() == 8 - ended
        });
        node.cli(&["cancel", &sink.fires()[ended].key]).ok();
    }
    assert!(ids.iter().all(|id| sink.fires().iter().any(|fire| fire.key == *id)));
    assert!(node.cli(&["pool", "delete", "reports"]).failure().contains("job-"));
}

#[test]
fn manual_runs_skip_queue_replace_and_give_up_as_scheduled_ones_do() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|_| Answer::never());
    let impatient = job(&sink, "impatient", json!({"overlap": "queue", "max_wait": "300ms"}));
    apply(
        &node,
        ["skip", "queue", "replace"]
            .map(|overlap| job(&sink, overlap, json!({"overlap": overlap})))
            .into_iter()
            .chain([impatient]),
    );
    let twice = |name| {
        let first = start(&node, name);
        sink.wait_for("the first run", |fire| fire.key == first);
        (first, start(&node, name))
    };

    wait_state(&node, &twice("skip").1, "skipped");
    assert!(wait_state(&node, &twice("impatient").1, "missed")["reason"].as_str().unwrap().contains("max_wait"));

    let (first, second) = twice("replace");
    wait_state(&node, &first, "cancelled");
    sink.wait_for("the replacement", |fire| fire.key == second);

    let (first, second) = twice("queue");
    wait_until("it to queue", || node.json(&["attempts", &second])["reason"] == "waiting for an earlier run to end");
    assert_eq!(
        rest(&node, "GET", "/v1/namespaces/default/jobs/queue/status", json!(null))["status"]["state"],
        "blocked"
    );
    assert_eq!(fires_of(&sink, "queue").len(), 1);
    node.cli(&["cancel", &first]).ok();
    sink.wait_for("the queued run", |fire| fire.key == second);
}

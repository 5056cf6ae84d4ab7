//! `after`, `only_if_updated`, reruns and backfills.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{apply, fires_of, job, most_at_once, start, wait_state};
use crate::harness::{Answer, Cluster, Node, Sink, epoch_ms, wait_until};

const DAY_MS: i64 = 86_400_000;

fn diamond(sink: &Sink, top: Value) -> [Value; 4] {
    let after = |name, parents: &[&str]| job(sink, name, json!({"after": parents}));
    [job(sink, "top", top), after("left", &["top"]), after("right", &["top"]), after("bottom", &["left", "right"])]
}

#[test]
fn a_diamond_ends_once_for_each_instant_and_mixes_none() {
    const SLOW_MS: i64 = 900;
    let (cluster, sink) = (Cluster::start(3), Sink::start());
    // Every other instant is slow on the left, so later instants overtake it.
    let is_slow = |scheduled_ms: i64| scheduled_ms / 300 % 2 == 0;
    sink.answer_with(move |fire| {
        let held = if fire.job.ends_with("left") && is_slow(fire.scheduled_ms) { SLOW_MS } else { 0 };
        Answer::ok_after(Duration::from_millis(held as u64))
    });
    let node = &cluster.nodes[0];
    apply(node, diamond(&sink, json!({"every": "300ms", "count": 10})));
    wait_until("ten last steps", || node.runs("bottom").iter().filter(|run| run["state"] == "succeeded").count() == 10);

    let instants = |name| {
        let mut instants = Vec::from_iter(fires_of(&sink, name).iter().map(|fire| fire.scheduled_ms));
        instants.sort_unstable();
        instants
    };
    assert_eq!([instants("left"), instants("right"), instants("bottom")], [0; 3].map(|_| instants("top")));
    for left in fires_of(&sink, "left").iter().filter(|fire| is_slow(fire.scheduled_ms)) {
        let bottom = fires_of(&sink, "bottom").into_iter().find(|fire| fire.scheduled_ms == left.scheduled_ms).unwrap();
        assert!(bottom.arrived_ms >= left.arrived_ms + SLOW_MS, "it did not wait for its own parent");
    }
}

#[test]
fn a_failure_skips_what_follows_and_a_rerun_carries_on_for_the_same_instant() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|fire| Answer::status(if fire.job.ends_with("left") { 500 } else { 200 }));
    apply(&node, diamond(&sink, json!({"every": "200ms", "count": 1})));
    let (failed, skipped) = (node.wait_run("left", "failed"), node.wait_run("bottom", "skipped"));
    assert!(skipped["reason"].as_str().unwrap().contains("left"), "{skipped}");
    node.wait_run("right", "succeeded");

    sink.answer_with(|_| Answer::status(200));
    let again = node.json(&["rerun", failed["id"].as_str().unwrap(), "--wait"]);
    assert!(again["id"] != failed["id"] && again["scheduled_at"] == failed["scheduled_at"]);
    assert_eq!(node.wait_run("bottom", "succeeded")["scheduled_at"], failed["scheduled_at"]);
    assert_eq!(["top", "left", "right", "bottom"].map(|name| fires_of(&sink, name).len()), [1, 2, 1, 1]);
}

#[test]
fn cycles_unknown_parents_and_deleting_a_parent_are_refused_by_name() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    apply(&node, diamond(&sink, json!({})));
    let refusal = |fields| node.try_apply(&job(&sink, "top", fields).to_string()).failure();
    assert!(refusal(json!({"after": ["bottom"]})).contains("cycle"));
    assert!(refusal(json!({"after": ["nobody"]})).contains("nobody"));
    assert!(node.cli(&["delete", "left"]).failure().contains("bottom"));
}

#[test]
fn only_if_updated_fires_once_at_first_and_once_for_each_update() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    apply(
        &node,
        [
            job(&sink, "source", json!({})),
            job(&sink, "report", json!({"every": "200ms", "only_if_updated": ["source"]})),
        ],
    );
    let wait_settled = |fires: usize| {
        wait_until("the next fires to be skipped", || {
            let runs = node.runs("report");
            fires_of(&sink, "report").len() >= fires
                && runs.iter().take_while(|run| run["state"] == "skipped").count() >= 3
        });
        assert_eq!(fires_of(&sink, "report").len(), fires);
    };
    wait_settled(1);
    node.cli(&["run", "source", "--wait"]).ok();
    wait_settled(2);
    wait_state(&node, &start(&node, "report"), "succeeded");
}

#[test]
fn a_backfill_goes_oldest_first_within_its_limit_and_dependents_follow() {
    const HELD_MS: i64 = 100;
    let (node, sink) = (Node::lone(&[]), Sink::start());
    sink.answer_with(|_| Answer::ok_after(Duration::from_millis(HELD_MS as u64)));
    let daily = json!({"cron": "0 2 * * *", "zone": "Asia/Shanghai", "paused": true, "http": {"body": "${scheduled_date} ${param.why}"}});
    apply(&node, [job(&sink, "daily", daily), job(&sink, "next", json!({"after": ["daily"]}))]);
    let backfill = |from, to, more: &[&str]| {
        node.cli(&[&["backfill", "daily", "--from", from, "--to", to, "-p", "why=fix", "--json"], more].concat())
    };

    let planned = backfill("2020-03-01 02:00", "2020-03-06 02:00", &["--dry-run"]).json();
    assert_eq!((&planned["fires"], &planned["times"][0]), (&json!(5), &json!("2020-03-01T02:00:00+08:00")));
    assert!(backfill("2020-03-01", "2999-01-01", &[]).failure().contains("still to come"));
    assert!(sink.fires().is_empty());

    assert_eq!(backfill("2020-03-01 02:00", "2020-03-06 02:00", &[]).json()["succeeded"], 5);
    let (fires, first) = (fires_of(&sink, "daily"), epoch_ms(&planned["times"][0]));
    assert_eq!(
        Vec::from_iter(fires.iter().map(|fire| fire.scheduled_ms)),
        [0, 1, 2, 3, 4].map(|day| first + day * DAY_MS)
    );
    assert_eq!((most_at_once(&fires, HELD_MS), &fires[0].body[..]), (1, &b"2020-03-01 fix"[..]));
    wait_until("the dependents", || {
        BTreeSet::from_iter(fires_of(&sink, "next").iter().map(|fire| fire.scheduled_ms)).len() == 5
    });

    sink.answer_with(|_| Answer::never());
    let id = backfill("2019-01-01", "2020-01-01", &["--parallel", "3", "--no-wait"]).json()["id"].clone();
    wait_until("three at once", || fires_of(&sink, "daily").len() == 8);
    node.cli(&["backfills", "daily", "--cancel", id.as_str().unwrap()]).ok();
    wait_until("its end", || {
        node.json(&["backfills", "daily"]).as_array().unwrap().iter().any(|it| it["id"] == id && it["ended"] == true)
    });
    assert_eq!(fires_of(&sink, "daily").len(), 8);
}

//! Which worker gets a run, and what follows when one is lost.

use std::collections::BTreeSet;

use super::{UNTIL_GO, each_attempt};
use crate::harness::*;

fn runner(node: &Node, job: &str) -> String {
    each_attempt(&node.run_to_end(&[job]), "by").concat()
}

#[test]
fn a_broadcast_runs_on_every_match_and_misses_a_named_worker_that_is_offline() {
    let node = Node::lone(&[]);
    let _workers = [("a", "role=web"), ("b", "role=web"), ("c", "role=db")]
        .map(|(name, label)| Worker::start(&node, name, &["--label", label]));
    node.apply(
        "- {name: web, command: 'printf $TICKRING_SHARD', workers: {labels: {role: web}, route: broadcast}}\n\
         - {name: named, command: 'true', workers: {names: [c, gone], route: broadcast}}",
    );
    let web = node.run_to_end(&["web"]);
    assert_eq!(web["state"], "succeeded");
    assert_eq!([each_attempt(&web, "by"), each_attempt(&web, "reply")], [["a", "b"], ["0/2", "1/2"]]);

    let named = node.run_to_end(&["named"]);
    assert_eq!([&named["parts"][0]["state"], &named["parts"][1]["state"]], ["succeeded", "missed"]);
    assert_eq!([&named["state"], &named["reason"]], ["missed", "worker gone was offline"]);
}

#[test]
fn shards_are_spread_within_the_slots_and_retried_singly() {
    let node = Node::lone(&[]);
    let _workers = ["a", "b"].map(|name| Worker::start(&node, name, &["--slots", "2"]));
    let command = format!("echo $TICKRING_SHARD >> starts; {UNTIL_GO}; [ $TICKRING_SHARD-$TICKRING_ATTEMPT != 2/6-1 ]");
    node.apply(&format!("{{name: split, shards: 6, retry: {{attempts: 2, backoff: 10ms}}, command: '{command}'}}"));
    let id = node.start_run(&["split"]);
    node.wait_lines("starts", 4);
    wait_until("both to be full", || ["a", "b"].iter().all(|name| node.worker(name)["busy"] == 2));
    assert_eq!(node.wait_lines("starts", 4).len(), 4);

    node.write("go", "");
    assert_eq!(node.ended(&id)["state"], "succeeded");
    let mut starts = node.wait_lines("starts", 7);
    starts.sort();
    assert_eq!(starts, ["0/6", "1/6", "2/6", "2/6", "3/6", "4/6", "5/6"]);
}

#[test]
fn a_preferred_worker_is_failed_over_from_and_failed_back_to() {
    let node = Node::lone(&[]);
    let [_other, _standby, mut main] = ["other", "standby", "main"].map(|name| Worker::start(&node, name, &[]));
    node.apply("{name: job, command: 'true', workers: {prefer: [main, standby]}}");
    assert_eq!(runner(&node, "job"), "main");
    main.process.kill();
    wait_until("main to be gone", || node.worker("main").is_null());
    assert_eq!(runner(&node, "job"), "standby");
    main.process.restart();
    node.wait_worker("main");
    assert_eq!(runner(&node, "job"), "main");
}

#[test]
fn round_robin_takes_turns_sticky_stays_and_the_own_datacenter_comes_first() {
    let node = Node::lone(&[]);
    let _near = ["b", "c"].map(|name| Worker::start(&node, name, &[]));
    let _far = Worker::start(&node, "a", &["--datacenter", "far"]);
    node.apply(
        "- {name: turns, command: 'true', workers: {route: round_robin}}\n\
         - {name: stays, command: 'true', workers: {route: sticky}}\n\
         - {name: far, command: 'true', workers: {names: [a]}}",
    );
    let runners = |job| BTreeSet::from_iter((0..4).map(|_| runner(&node, job)));
    assert_eq!(runners("turns"), ["b".into(), "c".into()].into());
    assert!(matches!(&Vec::from_iter(runners("stays"))[..], [only] if only != "a"));
    assert_eq!(runner(&node, "far"), "a");
}

#[test]
fn the_runs_of_a_killed_or_stalled_worker_follow_their_delivery() {
    let node = Node::lone(&[]);
    let [mut killed, stalled, _heir] = ["killed", "stalled", "heir"].map(|name| Worker::start(&node, name, &[]));
    let jobs = [("killed", "at_least_once"), ("killed", "at_most_once"), ("stalled", "at_least_once")];
    let ids = jobs.map(|(worker, delivery)| {
        let (name, command) = (format!("{worker}-{delivery}"), format!("echo >> starts; {UNTIL_GO}"));
        node.apply(&format!(
            "{{name: {name}, command: '{command}', delivery: {delivery}, workers: {{prefer: [{worker}, heir]}}}}"
        ));
        node.start_run(&[&name])
    });
    node.wait_lines("starts", 3);
    killed.process.kill();
    stalled.process.freeze();
    node.write("go", "");

    let [again, doubted, moved] = ids.map(|id| node.ended(&id));
    assert_eq!([&again["state"], &doubted["state"], &moved["state"]], ["succeeded", "unknown", "succeeded"]);
    assert_eq!([each_attempt(&again, "by"), each_attempt(&moved, "by")], [["killed", "heir"], ["stalled", "heir"]]);
    assert_eq!(node.wait_lines("starts", 5).len(), 5);
    stalled.process.thaw();
    node.wait_worker("stalled");
}

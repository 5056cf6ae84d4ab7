//! Clean moves repeat no fire, and wait for no call.

use std::time::Duration;

use serde_json::json;
use tickring_testkit::Flavor;

use crate::harness::*;

#[test]
fn a_join_and_a_drain_repeat_nothing() {
    let mut cluster = Cluster::start(2);
    let load = Load::start(&cluster.nodes[0], 45);
    cluster.add(&["--datacenter", "east"]).start();
    cluster.wait_shared_by(&[0, 1, 2]);
    assert_eq!(load.senders(), ["n0", "n1", "n2"]);

    cluster.nodes[0].cli(&["drain", "n1"]).ok();
    assert_eq!(load.senders(), ["n0", "n2"]);
    let drained = cluster.nodes[1].status();
    assert_eq!((&drained["groups"], &drained["jobs"], &drained["firing"]), (&json!(0), &json!(0), &json!(false)));
    assert!(!cluster.nodes[1].is_ready());
    load.check_exactly_once(&cluster.nodes[1]);
}

#[test]
fn a_rolling_restart_with_calls_in_flight_repeats_nothing() {
    let mut cluster = Cluster::start(3);
    let load = Load::start(&cluster.nodes[0], 45);
    load.sink.answer_with(|_| Answer::ok_after(Duration::from_millis(1_200)));
    for index in 0..3 {
        cluster.nodes[index].stop();
        cluster.revive(index);
    }
    cluster.wait_shared_by(&[0, 1, 2]);
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn stopping_every_node_at_once_loses_and_repeats_nothing() {
    let mut cluster = Cluster::start(3);
    let load = Load::start(&cluster.nodes[0], 45);
    cluster.nodes.iter().for_each(|node| node.process.terminate());
    cluster.nodes.iter_mut().for_each(|node| assert_eq!(node.wait_exit(), Some(0)));
    assert_eq!(cluster.etcd.ctl(&["get", "--prefix", "/tickring/default/nodes/"]), "");
    let_a_round_pass();
    cluster.start_nodes();
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn a_lone_node_that_is_stopped_cleanly_repeats_nothing() {
    let mut node = Node::lone(&[]);
    let load = Load::start(&node, 50);
    load.sink.answer_with(|_| Answer::ok_after(Duration::from_millis(1_200)));
    load.next_round();
    node.stop();
    node.start();
    load.check_exactly_once(&node);
}

/// A job called `slow` that fires each second unless it is still running, and whose first call never ends.
fn start_hanging_job(cluster: &Cluster, timeout: &str) -> (Sink, usize) {
    let (sink, mut is_first) = (Sink::start(), true);
    sink.answer_with(move |_| if std::mem::take(&mut is_first) { Answer::never() } else { Answer::status(200) });
    let job =
        json!({"name": "slow", "every": "1s", "overlap": "skip", "timeout": timeout, "http": {"url": sink.url("/")}});
    cluster.nodes[0].apply(&job.to_string());
    let sender = sink.wait_for("the call", |_| true).node;
    cluster.nodes[0].wait_run("slow", "running");
    (sink, cluster.nodes.iter().position(|node| node.name == sender).unwrap())
}

/// Waits until `slow` has been skipped for an instant after this one.
fn wait_skipped(node: &Node) {
    let since = now_ms();
    wait_until("a skipped fire", || {
        node.runs("slow").iter().any(|run| run["state"] == "skipped" && epoch_ms(&run["scheduled_at"]) > since)
    });
}

#[test]
fn a_hanging_call_holds_up_no_rebalance_and_still_blocks_its_job() {
    let cluster = Cluster::start(2);
    let (sink, holder) = start_hanging_job(&cluster, "1h");
    let heir = &cluster.nodes[1 - holder];
    heir.cli(&["drain", &cluster.nodes[holder].name]).ok();
    cluster.wait_shared_by(&[1 - holder]);
    wait_skipped(heir);
    assert_eq!(sink.fires().len(), 1);
}

#[test]
fn restarting_the_node_of_a_long_run_starts_no_second_copy_and_blocks_nothing_for_ever() {
    let mut cluster = Cluster::start_in(Flavor::Postgres, &["east"; 2], &["--grace", "2s"]);
    let (sink, holder) = start_hanging_job(&cluster, "30s");
    cluster.nodes[holder].process.terminate();
    assert_eq!(cluster.nodes[holder].wait_exit(), Some(0));
    cluster.revive(holder);

    let first = sink.fires().remove(0);
    sink.wait_for("a later run", |fire| fire.key != first.key);
    // The target may be at work until the timeout, whatever became of the node.
    assert!(sink.fires()[1..].iter().all(|fire| fire.arrived_ms >= first.scheduled_ms + 30_000), "{:#?}", sink.fires());
}

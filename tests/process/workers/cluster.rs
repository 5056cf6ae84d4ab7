//! Runs that outlive nodes.

use super::{UNTIL_GO, each_attempt};
use crate::harness::*;

#[test]
fn a_command_starts_once_and_succeeds_though_every_original_node_is_killed_while_it_runs() {
    let mut cluster = Cluster::start(3);
    let _worker = Worker::start(&cluster.nodes[0], "w", &[]);
    // It also waits for the test, so that on a slow machine it is still running at the last kill.
    let command = format!("echo started >> starts; echo before; sleep 15; {UNTIL_GO}; echo after");
    cluster.nodes[0].apply(&format!("{{name: long, command: '{command}'}}"));
    let id = cluster.nodes[1].start_run(&["long"]);
    cluster.nodes[0].wait_lines("starts", 1);

    // At a new address, which the worker can only learn from the others.
    cluster.add(&["--datacenter", "east"]).start();
    for original in 0..3 {
        cluster.kill(original);
        cluster.wait_shared_by(&Vec::from_iter(original + 1..4));
    }
    cluster.nodes[0].write("go", "");

    let heir = &cluster.nodes[3];
    assert_eq!(heir.cli(&["logs", &id, "--follow"]).ok(), "before\nafter\n");
    assert_eq!(each_attempt(&heir.ended(&id), "outcome"), ["succeeded"]);
    assert_eq!(cluster.nodes[0].wait_lines("starts", 1), ["started"]);
}

#[test]
fn a_result_waits_on_the_worker_until_a_node_is_back() {
    let mut node = Node::lone(&[]);
    let _worker = Worker::start(&node, "w", &[]);
    node.apply(&format!("{{name: job, command: 'echo started >> marks; {UNTIL_GO}; echo done | tee -a marks'}}"));
    let id = node.start_run(&["job"]);
    node.wait_lines("marks", 1);
    node.process.kill();
    node.write("go", "");
    node.wait_lines("marks", 2);

    node.start();
    assert_eq!(each_attempt(&node.ended(&id), "outcome"), ["succeeded"]);
    assert_eq!(node.cli(&["logs", &id]).ok(), "done\n");
    assert_eq!(node.wait_lines("marks", 2), ["started", "done"]);
}

#[test]
fn nodes_relay_to_a_worker_and_it_leaves_one_that_stops_or_stalls() {
    const JOBS: usize = 16;
    let mut cluster = Cluster::start(3);
    let _worker = Worker::start(&cluster.nodes[0], "w", &[]);
    let job = |index| format!("- {{name: j{index}, command: 'echo $TICKRING_NODE >> starts; {UNTIL_GO}'}}\n");
    cluster.nodes[0].apply(&String::from_iter((0..2 * JOBS).map(job)));
    let ids: Vec<_> = (0..2 * JOBS).map(|index| cluster.nodes[0].start_run(&[&format!("j{index}")])).collect();
    let senders = cluster.nodes[0].wait_lines("starts", 2 * JOBS);
    assert!(senders.iter().any(|sender| sender != "n0"), "{senders:?}");
    let (cancelled, kept) = ids.split_at(JOBS);
    for id in cancelled {
        cluster.nodes[2].cli(&["cancel", id]).ok();
    }
    cancelled.iter().for_each(|id| assert_eq!(cluster.nodes[1].ended(id)["state"], "cancelled"));

    cluster.nodes[0].stop();
    let gateway = wait_for("the worker to move", || {
        [1, 2].into_iter().find(|index| cluster.nodes[1].worker("w")["node"] == *cluster.nodes[*index].name)
    });
    cluster.nodes[gateway].process.freeze();
    let last = &cluster.nodes[3 - gateway];
    wait_until("the worker to move again", || last.worker("w")["node"] == *last.name);
    cluster.nodes[0].write("go", "");
    kept.iter().for_each(|id| assert_eq!(each_attempt(&last.ended(id), "outcome"), ["succeeded"]));
    assert_eq!(cluster.nodes[0].wait_lines("starts", 0), senders);
}

#[test]
fn workers_in_a_datacenter_that_is_off_get_nothing_new() {
    let cluster = Cluster::start_in(tickring_testkit::Flavor::Postgres, &["east", "west"], &[]);
    let [east, west] = &cluster.nodes[..] else { unreachable!() };
    let _workers = [Worker::start(east, "e", &[]), Worker::start(west, "w", &[])];
    east.wait_worker("w");
    west.wait_worker("e");
    east.apply("{name: job, command: 'true', workers: {prefer: [w]}}");
    assert_eq!(each_attempt(&east.run_to_end(&["job"]), "by"), ["w"]);
    east.cli(&["dc", "off", "west"]).ok();
    assert_eq!(each_attempt(&east.run_to_end(&["job"]), "by"), ["e"]);
}

//! The main job: nodes share the jobs, and losing one loses no fire.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;
use tickring_testkit::Flavor;

use crate::harness::*;

#[test]
fn three_nodes_fire_every_job_once_with_a_claim_for_each() {
    let cluster = Cluster::start(3);
    let load = Load::start(&cluster.nodes[0], 45);
    load.rounds(5);
    assert_eq!(load.senders(), ["n0", "n1", "n2"]);
    assert!(cluster.redis.key_count() >= 5 * load.jobs);
    load.check_exactly_once(&cluster.nodes[1]);
}

#[test]
fn each_node_holds_only_its_share_of_9000_jobs() {
    const JOBS: usize = 9_000;
    let (cluster, sink) = (Cluster::start(3), Sink::start());
    // Frequent jobs, but with one fire each, which a debug build on a busy machine can finish.
    let job = |number| {
        let (name, http) = (format!("j{number}"), json!({"url": sink.url("/")}));
        json!({"name": name, "every": "5s", "count": 1, "misfire_after": "1h", "http": http})
    };
    cluster.nodes[0].write("many.jsonl", &(0..JOBS).map(|number| format!("{}\n", job(number))).collect::<String>());
    cluster.nodes[0].cli(&["apply", "many.jsonl"]).ok();

    wait_until("every job to fire", || sink.look(<[Fire]>::len) >= JOBS);
    let mut by_node: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for fire in sink.fires() {
        assert!(fire.arrived_ms >= fire.scheduled_ms && by_node.entry(fire.node).or_default().insert(fire.job));
    }
    assert_eq!(by_node.values().flatten().collect::<BTreeSet<_>>().len(), JOBS);
    for node in &cluster.nodes {
        let fired = by_node[&node.name].len();
        assert!(fired * 3 * 100 <= JOBS * 115, "{} fired {fired}", node.name);
        wait_until("a node to hold what it fired", || node.status()["jobs"] == fired);
    }
}

fn check_a_kill_in_the_middle_of_a_round(flavor: Flavor) {
    let mut cluster = Cluster::start_in(flavor, &["east"; 3], &[]);
    let load = Load::start(&cluster.nodes[0], 45);
    let recorded = load.wait_recorded(&cluster.nodes[0]);
    load.sink.answer_with(|_| Answer::ok_after(Duration::from_millis(300)));
    let since = now_ms();
    load.sink.wait_for("a call from n1", |fire| fire.node == "n1" && fire.scheduled_ms > since);
    cluster.kill(1);

    cluster.wait_shared_by(&[0, 2]);
    assert_eq!(load.senders(), ["n0", "n2"]);
    cluster.revive(1);
    cluster.wait_shared_by(&[0, 1, 2]);
    load.check_repeats_only_from(&cluster.nodes[1], &["n1"], recorded);
}

#[test]
fn a_killed_node_loses_no_fire_and_repeats_only_what_it_had_not_recorded() {
    check_a_kill_in_the_middle_of_a_round(Flavor::Postgres);
}

#[test]
fn a_killed_node_loses_no_fire_on_mariadb() {
    check_a_kill_in_the_middle_of_a_round(Flavor::MariaDb);
}

#[test]
fn a_lone_node_that_is_killed_loses_no_fire() {
    let mut node = Node::lone(&[]);
    let load = Load::start(&node, 45);
    let recorded = load.wait_recorded(&node);
    node.process.kill();
    let_a_round_pass();
    node.start();
    load.check_repeats_only_from(&node, &["lone"], recorded);
}

#[test]
fn inherited_fires_go_out_though_the_heir_has_finished_that_instant() {
    let mut cluster = Cluster::start(2);
    let load = Load::start(&cluster.nodes[0], 45);
    let recorded = load.wait_recorded(&cluster.nodes[0]);
    cluster.nodes[1].process.freeze();
    let frozen_at = now_ms();
    let instant = load.sink.wait_for("the heir's own fire", |fire| fire.scheduled_ms > frozen_at).scheduled_ms;
    cluster.kill(1);
    assert!(load.wait_round(instant).iter().all(|fire| fire.node == "n0"));
    load.check_repeats_only_from(&cluster.nodes[0], &["n1"], recorded);
}

#[test]
fn at_most_once_sends_nothing_again_and_leaves_a_run_in_doubt_unknown() {
    let mut cluster = Cluster::start(3);
    let load = Load::start_with(&cluster.nodes[0], 30, Sink::start(), &json!({"delivery": "at_most_once"}));
    load.sink.answer_with(|fire| if fire.node == "n1" { Answer::never() } else { Answer::status(200) });
    let since = now_ms();
    let in_doubt = load.sink.wait_for("a call from n1", |fire| fire.node == "n1" && fire.scheduled_ms > since);
    cluster.kill(1);

    wait_until("the run to end as unknown", || {
        let runs = cluster.nodes[0].runs(in_doubt.job.trim_start_matches("default/"));
        runs.iter().any(|run| run["id"] == *in_doubt.key && run["state"] == "unknown")
    });
    load.rounds(3);
    assert_eq!(load.repeats().len(), 0);
}

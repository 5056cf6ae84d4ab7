//! Wall clocks that are wrong, or jump. libfaketime moves one process's.

use std::collections::BTreeSet;

use serde_json::json;
use tickring_testkit::Flavor;

use crate::harness::*;

const DAY: i64 = 86_400_000;

fn cluster_with_clocks(offsets: &[i64]) -> (Cluster, Vec<Clock>) {
    let mut cluster = Cluster::servers(Flavor::Postgres);
    let clocks: Vec<Clock> = offsets.iter().map(|_| Clock::of(cluster.add(&[]))).collect();
    clocks.iter().zip(offsets).for_each(|(clock, offset)| clock.set_ahead(*offset));
    cluster.start_nodes();
    (cluster, clocks)
}

#[test]
fn a_node_whose_clock_jumps_stops_at_once_and_hands_over() {
    let (cluster, clocks) = cluster_with_clocks(&[0, 0]);
    let load = Load::start(&cluster.nodes[0], 45);
    for jump in [24 * DAY, -3_600_000] {
        clocks[1].set_ahead(jump);
        cluster.wait_shared_by(&[0]);
        cluster.nodes[1].wait_reason("clock");
        assert_eq!(load.senders(), ["n0"]);
        clocks[1].set_ahead(0);
        cluster.wait_shared_by(&[0, 1]);
    }
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn firing_goes_on_when_every_clock_is_off_alike() {
    let (cluster, _clocks) = cluster_with_clocks(&[-4_000, -4_000]);
    cluster.nodes.iter().for_each(|node| node.wait_reason("every clock"));
    let load = Load::start(&cluster.nodes[0], 45);
    assert_eq!(load.senders(), ["n0", "n1"]);
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn a_10_ms_job_fires_once_for_each_instant_as_it_moves_to_and_from_a_clock_500_ms_behind() {
    let (cluster, _clocks) = cluster_with_clocks(&[0, -500]);
    let (sink, first) = (Sink::start(), &cluster.nodes[0]);
    first.apply(&json!({"name": "fast", "every": "10ms", "http": {"url": sink.url("/")}}).to_string());
    for (from, to) in [("n0", "n1"), ("n1", "n0"), ("n0", "n1")] {
        first.cli(&["drain", from]).ok();
        let since = now_ms();
        sink.wait_for("the other node to fire", |fire| fire.node == to && fire.scheduled_ms > since + 1_000);
        first.cli(&["undrain", from]).ok();
        cluster.wait_shared_by(&[0, 1]);
    }
    first.cli(&["pause", "fast"]).ok();
    wait_until("every instant to arrive", || {
        let instants: BTreeSet<i64> = sink.look(|fires| fires.iter().map(|fire| fire.scheduled_ms).collect());
        instants.last().unwrap() - instants.first().unwrap() == (instants.len() as i64 - 1) * 10
    });
    check_no_instant_twice(&sink);
}

#[test]
fn a_lone_node_repeats_nothing_and_resumes_when_its_clock_goes_back_or_far_ahead_and_back() {
    let (mut node, sink) = (Node::new("lone", &[]), Sink::start());
    let clock = Clock::of(&mut node);
    node.start();
    node.apply(&json!({"name": "tick", "cron": "* * * * * ?", "http": {"url": sink.url("/")}}).to_string());
    let wait_firing_at = |ahead: i64| {
        let since = now_ms();
        sink.wait_for("firing to resume", |fire| {
            fire.arrived_ms > since + 1_000 && (fire.arrived_ms + ahead - fire.scheduled_ms).abs() < 3_600_000 / 2
        })
    };
    wait_firing_at(0);
    clock.set_ahead(-3_600_000);
    let_a_round_pass();
    clock.set_ahead(0);
    wait_firing_at(0);
    clock.set_ahead(24 * DAY);
    wait_firing_at(24 * DAY);
    clock.set_ahead(0);
    wait_firing_at(0);
    check_no_instant_twice(&sink);
}

fn check_no_instant_twice(sink: &Sink) {
    let mut seen = BTreeSet::new();
    for fire in sink.fires() {
        assert!(seen.insert(fire.scheduled_ms), "repeated: {fire:#?}");
    }
}

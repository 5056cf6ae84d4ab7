//! Active-active datacenters, and their switch.

use serde_json::json;
use tickring_testkit::Flavor;

use crate::harness::*;

const WEST_SWITCH: &str = "/tickring/default/datacenters/west";

fn east_and_two_in_west() -> Cluster {
    Cluster::start_in(Flavor::Postgres, &["east", "west", "west"], &[])
}

#[test]
fn a_datacenter_goes_off_and_on_without_a_repeat() {
    let cluster = east_and_two_in_west();
    let (east, west) = (&cluster.nodes[0], &cluster.nodes[1]);
    let load = Load::start(east, 45);

    // The command returns only when the handover is done.
    west.cli(&["dc", "off", "west"]).ok();
    assert_eq!(load.senders(), ["n0"]);
    assert_eq!(cluster.etcd.ctl(&["get", "--print-value-only", WEST_SWITCH]), "off");
    west.wait_reason("datacenter is off");
    assert!(!west.is_ready());
    assert_eq!(west.json(&["jobs"]).as_array().unwrap().len(), load.jobs);

    west.cli(&["dc", "on", "west"]).ok();
    cluster.wait_shared_by(&[0, 1, 2]);
    load.check_exactly_once(east);
}

#[test]
fn etcdctl_works_the_switch_and_a_mistyped_value_changes_nothing() {
    let cluster = east_and_two_in_west();
    let load = Load::start(&cluster.nodes[0], 45);
    for (value, typo, holders, senders) in
        [("off", "onn", &[0][..], &["n0"][..]), ("on", "of", &[0, 1, 2], &["n0", "n1", "n2"])]
    {
        cluster.etcd.ctl(&["put", WEST_SWITCH, value]);
        cluster.wait_shared_by(holders);
        cluster.etcd.ctl(&["put", WEST_SWITCH, typo]);
        cluster.nodes[0].wait_reason(&format!("\"{typo}\""));
        load.rounds(3);
        assert_eq!(load.senders(), senders);
    }
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn the_last_datacenter_goes_off_only_by_force_and_catches_up_afterwards() {
    let cluster = Cluster::start(2);
    let node = &cluster.nodes[0];
    let load = Load::start(node, 40);
    assert!(node.cli(&["dc", "off", "east"]).failure().contains("force"));
    load.next_round();

    node.cli(&["dc", "off", "east", "--force"]).ok();
    load.check_silent();
    node.cli(&["dc", "on", "east"]).ok();
    load.check_exactly_once(node);
}

#[test]
fn a_node_calls_its_own_datacenters_address() {
    let (cluster, sink) = (east_and_two_in_west(), Sink::start());
    let fields = json!({"http": {"by_datacenter": {"east": sink.url("/east"), "west": sink.url("/west")}}});
    let load = Load::start_with(&cluster.nodes[0], 45, sink, &fields);
    assert_eq!(load.senders(), ["n0", "n1", "n2"]);
    for fire in load.sink.fires() {
        assert_eq!(fire.path, if fire.node == "n0" { "/east" } else { "/west" });
    }
}

#[test]
fn a_datacenter_that_is_cut_off_pauses_and_the_other_takes_its_jobs() {
    let cluster = east_and_two_in_west();
    let load = Load::start(&cluster.nodes[0], 45);
    let recorded = load.wait_recorded(&cluster.nodes[0]);
    cluster.isolate(&[1, 2]);
    cluster.wait_shared_by(&[0]);
    assert_eq!(load.senders(), ["n0"]);

    cluster.heal();
    cluster.wait_shared_by(&[0, 1, 2]);
    load.check_repeats_only_from(&cluster.nodes[0], &["n1", "n2"], recorded);
}

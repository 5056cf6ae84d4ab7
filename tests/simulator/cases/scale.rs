//! A hundred nodes. Run with `--nocapture` to see the figures.

use super::*;

const NODES: usize = 100;

fn owners(world: &World) -> Vec<usize> {
    Group::all().map(|group| world.processes[world.owner_of(group).unwrap()].host).collect()
}

fn traffic(world: &World) -> [u64; 3] {
    [world.etcd.renewals, world.etcd.lists, world.etcd.writes]
}

#[test]
fn a_hundred_nodes_share_the_groups_evenly_and_ask_little_of_etcd() {
    let mut world = world(NODES, true);
    let before = owners(&world);
    let shares = |owners: &[usize]| {
        let shares = (0..NODES).map(|host| owners.iter().filter(|owner| **owner == host).count());
        (shares.clone().min().unwrap(), shares.max().unwrap())
    };
    let (fewest, most) = shares(&before);
    let most_in_a_class = before.chunks(Group::BUCKETS).map(|class| shares(class).1).max().unwrap();
    println!("groups a node: {fewest} to {most}, of a fair 10.24; of one class at most {most_in_a_class}, of 2.56");
    assert!(fewest >= 4 && most <= 12 && most_in_a_class <= 3);

    let start = traffic(&world);
    world.run_for(10 * SECOND);
    let steady = traffic(&world);
    let [renewals, lists, writes] = [0, 1, 2].map(|kind| (steady[kind] - start[kind]) as f64 / 10.0 / NODES as f64);
    println!("etcd, for each node each second: {renewals:.1} renewals, {lists:.1} reads, {writes} writes");
    assert!(renewals <= 2.1 && lists <= 0.25 && writes == 0.0);

    let takes = world.ledger.takes;
    world.start(NODES);
    world.run_for(SECOND);
    assert_eq!(checks::unsettled(&world), None);
    let after = owners(&world);
    let moved = before.iter().zip(&after).filter(|(before, after)| before != after).count();
    let gained = after.iter().filter(|owner| **owner == NODES).count();
    let [_, lists, writes] = [0, 1, 2].map(|kind| traffic(&world)[kind] - steady[kind]);
    println!(
        "a join: {moved} groups moved, {gained} of them to the newcomer; {lists} reads and {writes} write in etcd"
    );
    assert!(moved <= 4 * Group::COUNT / NODES && gained > 0);
    assert_eq!(world.ledger.takes - takes, moved as u64, "each group should move once");
    assert!(writes == 1 && lists <= 2 * NODES as u64 + 2);
}

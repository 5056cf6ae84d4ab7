//! Scripted situations, each with the one right result.

mod clocks;
mod control;
mod edits;
mod misfires;
mod owners;
mod scale;

use tickring_model::*;

use crate::checks;
use crate::world::{SECOND, START, World};

/// Ready at 09:00. It has one host more than it starts.
fn world(nodes: usize, clustered: bool) -> World {
    let mut world = World::new(1, nodes + 1, clustered);
    world.queueing = 0;
    world.run_until(START - 10 * SECOND);
    (0..nodes).for_each(|host| world.start(host));
    world.wait_for(9 * SECOND, checks::unsettled);
    world.run_until(START);
    world
}

fn lone_and_clustered() -> [World; 2] {
    [world(1, false), world(2, true)]
}

fn running_hosts(world: &World) -> Vec<usize> {
    world.live().map(|pid| world.processes[pid].host).collect()
}

fn owning_host(world: &World, job: JobId) -> usize {
    world.processes[world.owner_of(job.group()).expect("the job has an owner")].host
}

/// Passes a long time quickly, with every process suspended until ten seconds before its end.
fn sleep_until(world: &mut World, time: Ms) {
    running_hosts(world).into_iter().for_each(|host| world.stall(host, time - world.now - 10 * SECOND));
    world.run_until(time);
}

/// The scheduled instant of each attempt, and when it left, both counted from 09:00.
fn sends(world: &World, job: JobId) -> Vec<(Ms, Ms)> {
    let sent = world.ledger.sent.iter().filter(|sent| sent.id.run.job == job);
    sent.map(|sent| (sent.id.run.at - START, sent.at - START)).collect()
}

fn instants(world: &World, job: JobId) -> Vec<Ms> {
    sends(world, job).into_iter().map(|(instant, _)| instant).collect()
}

/// Exactly these instants went out, in order, and none was later than `lateness`.
#[track_caller]
fn check_sent(world: &World, job: JobId, expected: impl IntoIterator<Item = Ms>, lateness: Ms) {
    assert_eq!(instants(world, job), Vec::from_iter(expected));
    for (instant, left) in sends(world, job) {
        assert!((0..=lateness).contains(&(left - instant)), "{instant} left at {left}");
    }
}

/// The first instant and the number of fires of each `missed` entry.
fn missed(world: &World, job: JobId) -> Vec<(Ms, u64)> {
    let entries = world.store.ended_from(job, 0).filter(|run| run.state == RunState::Missed);
    entries.filter_map(|run| run.detail.as_ref()?.missed).map(|missed| (missed.first - START, missed.count)).collect()
}

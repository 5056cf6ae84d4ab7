//! Groups changing hands.

use tickring_engine::Input;

use super::*;
use crate::faults::Fault;
use crate::world::{Behaviour, DAY, End, MINUTE};

fn every_second(world: &mut World, count: usize) -> Vec<JobId> {
    (0..count).map(|n| world.apply(&format!("j{n}"), "cron: '* * * * * *'", Behaviour::QUICK)).collect()
}

#[test]
fn a_long_exclusive_run_is_not_doubled_or_stuck_when_its_node_restarts() {
    for stop in [World::kill, World::terminate] {
        for mut world in lone_and_clustered() {
            let job = world.apply("long", "every: 1s, overlap: skip, timeout: 30s", Behaviour::taking(20_000..=20_000));
            world.run_for(3 * SECOND);
            let host = owning_host(&world, job);
            stop(&mut world, host);
            world.wait_for(MINUTE, |world| world.hosts[host].process.map(|_| "it has not stopped".into()));
            world.start(host);
            world.run_until(START + 2 * MINUTE);
            let sent = sends(&world, job);
            assert!(sent.len() >= 5 && sent.is_sorted_by(|a, b| b.1 - a.1 >= 20 * SECOND), "{sent:?}");
        }
    }
}

#[test]
fn fires_inherited_at_an_instant_that_the_heir_has_finished_still_go_out() {
    let mut world = world(2, true);
    let jobs = every_second(&mut world, 30);
    assert!((0..2).all(|host| jobs.iter().any(|job| owning_host(&world, *job) == host)));
    world.run_until(START + 2_999);
    world.kill(0);
    world.run_for(2_500);
    jobs.into_iter().for_each(|job| check_sent(&world, job, (1..=5).map(|n| n * SECOND), SECOND));
}

#[test]
fn nodes_rejoin_after_etcd_has_let_their_leases_lapse() {
    let mut world = world(3, true);
    let old = every_second(&mut world, 10);
    let takes = world.ledger.takes;
    Fault::Frozen(End::Etcd).strike(&mut world, 0, 30 * SECOND);
    world.run_for(40 * SECOND);
    assert_eq!((checks::unsettled(&world), world.etcd.list().members.len()), (None, 3));
    assert_eq!(world.ledger.takes, takes, "no group should have moved");
    let new = world.apply("new", "every: 1s", Behaviour::QUICK);
    world.run_for(1_500);
    check_sent(&world, new, [41 * SECOND], 10);
    old.into_iter().for_each(|job| check_sent(&world, job, (1..=41).map(|n| n * SECOND), 10));
}

#[test]
fn peers_take_over_from_an_engine_that_dies_while_its_process_lives() {
    let mut world = world(3, true);
    let jobs = every_second(&mut world, 30);
    world.run_for(2_500);
    world.stall(0, DAY);
    world.run_for(10 * SECOND);
    assert_eq!((world.store.nodes.len(), world.etcd.list().members.len()), (2, 2));
    jobs.into_iter().for_each(|job| check_sent(&world, job, (1..=12).map(|n| n * SECOND), 5 * SECOND));
}

#[test]
fn a_rebalance_does_not_wait_for_a_delivery_that_hangs() {
    let mut world = world(2, true);
    let job = world.apply("hangs", "every: 1s", Behaviour::taking(MINUTE..=MINUTE));
    world.run_for(2_500);
    let host = owning_host(&world, job);
    world.tell_host(host, Input::Drain(true));
    world.run_for(500);
    assert_ne!(owning_host(&world, job), host);
    world.run_for(59_500);
    check_sent(&world, job, (1..=62).map(|n| n * SECOND), 500);
    assert_eq!(world.store.ended_from(job, 0).map(|run| run.state).collect::<Vec<_>>(), [RunState::Succeeded; 2]);
}

#[test]
fn thousands_of_jobs_on_a_slow_or_dead_target_delay_no_other() {
    for mut world in lone_and_clustered() {
        for n in 0..2_000 {
            let behaviour = Behaviour { takes: 25_000..=25_000, fails: 0, refuses: [0, 100][n % 2] };
            world.apply(&format!("slow{n}"), "every: 5s", behaviour);
        }
        let jobs = every_second(&mut world, 5);
        world.run_for(30_500);
        jobs.into_iter().for_each(|job| check_sent(&world, job, (1..=30).map(|n| n * SECOND), 60));
    }
}

//! Control of runs, across nodes.

use tickring_engine::JobNews;

use super::*;
use crate::workload::POOL;
use crate::world::{Behaviour, MINUTE};

#[test]
fn a_pool_of_four_runs_exactly_four_at_once() {
    let mut world = world(3, true);
    world.store.pools.entry(POOL.into()).or_default().limit = 4;
    for n in 0..20 {
        world.apply(&format!("j{n}"), "at: '2027-03-01 09:00:01', pool: pool", Behaviour::taking(1_000..=1_000));
    }
    world.run_for(10 * SECOND);
    let at_work =
        |time| world.ledger.sent.iter().filter(|sent| (sent.at..sent.until).contains(&(START + time))).count();
    assert_eq!([1_500, 2_500, 3_500, 4_500, 5_500, 6_500].map(at_work), [4, 4, 4, 4, 4, 0]);
}

#[test]
fn a_command_starts_once_and_succeeds_though_every_node_is_killed_meanwhile() {
    let mut world = world(3, true);
    world.start_worker("w");
    let job = world.apply("long", "at: '2027-03-01 09:00:01', handler: work", Behaviour::taking(15_000..=15_000));
    for host in 0..3 {
        world.run_for(4 * SECOND);
        world.start(3);
        world.kill(host);
    }
    world.run_for(10 * SECOND);
    check_sent(&world, job, [SECOND], 100);
    assert_eq!(world.store.ended_from(job, 0).map(|run| run.state).collect::<Vec<_>>(), [RunState::Succeeded]);
}

#[test]
fn a_delay_counts_from_the_end_of_the_last_run_across_a_restart() {
    for mut world in lone_and_clustered() {
        let job = world.apply("delay", "delay: 10s, count: 3", Behaviour::taking(5_000..=5_000));
        world.run_for(17 * SECOND);
        let host = owning_host(&world, job);
        world.kill(host);
        world.start(host);
        world.run_for(MINUTE);
        assert_eq!(instants(&world, job).iter().map(|at| at / SECOND).collect::<Vec<_>>(), [10, 25, 40]);
    }
}

#[test]
fn retries_back_off_and_trouble_is_alerted_until_it_is_over() {
    for mut world in lone_and_clustered() {
        let fields = "every: 20s, retry: {attempts: 3, backoff: 2s}, alert: [ops], expect_success_every: 30s";
        let job = world.apply("flaky", fields, Behaviour::taking(10 * MINUTE..=10 * MINUTE));
        world.apply("flaky", &format!("{fields}, timeout: 10ms"), Behaviour::QUICK);
        world.run_for(35 * SECOND);
        let left: Vec<_> = sends(&world, job).into_iter().map(|(_, left)| left).collect();
        assert!((2_000..2_600).contains(&(left[1] - left[0])) && (4_000..5_100).contains(&(left[2] - left[1])));
        world.catalog.jobs.get_mut(&job).unwrap().behaviour = Behaviour::taking(1..=1);
        world.run_for(30 * SECOND);
        let news: Vec<_> = world.ledger.alerts.iter().map(|alert| &alert.news).collect();
        use JobNews::*;
        assert!(matches!(news[..], [Trouble { state: RunState::TimedOut, .. }, Overdue { .. }, Recovered]), "{news:?}");
    }
}

//! Clocks that are wrong, or that jump.

use super::*;
use crate::world::{Behaviour, DAY, HOUR, MINUTE};

fn set_clocks(world: &mut World, skew: Ms) {
    (0..world.hosts.len()).for_each(|host| world.set_skew(host, skew));
}

#[test]
fn a_10_ms_job_fires_once_as_it_moves_between_clocks_500_ms_apart() {
    let mut world = world(2, true);
    let job = world.apply("rapid", "every: 10ms", Behaviour::taking(1..=3));
    let behind = 1 - owning_host(&world, job);
    world.set_skew(behind, -500);
    for draining in [true, false, true, false] {
        world.run_for(2 * SECOND);
        world.tell_host(1 - behind, tickring_engine::Input::Drain(draining));
        world.run_for(SECOND);
        assert_eq!(owning_host(&world, job) == behind, draining);
    }
    let mut sent = instants(&world, job);
    sent.sort_unstable();
    assert!(sent.len() > 1_190 && sent.iter().zip(1..).all(|(instant, n)| *instant == n * 10), "{sent:?}");
}

#[test]
fn when_every_clock_goes_back_an_hour_nothing_is_repeated_and_firing_resumes() {
    for mut world in lone_and_clustered() {
        let job = world.apply("minutely", "every: 1m", Behaviour::QUICK);
        world.run_for(150 * SECOND);
        set_clocks(&mut world, -HOUR);
        world.run_for(30 * MINUTE);
        world.kill(0);
        world.start(0);
        world.run_for(32 * MINUTE);
        assert_eq!(instants(&world, job), [1, 2, 3, 4].map(|n| n * MINUTE));
        assert!(sends(&world, job)[2].1 >= HOUR + 3 * MINUTE);
    }
}

#[test]
fn when_every_clock_goes_forward_24_days_and_back_firing_resumes_at_once() {
    for restarts in [false, true] {
        for mut world in lone_and_clustered() {
            let often = world.apply("often", "every: 1s", Behaviour::QUICK);
            let hourly = world.apply("hourly", "cron: '2 * * * *'", Behaviour::QUICK);
            let others = ["delay: 1s", "every: 1s, misfire: restart", "every: 1s, overlap: skip, retry: {attempts: 2}"];
            let failing = Behaviour { fails: 100, ..Behaviour::QUICK };
            let others = [0, 1, 2].map(|n| world.apply(&format!("j{n}"), others[n], failing.clone()));
            world.run_for(5_500);
            set_clocks(&mut world, 24 * DAY);
            world.run_for(10 * SECOND);
            if restarts {
                running_hosts(&world).into_iter().for_each(|host| {
                    world.kill(host);
                    world.after(SECOND, move |world| world.start(host));
                });
            }
            set_clocks(&mut world, 0);
            world.run_for(2 * MINUTE);

            let mut sent = instants(&world, often);
            sent.sort_unstable();
            assert!(sent.is_sorted_by(|a, b| a < b), "{sent:?}");
            assert!((22..=135).all(|second| sent.contains(&(second * SECOND))), "{sent:?}");
            for job in others {
                assert!(instants(&world, job).iter().any(|at| (MINUTE..2 * MINUTE).contains(at)), "{job:?} stopped");
            }
            assert_eq!(instants(&world, hourly), [24 * DAY - 58 * MINUTE, 2 * MINUTE]);
        }
    }
}

#[test]
fn one_node_whose_clock_jumps_fires_nothing_by_it_and_ends_no_wait() {
    for skew in [24 * DAY, -HOUR] {
        let mut world = world(2, true);
        let job = world.apply("often", "every: 1s", Behaviour::QUICK);
        let call_back = "at: '2027-03-01 09:00:01', http: {url: 'http://t', async: true}";
        let waiting: Vec<_> =
            (0..8).map(|n| world.apply(&format!("j{n}"), call_back, Behaviour::taking(20_000..=20_000))).collect();
        world.run_for(5_500);
        let host = owning_host(&world, job);
        world.set_skew(host, skew);
        world.run_for(20 * SECOND);
        assert_ne!(owning_host(&world, job), host);
        world.set_skew(host, 0);
        world.run_for(10 * SECOND);
        assert_eq!(owning_host(&world, job), host);
        check_sent(&world, job, (1..=35).map(|n| n * SECOND), 3 * SECOND);
        for job in waiting {
            assert_eq!(world.store.ended_from(job, 0).map(|run| run.state).collect::<Vec<_>>(), [RunState::Succeeded]);
            assert!(world.store.job(job).is_some_and(|job| !job.deleted));
        }
        assert!(world.ledger.health.iter().any(|(by, change)| *by == host && change.subject == "clock"));
    }
}

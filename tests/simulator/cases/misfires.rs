//! Fires that fell due while nothing was firing.

use super::*;
use crate::world::{Behaviour, DAY, MINUTE};

/// Stops every node at `from`, and at `until` starts the same ones or, with `heir`, only one that has never run.
fn outage(world: &mut World, from: Ms, until: Ms, stop: fn(&mut World, usize), heir: bool) {
    world.run_until(START + from);
    let hosts = running_hosts(world);
    hosts.iter().for_each(|host| stop(world, *host));
    world.run_until(START + until);
    if heir { world.start(hosts.len()) } else { hosts.into_iter().for_each(|host| world.start(host)) }
}

/// Ten fires, every five minutes from 09:00, with the scheduler down from 09:21 to 09:38. Each row has the minutes
/// that are then sent, as (scheduled, sent), and how many fires were missed.
#[test]
fn each_policy_sends_what_the_table_says() {
    type Row = (&'static str, &'static [(Ms, Ms)], &'static [u64]);
    const TABLE: [Row; 6] = [
        ("fire_once", &[(35, 38), (40, 40), (45, 45)], &[2]),
        ("fire_all", &[(25, 38), (30, 38), (35, 38), (40, 40), (45, 45)], &[]),
        ("skip", &[(40, 40), (45, 45)], &[3]),
        ("skip_keep_count", &[(40, 40), (45, 45), (50, 50), (55, 55), (60, 60)], &[3]),
        ("restart", &[(38, 38), (43, 43), (48, 48)], &[3]),
        ("restart_keep_count", &[(38, 38), (43, 43), (48, 48), (53, 53), (58, 58)], &[3]),
    ];
    for (nodes, clustered, heir) in [(1, false, false), (2, true, false), (1, true, true)] {
        for stop in [World::kill, World::terminate] {
            let mut world = world(nodes, clustered);
            world.catalog.skew = -1;
            let jobs = TABLE.map(|(policy, ..)| {
                let fields = format!("every: 5m, start_at: '2027-03-01 09:00', count: 10, misfire: {policy}");
                world.apply(policy, &fields, Behaviour::QUICK)
            });
            outage(&mut world, 21 * MINUTE, 38 * MINUTE, stop, heir);
            // What a policy has moved must outlast the next change of owner too.
            outage(&mut world, 41 * MINUTE, 42 * MINUTE, stop, false);
            world.run_until(START + 71 * MINUTE);

            for (job, (policy, expected, missed_fires)) in jobs.into_iter().zip(TABLE) {
                let before = [0, 5, 10, 15, 20].map(|minute| (minute, minute));
                let sent = sends(&world, job);
                let minutes: Vec<_> = sent.iter().map(|(instant, left)| (instant / MINUTE, left / MINUTE)).collect();
                assert_eq!(minutes, [&before, expected].concat(), "{policy}, clustered: {clustered}, heir: {heir}");
                assert!(sent.iter().all(|(_, left)| left % MINUTE < 5 * SECOND), "{policy}: {sent:?}");
                let entries: Vec<_> = missed_fires.iter().map(|count| (25 * MINUTE, *count)).collect();
                assert_eq!(missed(&world, job), entries, "{policy}");
            }
        }
    }
}

#[test]
fn a_months_outage_leaves_one_catch_up_fire_and_one_missed_entry() {
    for mut world in lone_and_clustered() {
        let fields = ["every: 1s", "cron: '* * * * * *'", "every: 1s, misfire: fire_once"];
        let jobs: Vec<_> = (0..30).map(|n| world.apply(&format!("j{n}"), fields[n % 3], Behaviour::QUICK)).collect();
        let back = 30 * DAY + 100;
        outage(&mut world, 3_500, back, World::kill, false);
        world.run_for(8 * SECOND);
        for job in jobs {
            let sent = sends(&world, job).split_off(3);
            let (catch_up, left) = sent[0];
            assert!(left - back < 5 * SECOND && left - catch_up <= 2 * SECOND, "{sent:?}");
            assert!(sent.iter().zip(0..).all(|((instant, _), n)| *instant == catch_up + n * SECOND), "{sent:?}");
            assert!(sent.iter().filter(|(instant, left)| left - instant > 100).count() <= 1, "{sent:?}");
            assert_eq!(missed(&world, job), [(4 * SECOND, (catch_up / SECOND - 4) as u64)]);
        }
    }
}

#[test]
fn fires_within_their_grace_are_simply_sent() {
    for mut world in lone_and_clustered() {
        let job = world.apply("often", "every: 1s", Behaviour::QUICK);
        outage(&mut world, 3_500, 40 * SECOND, World::terminate, false);
        world.run_until(START + 50_500);
        check_sent(&world, job, (1..=50).map(|n| n * SECOND), 42 * SECOND);
    }
}

#[test]
fn a_backlog_is_sent_in_order_and_delays_no_other_job() {
    for mut world in lone_and_clustered() {
        let behind = world.apply("behind", "every: 1s, misfire: fire_all", Behaviour::QUICK);
        outage(&mut world, 3_500, 30 * MINUTE, World::terminate, false);
        world.run_for(5 * SECOND);
        let punctual = world.apply("punctual", "every: 1s", Behaviour::QUICK);
        world.run_for(55_500);
        check_sent(&world, behind, (1..=1_860).map(|n| n * SECOND), 31 * MINUTE);
        check_sent(&world, punctual, (1_806..=1_860).map(|n| n * SECOND), 10);
    }
}

#[test]
fn nothing_more_starts_once_a_job_with_a_backlog_is_deleted() {
    for mut world in lone_and_clustered() {
        let job = world.apply("behind", "every: 1s, misfire: fire_all", Behaviour::taking(100..=100));
        outage(&mut world, 3_500, DAY, World::terminate, false);
        world.run_for(10 * SECOND);
        world.delete(job);
        world.run_for(20);
        let sent = sends(&world, job).len();
        assert!((10..200).contains(&sent), "{sent}");
        checks::wind_down(&mut world);
        assert_eq!(sends(&world, job).len(), sent);
    }
}

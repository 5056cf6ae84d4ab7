use tickring_model::*;

use crate::{Life, at};

#[test]
fn a_cycle_is_listed_and_a_diamond_is_none() {
    let graph = |edges: &'static [(u8, u8)]| {
        move |job: &u8| edges.iter().filter(|edge| edge.0 == *job).map(|edge| edge.1).collect::<Vec<_>>()
    };
    assert_eq!(find_cycle([1], graph(&[(1, 2), (1, 3), (2, 4), (3, 4)])), None);
    assert_eq!(find_cycle([1], graph(&[(1, 2), (2, 3), (3, 4), (4, 2)])), Some(vec![2, 3, 4, 2]));
    assert_eq!(find_cycle([0], |job| (*job < 100_000).then_some(job + 1)), None);
}

/// Whether the last two of these jobs, which are named `j0`, `j1` and so on, can share an instant.
fn can_share(jobs: &[&str]) -> bool {
    let references = References { jobs: (0..9).map(|n| (format!("j{n}"), JobId(n))).collect(), ..Default::default() };
    let jobs: Vec<_> = jobs.iter().map(|fields| Life::with(references.clone(), "09:10", fields).job).collect();
    let parents = [JobId(jobs.len() as u64 - 2), JobId(jobs.len() as u64 - 1)];
    Compiler::new().can_share_instant(&parents, |id| jobs.get(id.0 as usize), at("09:10")).unwrap()
}

#[test]
fn parents_must_be_able_to_share_an_instant() {
    assert!(can_share(&["cron: 0 2 * * *", "cron: 0 2 29 2 *"]));
    assert!(can_share(&["cron: 0 2 * * *", "at: 2027-03-05 02:00"]));
    assert!(can_share(&["owner: on-demand", "after: j0", "after: j0"]));
    assert!(can_share(&["cron: 0 2 * * *", "after: j0", "cron: 0 * * * *"]));
    assert!(!can_share(&["cron: 0 2 * * *", "cron: 0 3 * * *"]));
    assert!(!can_share(&["cron: 0 2 * * *", "after: j0", "every: 1h"]));
    assert!(!can_share(&["delay: 1s", "delay: 1s"]));
}

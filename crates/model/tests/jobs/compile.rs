use std::sync::Arc;

use tickring_model::*;

use crate::{Life, at};

#[test]
fn defaults_are_filled_in() {
    let job = Life::new("09:00", "at: 2027-03-02").compiled();
    assert_eq!(job.policy.retry, Retry { attempts: 1, backoff: 1_000, max_backoff: 600_000 });
    assert_eq!((job.policy.max_wait, job.policy.delete_after), (3_600_000, Some(7 * 86_400_000)));
    assert_eq!(job.spans[0].rule.misfire_after, Grace::Fixed(60_000));

    let job = Life::new("09:00", "every: 90, misfire: MISFIRE_INSTRUCTION_FIRE_NOW, pool: p").compiled();
    let Rule { misfire, misfire_after, .. } = *job.spans[0].rule;
    assert_eq!((misfire, misfire_after), (Misfire::Restart, Grace::AtMostGap(60_000)));
    assert_eq!((job.policy.delete_after, job.policy.pool.as_deref()), (None, Some("default/p")));
}

#[test]
fn listed_triggers_inherit_from_the_job() {
    let fields = "zone: Asia/Shanghai, params: {a: 1, b: 1}, triggers: [{name: t, cron: 0 20 * * *, params: {b: 2}}]";
    let mut life = Life::new("09:00", fields);
    assert_eq!(life.fires("23:00"), "12:00");
    let params = life.compiled().spans[0].rule.params.clone().unwrap();
    assert_eq!((params["a"].as_str(), params["b"].as_str()), ("1", "2"));
}

#[test]
fn equal_jobs_share_a_rule_and_a_policy() {
    let mut compiler = Compiler::new();
    let mut compile = |fields| compiler.compile(&Life::new("09:00", fields).job).unwrap();
    let [a, b, other] = ["at: 2027-04-01", "at: 2027-05-01", "at: 2027-05-01, params: {a: b}"].map(&mut compile);
    assert!(Arc::ptr_eq(&a.policy, &b.policy) && Arc::ptr_eq(&a.spans[0].rule, &b.spans[0].rule));
    assert!(!Arc::ptr_eq(&a.policy, &other.policy) && !Arc::ptr_eq(&a.spans[0].rule, &other.spans[0].rule));
}

#[test]
fn a_damaged_row_is_an_error_and_never_a_panic() {
    let mut life =
        Life::new("09:00", "cron: 0 2 * * *, zone: Europe/Berlin, count: 3, jitter: 1m, retry: {attempts: 2}");
    let row = life.job.encode();
    for (place, byte) in (0..row.len()).flat_map(|place| [0, 0x7f, 0xd3, 0xff].map(|byte| (place, byte))) {
        assert!(StoredJob::decode(&row[..place]).is_err());
        let mut damaged = row.clone();
        damaged[place] = byte;
        if let Ok(job) = StoredJob::decode(&damaged) {
            let _ = (life.compiler.compile(&job), life.compiler.outlook(&job, None, at("10:00"), 2));
        }
    }
    assert_eq!(Job::unreadable(JobId(1), 1, 0, "a/b").standing, Standing::Unreadable);
    let tombstone =
        StoredJob::tombstone(JobId(1), "a", "b", Write { now: 0, by: "", version: 2, cursor: &life.cursor });
    assert_eq!(life.compiler.compile(&tombstone).unwrap().standing, Standing::Deleted);
}

#[test]
fn the_outlook_tells_state_times_and_traps() {
    let look = |fields, now| {
        let mut life = Life::new("09:00", fields);
        life.compiler.outlook(&life.job, None, at(now), 2).unwrap()
    };
    let outlook =
        look("triggers: [{name: a, every: 1h}, {name: b, delay: 30s}, {name: c, every: 1s, paused: true}]", "09:00");
    assert_eq!(outlook.coming().iter().map(|(at, _)| *at).collect::<Vec<_>>(), [at("09:00:30"), at("10:00")]);
    assert!(outlook.description().contains("; b: 30s after the last run ended; c: "));
    assert_eq!(look("every: 1m, count: 2", "09:01").state, TriggerState::Scheduled);
    assert_eq!(look("every: 1m, count: 2", "09:02").state, TriggerState::Complete);
    assert_eq!(look("owner: o", "09:00").state, TriggerState::OnDemand);
    assert!(look("every: 1h, end_at: 2027-01-01", "09:00").warnings()[0].starts_with("It never fires"));
    assert!(look("at: 2027-01-01", "09:00").warnings()[0].contains("already past"));
}

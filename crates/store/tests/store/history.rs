//! Reading runs, folding them, and retention.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use serde_json::json;
use tickring_model::*;
use tickring_store::*;

use crate::fixture::*;

contract!(
    reads_agree_with_a_model_through_folds,
    an_heir_finds_ended_runs_in_folded_history,
    retention_keeps_the_last_runs_and_failures,
    old_runs_go_but_the_last_stays,
    a_deleted_job_is_purged_once_the_cursor_has_passed,
    evidence_joins_parents_on_the_instant,
    the_overview_counts_and_lists_recent_runs,
    output_is_appended_once_and_its_end_is_kept,
    a_huge_run_is_recorded,
    a_missed_stretch_outlasts_a_late_record_of_its_last_fire,
);

async fn owned_job(store: &Fixture) -> JobId {
    let job = store.new_job("job").await;
    store.own(ME, job.group()).await;
    job
}

async fn all_runs(store: &Store, job: JobId) -> Vec<Run> {
    store.runs(job, &RunQuery { limit: PAGE_MAX, ..RunQuery::default() }).await.unwrap()
}

async fn reads_agree_with_a_model_through_folds(store: Fixture) {
    let job = owned_job(&store).await;
    let mut random = rand::rngs::StdRng::seed_from_u64(7);
    let mut truth = BTreeMap::<RunId, Run>::new();
    for round in 0..8 {
        let mut ended = Vec::new();
        for _ in 0..100 {
            let state = RunState::ALL[random.random_range(2..9)];
            let mut run = run(job, START + 1000 * random.random_range(round * 60..round * 60 + 150), state);
            run.ended_at += random.random_range(0..1_000_000);
            ended.push(run);
        }
        for run in &ended {
            if truth.get(&run.id).is_none_or(|known| known.rank() < run.rank()) {
                truth.insert(run.id, run.clone());
            }
        }
        store.record(ended).await;
        if round % 3 != 1 {
            let (peer, now) = (store.peer().await, store.advance(11 * MINUTE));
            let groups = [job.group()];
            peer.maintain(&groups, START).await.unwrap();
            tokio::try_join!(store.maintain(&groups, now), peer.maintain(&groups, now)).unwrap();
        }
    }
    assert!(store.count("chunks").await > 4 && store.count("journal").await == 1);
    let open = vec![open_run(job, *truth.keys().next().map(|id| &id.at).unwrap()), open_run(job, START + DAY)];
    truth.insert(open[1].id, open[1].clone());
    let open = Some(OpenRuns { changed: open, ..OpenRuns::default() });
    store.write(ME, GroupWrite { open, ..GroupWrite::new(job.group(), 1) }).await;

    let newest_first: Vec<_> = truth.into_values().rev().collect();
    for states in [vec![], vec![RunState::Failed, RunState::Running]] {
        let (mut query, mut paged) =
            (RunQuery { states: states.clone(), limit: 37, ..RunQuery::default() }, Vec::new());
        while let page @ [.., last] = &store.runs(job, &query).await.unwrap()[..] {
            query.before = Some(last.id);
            paged.extend_from_slice(page);
        }
        assert!(paged.iter().eq(newest_first.iter().filter(|run| states.is_empty() || states.contains(&run.state))));
    }
    let (from, to) = (newest_first[210].id.at, newest_first[200].id.at);
    let around = RunQuery { from: Some(from), to: Some(to), ..RunQuery::default() };
    assert_eq!(store.runs(job, &around).await.unwrap(), newest_first[200..=210]);
    assert_eq!(store.run(newest_first[300].id).await.unwrap().as_ref(), Some(&newest_first[300]));
    assert_eq!(store.run(RunId { job, at: Ms::MIN, slot: 0 }).await.unwrap(), None);
    assert_eq!(store.last_runs(&[JobId(1), job], 3).await.unwrap(), [&[], &newest_first[..3]]);
}

async fn an_heir_finds_ended_runs_in_folded_history(mut store: Fixture) {
    store.store = store.store.clone().with_retention(Retention { runs: 10, ..Retention::default() });
    let job = owned_job(&store).await;
    let unfenced = |ended| GroupWrite { ended, ..GroupWrite::new(job.group(), 1) };
    store.record(successes(job, 0..100)).await;
    store.write(ME, unfenced(successes(job, 100..400))).await;
    store.settle(job.group()).await;
    store.write(ME, unfenced(successes(job, 400..410))).await;

    let check = |mut ended: Vec<Ended>, seconds| {
        ended.sort_by_key(|ended| ended.id);
        assert_eq!(ended, successes(job, seconds).iter().map(Ended::from).collect::<Vec<_>>());
    };
    check(store.own(ME, job.group()).await.ended, 100..410);
    check(store.recheck(job.group(), START + 395_010).await.unwrap().ended, 395..410);
    check(store.recheck(job.group(), START + 405_011).await.unwrap().ended, 406..410);
}

async fn retention_keeps_the_last_runs_and_failures(store: Fixture) {
    let job = owned_job(&store).await;
    let failures: Vec<_> = (0..500).map(|second| run(job, START + 1000 * second, RunState::Failed)).collect();
    let attempt = |run: &Run| AttemptId { run: run.id, part: 0, number: 1 };
    let logged = [&failures[0], &successes(job, 600..601)[0], &failures[499]].map(attempt);
    for id in logged {
        store.append_log(id, 0, b"output").await.unwrap();
    }
    store.record(failures).await;
    for round in 0..3 {
        store.record(successes(job, 500 + round * 900..1400 + round * 900)).await;
        store.settle(job.group()).await;
    }
    let (failed, succeeded): (Vec<_>, Vec<_>) =
        all_runs(&store, job).await.into_iter().partition(|run| run.state.is_trouble());
    assert!((1000..1200).contains(&succeeded.len()) && (100..250).contains(&failed.len()));
    assert_eq!((succeeded[999].id.at, failed[99].id.at), (START + 2_200_000, START + 400_000));
    assert_eq!(store.count("logs").await, 1);
    assert_eq!(store.read_log(logged[2], 0).await.unwrap().data, b"output");
}

async fn old_runs_go_but_the_last_stays(store: Fixture) {
    let job = owned_job(&store).await;
    let later = run(job, START + 30 * DAY, RunState::Succeeded);
    store.record([successes(job, 0..200), vec![later.clone()]].concat()).await;
    store.settle(job.group()).await;
    assert_eq!(all_runs(&store, job).await.len(), 201);
    for _ in 0..2 {
        store.advance(91 * DAY);
        store.settle(job.group()).await;
        assert_eq!(all_runs(&store, job).await, std::slice::from_ref(&later));
    }
    assert_eq!(store.count("chunks").await, 0);
}

async fn a_deleted_job_is_purged_once_the_cursor_has_passed(store: Fixture) {
    let job = owned_job(&store).await;
    store.record(successes(job, 0..100)).await;
    store.advance(100_000);
    store.edit("job", JobEdit::Delete).await.unwrap();
    store.settle(job.group()).await;
    let changes = store.definitions(&[(job.group(), 1)]).await.unwrap().remove(0);
    assert_eq!((changes.version, changes.complete, changes.jobs[0].standing), (2, false, Standing::Deleted));

    store.record(successes(job, 100..101)).await;
    store.settle(job.group()).await;
    let changes = store.definitions(&[(job.group(), 1)]).await.unwrap().remove(0);
    assert_eq!((changes.version, changes.complete, changes.jobs.len()), (2, true, 0));
    assert!(!store.definitions(&[(job.group(), 2)]).await.unwrap()[0].complete);
    for table in ["jobs", "histories", "chunks", "journal"] {
        assert_eq!(store.count(table).await, 0, "{table}");
    }
}

async fn evidence_joins_parents_on_the_instant(store: Fixture) {
    let jobs = json!([
        {"name": "root", "cron": "* * * * *"}, {"name": "middle", "after": ["root"]}, {"name": "left", "after": ["middle"]},
        {"name": "right", "cron": "* * * * *"}, {"name": "last", "after": ["left", "right"]},
    ]);
    let ids: Vec<_> = store.put(jobs).await.unwrap().jobs.iter().map(|change| change.after.id).collect();
    let [root, _, left, right, last] = ids.try_into().unwrap();
    let origin = Some(Origin { root, slot: RunId::requested_slot(1) });
    let mut rerun = run(left, START, RunState::Succeeded);
    (rerun.id.slot, rerun.detail_mut().origin) = (RunId::requested_slot(1), origin);
    let mut missed = run(right, START + 5 * MINUTE, RunState::Missed);
    missed.detail_mut().missed = Some(Missed { first: START, count: 6 });
    for run in [run(left, START, RunState::Failed), rerun, missed, run(last, START, RunState::Skipped)] {
        store.write(ME, GroupWrite { ended: vec![run.clone()], ..GroupWrite::new(run.id.job.group(), 0) }).await;
    }

    let join = |at, origin| Join { run: RunId { job: last, at, slot: 0 }, origin, parents: vec![left, right] };
    let evidence = store.evidence(&[join(START, origin), join(START + 6 * MINUTE, None)]).await.unwrap();
    let summary = |evidence: &Evidence| {
        (
            evidence.exists,
            evidence.parents.iter().map(|runs| (runs.ended.clone(), runs.follows_origin)).collect::<Vec<_>>(),
        )
    };
    let left_runs = vec![(origin, RunState::Succeeded), (None, RunState::Failed)];
    assert_eq!(summary(&evidence[0]), (true, vec![(left_runs, true), (vec![(None, RunState::Missed)], false)]));
    assert_eq!(summary(&evidence[1]), (false, vec![(vec![], false), (vec![], false)]));
}

async fn the_overview_counts_and_lists_recent_runs(store: Fixture) {
    let job = owned_job(&store).await;
    let failed = run(job, START + 500, RunState::Failed);
    store.record([successes(job, 0..30), vec![failed.clone()]].concat()).await;
    store.record(successes(job, 30..600)).await;
    let minutes = store.minutes(START, START + 2 * MINUTE).await.unwrap();
    let first =
        Minute { start: START, fires: 61, failures: 1, missed: 0, started: 61, lateness_sum: 183, lateness_max: 3 };
    assert_eq!((minutes.len(), minutes[0]), (2, first));

    assert_eq!(store.recent_runs(&RecentRuns::trouble(5)).await.unwrap(), [("default/job".into(), failed)]);
    let open = Some(OpenRuns { changed: vec![open_run(job, START + DAY)], ..OpenRuns::default() });
    store.write(ME, GroupWrite { open, ..GroupWrite::new(job.group(), 1) }).await;
    let recent = store.recent_runs(&RecentRuns { limit: 2, ..RecentRuns::default() }).await.unwrap();
    assert_eq!(recent.iter().map(|(_, run)| run.id.at).collect::<Vec<_>>(), [START + DAY, START + 599_000]);
    let elsewhere = RecentRuns { namespaces: Some(vec!["other".into()]), limit: 2, ..RecentRuns::default() };
    assert_eq!(store.recent_runs(&elsewhere).await.unwrap(), []);

    // The owner of group 0 sweeps what belongs to no group.
    store.end_node(ME, None).await.unwrap();
    store.advance(36_500 * DAY);
    store.settle(Group(0)).await;
    for table in ["minutes", "feed", "audit", "nodes", "writers"] {
        assert_eq!(store.count(table).await, 0, "{table}");
    }
}

async fn output_is_appended_once_and_its_end_is_kept(store: Fixture) {
    let id = AttemptId { run: RunId { job: JobId(1), at: START, slot: 0 }, part: 2, number: 1 };
    for (offset, data) in [(0, &b"he\0"[..]), (3, b"lo "), (3, b"lo "), (2, b"\0lo \xffw"), (20, b"after a gap")] {
        store.append_log(id, offset, data).await.unwrap();
    }
    assert_eq!(store.read_log(id, 1).await.unwrap(), LogChunk { offset: 1, data: b"e\0lo \xffw".into() });
    assert_eq!(store.read_log(id, 8).await.unwrap(), LogChunk { offset: 20, data: b"after a gap".into() });
    assert_eq!(store.read_log(id, 31).await.unwrap(), LogChunk { offset: 31, data: Vec::new() });

    store.append_log(id, LOG_BYTES_KEPT + 7, b"end").await.unwrap();
    assert_eq!(store.read_log(id, 0).await.unwrap().offset, 20);
    assert_eq!(store.logs(id.run).await.unwrap(), [LogExtent { id, end: LOG_BYTES_KEPT + 10 }]);
}

async fn a_huge_run_is_recorded(store: Fixture) {
    let job = owned_job(&store).await;
    let mut huge = run(job, START, RunState::Failed);
    huge.parts[0].attempts[0].outcome.reply = "é".repeat(2048).into();
    huge.parts = vec![huge.parts[0].clone(); 10_000];
    store.record(vec![huge.clone()]).await;
    store.settle(job.group()).await;
    let parts = store.run(huge.id).await.unwrap().unwrap().parts;
    assert_eq!((parts.len(), &*parts[9_999].attempts[0].outcome.reply), (10_000, &*"é".repeat(32)));
}

async fn a_missed_stretch_outlasts_a_late_record_of_its_last_fire(store: Fixture) {
    let job = owned_job(&store).await;
    let success = run(job, START + 5 * MINUTE, RunState::Succeeded);
    let mut missed = run(job, success.id.at, RunState::Missed);
    missed.detail_mut().missed = Some(Missed { first: START, count: 6 });
    store.record(vec![missed.clone()]).await;
    store.record(vec![success.clone()]).await;
    assert_eq!(all_runs(&store, job).await, [missed, success.clone()]);
    assert_eq!(store.run(success.id).await.unwrap(), Some(success));
}

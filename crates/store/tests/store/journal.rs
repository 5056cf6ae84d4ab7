//! Leases, ownership, commits, mail and pools.

use std::sync::Arc;

use futures::future::join_all;
use tickring_model::*;
use tickring_store::*;

use crate::fixture::*;

contract!(
    a_lease_renews_until_it_is_ended_for_good,
    a_group_has_one_owner_at_a_time,
    an_heir_reads_what_the_owner_left,
    a_fenced_writer_adds_only_ended_runs_and_mail,
    a_repeated_batch_changes_nothing_and_is_answered,
    mail_comes_in_order_and_ids_are_not_reused,
    a_pool_grants_in_order_and_under_its_limit,
    rivals_never_overfill_a_pool,
);

const GROUP: Group = Group(7);

fn job() -> JobId {
    JobId::new(GROUP, 99)
}

fn id(at: Ms) -> RunId {
    RunId { job: job(), at, slot: 0 }
}

fn cancel(at: Ms) -> Message {
    Message::Cancel { id: id(at), by: "tester".into() }
}

async fn messages(store: &Store, group: Group) -> Vec<Message> {
    store.mail(&[group]).await.unwrap().remove(0).letters.into_iter().flat_map(|letter| letter.messages).collect()
}

async fn a_lease_renews_until_it_is_ended_for_good(store: Fixture) {
    for node in [ME, ME, RIVAL] {
        store.register(node, "nøde", "http://a").await.unwrap();
    }
    let first = store.renew(ME).await.unwrap();
    assert_eq!(
        first.nodes.iter().map(|node| (node.incarnation, &*node.name)).collect::<Vec<_>>(),
        [(ME, "nøde"), (RIVAL, "nøde")]
    );
    assert!(first.nodes[0].expires_at <= first.now + LEASE + 100 && first.now > START / 2);
    let second = store.renew(ME).await.unwrap();
    assert!(second.nodes[0].expires_at > first.nodes[0].expires_at);
    assert_eq!(second.nodes[1], first.nodes[1]);

    assert!(!store.end_node(ME, Some(first.nodes[0].expires_at)).await.unwrap());
    assert!(store.end_node(ME, Some(second.nodes[0].expires_at)).await.unwrap());
    store.register(ME, "again", "http://a").await.unwrap();
    assert_eq!(store.renew(ME).await.unwrap().nodes, first.nodes[1..]);
    store.end_other_nodes(ME).await.unwrap();
    assert_eq!(store.renew(RIVAL).await.unwrap().nodes, []);

    assert_eq!(store.shared_value("identity", "first").await.unwrap(), "first");
    assert_eq!(store.shared_value("identity", "second").await.unwrap(), "first");
}

async fn a_group_has_one_owner_at_a_time(store: Fixture) {
    let all =
        |epoch| Group::all().collect::<Vec<_>>().into_iter().rev().map(move |group| Take { group, epoch, version: 0 });
    let takes: Vec<_> = all(0).collect();
    let won = |answers: &[TakeAnswer]| answers.iter().filter(|answer| matches!(answer, TakeAnswer::Taken(_))).count();
    assert_eq!(won(&store.take(ME, &takes).await.unwrap()), 0, "it has not registered");
    store.register(ME, "me", "").await.unwrap();
    store.register(RIVAL, "rival", "").await.unwrap();
    let peer = store.peer().await;
    let (mine, theirs) = tokio::try_join!(store.take(ME, &takes), peer.take(RIVAL, &takes)).unwrap();
    assert_eq!(won(&mine) + won(&theirs), Group::COUNT);
    let (winner, loser, answers) = if won(&mine) > 0 { (ME, RIVAL, mine) } else { (RIVAL, ME, theirs) };
    assert!(
        matches!(&answers[0], TakeAnswer::Taken(taken) if taken.definitions.group == Group(1023) && taken.released)
    );

    let takes: Vec<_> = all(1).collect();
    let row = GroupRow { group: Group(1023), version: 0, epoch: 1, owner: Some(winner), has_mail: false };
    assert!(matches!(store.take(loser, &takes).await.unwrap()[0], TakeAnswer::Refused(seen) if seen == row));
    store.end_node(winner, None).await.unwrap();
    assert_eq!(store.groups().await.unwrap()[1023], GroupRow { owner: None, ..row });
    assert_eq!(won(&store.take(winner, &takes).await.unwrap()), 0);
    assert!(
        matches!(&store.take(loser, &takes).await.unwrap()[5], TakeAnswer::Taken(it) if it.epoch == 2 && !it.released)
    );
}

async fn an_heir_reads_what_the_owner_left(store: Fixture) {
    store.own(ME, GROUP).await;
    let step = |snapshot, changed: &[Ms], closed: &[Ms]| {
        let changed = changed.iter().map(|at| open_run(job(), *at)).collect();
        let open = OpenRuns { snapshot, changed, closed: closed.iter().map(|at| id(*at)).collect() };
        GroupWrite { open: Some(open), ..GroupWrite::new(GROUP, 1) }
    };
    let (state, other) = (JobState { in_trouble: true, ..JobState::default() }, JobId::new(GROUP, 5));
    let states = vec![(job(), Some(state.clone())), (other, Some(state.clone()))];
    store.write(ME, GroupWrite { states, ended: successes(job(), 0..2), ..step(false, &[1, 2], &[]) }).await;
    store.write(ME, GroupWrite { ended: successes(job(), 2..4), ..step(true, &[2, 3], &[]) }).await;
    let cursor = Cursor { at: START + 3000, version: 1, leap: Some((1, 2)), ..Cursor::default() };
    let last = GroupWrite {
        cursor: Some(cursor.clone()),
        states: vec![(other, None)],
        release: true,
        ..step(false, &[4], &[2])
    };
    assert_eq!(store.write(ME, last).await.fenced, []);

    let taken = store.own(RIVAL, GROUP).await;
    assert_eq!((taken.epoch, taken.released, taken.cursor), (2, true, cursor));
    assert_eq!(taken.open, [open_run(job(), 3), open_run(job(), 4)]);
    assert_eq!(taken.states, [(job(), state.clone())]);
    assert_eq!(taken.ended, [Ended { id: id(START + 3000), first: START + 3000, missed: false }]);
    assert_eq!(store.job_state(job()).await.unwrap(), state);
    assert_eq!(store.count("open").await, 2);
}

async fn a_fenced_writer_adds_only_ended_runs_and_mail(store: Fixture) {
    store.own(ME, GROUP).await;
    store.end_node(ME, None).await.unwrap();
    let write = GroupWrite {
        ended: successes(job(), 0..1),
        open: Some(OpenRuns { changed: vec![open_run(job(), 5)], ..OpenRuns::default() }),
        cursor: Some(Cursor { at: 9, ..Cursor::default() }),
        ..GroupWrite::new(GROUP, 1)
    };
    let batch = Batch { writer: ME, seq: 100, groups: vec![write.clone()], mail: vec![cancel(2)] };
    let committed = store.commit(&batch).await.unwrap();
    assert_eq!((committed.fenced, committed.mailed), (vec![GROUP], vec![GROUP]));

    store.own(RIVAL, GROUP).await;
    assert_eq!(store.write(RIVAL, write).await.fenced, [GROUP], "that epoch is past");
    let taken = store.own(RIVAL, GROUP).await;
    assert_eq!((taken.cursor, taken.open), (Cursor::default(), vec![]));
    assert_eq!(store.runs(job(), &RunQuery::default()).await.unwrap(), successes(job(), 0..1));
    assert_eq!(messages(&store, GROUP).await, [cancel(2)]);
}

async fn a_repeated_batch_changes_nothing_and_is_answered(store: Fixture) {
    store.own(ME, GROUP).await;
    let write = GroupWrite { ended: successes(job(), 0..3), release: true, ..GroupWrite::new(GROUP, 1) };
    let batch = Batch { writer: ME, seq: 2, groups: vec![write], mail: vec![cancel(1)] };
    for answer in join_all([store.commit(&batch), store.commit(&batch), store.commit(&batch)]).await {
        let answer = answer.unwrap();
        assert_eq!((answer.seq, answer.fenced, answer.mailed), (2, vec![], vec![GROUP]));
    }
    assert_eq!(store.commit(&Batch { seq: 1, mail: vec![cancel(2)], ..batch }).await.unwrap().seq, 1);
    assert_eq!(messages(&store, GROUP).await, [cancel(1)]);
    assert_eq!(store.minutes(0, Ms::MAX).await.unwrap()[0].fires, 3);
}

async fn mail_comes_in_order_and_ids_are_not_reused(store: Fixture) {
    store.own(ME, GROUP).await;
    let sent: Vec<_> = (0..17_000).map(cancel).collect();
    assert_eq!(store.send(&sent).await.unwrap(), [GROUP]);
    assert!(store.owners(&[GROUP]).await.unwrap()[0].has_mail);
    let (mut read, mut last) = (Vec::new(), 0);
    for more in [true, false] {
        let [empty, mailbox] = store.mail(&[Group(8), GROUP]).await.unwrap().try_into().unwrap();
        assert_eq!((empty.group, empty.letters.len(), mailbox.more), (Group(8), 0, more));
        let letters: Vec<_> = mailbox.letters.iter().map(|letter| letter.id).collect();
        last = *letters.last().unwrap();
        store.write(ME, GroupWrite { letters, ..GroupWrite::new(GROUP, 1) }).await;
        read.extend(mailbox.letters.into_iter().flat_map(|letter| letter.messages));
    }
    assert!(read == sent);
    assert!(!store.owners(&[GROUP]).await.unwrap()[0].has_mail);
    store.send(&[cancel(0)]).await.unwrap();
    assert!(store.mail(&[GROUP]).await.unwrap()[0].letters[0].id > last);
}

fn tickets(runs: impl IntoIterator<Item = RunId>) -> Vec<(Arc<str>, RunId)> {
    runs.into_iter().map(|run| ("default/p".into(), run)).collect()
}

async fn set_limit(store: &Fixture, limit: u32) -> Changed {
    store.apply(ApplyBatch { pools: vec![pool("p", limit)], ..ApplyBatch::default() }, &store.author).await.unwrap()
}

async fn a_pool_grants_in_order_and_under_its_limit(store: Fixture) {
    let granted = |ats: &[Ms]| ats.iter().map(|at| Message::PoolGranted(id(*at))).collect::<Vec<_>>();
    set_limit(&store, 2).await;
    store.own(ME, GROUP).await;
    let joins = GroupWrite { pool_joins: tickets([9, 8, 7, 8, 6, 5, 4].map(id)), ..GroupWrite::new(GROUP, 1) };
    assert_eq!(store.write(ME, joins).await.mailed, [GROUP]);
    assert_eq!(messages(&store, GROUP).await, granted(&[9, 8]));
    store.write(ME, GroupWrite { pool_leaves: tickets([9, 7].map(id)), ..GroupWrite::new(GROUP, 1) }).await;
    assert_eq!(messages(&store, GROUP).await, granted(&[9, 8, 6]));
    assert_eq!(set_limit(&store, 3).await.mailed, [GROUP]);
    assert_eq!(messages(&store, GROUP).await, granted(&[9, 8, 6, 5]));
    assert_eq!(store.pool_use().await.unwrap()["default/p"], PoolUse { granted: 3, waiting: 1 });

    // A former owner records the end of a run, and cannot give its place back.
    store.write(RIVAL, GroupWrite { ended: vec![run(job(), 8, RunState::Failed)], ..GroupWrite::new(GROUP, 0) }).await;
    store.settle(GROUP).await;
    assert_eq!(messages(&store, GROUP).await, granted(&[9, 8, 6, 5, 4]));
}

async fn rivals_never_overfill_a_pool(store: Fixture) {
    set_limit(&store, 4).await;
    let node = async |number: u16| {
        let (writer, group, peer) = (Incarnation(number.into()), Group(number), store.peer().await);
        store.own(writer, group).await;
        for seq in 1..=10 {
            let pool_joins = tickets([RunId { job: JobId::new(group, 1), at: seq as Ms, slot: 0 }]);
            let groups = vec![GroupWrite { pool_joins, ..GroupWrite::new(group, 1) }];
            peer.commit(&Batch { writer, seq, groups, mail: Vec::new() }).await.unwrap();
        }
    };
    tokio::join!(node(1), node(2), node(3));
    assert_eq!(store.pool_use().await.unwrap()["default/p"], PoolUse { granted: 4, waiting: 26 });
}

//! `overlap` and pools, judged by when the targets were really at work.

use std::collections::BTreeSet;

use tickring_model::*;

use super::{had_rivals, lost_by, was_suspected};
use crate::workload::POOL;
use crate::world::{Sender, Sent, World};

/// Whether the attempt still had a claim to its place when another run started.
fn holds_place(world: &World, sent: &Sent, when: Ms) -> bool {
    let cancelled = world.ledger.cancelled.contains(&sent.id.run.job)
        || world.catalog.jobs[&sent.id.run.job].versions.iter().any(|it| it.policy.overlap == Overlap::Replace);
    let forfeited = match sent.by {
        _ if when >= sent.until => true,
        _ if is_async_repeat(world, sent) => true,
        // Nobody can stop an async target, and its timeout runs on whichever clock the owner has.
        _ if sent.job.target.is_async() && (cancelled || when >= sent.at + timeout(sent) - world.ledger.set_back) => {
            true
        }
        Sender::Node(node) => lost_by(world, node, when).is_some_and(|_| {
            // The timeout is counted from before the wait in the queue.
            let timed_out = when >= sent.at + timeout(sent) - world.queueing - super::SKEW_MAX;
            cancelled || timed_out || !world.store.held.contains(&(sent.id, node)) || sent.job.target.is_async()
        }),
        Sender::Worker(index) => world.ledger.lost_workers.contains(&index),
    };
    !forfeited && !had_rivals(world, sent, when) && !was_suspected(world, sent)
}

/// The callback for a lost node's copy ends the repeat of it too, even one that is still in a queue.
fn is_async_repeat(world: &World, sent: &Sent) -> bool {
    sent.job.target.is_async() && world.ledger.sent.iter().any(|other| other.id == sent.id && other.at < sent.at)
}

fn timeout(sent: &Sent) -> Ms {
    sent.job.policy.timeout.unwrap_or(Ms::MAX / 2)
}

/// The other runs that were at work when each attempt began, among jobs that always had some policy.
fn company<'a>(world: &'a World, policy: impl Fn(&Policy) -> bool) -> Vec<(&'a Sent, BTreeSet<RunId>)> {
    let always = |sent: &&Sent| world.catalog.jobs[&sent.id.run.job].versions.iter().all(|it| policy(&it.policy));
    let mut at_work = Vec::<&Sent>::new();
    let meet = |sent: &'a Sent| {
        let Sent { id, at, .. } = sent;
        at_work.retain(|earlier| holds_place(world, earlier, *at));
        let others = at_work.iter().map(|earlier| earlier.id.run).filter(|run| *run != id.run).collect();
        at_work.push(sent);
        (sent, others)
    };
    let excused =
        |sent: &Sent| had_rivals(world, sent, sent.at) || was_suspected(world, sent) || is_async_repeat(world, sent);
    world.ledger.sent.iter().filter(always).map(meet).filter(|(sent, _)| !excused(sent)).collect()
}

pub fn runs_do_not_overlap(world: &World) {
    for (sent, others) in company(world, |policy| policy.overlap != Overlap::Allow) {
        if let Some(other) = others.iter().find(|other| other.job == sent.id.run.job) {
            panic!("overlap: {} started during {}", world.describe(sent.id.run), world.describe(*other));
        }
    }
}

pub fn pools_hold(world: &World) {
    let Some(pool) = world.store.pools.get(POOL) else { return };
    for (sent, others) in company(world, |policy| policy.pool.is_some()) {
        let names = || others.iter().map(|run| world.describe(*run)).collect::<Vec<_>>();
        assert!(others.len() < pool.limit, "pool: {} started during {:?}", world.describe(sent.id.run), names());
    }
}

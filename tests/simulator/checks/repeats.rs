//! P4: what may be sent twice, and who may send at all.

use std::collections::BTreeMap;

use tickring_model::*;

use super::{had_rivals, lost_by, was_suspected};
use crate::world::{Sender, Sent, World};

/// Each two consecutive attempts at one part of one run, unless the second is a retry of a failure.
pub fn repeats(world: &World) -> Vec<(&Sent, &Sent)> {
    let mut last = BTreeMap::new();
    let pairs =
        world.ledger.sent.iter().filter_map(|sent| Some((last.insert((sent.id.run, sent.id.part), sent)?, sent)));
    let is_retry = |(first, second): &(&Sent, &Sent)| {
        let failed = match first.verdict {
            Verdict::Failed => true,
            Verdict::TimedOut | Verdict::InDoubt => !is_at_most_once(world, first),
            _ => false,
        };
        failed && second.id.number > first.id.number && second.at >= first.until
    };
    pairs.filter(|pair| !is_retry(pair)).collect()
}

fn is_at_most_once(world: &World, sent: &Sent) -> bool {
    let versions = &world.catalog.jobs[&sent.id.run.job].versions;
    sent.job.policy.at_most_once && versions.iter().all(|it| it.version < sent.job.version || it.policy.at_most_once)
}

pub fn only_the_unrecorded_is_repeated(world: &World) {
    for (first, second) in repeats(world) {
        let name = world.describe(first.id.run);
        let twice = format!("P4: {name} was sent by {:x?}, and again by {:x?}", first.by, second.by);
        let rivals = had_rivals(world, first, second.at) || was_suspected(world, second);
        let always_once = world.catalog.jobs[&first.id.run.job].versions.iter().all(|it| it.policy.at_most_once);
        assert!(!always_once && (rivals || !is_at_most_once(world, first)), "{twice}, though it is at_most_once");
        if rivals {
            continue;
        }
        // A callback or a worker may stay out of reach until the attempt is given up, but that spends the attempt.
        let given_up = second.id.number > first.id.number && world.ledger.faults > 0;
        match first.by {
            Sender::Worker(_) => assert!(given_up, "{twice}, so it did not start once"),
            Sender::Node(_) if first.job.target.is_async() && given_up => {}
            Sender::Node(node) => {
                let lost = lost_by(world, node, second.at).unwrap_or_else(|| panic!("{twice}, though none was lost"));
                let recorded = world.store.history.get(&first.id.run).map_or(Ms::MAX, |recorded| recorded.at);
                assert!(recorded >= lost, "{twice}, though it had been recorded");
            }
        }
    }
    for sent in &world.ledger.sent {
        let allowed = world.catalog.jobs[&sent.id.run.job].versions.iter().map(|it| it.policy.retry.attempts).max();
        let spare = if world.ledger.faults > 0 { 3 } else { 0 };
        assert!(
            Some(sent.id.number) <= allowed.map(|it| it + spare),
            "{} had too many attempts",
            world.describe(sent.id.run)
        );
    }
}

pub fn the_gone_send_nothing(world: &World) {
    for departure in world.ledger.departures.iter().filter(|it| !world.ledger.suspected.contains(&it.from)) {
        let gone = lost_by(world, departure.from, departure.at - 1);
        assert!(gone.is_none(), "P4: {} left a node whose leases had ended", world.describe(departure.id.run));
    }
}

//! P3, P5, P6 and P9: how late, and how often, fires go out when one thing goes wrong.

use std::collections::BTreeMap;

use tickring_model::*;

use super::accounts::instants;
use super::repeats::repeats;
use crate::faults::Fault;
use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub struct Promise {
    pub lateness: Ms,
    /// Whether what P4 allows may be repeated.
    pub repeats: bool,
}

pub fn single_fault(world: &World, canaries: &[JobId], fault: Fault, promise: Promise) {
    for (first, second) in repeats(world) {
        let name = world.describe(first.id.run);
        // An async attempt times out if its callback cannot be recorded in time.
        let timed_out = first.job.target.is_async() && second.id.number > first.id.number;
        assert!(promise.repeats || timed_out, "{fault:?} repeated {name}");
        if fault == Fault::Failover && canaries.contains(&first.id.run.job) {
            assert!(second.at - first.id.run.at >= LEASE, "the claim on {name} did not hold its rival back");
        }
    }
    let mut first_sent = BTreeMap::new();
    world.ledger.sent.iter().for_each(|sent| _ = first_sent.entry(sent.id.run).or_insert(sent.at));
    for job in canaries {
        let span = &world.catalog.jobs[job].versions[0].spans[0];
        for at in instants(span, span.since, world.ledger.paused - 100) {
            let run = RunId { job: *job, at, slot: 0 };
            let late = first_sent.get(&run).unwrap_or_else(|| panic!("{fault:?} lost {}", world.describe(run))) - at;
            assert!((0..=promise.lateness).contains(&late), "{fault:?} made {} {late} ms late", world.describe(run));
        }
    }
}

pub fn canaries_fire(world: &World, canaries: &[JobId], since: Ms) {
    // A node that is short of room, or a clock that has run ahead, only delays them.
    let may_wait = world.hosts[0].runs_max < 100 || world.ledger.set_back > super::SKEW_MAX;
    for job in canaries.iter().filter(|_| !may_wait) {
        let fired = world.ledger.sent.iter().any(|sent| sent.id.run.job == *job && sent.at >= since);
        assert!(fired, "P8: {} does not fire although all is well", world.catalog.jobs[job].name);
    }
}

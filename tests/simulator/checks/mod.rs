//! The promises, judged from the ledger and the store. Nothing here looks inside an engine.

mod accounts;
mod exclusion;
mod graphs;
mod repeats;
mod rest;
mod timing;

use tickring_model::{Incarnation, Ms};

use crate::world::{Sender, Sent, World};
pub use rest::{unsettled, wind_down};
pub use timing::{Promise, canaries_fire, single_fault};

/// How far apart two clocks that both count as right may be.
const SKEW_MAX: Ms = 2_000;

/// What must hold whatever has happened, once every job has been wound down.
pub fn safety(world: &World) {
    accounts::nothing_is_early_or_stale(world);
    repeats::only_the_unrecorded_is_repeated(world);
    repeats::the_gone_send_nothing(world);
    accounts::every_fire_is_accounted_for(world);
    accounts::history_is_true(world);
    accounts::requests_are_met(world);
    exclusion::runs_do_not_overlap(world);
    exclusion::pools_hold(world);
    graphs::dependents_follow_once(world);
}

/// When the incarnation was given up for lost, if that was by `time`.
fn lost_by(world: &World, node: Incarnation, time: Ms) -> Option<Ms> {
    world.store.ended_nodes.get(&node).copied().filter(|ended| *ended <= time)
}

/// The group may have had two owners at once, because the database forgot an epoch.
fn had_rivals(world: &World, sent: &Sent, time: Ms) -> bool {
    world.ledger.forgotten.get(&sent.id.run.job.group()).is_some_and(|forgotten| *forgotten <= time)
}

/// A node that is ended by a challenge learns of it only at its next renewal.
fn was_suspected(world: &World, sent: &Sent) -> bool {
    matches!(sent.by, Sender::Node(node) if world.ledger.suspected.contains(&node))
}

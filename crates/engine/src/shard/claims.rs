//! Claims that were lost, which mean that a rival may be alive.

use std::collections::{BTreeMap, BTreeSet};

use tickring_model::*;

use super::{OpenRun, Shard};
use crate::Effect;
use crate::context::Context;

/// Two nodes' estimates of the database's clock may differ by this much.
const TIME_ERROR: Ms = 100;
/// A lost claim is forgotten when Redis forgets it.
const REMEMBERED_FOR: Ms = 30_000;
const RECHECK_AGAIN_AFTER: Ms = 1_000;

pub struct Rivals {
    /// Claims made under an earlier epoch up to this time, by the database's clock, are void.
    void_until: Ms,
    /// Lost claims whose fires have not come yet, and the monotonic time of each answer.
    lost: BTreeMap<RunId, Ms>,
    /// Contested runs that have waited out a lease.
    pub to_recheck: BTreeSet<RunId>,
    rechecking: Option<BTreeSet<RunId>>,
}

impl Rivals {
    pub fn new(released: bool, database_now: Ms) -> Self {
        let void_until = if released { Ms::MAX } else { database_now + TIME_ERROR };
        Self { void_until, lost: BTreeMap::new(), to_recheck: BTreeSet::new(), rechecking: None }
    }
}

impl Shard {
    /// Returns whether the claim is a live rival's.
    pub fn claim_lost(&mut self, run: RunId, token: ClaimToken, cx: &Context) -> bool {
        let void = token.holder == cx.me || token.epoch < self.epoch && token.made_at <= self.claims.void_until;
        if !void {
            self.claims.lost.insert(run, cx.now.mono);
        }
        !void
    }

    pub(super) fn forget_old_claims(&mut self, now: Ms) {
        self.claims.lost.retain(|_, answered| now - *answered < REMEMBERED_FOR);
    }

    pub(super) fn contest(&mut self, open: &mut OpenRun, cx: &mut Context) {
        if self.claims.lost.remove(&open.run.id).is_some() {
            open.contested = true;
            open.set_timer(Some(cx.now.wall + LEASE), cx);
        }
    }

    pub(super) fn recheck_soon(&mut self, run: RunId) {
        self.claims.to_recheck.insert(run);
    }

    pub fn start_recheck(&mut self, cx: &mut Context) {
        if self.claims.rechecking.is_none()
            && let Some(since) = self.claims.to_recheck.iter().map(|run| run.at).min()
        {
            self.claims.rechecking = Some(std::mem::take(&mut self.claims.to_recheck));
            cx.effects.push(Effect::Recheck { tenure: self.tenure(), since });
        }
    }

    /// The group is still this node's. What the rival has not recorded is sent from here.
    pub fn rechecked(&mut self, ended: Option<Vec<Ended>>, cx: &mut Context) {
        let ended: Option<BTreeSet<_>> = ended.map(|ended| ended.into_iter().map(|ended| ended.id).collect());
        for id in self.claims.rechecking.take().unwrap_or_default() {
            let Some(mut open) = self.runs.remove(&id) else { continue };
            match &ended {
                Some(ended) if ended.contains(&id) => {
                    self.close(&mut open, cx);
                    self.move_on(id, cx);
                    continue;
                }
                Some(_) => open.contested = false,
                None => open.set_timer(Some(cx.now.wall + RECHECK_AGAIN_AFTER), cx),
            }
            self.drive(open, cx);
        }
    }
}

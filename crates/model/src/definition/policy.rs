//! How a job's runs are controlled, read from its text.

use std::sync::Arc;

use prost::Message;
use tickring_proto::{JobSpec, RetrySpec, WorkersSpec};
use tickring_schedule::parse_zone;

use super::names::{check_keys, check_name, check_names};
use super::trigger::duration;
use crate::invalid::{Invalid, choose, quoted, refuse};
use crate::{JobId, Ms, Overlap, Policy, Retry, Route, Target, WorkerChoice, codec};

const SHARDS_MAX: u32 = 10_000;
const ATTEMPTS_MAX: u32 = 10_000;
const BACKOFF: Ms = 1_000;
const MAX_BACKOFF: Ms = 10 * 60_000;
const MAX_WAIT: Ms = 3_600_000;
const DELETE_ONE_SHOT_AFTER: Ms = 7 * 86_400_000;

const OVERLAPS: [(&str, Overlap); 4] =
    [("allow", Overlap::Allow), ("skip", Overlap::Skip), ("queue", Overlap::Queue), ("replace", Overlap::Replace)];
const ROUTES: [(&str, Route); 4] = [
    ("least_busy", Route::LeastBusy),
    ("round_robin", Route::RoundRobin),
    ("sticky", Route::Sticky),
    ("broadcast", Route::Broadcast),
];

/// All that a policy is made from.
pub struct PolicyText<'a> {
    pub spec: &'a JobSpec,
    pub target: &'a Target,
    pub only_if_updated: &'a [JobId],
    pub watchers: &'a [JobId],
}

impl PolicyText<'_> {
    /// Writes everything that [`Self::parse`] reads, so that equal keys mean equal policies.
    pub fn write_key(&self, key: &mut Vec<u8>) {
        let spec = self.spec;
        let namespace = if spec.pool.is_empty() { "" } else { &spec.namespace };
        let waits = (&spec.timeout, &spec.max_wait, &spec.delete_after, &spec.expect_success_every);
        let gates = (&spec.overlap, namespace, &spec.pool, &spec.delivery, spec.shards, self.only_if_updated);
        let parts = (spec.retry.as_ref().map(encoded), spec.workers.as_ref().map(encoded));
        let defaults = (self.target.default_timeout(), self.is_one_shot(), self.zone());
        codec::encode_into(key, &(waits, gates, parts, defaults, self.watchers, &spec.alert, &spec.params));
    }

    pub fn parse(&self) -> Result<Policy, Invalid> {
        let spec = self.spec;
        if let Some(shards) = spec.shards.filter(|shards| !(1..=SHARDS_MAX).contains(shards)) {
            return refuse("shards", format!("{shards} is outside the limit of 1 to 10,000 shards"));
        }
        if !spec.pool.is_empty() {
            check_name("pool", &spec.pool)?;
        }
        check_names("alert", &spec.alert)?;
        check_keys("params", spec.params.keys())?;
        let delete_by_default = self.is_one_shot().then_some(DELETE_ONE_SHOT_AFTER);
        let delete_after = match spec.delete_after.trim() {
            text if text.eq_ignore_ascii_case("never") => None,
            text => duration("delete_after", text)?.or(delete_by_default),
        };
        Ok(Policy {
            timeout: positive("timeout", &spec.timeout)?.or(self.target.default_timeout()),
            retry: retry(spec.retry.as_ref().unwrap_or(&RetrySpec::default()))?,
            overlap: choose("overlap", &spec.overlap, &OVERLAPS)?,
            max_wait: duration("max_wait", &spec.max_wait)?.unwrap_or(MAX_WAIT),
            pool: (!spec.pool.is_empty()).then(|| format!("{}/{}", spec.namespace, spec.pool).into()),
            at_most_once: choose("delivery", &spec.delivery, &[("at_least_once", false), ("at_most_once", true)])?,
            only_if_updated: self.only_if_updated.into(),
            watchers: self.watchers.into(),
            workers: spec.workers.as_ref().map(|workers| self.workers(workers)).transpose()?,
            shards: spec.shards,
            delete_after,
            expect_success_every: positive("expect_success_every", &spec.expect_success_every)?,
            alerts: spec.alert.iter().map(|name| name.as_str().into()).collect(),
            zone: parse_zone(self.zone())?,
            params: (!spec.params.is_empty()).then(|| Arc::new(spec.params.clone())),
        })
    }

    fn is_one_shot(&self) -> bool {
        let triggers = &self.spec.triggers;
        !self.spec.at.is_empty() || !triggers.is_empty() && triggers.iter().all(|trigger| !trigger.at.is_empty())
    }

    /// The job's own, or else the first that one of its triggers names.
    fn zone(&self) -> &str {
        let mut zones = [&self.spec.zone].into_iter().chain(self.spec.triggers.iter().map(|trigger| &trigger.zone));
        zones.find(|zone| !zone.is_empty()).map_or("", |zone| zone)
    }

    fn workers(&self, workers: &WorkersSpec) -> Result<WorkerChoice, Invalid> {
        if !matches!(self.target, Target::Handler(_) | Target::Command(_)) {
            return refuse("workers", "only a handler or a command runs on a worker");
        }
        let WorkersSpec { names, labels, route, prefer } = workers.clone();
        check_names("workers.names", &names)?;
        check_names("workers.prefer", &prefer)?;
        check_keys("workers.labels", labels.keys())?;
        let route = choose("workers.route", &route, &ROUTES)?;
        if route == Route::Broadcast && self.spec.shards.is_some() {
            return refuse("shards", "a broadcast already has one part for each worker; leave out shards or the route");
        }
        Ok(WorkerChoice { names, labels, route, prefer })
    }
}

fn encoded(message: &impl Message) -> bytes::Bytes {
    message.encode_to_vec().into()
}

fn positive(field: &'static str, text: &str) -> Result<Option<Ms>, Invalid> {
    match duration(field, text)? {
        Some(0) => refuse(field, format!("{} is no time at all; give 1ms or more", quoted(text))),
        other => Ok(other),
    }
}

fn retry(spec: &RetrySpec) -> Result<Retry, Invalid> {
    let attempts = spec.attempts.unwrap_or(1);
    if !(1..=ATTEMPTS_MAX).contains(&attempts) {
        return refuse("retry.attempts", format!("{attempts} is outside 1 to 10,000; the first attempt counts"));
    }
    let limit = duration("retry.max_backoff", &spec.max_backoff)?;
    let backoff = duration("retry.backoff", &spec.backoff)?.unwrap_or(BACKOFF.min(limit.unwrap_or(BACKOFF)));
    let max_backoff = limit.unwrap_or(MAX_BACKOFF.max(backoff));
    if max_backoff < backoff {
        let (limit, first) = (quoted(&spec.max_backoff), quoted(&spec.backoff));
        return refuse("retry.max_backoff", format!("{limit} is less than backoff, {first}"));
    }
    Ok(Retry { attempts, backoff, max_backoff })
}

//! The one validator of jobs, whichever way they arrive.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tickring_proto::{JobSpec, TriggerSpec};
use xxhash_rust::xxh3::xxh3_64;

use super::Compiler;
use super::names::{check_identity, check_keys, check_name, check_names, check_no_nul};
use super::policy::PolicyText;
use super::trigger::{Trigger, duration, kinds, misfire_named};
use crate::invalid::{Invalid, quoted, refuse};
use crate::{Group, JobId, Target};

pub const JOB_BYTES_MAX: usize = 256 << 10;
pub const TRIGGERS_MAX: usize = 64;

/// A job that is good as far as can be told without the things that it names. It is small, so that millions fit.
#[derive(Clone, Debug)]
pub struct ValidJob {
    path: Box<str>,
    /// Without any `paused`.
    pub(super) encoded: Bytes,
    pub(super) paused: Option<bool>,
    pub(super) triggers: Box<[ValidTrigger]>,
    class: u8,
    uses: Option<Box<Uses>>,
}

#[derive(Clone, Debug)]
pub(super) struct ValidTrigger {
    pub key: u32,
    /// With what it inherits from the job, apart from `params`.
    pub encoded: Bytes,
    pub paused: Option<bool>,
}

/// What a job names in its namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    pub calendars: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub only_if_updated: BTreeSet<String>,
    pub pool: Option<String>,
    pub alerts: BTreeSet<String>,
}

static NO_USES: Uses = Uses {
    calendars: BTreeSet::new(),
    after: BTreeSet::new(),
    only_if_updated: BTreeSet::new(),
    pool: None,
    alerts: BTreeSet::new(),
};

impl Uses {
    pub fn of(spec: &JobSpec) -> Self {
        let triggers = || spec.triggers.iter();
        Self {
            calendars: triggers().flat_map(|trigger| &trigger.calendars).chain(&spec.calendars).cloned().collect(),
            after: triggers().flat_map(|trigger| &trigger.after).chain(&spec.after).cloned().collect(),
            only_if_updated: spec.only_if_updated.iter().cloned().collect(),
            pool: (!spec.pool.is_empty()).then(|| spec.pool.clone()),
            alerts: spec.alert.iter().cloned().collect(),
        }
    }

    /// The jobs that it watches.
    pub fn parents(&self) -> impl Iterator<Item = &String> {
        self.after.union(&self.only_if_updated)
    }
}

impl ValidJob {
    /// `namespace/name`.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn namespace(&self) -> &str {
        self.path.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.path.split_once('/').map_or("", |(_, name)| name)
    }

    /// The normalised job, decoded afresh.
    pub fn spec(&self) -> JobSpec {
        let mut spec = JobSpec::decode(&*self.encoded).unwrap_or_default();
        spec.paused = self.paused;
        spec.triggers.iter_mut().zip(&self.triggers).for_each(|(trigger, valid)| trigger.paused = valid.paused);
        spec
    }

    /// About how many bytes it encodes to.
    pub fn size(&self) -> usize {
        self.encoded.len()
    }

    pub fn uses(&self) -> &Uses {
        self.uses.as_deref().unwrap_or(&NO_USES)
    }

    /// The frequency class of its busiest trigger.
    pub fn class(&self) -> usize {
        self.class.into()
    }

    /// An id for it as a new job: in its class, with the bucket and the rest taken from `random`.
    pub fn new_id(&self, random: u64) -> JobId {
        JobId::new(Group((self.class() * Group::BUCKETS) as u16 + (random >> 56) as u16), random)
    }
}

/// [`crate::Rule::key`] of the trigger with this name.
pub fn trigger_key(name: &str) -> u32 {
    if name.is_empty() { 0 } else { (xxh3_64(name.as_bytes()) as u32).max(1) }
}

impl Compiler {
    /// Checks a job, and normalises it in place: it gains its namespace, and each cron expression its dialect.
    pub fn validate(&mut self, spec: &mut JobSpec) -> Result<ValidJob, Invalid> {
        check_identity(&mut spec.namespace, &spec.name)?;
        if spec.triggers.len() > TRIGGERS_MAX {
            return refuse(
                "triggers",
                format!("{} is more than the limit of {TRIGGERS_MAX} triggers", spec.triggers.len()),
            );
        }
        check_size(spec.encoded_len())?;
        check_no_nul("owner", &spec.owner)?;
        check_keys("labels", spec.labels.keys())?;
        spec.labels.values().try_for_each(|value| check_no_nul("labels", value))?;
        check_names("only_if_updated", &spec.only_if_updated)?;

        let triggers = self.validate_triggers(spec)?;
        let target = Target::from_spec(spec)?;
        self.policy(&PolicyText { spec, target: &target, only_if_updated: &[], watchers: &[] })?;
        let uses = Some(Uses::of(spec)).filter(|uses| *uses != NO_USES).map(Box::new);
        if let Some(uses) = uses.as_ref().filter(|uses| uses.parents().any(|parent| *parent == spec.name)) {
            let field = if uses.after.contains(&spec.name) { "after" } else { "only_if_updated" };
            return refuse(field, format!("{} names itself, which is a cycle", quoted(&spec.name)));
        }

        let paused = spec.paused.take();
        let valid = |(at, trigger): (usize, &Arc<Trigger>)| ValidTrigger {
            key: trigger_key(&trigger.spec.name),
            encoded: trigger.encoded.clone(),
            paused: spec.triggers.get_mut(at).and_then(|trigger| trigger.paused.take()),
        };
        let valid: Box<[_]> = triggers.iter().enumerate().map(valid).collect();
        let encoded = Bytes::from(spec.encode_to_vec());
        spec.paused = paused;
        spec.triggers.iter_mut().zip(&valid).for_each(|(trigger, valid)| trigger.paused = valid.paused);
        // Normalising has added a little, and an export must pass too.
        check_size(spec.encoded_len())?;

        let class = triggers.iter().map(|trigger| trigger.class()).min().unwrap_or(3) as u8;
        let path = [&spec.namespace, "/", &spec.name].concat().into();
        Ok(ValidJob { path, encoded, paused, triggers: valid, class, uses })
    }

    fn validate_triggers(&mut self, spec: &mut JobSpec) -> Result<Vec<Arc<Trigger>>, Invalid> {
        let inline = inline_trigger(spec);
        if let Some(kind) = kinds(&inline).next() {
            if !spec.triggers.is_empty() {
                return refuse(kind, "a job has one trigger inline, or several under triggers, but not both");
            }
            let trigger = self.trigger(&inline.encode_to_vec())?;
            spec.dialect.clone_from(&trigger.spec.dialect);
            return Ok(vec![trigger]);
        }
        check_without_trigger(&inline, spec.triggers.is_empty())?;
        let mut triggers = Vec::<Arc<Trigger>>::new();
        for (at, own) in spec.triggers.iter_mut().enumerate() {
            let placed = |invalid: Invalid| invalid.under(&format!("triggers[{at}]"));
            check_name("name", &own.name).map_err(placed)?;
            if let Some(rival) = triggers.iter().find(|other| trigger_key(&other.spec.name) == trigger_key(&own.name)) {
                let message = format!("{} clashes with the trigger {}", quoted(&own.name), quoted(&rival.spec.name));
                return Err(placed(Invalid::new("name", message + "; give each a name of its own")));
            }
            let trigger = self.trigger(&inherit(own, &inline).encode_to_vec()).map_err(placed)?;
            own.dialect.clone_from(&trigger.spec.dialect);
            triggers.push(trigger);
        }
        Ok(triggers)
    }
}

fn check_size(bytes: usize) -> Result<(), Invalid> {
    if bytes > JOB_BYTES_MAX {
        return refuse("", format!("the job is {} KiB, which is over the limit of 256 KiB", bytes.div_ceil(1024)));
    }
    Ok(())
}

fn inline_trigger(spec: &JobSpec) -> TriggerSpec {
    macro_rules! with {
        ($($field:ident)*) => { TriggerSpec { $($field: Clone::clone(&spec.$field),)* ..TriggerSpec::default() } };
    }
    with!(cron dialect every between days nth_day at delay after zone start_at end_at count calendars jitter misfire misfire_after)
}

/// Checks the trigger fields of a job that has no inline trigger, though there may be none to inherit them.
fn check_without_trigger(inline: &TriggerSpec, on_demand: bool) -> Result<(), Invalid> {
    let stranded = [
        ("between", !inline.between.is_empty(), "every"),
        ("days", !inline.days.is_empty(), "every"),
        ("start_at", on_demand && !inline.start_at.is_empty(), "a trigger such as every; to fire once, use at"),
        ("end_at", on_demand && !inline.end_at.is_empty(), "a trigger"),
        ("count", on_demand && inline.count.is_some(), "a trigger"),
    ];
    if let Some((field, _, home)) = stranded.into_iter().find(|(_, stranded, _)| *stranded) {
        return refuse(field, format!("this goes with {home}"));
    }
    check_names("calendars", &inline.calendars)?;
    duration("jitter", &inline.jitter)?;
    duration("misfire_after", &inline.misfire_after)?;
    misfire_named(&inline.misfire).map(drop)
}

/// A listed trigger takes from its job what it leaves out and can use.
fn inherit(own: &TriggerSpec, job: &TriggerSpec) -> TriggerSpec {
    let mut trigger = TriggerSpec { paused: None, count: own.count.or(job.count), ..own.clone() };
    macro_rules! fill {
        ($($field:ident)*) => {{ $(if own.$field.is_empty() { trigger.$field.clone_from(&job.$field) })* }};
    }
    fill!(zone start_at end_at jitter misfire misfire_after);
    if !own.cron.is_empty() {
        fill!(dialect);
    }
    if own.delay.is_empty() && own.after.is_empty() {
        fill!(calendars);
    }
    trigger
}

//! The changes that can be made to a stored job. Each gives the new row, or `None` if it would change nothing.

use std::collections::BTreeMap;

use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use super::validate::{ValidTrigger, trigger_key};
use super::{CalendarHash, CompileError, Compiler, Heading, Pause, StoredJob, StoredSpan, ValidCalendar, ValidJob};
use crate::invalid::{Invalid, quoted};
use crate::{Cursor, JobId, Ms};

const PAUSES_KEPT: usize = 20;

/// What every change is stamped with.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub now: Ms,
    pub by: &'a str,
    /// The group's new version.
    pub version: u64,
    /// The group's. An older one, or the default, is safe: closed spans are only kept for longer.
    pub cursor: &'a Cursor,
}

/// What the names in a job stand for, in its namespace. It may hold more than the job uses.
#[derive(Clone, Debug, Default)]
pub struct References {
    pub calendars: BTreeMap<String, ValidCalendar>,
    pub jobs: BTreeMap<String, JobId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Apply<'a> {
    pub job: &'a ValidJob,
    pub references: &'a References,
    /// Empty keeps the live value.
    pub set: &'a str,
    /// Applies only to a new job.
    pub create_paused: bool,
}

impl References {
    fn job_ids<'a>(&self, field: &str, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<JobId>, Invalid> {
        let find = |name: &String| self.jobs.get(name).copied().ok_or_else(|| unknown(field, "job", name));
        let mut ids = names.into_iter().map(find).collect::<Result<Vec<_>, _>>()?;
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }
}

fn unknown(field: &str, kind: &str, name: &str) -> Invalid {
    Invalid::new(field, format!("there is no {kind} named {} in this namespace", quoted(name)))
}

impl Compiler {
    /// A new job. With the id of a row that cannot be decoded, it takes that row's place.
    pub fn create(&mut self, id: JobId, apply: Apply, write: Write) -> Result<StoredJob, CompileError> {
        let mut job = StoredJob::blank(id, write);
        self.define(&mut job, apply, apply.create_paused || apply.job.paused == Some(true), write)?;
        Ok(job)
    }

    /// Replaces the definition of a job that is not deleted.
    pub fn update(&mut self, old: &StoredJob, apply: Apply, write: Write) -> Result<Option<StoredJob>, CompileError> {
        let mut job = old.clone();
        self.define(&mut job, apply, apply.job.paused.unwrap_or(old.paused), write)?;
        Ok(job.stamped(old, write))
    }

    /// Resumes the job or, if `trigger` is not empty, that trigger. With `catch_up`, the paused time counts as missed.
    pub fn resume(
        &mut self,
        old: &StoredJob,
        trigger: &str,
        catch_up: bool,
        write: Write,
    ) -> Result<Option<StoredJob>, CompileError> {
        let mut job = old.clone();
        job.mark_paused(trigger, false, write)?;
        for span in old.spans.iter().filter(|span| span.current && span.closed.is_some()) {
            if (old.paused || span.paused) && !job.is_held(span.key) {
                self.reopen(&mut job, span.key, catch_up, write)?;
            }
        }
        Ok(job.stamped(old, write))
    }

    /// Moves the job from one revision of a calendar to the next.
    pub fn replace_calendar(
        &mut self,
        old: &StoredJob,
        from: CalendarHash,
        to: &ValidCalendar,
        write: Write,
    ) -> Result<Option<StoredJob>, CompileError> {
        self.add_calendar(to);
        let mut job = old.clone();
        for span in old.spans.iter().filter(|span| span.current && span.calendars.contains(&from)) {
            let mut wanted = span.clone();
            wanted.calendars.iter_mut().filter(|hash| **hash == from).for_each(|hash| *hash = to.hash);
            wanted.calendars.sort_unstable();
            self.follow(&mut job, wanted, write)?;
        }
        Ok(job.stamped(old, write))
    }

    fn define(&mut self, job: &mut StoredJob, apply: Apply, paused: bool, write: Write) -> Result<(), CompileError> {
        let Apply { job: valid, references, set, .. } = apply;
        let was_paused = job.paused;
        job.encoded = valid.encoded.clone();
        job.only_if_updated = references.job_ids("only_if_updated", &valid.uses().only_if_updated)?;
        if !set.is_empty() {
            set.clone_into(&mut job.set);
        }
        job.mark_paused("", paused, write)?;
        for span in job.spans.iter_mut().filter(|span| valid.triggers.iter().all(|kept| kept.key != span.key)) {
            span.supersede(write);
        }
        job.end_pauses(write, |name| {
            !name.is_empty() && valid.triggers.iter().all(|kept| kept.key != trigger_key(name))
        });

        for trigger in &valid.triggers {
            let paused_singly = job.current(trigger.key).map(|span| span.paused);
            let (name, wanted) = self.wanted_span(apply, trigger, paused_singly)?;
            if wanted.paused != paused_singly.unwrap_or(false) {
                job.note_pause(&name, wanted.paused, write);
            }
            let is_resumed = (was_paused || paused_singly == Some(true)) && !paused && !wanted.paused;
            if !self.follow(job, wanted, write)? && is_resumed {
                self.reopen(job, trigger.key, false, write)?;
            }
        }
        job.close_held(write);
        Ok(())
    }

    /// The trigger's name, and a span for it that is not yet placed in time.
    fn wanted_span(
        &mut self,
        apply: Apply,
        valid: &ValidTrigger,
        paused: Option<bool>,
    ) -> Result<(String, StoredSpan), Invalid> {
        let trigger = self.trigger(&valid.encoded)?;
        let mut calendars = Vec::new();
        for name in &trigger.spec.calendars {
            let calendar =
                apply.references.calendars.get(name).ok_or_else(|| unknown("calendars", "calendar", name))?;
            self.add_calendar(calendar);
            calendars.push(calendar.hash);
        }
        calendars.sort_unstable();
        calendars.dedup();
        let span = StoredSpan {
            key: valid.key,
            version: 0,
            lineage: 0,
            origin: 0,
            since: 0,
            last: 0,
            jitter: xxh3_64(apply.job.path().as_bytes()).checked_rem(trigger.jitter as u64).unwrap_or(0) as Ms,
            closed: None,
            current: true,
            paused: valid.paused.or(paused).unwrap_or(false),
            trigger: valid.encoded.clone(),
            calendars,
            after: apply.references.job_ids("after", &trigger.spec.after)?,
            counted: None,
        };
        Ok((trigger.spec.name.clone(), span))
    }
}

impl StoredJob {
    /// Pauses the job or, if `trigger` is not empty, that trigger.
    pub fn pause(&self, trigger: &str, write: Write) -> Result<Option<Self>, Invalid> {
        let mut job = self.clone();
        job.mark_paused(trigger, true, write)?;
        job.close_held(write);
        Ok(job.stamped(self, write))
    }

    /// Its tombstone.
    pub fn delete(&self, write: Write) -> Option<Self> {
        let mut job = Self { deleted: true, only_if_updated: Vec::new(), ..self.clone() };
        job.spans.iter_mut().for_each(|span| span.supersede(write));
        job.stamped(self, write)
    }

    /// The tombstone of a row that cannot be decoded.
    pub fn tombstone(id: JobId, namespace: &str, name: &str, write: Write) -> Self {
        let heading = Heading { namespace: namespace.into(), name: name.into(), ..Heading::default() };
        Self { deleted: true, encoded: heading.encode_to_vec().into(), ..Self::blank(id, write) }
    }

    pub fn with_watchers(&self, watchers: impl IntoIterator<Item = JobId>, write: Write) -> Option<Self> {
        let mut job = Self { watchers: watchers.into_iter().collect(), ..self.clone() };
        job.watchers.sort_unstable();
        job.watchers.dedup();
        job.stamped(self, Write { by: &self.updated_by, ..write })
    }

    fn blank(id: JobId, write: Write) -> Self {
        Self {
            id,
            version: write.version,
            encoded: Default::default(),
            paused: false,
            deleted: false,
            created_at: write.now,
            created_by: write.by.into(),
            updated_at: write.now,
            updated_by: write.by.into(),
            set: String::new(),
            spans: Vec::new(),
            only_if_updated: Vec::new(),
            watchers: Vec::new(),
            pauses: Vec::new(),
        }
    }

    fn stamped(mut self, old: &Self, write: Write) -> Option<Self> {
        if self == *old {
            return None;
        }
        self.spans.retain(|span| span.current || !span.is_passed(old.id, write.cursor));
        Some(Self { version: write.version, updated_at: write.now, updated_by: write.by.into(), ..self })
    }

    /// Whether the job, or this trigger of it, is paused.
    pub(super) fn is_held(&self, key: u32) -> bool {
        self.paused || self.current(key).is_some_and(|span| span.paused)
    }

    fn close_held(&mut self, write: Write) {
        self.spans.iter_mut().filter(|span| self.paused || span.paused).for_each(|span| span.close(write));
    }

    fn mark_paused(&mut self, trigger: &str, paused: bool, write: Write) -> Result<(), Invalid> {
        let flag = if trigger.is_empty() {
            &mut self.paused
        } else {
            let span = self.spans.iter_mut().find(|span| span.current && span.key == trigger_key(trigger));
            &mut span
                .ok_or_else(|| Invalid::new("trigger", format!("the job has none named {}", quoted(trigger))))?
                .paused
        };
        if std::mem::replace(flag, paused) != paused {
            self.note_pause(trigger, paused, write);
        }
        Ok(())
    }

    fn note_pause(&mut self, trigger: &str, paused: bool, write: Write) {
        if !paused {
            return self.end_pauses(write, |name| name == trigger);
        }
        if self.pauses.len() >= PAUSES_KEPT
            && let Some(oldest) = self.pauses.iter().position(|pause| pause.to.is_some())
        {
            self.pauses.remove(oldest);
        }
        self.pauses.push(Pause { from: write.now, to: None, by: write.by.into(), trigger: trigger.into() });
    }

    fn end_pauses(&mut self, write: Write, of_trigger: impl Fn(&str) -> bool) {
        for pause in self.pauses.iter_mut().filter(|pause| of_trigger(&pause.trigger)) {
            pause.to.get_or_insert(write.now);
        }
    }
}

//! Keeping a shard's jobs in step with their definitions.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tickring_model::*;

use super::{Arm, Entry, Shard};
use crate::context::{Context, News, Task};

impl Shard {
    pub fn update(&mut self, definitions: Definitions, cx: &mut Context) {
        if definitions.version <= self.version {
            return;
        }
        self.note_version(definitions.version, cx.now.wall);
        if definitions.complete {
            let listed: FxHashSet<_> = definitions.jobs.iter().map(|job| job.id).collect();
            let mut purged: Vec<_> = self.jobs.keys().copied().filter(|id| !listed.contains(id)).collect();
            purged.sort_unstable();
            purged.into_iter().for_each(|job| self.forget(job, cx));
        }
        for job in definitions.jobs {
            if self.jobs.get(&job.id).is_none_or(|entry| entry.job.version < job.version) {
                self.replace(job, cx);
            }
        }
    }

    pub(super) fn note_version(&mut self, version: u64, now: Ms) {
        self.version = version;
        if version > self.cursor.version {
            self.unwritten_versions.push_back((version, now.max(self.cursor.at)));
            self.cursor_stale = true;
        }
    }

    /// Where each span goes on from: the cursor if that speaks for it, else its start.
    pub(super) fn resume(&self, job: &Job) -> Box<[Arm]> {
        let resume = |span: &Span| {
            let covered = span.version <= self.cursor.version && !matches!(span.rule.timing, Timing::Delay(_));
            let done = if covered { span.since.max(self.cursor.at - span.jitter) } else { span.since };
            Arm { done, stamp: 0, parked: false, excused: false, has_fired: false }
        };
        job.spans.iter().map(resume).collect()
    }

    pub(super) fn note_overrun(&mut self, job: JobId, key: u32, instant: Ms, cx: &mut Context) {
        if let Some(state) = self.edit_state(job, cx) {
            let before = state.overruns.extract_if(.., |(old, _)| *old == key).map(|(_, instant)| instant).max();
            state.overruns.push((key, instant.max(before.unwrap_or(instant))));
        }
    }

    pub(super) fn start_job(&mut self, id: JobId, cx: &mut Context) {
        let Some(entry) = self.jobs.get_mut(&id) else { return };
        if let Some(rare) = &entry.rare {
            for (span, arm) in entry.job.spans.iter().zip(&mut entry.arms) {
                let overrun = rare.state.overruns.iter().find(|(key, _)| *key == span.rule.key);
                if let Some((_, instant)) = overrun.filter(|_| matches!(span.rule.timing, Timing::Schedule(_)))
                    && span.since <= *instant
                    && !arm.parked
                    && span.is_open()
                {
                    arm.done = arm.done.max(*instant);
                }
            }
            if rare.state.backfills.iter().any(|backfill| !backfill.ended) {
                cx.tasks.push_back(Task::Backfill(id));
            }
        }
        let closed = entry.job.spans.iter().filter(|span| !span.is_open());
        self.closed_through = closed.map(|span| span.until + span.jitter).fold(self.closed_through, Ms::max);
        let spans = entry.arms.len();
        self.spans += spans;
        (0..spans).for_each(|index| self.rearm(id, index, cx));
        self.review(id, cx);
    }

    fn replace(&mut self, job: Arc<Job>, cx: &mut Context) {
        let id = job.id;
        let mut arms = self.resume(&job);
        let Some(entry) = self.jobs.get_mut(&id) else {
            self.jobs.insert(id, Entry { job, arms, open: 0, rare: None });
            return self.start_job(id, cx);
        };
        entry.job.retired.set();
        self.spans -= entry.arms.len();
        let mut overruns = Vec::new();
        for (old, arm) in entry.job.spans.iter().zip(&entry.arms) {
            let same = job.spans.iter().position(|span| (span.rule.key, span.version) == (old.rule.key, old.version));
            if let Some(index) = same {
                arms[index] = *arm;
            }
            // It may have fired between the write and the news of it. What follows it resumes after that.
            if old.is_open() && arm.has_fired && same.is_none_or(|index| arm.done > job.spans[index].until) {
                overruns.push((old.rule.key, arm.done));
            }
        }
        (entry.job, entry.arms) = (job, arms);
        for (key, instant) in overruns {
            self.note_overrun(id, key, instant, cx);
        }
        self.drop_stale_state(id, cx);
        cx.tasks.extend(self.runs_of(id).map(|open| Task::Advance(open.run.id)));
        self.start_job(id, cx);
    }

    /// Drops what was remembered about times and settings that the job no longer has.
    fn drop_stale_state(&mut self, id: JobId, cx: &mut Context) {
        let Some(Entry { job, rare: Some(rare), .. }) = self.jobs.get_mut(&id) else { return };
        let replaced = |key, lineage| {
            let mut spans = job.spans.iter().filter(|span| span.rule.key == key).peekable();
            spans.peek().is_some() && spans.all(|span| span.lineage != lineage)
        };
        let before = rare.state.clone();
        rare.state.anchors.retain(|anchor| !replaced(anchor.key, anchor.lineage));
        rare.state.delays.retain(|delay| !replaced(delay.key, delay.lineage));
        rare.state.up_to_date &= !job.policy.only_if_updated.is_empty();
        if job.policy.expect_success_every.is_none() {
            (rare.state.last_success, rare.state.overdue) = (None, false);
        }
        if rare.state != before {
            self.edit_state(id, cx);
        }
    }

    /// Drops a job that is deleted and has nothing left to account for.
    pub(super) fn forget(&mut self, id: JobId, cx: &mut Context) {
        let Some(entry) = self.jobs.remove(&id) else { return };
        entry.job.retired.set();
        self.spans -= entry.arms.len();
        self.cursor_stale |= self.parked.remove(&id);
        cx.workers.forget_job(id);
        cx.tasks.extend(self.runs_of(id).map(|open| Task::Advance(open.run.id)));
        if let Some(rare) = entry.rare {
            cx.move_review(id, rare.review_at, None);
            self.unwritten.touch(News::Results, cx).states.insert(id);
        }
    }
}

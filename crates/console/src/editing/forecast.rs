//! When a job would fire if it were created now.

use std::sync::Arc;

use jiff::tz::TimeZone;
use tickring_model::{
    Apply, Compiler, Cursor, Invalid, JobId, Ms, Outlook, References, StoredJob, Uses, ValidCalendar, Write,
};
use tickring_proto::{CalendarSpec, JobSpec, JobStatus, TriggerSpec};
use tickring_schedule::{Calendar, Schedule};

use crate::figures::Month;
use crate::language::Language;
use crate::page::Page;

pub struct Forecast {
    compiler: Compiler,
    job: StoredJob,
    pub calendars: Vec<Arc<Calendar>>,
}

impl Forecast {
    /// Only its triggers count, so the rest of the job may be unfinished.
    pub fn new(job: &JobSpec, calendars: &[CalendarSpec], now: Ms) -> Result<Self, Invalid> {
        let (mut compiler, mut references, uses) = (Compiler::new(), References::default(), Uses::of(job));
        for calendar in calendars.iter().filter(|calendar| uses.calendars.contains(&calendar.name)) {
            references.calendars.insert(calendar.name.clone(), ValidCalendar::new(calendar.clone())?);
        }
        references.jobs.extend(uses.after.into_iter().zip((1..).map(JobId)));
        let valid = compiler.validate(&mut triggers_of(job.clone()))?;
        let apply = Apply { job: &valid, references: &references, set: "", create_paused: false };
        let write = Write { now, by: "", version: 1, cursor: &Cursor::default() };
        let job = compiler.create(JobId(0), apply, write).map_err(invalid)?;
        let calendars = references.calendars.into_values().map(|valid| valid.calendar).collect();
        Ok(Self { compiler, job, calendars })
    }

    pub fn outlook(&mut self, after: Ms, count: usize) -> Result<Outlook, Invalid> {
        self.compiler.outlook(&self.job, None, after, count).map_err(invalid)
    }
}

fn invalid(error: tickring_model::CompileError) -> Invalid {
    match error {
        tickring_model::CompileError::Invalid(invalid) => invalid,
        other => Invalid::new("", other.to_string()),
    }
}

fn triggers_of(job: JobSpec) -> JobSpec {
    macro_rules! keep {
        ($($field:ident),*) => {
            JobSpec { $($field: job.$field,)* handler: "any".into(), ..JobSpec::default() }
        };
    }
    let mut kept = keep!(
        name,
        cron,
        dialect,
        every,
        between,
        days,
        nth_day,
        at,
        delay,
        after,
        zone,
        start_at,
        end_at,
        count,
        calendars,
        jitter,
        misfire,
        misfire_after,
        triggers
    );
    kept.triggers = kept.triggers.into_iter().map(|trigger| TriggerSpec { paused: None, ..trigger }).collect();
    if kept.name.trim().is_empty() {
        kept.name = "new job".into();
    }
    kept
}

/// The schedule of a saved job, and that of each of its triggers, in the reader's language.
pub fn schedule_in_words(page: &Page, job: &JobSpec, status: &mut JobStatus) {
    if page.language == Language::English || status.state == "error" {
        return;
    }
    // The words give only a calendar's name.
    let named = |name| CalendarSpec { name, ..CalendarSpec::default() };
    let calendars: Vec<_> = Uses::of(job).calendars.into_iter().map(named).collect();
    let now = page.now.as_millisecond();
    let Ok(outlook) = Forecast::new(job, &calendars, now).and_then(|mut forecast| forecast.outlook(now, 0)) else {
        return;
    };
    status.schedule = outlook.description_in_chinese();
    for (shown, trigger) in status.triggers.iter_mut().zip(&outlook.triggers) {
        shown.schedule = trigger.description_in_chinese();
    }
}

/// Marks the days of which the calendars leave no second.
pub fn mark_excluded(month: &mut Month, calendars: &[Arc<Calendar>], zone: &TimeZone) {
    if let Ok(always) = Schedule::cron("* * * * * *", "spring", zone) {
        let allowed = always.with_calendars(calendars.iter().cloned());
        month.mark("excluded", false, |after| allowed.next(0, after));
    }
}

//! `tickring check`: an apply to an empty server that exists only in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde_json::json;
use tickring_model::file::Resources;
use tickring_model::{
    Apply, Compiler, Cursor, JobId, Outlook, References, StoredJob, TriggerState, ValidCalendar, ValidJob, Write,
    find_cycle,
};
use tickring_proto::CalendarSpec;
use tickring_schedule::parse_zone;

use super::files::{self, Place};
use super::next::{Horizon, time_line};
use super::output::{self, JsonList};
use super::session::Options;

/// Stands for a parent that the files do not define.
const ELSEWHERE: JobId = JobId(u64::MAX);

#[derive(Args)]
pub struct Check {
    /// YAML, JSON or JSON Lines; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    horizon: Horizon,
}

/// A job's id is its index.
struct Checked {
    valid: ValidJob,
    place: Place,
    /// What it names that the files do not define.
    warnings: Vec<String>,
}

impl Check {
    pub fn run(self, options: &Options) -> Result<()> {
        let mut jobs = Vec::new();
        let resources = files::read(&self.files, &options.namespace(), &ProgressBar::hidden(), |job, place| {
            jobs.push(Checked { valid: job.valid, place, warnings: Vec::new() });
        })?;
        let references = resolve(&mut jobs, &resources)?;
        let (mut compiler, now, mut stored) = (Compiler::new(), Timestamp::now(), Vec::new());
        for (Checked { valid: job, .. }, id) in jobs.iter().zip(0..) {
            let now = self.horizon.start(&parse_zone(&job.spec().zone)?, now)?;
            let apply = Apply { job, references: &references[job.namespace()], set: "", create_paused: false };
            stored.push(compiler.create(
                JobId(id),
                apply,
                Write { now, by: "", version: 1, cursor: &Cursor::default() },
            )?);
        }
        self.check_graph(&mut compiler, &jobs, &stored)?;

        let mut list = options.json.then(JsonList::default);
        for (job, stored) in jobs.into_iter().zip(&stored) {
            print(
                job,
                &compiler.outlook(stored, None, stored.created_at, self.horizon.count as usize)?,
                list.as_mut(),
            )?;
        }
        list.map_or(Ok(()), JsonList::finish)
    }

    fn check_graph(&self, compiler: &mut Compiler, jobs: &[Checked], stored: &[StoredJob]) -> Result<()> {
        let find = |id: JobId| stored.get(usize::try_from(id.0).ok()?);
        let name = |id: &JobId| format!("{:?}", jobs[id.0 as usize].valid.name());
        let refusal = |id: JobId, message| {
            anyhow!("{}: job {}: after: {message}", jobs[id.0 as usize].place.show(&self.files), name(&id))
        };
        let dependents = || stored.iter().filter(|job| job.after().next().is_some());
        if let Some(cycle) =
            find_cycle(dependents().map(|job| job.id), |id| find(*id).into_iter().flat_map(StoredJob::after))
        {
            let names: Vec<_> = cycle.iter().map(name).collect();
            return Err(refusal(cycle[0], format!("this is a cycle: {}", names.join(" waits for "))));
        }
        for (job, span) in dependents().flat_map(|job| job.spans.iter().map(move |span| (job, span))) {
            if !compiler.can_share_instant(&span.after, find, job.created_at)? {
                let names: Vec<_> = span.after.iter().map(name).collect();
                return Err(refusal(job.id, format!("{} can never share a scheduled instant", names.join(" and "))));
            }
        }
        Ok(())
    }
}

/// What the names stand for in each namespace. One that the files do not define may be on the server, so it only warns.
fn resolve(jobs: &mut [Checked], resources: &Resources) -> Result<BTreeMap<String, References>> {
    let mut namespaces = BTreeMap::<String, References>::new();
    for calendar in &resources.calendars {
        let calendars = &mut namespaces.entry(calendar.namespace.clone()).or_default().calendars;
        calendars.insert(calendar.name.clone(), ValidCalendar::new(calendar.clone())?);
    }
    for (job, id) in jobs.iter().zip(0..) {
        namespaces.entry(job.valid.namespace().into()).or_default().jobs.insert(job.valid.name().into(), JobId(id));
    }
    let pools = resources.pools.iter().map(|pool| ("pool", &*pool.namespace, &*pool.name));
    let alerts = resources.alerts.iter().map(|alert| ("alert", &*alert.namespace, &*alert.name));
    let calendars = resources.calendars.iter().map(|calendar| ("calendar", &*calendar.namespace, &*calendar.name));
    let defined: BTreeSet<_> = pools.chain(alerts).chain(calendars).collect();

    for Checked { valid, warnings, .. } in jobs {
        let (uses, references) = (valid.uses(), namespaces.entry(valid.namespace().into()).or_default());
        let mut warn = |kind, name: &str| {
            let effect = if kind == "calendar" { " These times ignore it." } else { "" };
            warnings.push(format!("The {kind} {name:?} is not defined here, so the server must have it.{effect}"));
        };
        for name in
            uses.parents().filter(|name| *references.jobs.entry(String::clone(name)).or_insert(ELSEWHERE) == ELSEWHERE)
        {
            warn("job", name);
        }
        let named = uses.pool.iter().map(|name| ("pool", name)).chain(uses.alerts.iter().map(|name| ("alert", name)));
        for (kind, name) in named.chain(uses.calendars.iter().map(|name| ("calendar", name))) {
            if !defined.contains(&(kind, valid.namespace(), name)) {
                warn(kind, name);
                if kind == "calendar" {
                    let empty = ValidCalendar::new(CalendarSpec { name: name.clone(), ..CalendarSpec::default() })?;
                    references.calendars.insert(name.clone(), empty);
                }
            }
        }
    }
    Ok(namespaces)
}

/// The times are those at which it would fire, jitter and all.
fn print(Checked { valid, mut warnings, .. }: Checked, outlook: &Outlook, list: Option<&mut JsonList>) -> Result<()> {
    warnings.extend(outlook.warnings());
    warnings.extend((outlook.state == TriggerState::Paused).then(|| "It is paused.".into()));
    let mut due: Vec<_> = outlook.coming().into_iter().map(|(at, trigger)| (at + trigger.jitter, trigger)).collect();
    due.sort_by_key(|(at, _)| *at);
    if let Some(list) = list {
        let times: Vec<_> = due.iter().map(|(at, trigger)| trigger.time(*at)).collect();
        let (name, namespace, description) = (valid.name(), valid.namespace(), outlook.description());
        return list.add(&[
            json!({"name": name, "namespace": namespace, "description": description, "times": times, "warnings": warnings}),
        ]);
    }
    output::line(&format!("{}: {}", valid.path(), outlook.description()))?;
    for (at, trigger) in due {
        output::line(format!("{}  {}", time_line(at, &trigger.zone), trigger.name).trim_end())?;
    }
    warnings.iter().try_for_each(|warning| output::line(&format!("  warning: {warning}")))
}

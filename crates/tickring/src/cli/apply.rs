//! `tickring apply`.

use std::mem;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::ProgressBar;
use prost::Message;
use tickring_client::Error;
use tickring_model::Invalid;
use tickring_model::file::Resources;
use tickring_proto::{ApplyRequest, ApplyResponse, ApplyStreamRequest, Problem};
use tokio::sync::mpsc::{self, Sender};
use tokio_stream::wrappers::ReceiverStream;

use super::files::{self, Place};
use super::output;
use super::session::Session;

/// A part is sent when it reaches either.
const PART_JOBS_MAX: usize = 1_000;
const PART_BYTES_MAX: usize = 1 << 20;
/// When this many wait to be sent, reading waits.
const PARTS_AHEAD_MAX: usize = 4;
/// More changes than this are only counted, except in a dry run.
const LISTED_CHANGES_MAX: usize = 50;

#[derive(Args, Clone)]
pub struct Apply {
    /// YAML, JSON or JSON Lines; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Create new jobs paused
    #[arg(long)]
    paused: bool,
    /// Mark the jobs as applied under this name
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    set: Option<String>,
    /// Delete the jobs of the set that these files leave out
    #[arg(long, requires = "set")]
    prune: bool,
}

impl Apply {
    /// Jobs are sent while the files are read. The node writes nothing before the last part, which follows only if
    /// every file was good.
    pub async fn run(self, session: &Session) -> Result<()> {
        let progress = output::progress(files::total_bytes(&self.files));
        let (parts, stream) = mpsc::channel(PARTS_AHEAD_MAX);
        let (apply, namespace, bar) = (self.clone(), session.namespace(), progress.clone());
        let reading = tokio::task::spawn_blocking(move || apply.send(namespace, &bar, &parts));
        let answer = session.client.apply_stream(ReceiverStream::new(stream)).await;
        let places = reading.await?;
        progress.finish_and_clear();
        let places = places?;
        match answer {
            Ok(answer) => {
                output::warn(&answer.warnings);
                session.print(&answer, || self.describe(&answer))
            }
            Err(Error::Refused { problems, .. }) if !problems.is_empty() => {
                Err(refusal(problems, &places, &self.files))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the place of each job.
    fn send(
        &self,
        namespace: String,
        progress: &ProgressBar,
        parts: &Sender<ApplyStreamRequest>,
    ) -> Result<Vec<Place>> {
        // If the node has hung up, its answer says why.
        let send = |part, last| _ = parts.blocking_send(ApplyStreamRequest { part: Some(part), last });
        let mut part = ApplyRequest {
            namespace: namespace.clone(),
            dry_run: self.dry_run,
            create_paused: self.paused,
            set: self.set.clone().unwrap_or_default(),
            prune: self.prune,
            ..ApplyRequest::default()
        };
        let (mut places, mut bytes) = (Vec::new(), 0);
        let mut make_room = |part: &mut ApplyRequest, more: usize| {
            bytes += more;
            if part.jobs.len() == PART_JOBS_MAX || bytes > PART_BYTES_MAX {
                send(mem::take(part), false);
                part.jobs.reserve(PART_JOBS_MAX);
                bytes = more;
            }
        };
        let Resources { calendars, pools, alerts } = files::read(&self.files, &namespace, progress, |job, place| {
            make_room(&mut part, job.valid.size());
            part.jobs.push(job.spec);
            places.push(place);
        })?;
        for calendar in calendars {
            make_room(&mut part, calendar.encoded_len());
            part.calendars.push(calendar);
        }
        progress.set_message(format!("saving {}", output::counted(places.len() as u64, "job")));
        send(ApplyRequest { pools, alerts, ..part }, true);
        Ok(places)
    }

    fn describe(&self, answer: &ApplyResponse) -> Result<()> {
        let ApplyResponse { created, updated, unchanged, deleted, changes, .. } = answer;
        if self.dry_run || changes.len() <= LISTED_CHANGES_MAX {
            for change in changes {
                let verb = if self.dry_run {
                    format!("would {}", change.action.trim_end_matches('d'))
                } else {
                    change.action.clone()
                };
                output::line(&format!("{verb} {} {}/{}", change.kind, change.namespace, change.name))?;
                output::difference(&change.difference).try_for_each(|line| output::indented(&line))?;
            }
            let unlisted = (created + updated + deleted).saturating_sub(changes.len() as u64);
            if unlisted > 0 {
                output::line(&format!("and {unlisted} more"))?;
            }
        }
        let ending = if self.dry_run { " (a dry run: nothing was changed)" } else { "" };
        output::line(&format!("{created} created, {updated} updated, {unchanged} unchanged, {deleted} deleted{ending}"))
    }
}

/// The node's objections, each with its file and line.
pub fn refusal(problems: Vec<Problem>, places: &[Place], files: &[PathBuf]) -> anyhow::Error {
    let line = |Problem { kind, index, name, field, message }| {
        let place = index.filter(|_| kind == "job").and_then(|index| places.get(index as usize));
        let place = place.map(|place| place.show(files) + ": ").unwrap_or_default();
        let subject = if name.is_empty() { String::new() } else { format!("{kind} {name:?}: ") };
        format!("{place}{subject}{}", Invalid { field, message })
    };
    anyhow!(Vec::from_iter(problems.into_iter().map(line)).join("\n"))
}

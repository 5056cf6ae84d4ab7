//! `tickring export`.

use std::io::{self, BufWriter, Stdout};

use anyhow::Result;
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressBarIter};
use tickring_model::file::{Exporter, FILE_BYTES_MAX, Format, Resources};
use tickring_proto::{ExportRequest, ExportResponse, JobSpec};

use super::output;
use super::session::{Options, Session};

#[derive(Args)]
pub struct Export {
    /// Only jobs with this label; repeat it to ask for several
    #[arg(long, short = 'l', value_name = "K=V")]
    selector: Vec<String>,
    /// Only jobs applied under this name
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// [default: yaml, or json with --json]
    #[arg(long)]
    format: Option<FileFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FileFormat {
    Yaml,
    Json,
    Jsonl,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (namespace, set) = (session.namespace(), self.set.unwrap_or_default());
        let request = ExportRequest { namespace, selector: self.selector, set, page_token: String::new() };
        let ExportResponse { mut jobs, calendars, pools, alerts, mut next_page_token, mut warnings } =
            session.client.export(request.clone()).await?;
        let mut printer = Printer::new(self.format, &session.options, &Resources { calendars, pools, alerts })?;
        loop {
            output::warn(&warnings);
            printer.add(&jobs)?;
            if next_page_token.is_empty() {
                break;
            }
            let request = ExportRequest { page_token: next_page_token, ..request.clone() };
            ExportResponse { jobs, next_page_token, warnings, .. } = session.client.export(request).await?;
        }
        printer.finish()
    }
}

/// Writes a job file to standard output.
pub struct Printer {
    exporter: Exporter<BufWriter<ProgressBarIter<Stdout>>>,
    format: Format,
    written: ProgressBar,
}

impl Printer {
    pub fn new(format: Option<FileFormat>, options: &Options, resources: &Resources) -> Result<Self> {
        let format = match (format, options.json) {
            (Some(FileFormat::Jsonl), _) => Format::JsonLines,
            (Some(FileFormat::Json), _) | (None, true) => Format::Json,
            _ => Format::Yaml,
        };
        let written = ProgressBar::hidden();
        let exporter = Exporter::new(BufWriter::new(written.wrap_write(io::stdout())), format, resources)?;
        Ok(Self { exporter, format, written })
    }

    pub fn add(&mut self, jobs: &[JobSpec]) -> Result<()> {
        Ok(jobs.iter().try_for_each(|job| self.exporter.add(job))?)
    }

    pub fn finish(self) -> Result<()> {
        self.exporter.finish()?;
        if self.format != Format::JsonLines && self.written.position() > FILE_BYTES_MAX {
            output::note("warning: apply refuses YAML or JSON over 64 MiB, as this is; use --format jsonl");
        }
        Ok(())
    }
}

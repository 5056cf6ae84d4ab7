//! `tickring export`.

use std::io::{self, BufWriter};

use anyhow::Result;
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use tickring_model::file::{Exporter, FILE_BYTES_MAX, Format, Resources};
use tickring_proto::{ExportRequest, ExportResponse};

use super::output;
use super::session::Session;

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
    format: Option<FormatName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Yaml,
    Json,
    Jsonl,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let format = match (self.format, session.options.json) {
            (Some(FormatName::Jsonl), _) => Format::JsonLines,
            (Some(FormatName::Json), _) | (None, true) => Format::Json,
            _ => Format::Yaml,
        };
        let (namespace, set) = (session.namespace(), self.set.unwrap_or_default());
        let request = ExportRequest { namespace, selector: self.selector, set, page_token: String::new() };
        let ExportResponse { mut jobs, calendars, pools, alerts, mut next_page_token, mut warnings } =
            session.client.export(request.clone()).await?;
        let written = ProgressBar::hidden();
        let stdout = BufWriter::new(written.wrap_write(io::stdout()));
        let mut exporter = Exporter::new(stdout, format, &Resources { calendars, pools, alerts })?;
        loop {
            output::warn(&warnings);
            jobs.iter().try_for_each(|job| exporter.add(job))?;
            if next_page_token.is_empty() {
                break;
            }
            let request = ExportRequest { page_token: next_page_token, ..request.clone() };
            ExportResponse { jobs, next_page_token, warnings, .. } = session.client.export(request).await?;
        }
        exporter.finish()?;
        if format != Format::JsonLines && written.position() > FILE_BYTES_MAX {
            output::note("warning: apply refuses YAML or JSON over 64 MiB, as this is; use --format jsonl");
        }
        Ok(())
    }
}

//! Writes a job file, a job at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use tickring_proto::JobSpec;

use super::Resources;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
    /// Calendars, pools and alerts share the first line.
    JsonLines,
}

pub struct Exporter<W> {
    output: W,
    format: Format,
    is_empty: bool,
}

fn to_yaml(value: &impl Serialize) -> io::Result<String> {
    // Text stays on one line, in quotes if need be, so that it reads back exactly.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options).map_err(io::Error::other)
}

/// Escapes the characters that JSON allows in a string, but that YAML refuses or a terminal obeys.
pub fn escape_controls(json: &str) -> Cow<'_, str> {
    let is_unsafe = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_unsafe) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len() + 8);
    json.chars().for_each(|c| if is_unsafe(c) { escaped += &format!("\\u{:04x}", c as u32) } else { escaped.push(c) });
    escaped.into()
}

fn to_json(value: &impl Serialize) -> io::Result<String> {
    Ok(escape_controls(&serde_json::to_string(value)?).into_owned())
}

/// One job, as [`super::parse_job`] reads it.
pub fn job_to_yaml(job: &JobSpec) -> io::Result<String> {
    to_yaml(job)
}

impl<W: Write> Exporter<W> {
    pub fn new(mut output: W, format: Format, resources: &Resources) -> io::Result<Self> {
        let has_resources = *resources != Resources::default();
        let json = to_json(resources)?;
        match format {
            Format::Yaml if has_resources => write!(output, "{}jobs:", to_yaml(resources)?)?,
            Format::Yaml => write!(output, "jobs:")?,
            Format::Json if has_resources => write!(output, "{},\n\"jobs\":[", &json[..json.len() - 1])?,
            Format::Json => write!(output, "{{\"jobs\":[")?,
            Format::JsonLines if has_resources => writeln!(output, "{json}")?,
            Format::JsonLines => {}
        }
        Ok(Self { output, format, is_empty: true })
    }

    pub fn add(&mut self, job: &JobSpec) -> io::Result<()> {
        let is_first = std::mem::take(&mut self.is_empty);
        match self.format {
            Format::Yaml => {
                write!(self.output, "\n  - {}", to_yaml(job)?.trim_end_matches('\n').replace('\n', "\n    "))
            }
            Format::Json => write!(self.output, "{}\n{}", if is_first { "" } else { "," }, to_json(job)?),
            Format::JsonLines => writeln!(self.output, "{}", to_json(job)?),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.write_all(match (self.format, self.is_empty) {
            (Format::Yaml, true) => b" []\n",
            (Format::Yaml, false) => b"\n",
            (Format::Json, _) => b"\n]}\n",
            (Format::JsonLines, true) => b"{\"jobs\":[]}\n",
            (Format::JsonLines, false) => b"",
        })?;
        self.output.flush()
    }
}

//! Reads job files, checks each entry, and places each fault at its line.

use std::collections::hash_map::Entry;
use std::io::{self, BufRead, Read};

use rustc_hash::FxHashMap;
use serde::de::{DeserializeOwned, IgnoredAny};
use tickring_proto::json::{Fields, unknown_field};
use tickring_proto::{AlertSpec, CalendarSpec, JobSpec, PoolSpec};
use tickring_schedule::read_ics;
use xxhash_rust::xxh3::xxh3_128;

use super::tree::{self, Node, Value};
use super::{Fault, FileError, FileErrors, Resources, defaults, escape_controls, typed};
use crate::invalid::{Invalid, quoted, refuse};
use crate::{Compiler, JOB_BYTES_MAX, ValidCalendar, ValidJob, validate_alert, validate_pool};

/// Of a YAML or JSON file, and of one line of JSON Lines.
pub const FILE_BYTES_MAX: u64 = 64 << 20;
/// Reading stops at this many.
const ERRORS_MAX: usize = 20;
const SECTIONS: [&str; 5] = ["jobs", "defaults", "calendars", "pools", "alerts"];

/// A good job, normalised.
pub struct Found {
    pub spec: JobSpec,
    pub valid: ValidJob,
    pub line: u32,
}

/// Reads the files of one apply. Nothing that it hands out may take effect unless [`Reader::finish`] succeeds.
pub struct Reader {
    namespace: String,
    compiler: Compiler,
    files: Vec<String>,
    /// The file and line of each entry, by a hash of its kind and path.
    seen: FxHashMap<u128, (u32, u32)>,
    resources: Resources,
    errors: Vec<FileError>,
}

/// The reading of one file.
struct Pass<'a> {
    reader: &'a mut Reader,
    load_ics: &'a dyn Fn(&str) -> io::Result<String>,
    found: &'a mut dyn FnMut(Found),
    /// Lines that come before the text being parsed.
    offset: u32,
}

/// One job as YAML or JSON, not yet validated.
pub fn parse_job(text: &str) -> Result<JobSpec, Fault> {
    match tree::parse(text.trim_start_matches('\u{feff}'))?.as_slice() {
        [node] => read_entry(node),
        _ => Err(Fault::new(1, "expected one job")),
    }
}

fn read_entry<M: DeserializeOwned>(node: &Node) -> Result<M, Fault> {
    // Aliases can make a short text very large, so this comes before the exact test.
    if node.weight as usize > 4 * JOB_BYTES_MAX {
        return Err(Fault::new(node.line, "this entry is over the limit of 256 KiB"));
    }
    typed::read(node)
}

impl Reader {
    /// `namespace` is for entries that name none; empty means the default.
    pub fn new(namespace: &str) -> Self {
        let (files, seen, resources, errors) = Default::default();
        Self { namespace: namespace.into(), compiler: Compiler::new(), files, seen, resources, errors }
    }

    /// Hands each good job to `found`, as soon as it is read. `load_ics` gives the text of a file that a calendar names.
    pub fn read(
        &mut self,
        name: &str,
        input: impl BufRead,
        load_ics: &dyn Fn(&str) -> io::Result<String>,
        found: &mut dyn FnMut(Found),
    ) {
        self.files.push(name.into());
        let mut pass = Pass { reader: self, load_ics, found, offset: 0 };
        if let Err(fault) = pass.file(name, input) {
            pass.report(String::new(), fault);
        }
    }

    /// The calendars, pools and alerts, if no file had an error.
    pub fn finish(self) -> Result<Resources, FileErrors> {
        if self.errors.is_empty() { Ok(self.resources) } else { Err(FileErrors(self.errors)) }
    }
}

fn cannot_read(error: io::Error) -> Fault {
    Fault::new(0, format!("cannot read it: {error}"))
}

/// Appends the next line, and tells whether there was one.
fn read_line(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> Result<bool, Fault> {
    let room = (FILE_BYTES_MAX + 1).saturating_sub(bytes.len() as u64);
    Ok(input.take(room).read_until(b'\n', bytes).map_err(cannot_read)? > 0)
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn text_of(bytes: &[u8]) -> Result<&str, Fault> {
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(Fault::new(1, "this is over the limit of 64 MiB; JSON Lines, with a job on each line, has none"));
    }
    let bytes = without_bom(bytes);
    str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        Fault::new(line as u32, "this is not UTF-8 text; save the file as UTF-8")
    })
}

impl Pass<'_> {
    fn file(&mut self, name: &str, mut input: impl BufRead) -> Result<(), Fault> {
        let mut bytes = Vec::new();
        let mut start = 0;
        while read_line(&mut input, &mut bytes)? && without_bom(&bytes[start..]).trim_ascii().is_empty() {
            start = bytes.len();
        }
        let first = text_of(&bytes)?.trim_start();
        let is_named_lines = [".jsonl", ".ndjson"].iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
        let is_lines = is_named_lines || first.starts_with('{') && serde_json::from_str::<IgnoredAny>(first).is_ok();
        let is_empty = if is_lines {
            self.lines(bytes.chain(input))?
        } else {
            input.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes).map_err(cannot_read)?;
            self.documents(text_of(&bytes)?)?
        };
        // With --prune, a file that was cut to nothing would otherwise delete a whole set.
        if is_empty { Err(Fault::new(0, "the file is empty; for no jobs, write `jobs: []`")) } else { Ok(()) }
    }

    /// Tells whether there were none.
    fn lines(&mut self, mut input: impl BufRead) -> Result<bool, Fault> {
        let (mut bytes, mut is_empty) = (Vec::new(), true);
        while !self.has_enough_errors() && read_line(&mut input, &mut bytes)? {
            let text = text_of(&bytes)?.trim();
            if !text.is_empty() && !text.starts_with('#') {
                is_empty = false;
                self.line(text).unwrap_or_else(|fault| self.report(String::new(), fault));
            }
            self.offset = self.offset.saturating_add(1);
            bytes.clear();
        }
        Ok(is_empty)
    }

    fn line(&mut self, text: &str) -> Result<(), Fault> {
        match serde_json::from_str::<JobSpec>(text) {
            Ok(spec) if !spec.name.is_empty() && !may_have_lost_digits(text) => {
                let subject = spec.name.clone();
                let added = self.job(spec, 1);
                added.unwrap_or_else(|invalid| {
                    self.report(format!("job {}", quoted(&subject)), Fault { line: 1, invalid })
                });
                Ok(())
            }
            Err(error) if !error.is_data() => {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                Err(Fault::new(1, format!("this line is not JSON: {cause} at column {}", error.column())))
            }
            // The slower reader names the field at fault, and knows the other shapes.
            _ => self.documents(text).map(drop),
        }
    }

    /// Tells whether there were none.
    fn documents(&mut self, text: &str) -> Result<bool, Fault> {
        let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
        let text = if is_json { escape_controls(text) } else { text.into() };
        let documents = tree::parse(&text)?;
        for document in &documents {
            let has = |key| document.get(key).is_some();
            let is_job = !has("jobs")
                && (has("name")
                    || !has("defaults") && JobSpec::NAMES.iter().any(|key| *key != "calendars" && has(key)));
            match document.value {
                Value::Map(_) if !is_job => self.sections(document)?,
                Value::Map(_) | Value::List(_) => self.entries("job", document, None, Self::job),
                _ => return Err(Fault::new(document.line, "expected a job, a list of jobs, or `jobs:`")),
            }
        }
        Ok(documents.is_empty())
    }

    fn sections(&mut self, document: &Node) -> Result<(), Fault> {
        let sections = document.entries();
        for (at, section) in sections.iter().enumerate() {
            if !SECTIONS.contains(&&*section.key) && section.key != "$schema" {
                return Err(Fault::new(section.line, unknown_field(&section.key, &SECTIONS)));
            }
            if sections[..at].iter().any(|earlier| earlier.key == section.key) {
                return Err(Fault::new(section.line, format!("`{}:` is given twice", section.key)));
            }
        }
        let defaults = document.get("defaults").filter(|node| !node.is_null());
        let mut namespace = self.reader.namespace.clone();
        if let Some(node) = defaults {
            let under_defaults = |fault: Fault| Fault { invalid: fault.invalid.under("defaults"), ..fault };
            let spec: JobSpec = read_entry(node).map_err(under_defaults)?;
            if !spec.name.is_empty() {
                return Err(Fault::new(node.line_of("name"), "defaults.name: each job needs a name of its own"));
            }
            namespace = if spec.namespace.is_empty() { namespace } else { spec.namespace };
        }
        let outer = std::mem::replace(&mut self.reader.namespace, namespace);
        for section in sections {
            match &*section.key {
                "jobs" => self.entries("job", &section.node, defaults, Self::job),
                "calendars" => self.entries("calendar", &section.node, None, Self::calendar),
                "pools" => self.entries("pool", &section.node, None, Self::pool),
                "alerts" => self.entries("alert", &section.node, None, Self::alert),
                _ => {}
            }
        }
        self.reader.namespace = outer;
        Ok(())
    }

    fn entries<M: DeserializeOwned>(
        &mut self,
        kind: &str,
        list: &Node,
        defaults: Option<&Node>,
        add: fn(&mut Self, M, u32) -> Result<(), Invalid>,
    ) {
        let nodes = if let Value::List(nodes) = &list.value { nodes } else { std::slice::from_ref(list) };
        for node in nodes.iter().filter(|node| !node.is_null()) {
            if self.has_enough_errors() {
                break;
            }
            let filled = defaults.filter(|_| !node.entries().is_empty()).map(|defaults| defaults::fill(node, defaults));
            let node = filled.as_ref().unwrap_or(node);
            let placed = |invalid: Invalid| Fault { line: node.line_of(&invalid.field), invalid };
            if let Err(fault) = read_entry(node).and_then(|entry| add(self, entry, node.line).map_err(placed)) {
                let subject = match node.get("name").map(|name| &name.value) {
                    Some(Value::Plain(name) | Value::Quoted(name)) => format!("{kind} {}", quoted(name)),
                    _ => kind.into(),
                };
                self.report(subject, fault);
            }
        }
    }

    fn job(&mut self, mut spec: JobSpec, line: u32) -> Result<(), Invalid> {
        self.fill_namespace(&mut spec.namespace);
        let valid = self.reader.compiler.validate(&mut spec)?;
        self.claim("job", &spec.namespace, &spec.name, line)?;
        (self.found)(Found { spec, valid, line: self.offset + line });
        Ok(())
    }

    fn calendar(&mut self, mut spec: CalendarSpec, line: u32) -> Result<(), Invalid> {
        self.fill_namespace(&mut spec.namespace);
        let path = std::mem::take(&mut spec.ics);
        if !path.is_empty() {
            let text =
                (self.load_ics)(&path).or_else(|error| refuse("ics", format!("cannot read {path:?}: {error}")))?;
            let holidays = read_ics(&text, &spec.zone)?;
            spec.dates.extend(holidays.dates);
            spec.except.extend(holidays.except);
        }
        let spec = CalendarSpec::clone(&ValidCalendar::new(spec)?.spec);
        self.claim("calendar", &spec.namespace, &spec.name, line)?;
        self.reader.resources.calendars.push(spec);
        Ok(())
    }

    fn pool(&mut self, mut spec: PoolSpec, line: u32) -> Result<(), Invalid> {
        self.fill_namespace(&mut spec.namespace);
        validate_pool(&mut spec)?;
        self.claim("pool", &spec.namespace, &spec.name, line)?;
        self.reader.resources.pools.push(spec);
        Ok(())
    }

    fn alert(&mut self, mut spec: AlertSpec, line: u32) -> Result<(), Invalid> {
        self.fill_namespace(&mut spec.namespace);
        validate_alert(&mut spec)?;
        self.claim("alert", &spec.namespace, &spec.name, line)?;
        self.reader.resources.alerts.push(spec);
        Ok(())
    }

    fn fill_namespace(&self, namespace: &mut String) {
        if namespace.is_empty() {
            namespace.clone_from(&self.reader.namespace);
        }
    }

    fn claim(&mut self, kind: &str, namespace: &str, name: &str, line: u32) -> Result<(), Invalid> {
        let Reader { seen, files, .. } = &mut *self.reader;
        match seen.entry(xxh3_128([kind, namespace, name].join("/").as_bytes())) {
            Entry::Vacant(place) => place.insert((files.len() as u32 - 1, self.offset + line)),
            Entry::Occupied(place) => {
                let (file, line) = *place.get();
                return refuse("name", format!("a duplicate of the {kind} at {}:{line}", files[file as usize]));
            }
        };
        Ok(())
    }

    fn has_enough_errors(&self) -> bool {
        self.reader.errors.len() >= ERRORS_MAX
    }

    fn report(&mut self, subject: String, mut fault: Fault) {
        fault.line += if fault.line == 0 { 0 } else { self.offset };
        let file = self.reader.files.last().cloned().unwrap_or_default();
        // A bad default is reported once, not for each job.
        if !self.reader.errors.iter().any(|error| error.file == file && error.fault == fault) {
            self.reader.errors.push(FileError { file, subject, fault });
        }
    }
}

/// Whether the text has a run of digits too long for a JSON reader to be trusted with.
fn may_have_lost_digits(text: &str) -> bool {
    text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= 19)
}

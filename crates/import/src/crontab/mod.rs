//! User and system crontabs.

mod line;
mod name;

use std::collections::BTreeMap;
use std::path::Path;

use line::{Entry, Line, split_input, take_word};
use name::Names;
use nix::unistd::User;
use tickring_model::Compiler;
use tickring_model::template::has_placeholder;
use tickring_proto::{JobSpec, WorkersSpec};
use tickring_schedule::{Schedule, TimeZone, parse_zone};

use crate::NoteKind::{Assumed, Changed, LeftOut, Unreadable};
use crate::report::{LABEL, Notes};
use crate::{Error, Import};

/// Each job repeats the variables above it, so their size multiplies.
const VARIABLE_BYTES_MAX: usize = 16 << 10;
const JOBS_MAX: usize = 100_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// For the lines that no `CRON_TZ` governs.
    pub zone: &'a str,
    pub worker: &'a str,
    /// Whether lines have a user column. `None` decides by what they hold.
    pub system: Option<bool>,
    /// Whose user crontab it is. Empty leaves the jobs to the worker's own user.
    pub user: &'a str,
}

pub fn import(text: &str, options: Options) -> Result<Import, Error> {
    parse_zone(options.zone)?;
    let text = text.trim_start_matches('\u{feff}');
    let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).map(Line::read).collect();
    let entries = || lines.iter().filter_map(|line| if let Line::Job(entry) = line { Some(entry) } else { None });
    if entries().count() > JOBS_MAX {
        return Err(Error("the crontab is over the limit of 100,000 jobs".to_owned()));
    }
    let mut import = Import::default();
    let system = options.system.unwrap_or_else(|| {
        let system = entries().any(starts_with_user);
        let (has, other) = if system { ("a", "--no-system") } else { ("no", "--system") };
        import.about(&"").add(Assumed, format!("the lines have {has} user column; if that is wrong, pass {other}"));
        system
    });
    if !system && options.user.is_empty() {
        import.about(&"").add(Assumed, "the jobs run as the worker's own user; name another with --user");
    }

    let mut reader = Reader { options, system, variables: BTreeMap::new(), names: Names::default() };
    let (mut compiler, mut comments) = (Compiler::default(), Vec::new());
    for (line, number) in lines.iter().zip(1..) {
        let place = format!("line {number}");
        let mut notes = import.about(&place);
        match line {
            Line::Comment(text) if !is_about_syntax(text) => {
                comments.extend(Some(*text).filter(|text| text.contains(char::is_alphanumeric)));
                continue;
            }
            Line::Blank | Line::Comment(_) => {}
            Line::Variable { name, value } => reader.set(name, value, &mut notes)?,
            Line::Job(entry) if entry.when.first().is_some_and(|word| word.eq_ignore_ascii_case("@reboot")) => {
                notes.add(LeftOut, format!("@reboot is no time; start this from the init system: {}", entry.rest));
            }
            Line::Job(entry) => {
                let job = reader.job(entry, comments.join(" "), &mut notes);
                match job.and_then(|job| compiler.validate(&mut job.clone()).map(|_| job).map_err(|e| e.to_string())) {
                    Ok(job) => import.jobs.push(job),
                    Err(problem) => notes.add(Unreadable, problem),
                }
            }
        }
        comments.clear();
    }
    Ok(import)
}

/// Whether a user's name stands where a user crontab has the command. `sync` and `mail` are both users and programs.
fn starts_with_user(entry: &Entry) -> bool {
    let mut rest = entry.rest;
    let word = take_word(&mut rest);
    let is_program = || ["/bin", "/usr/bin", "/usr/sbin"].iter().any(|folder| Path::new(folder).join(word).exists());
    !rest.is_empty() && home_of(word).is_some() && !is_program()
}

fn home_of(user: &str) -> Option<String> {
    User::from_name(user).ok()??.dir.into_os_string().into_string().ok()
}

/// A legend of the columns, or a job that was commented out: neither describes the next job.
fn is_about_syntax(comment: &str) -> bool {
    let Line::Job(entry) = Line::read(comment) else { return false };
    let when = entry.when.join(" ");
    when.eq_ignore_ascii_case("m h dom mon dow") || Schedule::cron(&when, "crontab", &TimeZone::UTC).is_ok()
}

struct Reader<'a> {
    options: Options<'a>,
    system: bool,
    /// As set above the line being read.
    variables: BTreeMap<&'a str, &'a str>,
    names: Names,
}

impl<'a> Reader<'a> {
    fn set(&mut self, name: &'a str, value: &'a str, notes: &mut Notes) -> Result<(), Error> {
        match name {
            "MAILTO" | "MAILFROM" => {
                notes.add(LeftOut, format!("{name}={value}: output is kept with each run; for mail, add an alert"));
                return Ok(());
            }
            "TZ" => notes.add(Assumed, "TZ is only for the commands, and CRON_TZ or --zone for their times"),
            _ if has_placeholder(value) => notes.add(Changed, format!("{name} has a ${{…}} that will be filled in")),
            _ => {}
        }
        self.variables.insert(name, value);
        if self.variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > VARIABLE_BYTES_MAX {
            return Err(Error(format!("{}: the variables are over the limit of 16 KiB", notes.place)));
        }
        Ok(())
    }

    fn job(&mut self, entry: &Entry, description: String, notes: &mut Notes) -> Result<JobSpec, String> {
        let cron = entry.when.join(" ");
        Schedule::cron(&cron, "crontab", &TimeZone::UTC).map_err(|error| error.message)?;
        let mut rest = entry.rest;
        let user = if self.system { take_word(&mut rest) } else { self.options.user };
        if user.contains(|c: char| !c.is_alphanumeric() && !"-_.@$".contains(c)) {
            return Err(format!("{user:?} is not a user's name, which a system crontab has after the times"));
        } else if rest.is_empty() {
            return Err(format!("there is no command after the {}", if self.system { "user" } else { "times" }));
        } else if rest.starts_with(['*', '?']) {
            return Err("there are more than five time fields, which crontab does not allow".to_owned());
        } else if self.variables.values().chain([&rest]).any(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            return Err("the command or a variable is not UTF-8; convert the file with iconv".to_owned());
        }
        if rest.contains(r"\\") {
            notes.add(Assumed, r"\\ in the command is one backslash, as Debian's cron reads it; cronie keeps both");
        }
        let (command, stdin) = split_input(rest);
        let mut env: BTreeMap<_, _> = self.variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let zone = env.remove("CRON_TZ").filter(|zone| !zone.is_empty());
        let minutes = env.remove("RANDOM_DELAY").filter(|minutes| !minutes.is_empty());
        // Cron starts a command in its user's home.
        let home = env.get("HOME").cloned().or_else(|| home_of(user).filter(|home| Path::new(home).is_dir()));
        let job = JobSpec {
            description,
            labels: [(LABEL.to_owned(), "crontab".to_owned())].into(),
            cron,
            dialect: "crontab".to_owned(),
            zone: zone.unwrap_or_else(|| self.options.zone.to_owned()),
            jitter: minutes.map(|minutes| format!("{minutes}m")).unwrap_or_default(),
            command,
            stdin,
            shell: env.remove("SHELL").unwrap_or_default(),
            dir: home.unwrap_or_default(),
            user: user.to_owned(),
            env,
            workers: Some(WorkersSpec { names: vec![self.options.worker.to_owned()], ..WorkersSpec::default() }),
            ..JobSpec::default()
        };
        Ok(JobSpec { name: self.names.next(&job, self.options.worker), ..job })
    }
}

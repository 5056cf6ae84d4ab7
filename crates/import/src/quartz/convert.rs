//! From Quartz's jobs, with their triggers and calendars, to Tickring's.

use std::collections::{BTreeMap, BTreeSet};

use tickring_model::{Compiler, DEFAULT_NAMESPACE, NAME_CHARS_MAX, TRIGGERS_MAX};
use tickring_proto::{CalendarSpec, JobSpec, PoolSpec, TriggerSpec};

use super::differences::Differences;
use super::source::{DEFAULT_GROUP, DEFAULT_PRIORITY, Job, Key, Place, Source, State, Trigger};
use super::zone::Zone;
use super::{Options, calendar, trigger};
use crate::NoteKind::{Changed, LeftOut, Unreadable};
use crate::report::LABEL;
use crate::{Error, Import};

struct Converter<'a> {
    options: Options<'a>,
    jvm: Zone,
    import: Import,
    compiler: Compiler,
    differences: Differences,
    /// By scheduler and name. One that cannot be read is absent.
    calendars: BTreeMap<(String, String), Vec<CalendarSpec>>,
    /// The namespaces and names that are in the output.
    placed_calendars: BTreeSet<(String, String)>,
    job_names: BTreeMap<String, Names>,
}

impl Source {
    pub fn convert(self, options: Options) -> Result<Import, Error> {
        let mut converter = Converter {
            options,
            jvm: Zone::from_java(options.zone)?,
            import: Import { notes: self.notes, ..Import::default() },
            compiler: Compiler::default(),
            differences: Differences::new(options.now),
            calendars: BTreeMap::new(),
            placed_calendars: BTreeSet::new(),
            job_names: BTreeMap::new(),
        };
        converter.read_calendars(self.calendars);
        for mapping in options.mappings.iter().filter(|map| !self.jobs.values().any(|job| map.matches(&job.class))) {
            converter.import.about(&"--map").add(LeftOut, format!("no job has the class {}", mapping.class));
        }
        let mut triggers: BTreeMap<Key, Vec<(Key, Trigger)>> = BTreeMap::new();
        for (key, mut trigger) in self.triggers {
            triggers.entry(std::mem::take(&mut trigger.job)).or_default().push((key, trigger));
        }
        for (key, job) in self.jobs {
            converter.add_job(&key, job, triggers.remove(&key).unwrap_or_default());
        }
        for (job, orphans) in triggers {
            for (key, _) in orphans {
                let message = format!("its {} is not there", Place("job", &job));
                converter.import.about(&Place("trigger", &key)).add(Unreadable, message);
            }
        }
        converter.place_unused_calendars();
        Ok(converter.import)
    }
}

impl Converter<'_> {
    fn read_calendars(&mut self, serialised: BTreeMap<(String, String), Vec<u8>>) {
        let mut names = Names::default();
        for (key, bytes) in serialised {
            let place = format!("calendar {}", key.1);
            let mut notes = self.import.about(&place);
            match calendar::convert(&bytes, &names.unique(&key.1), &self.jvm, &mut notes) {
                Ok(specs) => drop(self.calendars.insert(key, specs)),
                Err(problem) => notes.add(Unreadable, problem),
            }
        }
    }

    /// A calendar belongs to a namespace, so each that uses it gets a copy.
    fn place_calendar(&mut self, key: &(String, String), namespace: &str) -> Option<Vec<String>> {
        let specs = self.calendars.get(key)?;
        for spec in specs.iter().filter(|spec| self.placed_calendars.insert((namespace.into(), spec.name.clone()))) {
            self.import.calendars.push(CalendarSpec { namespace: namespace.to_owned(), ..spec.clone() });
        }
        Some(specs.iter().map(|spec| spec.name.clone()).collect())
    }

    fn place_unused_calendars(&mut self) {
        let used: BTreeSet<_> = self.placed_calendars.iter().map(|(_, name)| name).collect();
        let unused = self.calendars.values().flatten().filter(|spec| !used.contains(&spec.name));
        self.import.calendars.extend(unused.cloned());
    }

    fn add_job(&mut self, key: &Key, job: Job, triggers: Vec<(Key, Trigger)>) {
        let place = Place("job", key);
        let namespace = match key.group.as_str() {
            DEFAULT_GROUP => DEFAULT_NAMESPACE.to_owned(),
            group => group.replace(|c: char| c == '/' || c.is_control(), "_"),
        };
        let name = self.job_names.entry(namespace.clone()).or_default().unique(&key.name);
        if name != key.name || namespace != key.group && key.group != DEFAULT_GROUP {
            self.import.about(&place).add(Changed, format!("it is called {namespace}/{name}"));
        }
        let mut spec = match self.shared_fields(key, job) {
            Ok(spec) => JobSpec { name, namespace, ..spec },
            Err(problem) => return self.import.about(&place).add(Unreadable, problem),
        };
        let mut names = Names::default();
        let convert = |(key, trigger): (Key, Trigger)| {
            let name = names.unique(&key.name);
            Some(TriggerSpec { name, ..self.convert_trigger(&key, trigger, &mut spec)? })
        };
        let triggers: Vec<_> = triggers.into_iter().filter_map(convert).collect();
        if triggers.len() <= TRIGGERS_MAX {
            return self.push(&place, with_triggers(spec, triggers));
        }

        let message = format!("it has over {TRIGGERS_MAX} triggers, so each is a job called {}/TRIGGER", spec.name);
        self.import.about(&place).add(Changed, message);
        // They still must not run together.
        if spec.overlap == "queue" && spec.pool.is_empty() {
            spec.pool.clone_from(&spec.name);
            self.import.pools.push(PoolSpec { name: spec.name.clone(), namespace: spec.namespace.clone(), limit: 1 });
        }
        for trigger in triggers {
            let names = self.job_names.entry(spec.namespace.clone()).or_default();
            let name = names.unique(&format!("{}/{}", spec.name, trigger.name));
            let place = format!("{place}, trigger {}", trigger.name);
            self.push(&place, with_triggers(JobSpec { name, ..spec.clone() }, vec![trigger]));
        }
    }

    fn shared_fields(&mut self, key: &Key, job: Job) -> Result<JobSpec, String> {
        let mut spec = match self.options.mappings.iter().find(|mapping| mapping.matches(&job.class)) {
            Some(mapping) => mapping.fill(&job.class, key)?,
            None => JobSpec { handler: job.class, ..JobSpec::default() },
        };
        let place = Place("job", key);
        let mut notes = self.import.about(&place);
        job.data.problems.iter().for_each(|problem| notes.add(LeftOut, problem));
        if job.updates_data {
            notes.add(LeftOut, "@PersistJobDataAfterExecution: its params keep their present values");
        }
        if job.non_concurrent && spec.overlap.is_empty() {
            "queue".clone_into(&mut spec.overlap);
        }
        if spec.description.is_empty() {
            spec.description = job.description;
        }
        spec.params.extend(job.data.entries);
        spec.zone.clone_from(&self.jvm.name);
        Ok(spec)
    }

    fn convert_trigger(&mut self, key: &Key, trigger: Trigger, job: &mut JobSpec) -> Option<TriggerSpec> {
        let place = Place("trigger", key);
        let mut notes = self.import.about(&place);
        let converted = match trigger.state {
            State::Complete => Ok(None),
            _ => trigger::convert(&trigger, &self.jvm, &mut self.differences, &mut notes),
        };
        let mut spec = converted.inspect_err(|problem| notes.add(Unreadable, problem)).ok()?.or_else(|| {
            notes.add(LeftOut, "it has no fire left");
            None
        })?;
        trigger.data.problems.iter().for_each(|problem| notes.add(LeftOut, problem));
        if trigger.priority != DEFAULT_PRIORITY {
            notes.add(LeftOut, format!("its priority, {}", trigger.priority));
        }
        if job.description.is_empty() {
            job.description = trigger.description;
        } else if !trigger.description.is_empty() && trigger.description != job.description {
            notes.add(LeftOut, format!("its description, {:?}", trigger.description));
        }
        if trigger.state == State::Error {
            notes.add(Changed, "it is in error in Quartz, so it is paused");
        }
        spec.params = trigger.data.entries;
        spec.paused = (trigger.state != State::Active).then_some(true);
        if let Some(name) = trigger.calendar {
            spec.calendars =
                self.place_calendar(&(key.scheduler.clone(), name.clone()), &job.namespace).unwrap_or_else(|| {
                    let message =
                        format!("it is paused, since it would fire on the days off of calendar {name:?}; add that");
                    self.import.about(&place).add(Changed, message);
                    spec.paused = Some(true);
                    Vec::new()
                });
        }
        Some(spec)
    }

    fn push(&mut self, place: &dyn std::fmt::Display, mut job: JobSpec) {
        // A cut-over resumes by label, and must pass over what was paused already.
        let label = if job.paused == Some(true) { "quartz-paused" } else { "quartz" };
        job.labels.insert(LABEL.to_owned(), label.to_owned());
        match self.compiler.validate(&mut job) {
            Ok(_) => self.import.jobs.push(job),
            Err(invalid) => self.import.about(place).add(Unreadable, invalid),
        }
    }
}

/// A lone trigger goes inline.
fn with_triggers(mut job: JobSpec, triggers: Vec<TriggerSpec>) -> JobSpec {
    match <[_; 1]>::try_from(triggers) {
        Ok([trigger]) => {
            macro_rules! inline {
                ($($field:ident)*) => { $(job.$field = trigger.$field;)* };
            }
            inline!(paused cron dialect every between days at zone start_at end_at count calendars misfire misfire_after);
            job.params.extend(trigger.params);
        }
        Err(triggers) => job.triggers = triggers,
    }
    job
}

/// The names given so far, each with the last number that was put after it.
#[derive(Default)]
struct Names(BTreeMap<String, usize>);

impl Names {
    /// Quartz keeps apart, by scheduler or by group, names that meet here.
    fn unique(&mut self, wanted: &str) -> String {
        let wanted: String = wanted.chars().take(NAME_CHARS_MAX).collect();
        let (mut name, mut number) = (wanted.clone(), self.0.get(&wanted).copied().unwrap_or(1));
        while self.0.contains_key(&name) {
            number += 1;
            let suffix = format!(" ({number})");
            name = wanted.chars().take(NAME_CHARS_MAX - suffix.len()).chain(suffix.chars()).collect();
        }
        self.0.extend([(name.clone(), 1), (wanted, number)]);
        name
    }
}

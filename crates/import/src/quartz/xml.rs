//! Reads `quartz_data.xml`, in the schemas of Quartz 1.8 and 2.

use super::element::Element;
use super::source::{DEFAULT_GROUP, DEFAULT_PRIORITY, Data, Job, Key, Source, State, Time, Timing, Trigger};
use crate::Error;
use crate::NoteKind::{self, Assumed, Changed, LeftOut, Unreadable};
use crate::report::Notes;

const JOB_ELEMENTS: &str = "name group description job-class durability recover volatility job-data-map";
const TRIGGER_ELEMENTS: &str = "name group description job-name job-group priority calendar-name volatility \
    job-data-map start-time start-time-seconds-in-future end-time misfire-instruction repeat-count repeat-interval \
    repeat-interval-unit cron-expression time-zone";
/// Each `MISFIRE_INSTRUCTION_…` and its value. The last two are for triggers that are not simple.
const MISFIRES: [(&str, i64); 9] = [
    ("IGNORE_MISFIRE_POLICY", -1),
    ("SMART_POLICY", 0),
    ("FIRE_NOW", 1),
    ("RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT", 2),
    ("RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT", 3),
    ("RESCHEDULE_NEXT_WITH_REMAINING_COUNT", 4),
    ("RESCHEDULE_NEXT_WITH_EXISTING_COUNT", 5),
    ("FIRE_ONCE_NOW", 1),
    ("DO_NOTHING", 2),
];

impl Source {
    pub fn from_xml(text: &str) -> Result<Self, Error> {
        if let Some(index) = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(Error(format!("line {} is not UTF-8; convert the file with iconv", index + 1)));
        }
        let root = Element::parse(text).map_err(Error)?;
        if root.name != "job-scheduling-data" {
            return Err(Error(format!("the root is <{}>, not Quartz's <job-scheduling-data>", root.name)));
        }
        let mut source = Self::default();
        for part in &root.children {
            match part.name.as_str() {
                "schedule" => part.children.iter().for_each(|element| source.add_element(element)),
                "processing-directives" => {}
                _ => source.note(part, LeftOut, format!("<{}>", part.name)),
            }
        }
        let concurrency = "runs may overlap, since the file does not say which classes have \
            @DisallowConcurrentExecution; give those jobs overlap: queue";
        Notes { list: &mut source.notes, place: &"" }.add(Assumed, concurrency);
        Ok(source)
    }

    fn note(&mut self, element: &Element, kind: NoteKind, message: String) {
        let name = element.get("name").map(|name| format!(" ({name})")).unwrap_or_default();
        Notes { list: &mut self.notes, place: &format_args!("line {}{name}", element.line) }.add(kind, message);
    }

    fn add_element(&mut self, element: &Element) {
        match element.name.as_str() {
            "job" => {
                let replaced = read_job(element).map(|(key, job)| self.jobs.insert(key, job).is_some());
                self.report(element, JOB_ELEMENTS, replaced);
            }
            "trigger" if !element.children.is_empty() => {
                for kind in &element.children {
                    let replaced =
                        read_trigger(kind).map(|(key, trigger)| self.triggers.insert(key, trigger).is_some());
                    self.report(kind, TRIGGER_ELEMENTS, replaced);
                }
            }
            other => self.note(element, Unreadable, format!("<{other}> holds neither a job nor a trigger")),
        }
    }

    fn report(&mut self, element: &Element, known: &str, replaced: Result<bool, String>) {
        match replaced {
            Ok(true) => self.note(element, Changed, "this replaces an earlier one of the same name".to_owned()),
            Ok(false) => {}
            Err(problem) => return self.note(element, Unreadable, problem),
        }
        for child in element.children.iter().filter(|child| !known.split(' ').any(|name| name == child.name)) {
            self.note(child, LeftOut, format!("<{}> is not in Quartz's schema", child.name));
        }
        if let Some(seconds) = element.get("start-time-seconds-in-future") {
            self.note(element, LeftOut, format!("its start {seconds} s after the file is loaded; set start_at"));
        }
    }
}

fn needed(element: &Element, name: &'static str) -> Result<String, String> {
    element.get(name).map(str::to_owned).ok_or_else(|| format!("<{name}> is missing"))
}

fn read_key(element: &Element, name: &'static str, group: &'static str) -> Result<Key, String> {
    let group = element.get(group).unwrap_or(DEFAULT_GROUP).to_owned();
    Ok(Key { scheduler: String::new(), group, name: needed(element, name)? })
}

fn read_data(element: &Element) -> Data {
    let mut data = Data::default();
    for entry in element.all("job-data-map").flat_map(|map| map.all("entry")) {
        let text = |name| entry.get(name).unwrap_or_default().to_owned();
        data.add(text("key"), Ok(text("value")));
    }
    data
}

fn read_job(element: &Element) -> Result<(Key, Job), String> {
    let description = element.get("description").unwrap_or_default().to_owned();
    let job = Job { description, class: needed(element, "job-class")?, data: read_data(element), ..Job::default() };
    Ok((read_key(element, "name", "group")?, job))
}

fn read_trigger(element: &Element) -> Result<(Key, Trigger), String> {
    let text = |name| element.get(name).map(str::to_owned);
    let number = |name, default| match element.get(name) {
        Some(text) => text.parse::<i64>().map_err(|_| format!("<{name}> is {text:?}, not a whole number")),
        None => Ok(default),
    };
    let timing = match element.name.as_str() {
        "cron" => Timing::Cron { expression: needed(element, "cron-expression")?, zone: text("time-zone") },
        "simple" => Timing::Simple { interval: number("repeat-interval", 0)?, repeats: number("repeat-count", 0)? },
        "calendar-interval" | "date-interval" => {
            let (count, unit) = (number("repeat-interval", 0)?, needed(element, "repeat-interval-unit")?);
            Timing::CalendarInterval { count, unit, zone: None }
        }
        other => return Err(format!("<{other}> is not simple, cron or calendar-interval")),
    };
    let instruction = element.get("misfire-instruction").unwrap_or("SMART_POLICY").to_ascii_uppercase();
    let allowed =
        if element.name == "simple" { MISFIRES[..7].to_vec() } else { [&MISFIRES[..2], &MISFIRES[7..]].concat() };
    let misfire = allowed.iter().find(|(name, _)| *name == instruction.trim_start_matches("MISFIRE_INSTRUCTION_"));
    let trigger = Trigger {
        job: read_key(element, "job-name", "job-group")?,
        description: text("description").unwrap_or_default(),
        priority: number("priority", DEFAULT_PRIORITY)?,
        state: State::Active,
        start: text("start-time").map(Time::Written),
        end: text("end-time").map(Time::Written),
        next_fire: None,
        times_fired: 0,
        calendar: text("calendar-name"),
        misfire: misfire.ok_or_else(|| format!("{instruction} is no misfire instruction of this kind of trigger"))?.1,
        data: read_data(element),
        timing,
    };
    Ok((read_key(element, "name", "group")?, trigger))
}

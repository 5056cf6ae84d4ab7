//! Holidays from an iCalendar (RFC 5545) file.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::ENTRIES_MAX;
use super::ranges::Ranges;
use super::recurrence::Recurrence;
use crate::clock::{Clock, DAY, END, HOUR, MINUTE, SECOND, date_of, day_of};
use crate::error::quoted;
use crate::instant::number;
use crate::{Error, parse_date, parse_duration, parse_zone};

const FILE_BYTES_MAX: usize = 16 << 20;
/// The days that all of a file's recurrence rules may look at: some 500 yearly holidays that never end.
const RULE_DAYS_MAX: i64 = 20_000_000;

/// What an `.ics` file adds to a calendar.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holidays {
    /// For [`CalendarText::dates`](crate::CalendarText::dates).
    pub dates: Vec<String>,
    /// For [`CalendarText::except`](crate::CalendarText::except): the make-up working days that Chinese holiday files
    /// list beside the holidays.
    pub except: Vec<String>,
}

/// Each event excludes every day that it touches, and recurring ones are followed through 2099.
///
/// `zone` is the calendar's, if it has one. It, or else the file's own, decides the day of a time given in UTC.
pub fn read_ics(text: &str, zone: &str) -> Result<Holidays, Error> {
    if text.len() > FILE_BYTES_MAX {
        return Err(Error::new("ics", "the file is too large; the limit is 16 MiB"));
    }
    let (events, file_zone) = read_events(unfold(text))?;
    let zone = if zone.trim().is_empty() { file_zone.unwrap_or(TimeZone::UTC) } else { parse_zone(zone)? };
    let clock = Clock::new(&zone);
    let mut replaced: BTreeMap<&str, BTreeSet<i64>> = BTreeMap::new();
    for event in &events {
        if let Some(original) = event.get("RECURRENCE-ID") {
            replaced.entry(event.text("UID")).or_default().extend(original.days(&clock)?);
        }
    }
    let (mut holidays, mut workdays, mut budget) = (Vec::new(), Vec::new(), RULE_DAYS_MAX);
    for event in events.iter().filter(|event| !event.text("STATUS").eq_ignore_ascii_case("CANCELLED")) {
        let replaced = replaced.get(event.text("UID")).filter(|_| event.get("RECURRENCE-ID").is_none());
        let list = if event.is_workday() { &mut workdays } else { &mut holidays };
        list.extend(event.occurrences(&clock, replaced, &mut budget)?);
        if list.len() > ENTRIES_MAX {
            return Err(at_line(event.line, "there are too many dates; the limit is 100,000"));
        }
    }
    Ok(Holidays { dates: spell(holidays), except: spell(workdays) })
}

fn spell(ranges: Vec<(i64, i64)>) -> Vec<String> {
    let spell = |(first, last)| match (date_of(first), date_of(last)) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}..{last}"),
    };
    ranges.into_iter().collect::<Ranges>().iter().map(spell).collect()
}

fn at_line(line: usize, problem: &str) -> Error {
    Error::new("ics", format!("line {line}: {problem}"))
}

/// The file's content lines, each with the number of the line on which it starts.
fn unfold(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let physical = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (line, number) in physical.zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        match (line.strip_prefix([' ', '\t']), lines.last_mut()) {
            (Some(rest), Some((_, previous))) => previous.push_str(rest),
            _ => lines.push((number, line.to_owned())),
        }
    }
    lines
}

fn read_events(lines: Vec<(usize, String)>) -> Result<(Vec<Event>, Option<TimeZone>), Error> {
    if !lines.first().is_some_and(|(_, text)| text.trim().eq_ignore_ascii_case("BEGIN:VCALENDAR")) {
        return Err(Error::new("ics", "this is not an iCalendar file, which starts with BEGIN:VCALENDAR"));
    }
    let (mut events, mut zone) = (Vec::<Event>::new(), None);
    let mut open: Vec<(String, usize)> = Vec::new();
    for (line, text) in lines {
        let property = Property::read(line, &text)?;
        match (property.name.as_str(), open.last().map(|(name, _)| name.as_str())) {
            ("BEGIN", _) => {
                let name = property.value.to_ascii_uppercase();
                events.extend((name == "VEVENT").then(|| Event { line, properties: Vec::new() }));
                open.push((name, line));
            }
            ("END", Some(name)) if name.eq_ignore_ascii_case(&property.value) => drop(open.pop()),
            ("END", _) => return Err(at_line(line, &format!("{} does not match the last BEGIN", quoted(&text)))),
            (_, Some("VEVENT")) => {
                if let Some(event) = events.last_mut() {
                    event.properties.push(property);
                }
            }
            ("X-WR-TIMEZONE", _) => zone = parse_zone(&property.value).ok(),
            _ => {}
        }
    }
    match open.last() {
        Some((name, line)) => Err(at_line(*line, &format!("{} has no END; the file may be cut short", quoted(name)))),
        None => Ok((events, zone)),
    }
}

struct Property {
    line: usize,
    /// In capitals, without its parameters.
    name: String,
    value: String,
}

impl Property {
    fn read(line: usize, text: &str) -> Result<Self, Error> {
        let mut in_quotes = false;
        let colon = text.find(|c| {
            in_quotes ^= c == '"';
            c == ':' && !in_quotes
        });
        let colon = colon.ok_or_else(|| at_line(line, &format!("{} is not of the form NAME:VALUE", quoted(text))))?;
        let name = text[..colon].split(';').next().unwrap_or_default().trim().to_ascii_uppercase();
        Ok(Self { line, name, value: text[colon + 1..].trim().to_owned() })
    }

    fn refuse(&self, problem: &str) -> Error {
        at_line(self.line, &format!("{} {problem}", self.name))
    }

    fn local(&self, clock: &Clock) -> Result<i64, Error> {
        read_local(&self.value, clock).map_err(|problem| self.refuse(&problem))
    }

    fn days(&self, clock: &Clock) -> Result<Vec<i64>, Error> {
        let day = |value| Ok(read_local(value, clock).map_err(|problem| self.refuse(&problem))?.div_euclid(DAY));
        self.value.split(',').map(day).collect()
    }
}

/// `20270101`, `20270101T090000` or `20270101T090000Z`, as a local time. One with a `TZID` is taken as written.
pub(super) fn read_local(text: &str, clock: &Clock) -> Result<i64, String> {
    let (date, time) = text.split_once(['T', 't']).unwrap_or((text, "000000"));
    let midnight = day_of(parse_date("ics", date).map_err(|error| error.message)?) * DAY;
    let digits = time.trim_end_matches(['Z', 'z']).replace(':', "");
    let time_of_day = number(&digits).filter(|time| digits.len() == 6 && *time <= 240_000);
    let digits = time_of_day.ok_or_else(|| format!("{} is not a time such as 20270101T090000", quoted(text)))?;
    let written = midnight + digits / 10_000 * HOUR + digits / 100 % 100 * MINUTE + digits % 100 * SECOND;
    Ok(if time.ends_with(['Z', 'z']) { clock.local(written) } else { written })
}

struct Event {
    line: usize,
    properties: Vec<Property>,
}

impl Event {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    fn get(&self, name: &'static str) -> Option<&Property> {
        self.all(name).next()
    }

    fn text(&self, name: &'static str) -> &str {
        self.get(name).map_or("", |property| &property.value)
    }

    fn is_workday(&self) -> bool {
        self.text("X-APPLE-SPECIAL-DAY").eq_ignore_ascii_case("ALTERNATE-WORKDAY")
            || ["补班", "補班", "（班）", "(班)"].iter().any(|mark| self.text("SUMMARY").contains(mark))
    }

    /// The first and last day of each occurrence.
    fn occurrences(
        &self,
        clock: &Clock,
        replaced: Option<&BTreeSet<i64>>,
        budget: &mut i64,
    ) -> Result<Vec<(i64, i64)>, Error> {
        let start = self.get("DTSTART").ok_or_else(|| at_line(self.line, "this event has no DTSTART"))?.local(clock)?;
        let end = match (self.get("DTEND"), self.get("DURATION")) {
            (Some(end), _) if end.local(clock)? < start => return Err(end.refuse("is before DTSTART")),
            (Some(end), _) => end.local(clock)?,
            (None, Some(length)) => {
                start + parse_duration("ics", &length.value).map_err(|e| length.refuse(&e.message))?
            }
            (None, None) => start,
        };
        // The end is not part of the event.
        let first = start.div_euclid(DAY);
        let more_days = (end - 1).max(start).div_euclid(DAY) - first;

        let (mut days, mut dropped) = (vec![first], BTreeSet::new());
        for rule in self.all("RRULE") {
            let recurrence = Recurrence::parse(&rule.value, first, clock).map_err(|problem| rule.refuse(&problem))?;
            recurrence.expand(&mut days, budget).map_err(|problem| rule.refuse(&problem))?;
        }
        for added in self.all("RDATE") {
            days.extend(added.days(clock)?);
        }
        for removed in self.all("EXDATE") {
            dropped.extend(removed.days(clock)?);
        }
        days.retain(|day| *day <= END / DAY && !dropped.contains(day) && !replaced.is_some_and(|r| r.contains(day)));
        Ok(days.into_iter().map(|day| (day, (day + more_days).min(END / DAY))).collect())
    }
}

mod calendars;
mod cases;
mod cron;
mod ics;
mod intervals;
mod naive;
mod properties;
mod text;
mod words;

use std::sync::Arc;

use tickring_schedule::{
    Calendar, CalendarText, EveryText, NthDayText, Schedule, TimeZone, format_instant, parse_instant, parse_zone,
};

fn zone(name: &str) -> TimeZone {
    parse_zone(name).unwrap()
}

/// In UTC unless it says otherwise.
fn at(text: &str) -> i64 {
    parse_instant("at", text, &TimeZone::UTC).unwrap()
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn cron(expression: &str, zone_name: &str) -> Schedule {
    Schedule::cron(expression, "", &zone(zone_name)).unwrap()
}

fn window(every: &str, between: &str, days: &[&str], zone_name: &str) -> Schedule {
    Schedule::every(EveryText { every, between, days: &strings(days), start_at: "" }, &zone(zone_name)).unwrap()
}

fn every(every: &str, zone_name: &str) -> Schedule {
    window(every, "", &[], zone_name)
}

fn nth_day(n: i32, of: &str, time: &str, zone_name: &str) -> Schedule {
    Schedule::nth_day(NthDayText { n, of, time }, &zone(zone_name)).unwrap()
}

fn calendar(text: CalendarText) -> Arc<Calendar> {
    Arc::new(Calendar::parse(CalendarText { name: "off", ..text }).unwrap())
}

/// `after` is in the schedule's zone, and is the origin too. Each expected time is the start of its RFC 3339 form.
#[track_caller]
fn check_times(schedule: &Schedule, after: &str, expected: &[&str]) {
    let after = parse_instant("after", after, schedule.zone()).unwrap();
    let times = schedule.upcoming(after, after).map(|time| format_instant(time, schedule.zone()));
    let found: Vec<_> = times.zip(expected).map(|(time, like)| time[..like.len()].to_owned()).collect();
    assert_eq!(found, expected);
}

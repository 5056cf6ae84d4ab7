//! Answers from Quartz 2.3.2, cronsim 2.9 and public bug reports. Each line names its source.

use serde_json::Value;
use tickring_schedule::{EveryText, Schedule, TimeZone, parse_instant, parse_zone};

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn texts(value: &Value, key: &str) -> Vec<String> {
    serde_json::from_value(value[key].clone()).unwrap_or_default()
}

fn check(case: &Value, schedule: &Schedule, origin: i64) {
    let instant = |text: &str| parse_instant("time", text, &TimeZone::UTC).unwrap();
    let after = instant(text(case, "after"));
    let expected: Vec<i64> = texts(case, "times").iter().map(|time| instant(time)).collect();
    let found: Vec<i64> = schedule.upcoming(origin, after).take(expected.len().max(1)).collect();
    assert_eq!(found, expected, "{case}");
    for (&time, n) in expected.iter().zip(1..) {
        assert_eq!(schedule.nth(origin, after, n), Some(time), "{case}");
        assert_eq!(schedule.between(origin, after, time), Some((n, time)), "{case}");
    }
}

#[test]
fn every_cron_case_passes() {
    for line in include_str!("../cases/cron.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let zone = parse_zone(text(&case, "zone")).unwrap();
        match Schedule::cron(text(&case, "cron"), text(&case, "dialect"), &zone) {
            Ok(schedule) if case["error"].is_null() => check(&case, &schedule, 0),
            result => assert!(result.is_err() && case["error"] == true, "{case}: {result:?}"),
        }
    }
}

#[test]
fn every_trigger_case_passes() {
    for line in include_str!("../cases/triggers.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let trigger = &case["trigger"];
        let zone = parse_zone(text(trigger, "zone")).unwrap();
        let [every, between, start_at] = ["every", "between", "start_at"].map(|key| text(trigger, key));
        let schedule = Schedule::every(EveryText { every, between, days: &texts(trigger, "days"), start_at }, &zone);
        let origin = if start_at.is_empty() { 0 } else { parse_instant("start_at", start_at, &zone).unwrap() };
        check(&case, &schedule.unwrap(), origin);
    }
}

use tickring_schedule::{Calendar, CalendarText, Schedule};

use crate::{at, calendar, check_times, cron, every, nth_day, strings, zone};

fn under(schedule: Schedule, text: CalendarText) -> Schedule {
    schedule.with_calendars([calendar(text)])
}

fn spring_festival(schedule: Schedule) -> Schedule {
    let (weekdays, dates) = (&strings(&["sat", "Sunday"]), &strings(&["2027-01-01", "2027-02-05..2027-02-12"]));
    let except = &strings(&["2027-02-14"]);
    under(schedule, CalendarText { weekdays, dates, except, valid_until: "2027-12-31", ..Default::default() })
}

#[test]
fn holidays_are_skipped_and_a_working_sunday_counts() {
    let schedule = spring_festival(cron("0 9 * * *", "Asia/Shanghai"));
    check_times(&schedule, "2027-02-04", &["2027-02-04", "2027-02-14", "2027-02-15"]);
    check_times(&spring_festival(nth_day(5, "month", "", "")), "2027-01-01", &["2027-01-08", "2027-02-14"]);
}

#[test]
fn each_kind_of_exclusion_applies() {
    let (daily, hourly, none) = (|| cron("0 0 * * *", ""), || cron("0 * * * *", ""), CalendarText::default());
    let yearly = &strings(&["12-30..01-02"]);
    check_times(&under(daily(), CalendarText { yearly, ..none }), "2027-12-29", &["2028-01-03"]);
    check_times(&under(daily(), CalendarText { monthdays: &[1, -1], ..none }), "2027-02-27", &["2027-03-02"]);
    let times = &strings(&["22:00-06:00"]);
    check_times(&under(hourly(), CalendarText { times, ..none }), "2027-01-01 21:00", &["2027-01-02T07"]);
    let five_fields = CalendarText { cron: "0-4 * * * *", ..none };
    check_times(&under(every("1s", ""), five_fields), "2027-01-01", &["2027-01-01T00:05:00"]);
}

#[test]
fn except_lifts_whole_days_but_not_times_of_day() {
    let (times, except) = (&strings(&["00:00-08:59"]), &strings(&["2027-01-03"]));
    let text = CalendarText { cron: "* * * ? * SAT,SUN", times, except, ..Default::default() };
    check_times(&under(cron("0 * * * *", ""), text), "2027-01-02", &["2027-01-03T09"]);
}

#[test]
fn a_calendar_may_keep_its_own_zone() {
    let text = CalendarText { dates: &strings(&["2027-01-01"]), zone: "Asia/Tokyo", ..Default::default() };
    check_times(&under(cron("0 * * * *", ""), text), "2026-12-31 14:00", &["2027-01-01T15"]);
    assert!(calendar(text).excludes(at("2026-12-31 15:00"), &zone("America/Chicago")));
    let expiring = calendar(CalendarText { valid_until: "2027-12-31", ..text });
    assert_eq!(expiring.expires_at(&zone("")), Some(at("2027-12-31 15:00")));
}

#[test]
fn centuries_of_exclusion_are_passed_in_one_leap() {
    let text = CalendarText { dates: &strings(&["2027-01-01..2899-12-31"]), ..Default::default() };
    check_times(&under(every("10ms", "Europe/Berlin"), text), "2027-01-01", &["2900-01-01T00:00:00+01:00"]);
}

#[test]
fn a_schedule_that_is_always_excluded_never_fires() {
    let none = CalendarText::default();
    let halves = ["0/2 * * * * ?", "1/2 * * * * ?"].map(|cron| calendar(CalendarText { cron, ..none }));
    for schedule in [
        under(every("10ms", ""), CalendarText { weekdays: &strings(&["mon-sun"]), ..none }),
        under(every("1001ms", ""), CalendarText { times: &strings(&["00:00-24:00"]), ..none }),
        under(cron("0 9 * * *", "Europe/Berlin"), CalendarText { times: &strings(&["08:00-10:00"]), ..none }),
        cron("*/2 * * * * *", "").with_calendars([halves[0].clone()]),
        every("1001ms", "").with_calendars(halves),
        spring_festival(nth_day(7, "week", "", "")),
    ] {
        assert_eq!(schedule.next(0, at("2027-01-01")), None, "{}", schedule.describe());
    }
}

#[test]
fn a_year_of_seconds_is_counted_under_a_fine_pattern() {
    let schedule = under(cron("* * * * * *", ""), CalendarText { cron: "1/2 * * * * ?", ..Default::default() });
    let until = at("2028-01-01");
    assert_eq!(schedule.between(0, at("2027-01-01"), until), Some((365 * 43_200, until)));
}

#[test]
fn a_date_that_the_trigger_cannot_reach_and_a_near_expiry_are_warned_of() {
    let warnings = |expression, after| spring_festival(cron(expression, "")).warnings(0, at(after)).join("\n");
    assert!(warnings("0 9 * * mon-fri", "2027-01-01").starts_with("Calendar off counts 2027-02-14 after all"));
    assert_eq!(warnings("0 9 * * *", "2027-01-01"), "");
    assert!(warnings("0 9 * * *", "2027-12-15").contains("valid only until 2027-12-31"));
    assert!(warnings("0 9 * * sat", "2027-01-01").contains("its calendars exclude every time"));
}

#[test]
fn a_bad_calendar_names_the_field_and_the_value() {
    let (none, refusal) =
        (CalendarText::default(), |text: CalendarText| Calendar::parse(text).unwrap_err().to_string());
    let check = |text: CalendarText, expected: &str| assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    check(CalendarText { dates: &strings(&["2027-02-30"]), ..none }, r#"dates: "2027-02-30" is a date that does not"#);
    check(CalendarText { except: &strings(&["2027-2-2..2027-2-1"]), ..none }, r#"except: "2027-2-2..2027-2-1" runs"#);
    check(CalendarText { yearly: &strings(&["25-12"]), ..none }, r#"yearly: "25-12" is not a month and a day"#);
    check(CalendarText { monthdays: &[0], ..none }, "monthdays: 0 is outside 1 to 31");
    check(CalendarText { weekdays: &strings(&["1"]), ..none }, r#"weekdays: "1" is not a weekday"#);
}

use tickring_schedule::{Dialect, Schedule, TimeZone};

use crate::{at, check_times, cron};

fn read(expression: &str, dialect: &str) -> Schedule {
    Schedule::cron(expression, dialect, &TimeZone::UTC).unwrap()
}

#[track_caller]
fn check_rejected(expression: &str, dialect: &str, expected: &str) {
    let message = Schedule::cron(expression, dialect, &TimeZone::UTC).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn the_shape_decides_the_dialect() {
    for (expression, dialect) in [
        ("0 9 * * 1", Dialect::Crontab),
        (" @Daily\r\n", Dialect::Crontab),
        ("0 0 9 * * 1", Dialect::Spring),
        ("0 0 9 1 * ?", Dialect::Quartz),
        ("0 0 9 ? * mon#2", Dialect::Quartz),
        ("0 0 9 ? * 2 *", Dialect::Quartz),
        ("0 0 9 ? * 1-7", Dialect::Quartz),
    ] {
        assert_eq!(read(expression, "").dialect(), Some(dialect), "{expression}");
    }
}

#[test]
fn a_numbered_weekday_beside_a_question_mark_shows_both_readings() {
    let both = r#"quartz reads "At 09:00, on Monday" and spring reads "At 09:00, on Tuesday"; set dialect"#;
    check_rejected("0 0 9 ? * 2", "", both);
    check_rejected("0 0 9 ? * 6L", "", "the last Saturday of the month");
    check_rejected("0 0 9 ? * 0", "", "quartz reads an error (day of week 0 is outside 1-7)");
}

#[test]
fn a_bad_expression_says_which_field_to_fix() {
    check_rejected("0 24 * * *", "", r#"cron: in "0 24 * * *", hour 24 is outside 0-23"#);
    check_rejected("*/0 * * * *", "", "minute step must be at least 1");
    check_rejected("0 0 * FOO *", "", r#"month "FOO" is not a number in 1-12 or a name such as FEB"#);
    check_rejected("1,,2 * * * *", "", r#"minute "" is not a number"#);
    check_rejected("0 22-2 * * *", "", "hour range 22-2 runs backward");
    check_rejected("0 0 22-2 * * *", "", "hour range 22-2 runs backward");
    check_rejected("0 0 L * *", "", "crontab has no L, W or #");
    check_rejected("0 0 ? * *", "", "crontab has no ?");
    check_rejected("0 0 0 * * *", "quartz", "needs ? in exactly one");
    check_rejected("0 0 0 ? * ?", "", "needs ? in exactly one");
    check_rejected("0 */60 * * * ?", "", "minute step 60 is outside 1-59");
    check_rejected("0 0 0 L-31 * ?", "", "L-31 is outside L-0 to L-30");
    check_rejected("0 0 0 ? * MON#6", "", "outside 1-5");
    check_rejected("0 0 0 * * ? 2030-2027", "", "year range 2030-2027 runs backward");
    check_rejected("* * * *", "", "not 4");
    check_rejected("0 0 * * *", "Quartz", "quartz needs 6 or 7 fields");
    check_rejected("@reboot", "", "the word must be @hourly");
    check_rejected("@daily", "unix", r#"dialect: "unix" is not a dialect; use crontab, quartz or spring"#);
    check_rejected(&format!("{}1 * * * *", "1,".repeat(600)), "", "the limit is 1,024 characters");
}

#[test]
fn each_dialect_joins_the_day_fields_its_own_way() {
    check_times(&read("0 0 13 * fri", ""), "2027-01-02", &["2027-01-08", "2027-01-13", "2027-01-15"]);
    check_times(&read("0 0 */2 * fri", ""), "2027-01-02", &["2027-01-15", "2027-01-29", "2027-02-05"]);
    check_times(&read("0 0 0 13 * fri", ""), "2027-01-02", &["2027-08-13", "2028-10-13"]);
}

#[test]
fn each_dialect_counts_the_week_its_own_way() {
    // 2027-01-03 is a Sunday.
    let days = |expression, dialect, expected| check_times(&read(expression, dialect), "2027-01-02 12:00", expected);
    days("0 0 * * 5-7", "", &["2027-01-03", "2027-01-08", "2027-01-09"]);
    days("0 0 * * */3", "", &["2027-01-03", "2027-01-06", "2027-01-09"]);
    days("0 0 0 * * */3", "", &["2027-01-03", "2027-01-04", "2027-01-07"]);
    days("0 0 0 * * SAT-SUN", "", &["2027-01-03", "2027-01-09"]);
    days("0 0 0 * * SUN-MON", "", &["2027-01-03", "2027-01-04", "2027-01-10"]);
    days("0 0 0 ? * 6-2/3", "quartz", &["2027-01-04", "2027-01-08", "2027-01-11"]);
    days("0 0 0 ? * 7L", "spring", &["2027-01-31"]);
}

#[test]
fn the_nearest_weekday_stays_in_its_month() {
    check_times(&read("0 0 0 1W 5 ?", ""), "2027-01-01", &["2027-05-03"]);
    check_times(&read("0 0 0 31W * ?", ""), "2027-01-01", &["2027-01-29", "2027-03-31", "2027-05-31"]);
    check_times(&read("0 0 0 L-1W 1 ?", ""), "2027-01-01", &["2027-01-29"]);
}

#[test]
fn the_rarest_dates_are_found_and_impossible_ones_are_not() {
    check_times(&read("0 0 0 29 2 MON", ""), "2072-03-01", &["2112-02-29"]);
    check_times(&read("0 0 0 1 1 ? 2199", ""), "2027-01-01", &["2199-01-01"]);
    assert_eq!(cron("* * * 30 2 ?", "Europe/Berlin").next(0, at("2027-01-01")), None);
}

#[test]
fn the_last_matching_hour_of_all_is_still_repeated() {
    let schedule = cron("0 */30 2 31 10 ? 2027", "Europe/Berlin");
    check_times(&schedule, "2027-10-31 02:30", &["2027-10-31T02:00:00+01:00", "2027-10-31T02:30:00+01:00"]);
}

#[test]
fn centuries_of_seconds_are_counted_without_visiting_them() {
    let (after, until) = (at("2027-01-01"), at("2527-01-01"));
    let (schedule, seconds) = (cron("* * * * * *", "America/New_York"), (until - after) as u64 / 1_000);
    assert_eq!(schedule.between(0, after, until), Some((seconds, until)));
    assert_eq!(schedule.nth(0, after, seconds), Some(until));
    assert_eq!(schedule.nth(0, after, u64::MAX), None);
}

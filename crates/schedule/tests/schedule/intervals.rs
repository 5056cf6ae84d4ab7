use tickring_schedule::{EveryText, NthDayText, Schedule, TimeZone, parse_instant};

use crate::{at, check_times, cron, every, nth_day, window, zone};

#[test]
fn a_day_keeps_the_wall_clock_and_24_hours_do_not() {
    check_times(&every("1 day", "Europe/Berlin"), "2027-03-27 09:00", &["2027-03-28T09:00"]);
    check_times(&every("24h", "Europe/Berlin"), "2027-03-27 09:00", &["2027-03-28T10:00"]);
}

#[test]
fn a_start_in_a_gap_keeps_the_time_that_was_written() {
    let (zone, start_at) = (zone("Europe/Berlin"), "2027-03-28 02:30");
    let schedule = Schedule::every(EveryText { every: "1 day", start_at, ..Default::default() }, &zone).unwrap();
    let origin = parse_instant("start_at", start_at, &zone).unwrap();
    let times: Vec<_> = schedule.upcoming(origin, 0).take(2).collect();
    assert_eq!(times, [at("2027-03-28 03:00+02:00"), at("2027-03-29 02:30+02:00")]);
}

#[test]
fn a_leap_day_returns_after_being_clamped() {
    check_times(&every("2 years", ""), "2028-02-29", &["2030-02-28", "2032-02-29"]);
}

#[test]
fn the_first_fire_is_one_interval_after_creation() {
    assert_eq!(every("90s", "").default_origin(at("2027-01-02")), at("2027-01-02 00:01:30"));
    assert_eq!(every("1 month", "").default_origin(at("2027-01-02 09:00")), at("2027-02-02 09:00"));
}

#[test]
fn a_night_window_belongs_to_the_day_it_opens() {
    let schedule = window("2h", "22:00-02:00", &["FRI"], "");
    check_times(&schedule, "2027-01-01", &["2027-01-01T22", "2027-01-02T00", "2027-01-02T02", "2027-01-08T22"]);
}

#[test]
fn a_whole_day_window_follows_real_time() {
    let expected = ["2027-04-03T23:00:00-03:00", "2027-04-03T23:00:00-04:00", "2027-04-04T00:00:00-04:00"];
    check_times(&window("1h", "00:00-23:59", &[], "America/Santiago"), "2027-04-03 22:00", &expected);
    check_times(&window("12h", "00:00-24:00", &["sat"], ""), "2027-01-02", &["2027-01-02T12", "2027-01-09T00"]);
}

#[test]
fn nth_day_counts_from_either_end_and_skips_short_periods() {
    check_times(&nth_day(-1, "Month", "9:00", ""), "2027-01-31 09:00", &["2027-02-28T09:00", "2027-03-31T09:00"]);
    check_times(&nth_day(1, "week", "", ""), "2027-01-01", &["2027-01-04T00:00"]);
    check_times(&nth_day(366, "year", "", ""), "2027-01-01", &["2028-12-31", "2032-12-31"]);
}

#[test]
fn the_class_follows_the_busiest_stretch() {
    let crons = ["*/5 * * * * *", "* * * * *", "0 * * * *", "0 9,17 * * *", "0 9 * * *"];
    assert_eq!(crons.map(|expression| cron(expression, "").class()), [0, 1, 2, 2, 3]);
    assert_eq!(["59s", "1m", "1h", "24h", "1 day"].map(|text| every(text, "").class()), [0, 1, 2, 3, 3]);
}

#[test]
fn bad_intervals_say_what_is_allowed() {
    let refusal = |every, between| {
        Schedule::every(EveryText { every, between, ..Default::default() }, &TimeZone::UTC).unwrap_err().to_string()
    };
    assert_eq!(refusal("9ms", ""), r#"every: "9ms" is too short; the least is 10ms"#);
    assert!(refusal("1d12h", "").contains("mixes units"));
    assert!(refusal("1 week", "09:00-17:00").contains("does not fit in a day"));
    assert!(refusal("1h", "09:00-25:00").starts_with(r#"between: "25:00" is not a time of day"#));
    let error = Schedule::nth_day(NthDayText { n: 8, of: "week", time: "" }, &TimeZone::UTC).unwrap_err();
    assert_eq!(error.to_string(), "nth_day.n: 8 is outside 1 to 7, and -1 to -7 from the end");
}

use tickring_schedule::{CalendarText, Schedule};

use crate::{at, calendar, cron, every, nth_day, window};

#[test]
fn schedules_are_described_in_both_languages() {
    let utc = |expression| cron(expression, "");
    let schedules = [
        utc("* * * * * *"),
        utc("*/5 * * * * *"),
        utc("*/15 9-17 * * 1-5"),
        utc("*/35 * * * *"),
        utc("0 */2 * * *"),
        utc("0 9,17 1,15 * fri"),
        utc("0 0 0 13 * fri"),
        utc("0 30 2 L-2,LW,15W 1-3 ? 2027"),
        utc("10,20 5 0-6,22 ? * FRI#3,MONL"),
        cron("@daily", "+08:00"),
        every("90s", ""),
        every("3 months", "Asia/Shanghai"),
        window("15m", "22:00-06:00", &["mon", "fri"], ""),
        nth_day(-1, "month", "09:00", "").with_calendars([calendar(CalendarText::default())]),
    ];
    let lines = schedules.map(|schedule| format!("{}\n{}\n", schedule.describe(), schedule.describe_in_chinese()));
    assert_eq!(lines.concat(), include_str!("descriptions.txt"));
}

#[track_caller]
fn check_warned(schedule: Schedule, expected: &str) {
    let warnings = schedule.warnings(at("2027-01-01 01:30"), at("2027-01-01")).join("\n");
    assert!(warnings.contains(expected), "{warnings}");
}

#[test]
fn known_traps_are_warned_of() {
    check_warned(cron("*/35 * * * *", ""), "starts afresh each hour, at minute 0 and 35");
    check_warned(cron("*/90 * * * *", ""), "use every: 90 minutes");
    check_warned(cron("0 0 */2 * *", ""), "starts afresh each month");
    check_warned(cron("0 0 13 * fri", ""), "when either matches");
    check_warned(cron("0 0 1-31 * fri", ""), "when either matches");
    check_warned(cron("0 0 0 13 * fri", ""), "only when both match");
    check_warned(cron("0 0 30 2 *", ""), "never fires");
    check_warned(cron("0 0 31 * *", ""), "months that lack that day");
    check_warned(cron("* 9 * * *", ""), "every minute of that hour");
    check_warned(cron("* */5 * * * ?", ""), "every second of each matching minute");
    check_warned(
        cron("30 2 * * *", "Europe/Berlin"),
        "2027-03-28 in Europe/Berlin, 02:30 is skipped, so it fires at 03:00",
    );
    check_warned(cron("*/30 2 * * *", "Europe/Berlin"), "02:00 is repeated, and it fires on both passes");
    check_warned(every("1 day", "Europe/Berlin"), "02:30 is repeated, and it fires on the first pass only");
    check_warned(window("2h", "09:00-10:00", &[], ""), "fires only at 09:00");
}

#[test]
fn ordinary_schedules_get_no_warning() {
    for expression in ["* * * * * *", "*/15 * * * *", "0 9 * * 1-5", "0 0 0 L * ?", "0 0 31 12 *", "@monthly"] {
        assert_eq!(cron(expression, "Europe/Berlin").warnings(0, at("2027-01-01")), [""; 0], "{expression}");
    }
}

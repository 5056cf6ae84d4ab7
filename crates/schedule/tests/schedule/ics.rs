use tickring_schedule::read_ics;

use crate::strings;

/// Each event's lines are parted by spaces.
fn file(events: &[&str]) -> String {
    let event = |lines: &&str| format!("BEGIN:VEVENT\nUID:1\n{}\nEND:VEVENT\n", lines.replace(' ', "\n"));
    format!("BEGIN:VCALENDAR\nVERSION:2.0\n{}END:VCALENDAR\n", events.iter().map(event).collect::<String>())
}

#[track_caller]
fn check(events: &[&str], expected: &[&str]) {
    assert_eq!(read_ics(&file(events), "").unwrap().dates, expected);
}

#[test]
fn an_event_covers_its_days_but_not_its_end() {
    check(&["DTSTART;VALUE=DATE:20270101"], &["2027-01-01"]);
    check(&["DTSTART;VALUE=DATE:20270205 DTEND;VALUE=DATE:20270213"], &["2027-02-05..2027-02-12"]);
    check(&["DTSTART:20270205 DURATION:P1W"], &["2027-02-05..2027-02-11"]);
    check(&["DTSTART;TZID=\"(UTC+08:00)\":20270501T220000 DTEND:20270502T010000"], &["2027-05-01..2027-05-02"]);
    check(&["DTSTART:20270101 STATUS:CANCELLED"], &[]);
}

#[test]
fn the_zone_decides_the_day_of_a_time_in_utc() {
    let text = file(&["DTSTART:20261231T160000Z DTEND:20270101T160000Z"]);
    assert_eq!(read_ics(&text, "Asia/Shanghai").unwrap().dates, ["2027-01-01"]);
    assert_eq!(read_ics(&text.replace("VERSION:2.0", "X-WR-TIMEZONE:PRC"), "").unwrap().dates, ["2027-01-01"]);
}

#[test]
fn rules_repeat_an_event() {
    let yearly = read_ics(&file(&["DTSTART:20271224 DTEND:20271227 RRULE:FREQ=YEARLY"]), "").unwrap().dates;
    assert_eq!((yearly.len(), yearly[72].as_str()), (73, "2099-12-24..2099-12-26"));
    check(&["DTSTART:20271125 RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2"], &["2027-11-25", "2028-11-23"]);
    check(&["DTSTART:20270531 RRULE:FREQ=YEARLY;BYMONTH=5;BYDAY=-1MO;UNTIL=20281231"], &["2027-05-31", "2028-05-29"]);
    check(&["DTSTART:20280229 RRULE:FREQ=YEARLY;COUNT=2"], &["2028-02-29", "2032-02-29"]);
    let last_workday = "DTSTART:20270129 RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2";
    check(&[last_workday], &["2027-01-29", "2027-02-26"]);
    // The example of WKST in RFC 5545.
    let fortnightly = "DTSTART:19970805 RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU";
    check(&[fortnightly], &["1997-08-05", "1997-08-17", "1997-08-19", "1997-08-31"]);
}

#[test]
fn single_occurrences_can_be_added_removed_and_moved() {
    let series = "DTSTART:20270704 RRULE:FREQ=YEARLY;COUNT=3 EXDATE:20280704 RDATE:20300101";
    check(&[series, "RECURRENCE-ID:20270704 DTSTART:20270705"], &["2027-07-05", "2029-07-04", "2030-01-01"]);
}

#[test]
fn a_make_up_working_day_is_no_holiday() {
    let holidays =
        read_ics(&file(&["DTSTART:20270205 SUMMARY:春节（休）", "DTSTART:20270214 SUMMARY:春节补班"]), "").unwrap();
    assert_eq!((holidays.dates, holidays.except), (strings(&["2027-02-05"]), strings(&["2027-02-14"])));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = file(&["DTSTART:20270101 BEGIN:VALARM DURATION:P3D END:VALARM"]);
    let folded = clean.replace("2027", "20\n 27");
    for text in [format!("\u{feff}{}", folded.replace('\n', "\r\n")), clean.replace('\n', "\n\n"), clean.to_lowercase()]
    {
        assert_eq!(read_ics(&text, "").unwrap().dates, ["2027-01-01"], "{text}");
    }
}

#[test]
fn what_cannot_be_read_is_named_by_line() {
    for (text, expected) in [
        ("<html>".to_owned(), "this is not an iCalendar file"),
        (file(&["SUMMARY:x"]), "line 3: this event has no DTSTART"),
        (file(&["DTSTART:20270230"]), r#"line 5: DTSTART "20270230" is a date that does not exist"#),
        (file(&["DTSTART:20270101 RRULE:FREQ=YEARLY;BYWEEKNO=2"]), r#"line 6: RRULE part "BYWEEKNO=2" is not"#),
        (file(&["DTSTART:20270101"]).replace("END:VCALENDAR", ""), "may be cut short"),
        (format!("BEGIN:VCALENDAR\n{}", "BEGIN:X\n".repeat(100_000)), "may be cut short"),
        (file(&["DTSTART:10000101 RRULE:FREQ=DAILY"]), "too many dates"),
    ] {
        let message = read_ics(&text, "").unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

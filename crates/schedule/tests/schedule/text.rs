use tickring_schedule::{format_duration, format_instant, parse_duration, parse_instant, parse_zone};

use crate::{at, zone};

#[test]
fn durations_read_as_people_write_them() {
    for text in ["5400s", "90m", "1h30m", "1H 30M", "1.5 hours", " 1 hour, 30 minutes ", "90min", "PT1H30M"] {
        assert_eq!(parse_duration("timeout", text), Ok(5_400_000), "{text}");
    }
    assert_eq!(parse_duration("timeout", "7 days"), Ok(604_800_000));
    assert_eq!([0, 90_010, 90_000_000].map(format_duration), ["0s", "1m30s10ms", "25h"]);
    for (text, expected) in [
        ("30", "is not a duration"),
        ("5M", "could be minutes or months"),
        ("-5s", "is negative"),
        ("1 month", "has no fixed length"),
        ("1us", "is too fine"),
        ("999999 days", "is too long"),
    ] {
        let message = parse_duration("timeout", text).unwrap_err().to_string();
        assert!(message.starts_with(&format!("timeout: {text:?} {expected}")), "{message}");
    }
}

#[test]
fn instants_read_as_people_write_them() {
    let shanghai = zone("asia/SHANGHAI");
    for text in [
        "2027-03-01 09:00",
        "2027-03-01T09:00:00.000",
        "2027/3/1 9:00",
        "2027-03-01  9 AM",
        "2027年3月1日 9：00",
        "2027-03-01t01:00:00z",
        "2027-03-01 01:00 UTC",
        "2027-03-01T06:30:00+05:30",
        "2027-02-28 20:00 -0500",
        "2027-03-01 10:00 Asia/Tokyo",
        "2027-03-01T10:00:00+09:00[Asia/Tokyo]",
    ] {
        assert_eq!(parse_instant("at", text, &shanghai), Ok(1_803_862_800_000), "{text}");
    }
    for (text, expected) in [
        ("03/01/2027", "write the year first"),
        ("2027-02-29", "does not exist"),
        ("2027-03-01 25:00", "is not a time"),
        ("tomorrow", "is not a time"),
        ("2027-03-01 09:00 Mars", "is not a zone"),
    ] {
        let error = parse_instant("at", text, &shanghai).unwrap_err();
        assert!(error.field == "at" && error.message.contains(expected), "{error}");
    }
}

#[test]
fn an_instant_in_a_clock_change_follows_the_rule_for_fires() {
    let read = |text| parse_instant("at", text, &zone("Europe/Berlin")).unwrap();
    assert_eq!(read("2027-03-28 02:30"), at("2027-03-28 03:00+02:00"));
    assert_eq!(read("2027-10-31 02:30"), at("2027-10-31 02:30+02:00"));
}

#[test]
fn zones_are_names_or_offsets() {
    let shown = |name| format_instant(at("2027-07-01 00:00:00.25"), &zone(name));
    assert_eq!(shown(""), "2027-07-01T00:00:00.25Z");
    assert_eq!(shown("GMT+8"), "2027-07-01T08:00:00.25+08:00");
    assert_eq!(shown("Etc/GMT+8"), "2027-06-30T16:00:00.25-08:00");
    for name in ["Beijing", "CST", "Etc/Unknown", "+25:00", "../UTC"] {
        assert!(parse_zone(name).unwrap_err().to_string().contains("use an IANA name"), "{name}");
    }
}

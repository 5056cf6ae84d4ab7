//! Seeded comparisons with the naive evaluators, and text that must not break a parser.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use chrono_tz::Tz;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tickring_schedule::{Calendar, CalendarText, EveryText, NthDayText, Schedule, parse_instant, parse_zone, read_ics};

use crate::naive::{DAY, MINUTE, days_of_month, local, nearest_weekday, watch};
use crate::{at, calendar, cron, every, nth_day, strings, window};

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// A zone, and the midnight (UTC) two days before one of its odder clock changes.
fn places() -> impl Strategy<Value = (Tz, i64)> {
    let places = vec![
        ("UTC", "2024-02-29"),
        ("Asia/Kathmandu", "2023-12-31"),
        ("Europe/Berlin", "2024-03-31"),
        ("Europe/Berlin", "2024-10-27"),
        ("America/Havana", "2023-03-12"),
        ("America/Havana", "2023-11-05"),
        ("America/Santiago", "2023-04-02"),
        ("Australia/Lord_Howe", "2023-10-01"),
        ("Australia/Lord_Howe", "2024-04-07"),
        ("Antarctica/Troll", "2023-10-29"),
        ("Pacific/Apia", "2011-12-30"),
    ];
    select(places).prop_map(|(zone, date)| (zone.parse().unwrap(), at(date) - 2 * DAY))
}

/// A Quartz field's text, and its values in order.
fn field(size: u32) -> impl Strategy<Value = (String, Vec<u32>)> {
    let value = || prop_oneof![0..4u32, 0..size];
    let range = (value(), value(), 1..size / 3).prop_map(move |(first, last, step)| {
        let values = (first..=first + (last + size - first) % size).step_by(step as usize).map(|value| value % size);
        (format!("{first}-{last}/{step}"), values.collect())
    });
    let star = (1..size).prop_map(move |step| (format!("*/{step}"), (0..size).step_by(step as usize).collect()));
    let pair = (value(), value()).prop_map(|(a, b)| (format!("{a},{b}"), vec![a, b]));
    prop_oneof![range, star, pair].prop_map(|(text, mut values): (String, Vec<u32>)| {
        values.sort_unstable();
        values.dedup();
        (text, values)
    })
}

fn clock_time(minutes: u32) -> String {
    format!("{}:{:02}", minutes / 60, minutes % 60)
}

fn minute_of_day(time: NaiveDateTime) -> u32 {
    time.hour() * 60 + time.minute()
}

/// `fires` is all that the schedule has in `(from, until]`, and maybe some outside it.
fn agree(schedule: &Schedule, origin: i64, (from, until): (i64, i64), fires: &[i64]) -> Result<(), TestCaseError> {
    let within =
        |after, until| fires.iter().copied().filter(|fire| *fire > after && *fire <= until).collect::<Vec<_>>();
    let found: Vec<_> = schedule.upcoming(origin, from).take_while(|fire| *fire <= until).collect();
    prop_assert!(found == within(from, until), "{} from {from}", schedule.describe());
    for part in 0..61 {
        let after = from + (until - from) * part / 61;
        let until = after + (until - after) / (1 + part % 3 * 7);
        let expected = within(after, until);
        let summary = expected.last().map(|last| (expected.len() as u64, *last));
        prop_assert_eq!(schedule.between(origin, after, until), summary);
        if let Some((count, last)) = summary {
            prop_assert_eq!(schedule.next(origin, after), Some(expected[0]));
            prop_assert_eq!(schedule.nth(origin, after, count), Some(last));
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn cron_times_match_a_clock_watcher(
        (zone, from) in places(),
        seconds in select(vec![vec![0], vec![7], vec![0, 59]]),
        (minute, minutes) in field(60),
        (hour, hours) in field(24),
        (first_day, days) in (0..7u32, select(vec![1, 6])),
    ) {
        let second: Vec<_> = seconds.iter().map(u32::to_string).collect();
        let range = [0, days - 1].map(|later| WEEKDAYS[(first_day + later) as usize % 7]).join("-");
        let schedule = cron(&format!("{} {minute} {hour} ? * {range}", second.join(",")), zone.name());
        let real_time = minute.starts_with('*') || hour.starts_with('*') || hours.len() == 24;
        let stretch = (from, from + 4 * DAY);
        let fires = watch(zone, stretch, real_time, &seconds, |time| {
            minutes.contains(&time.minute()) && hours.contains(&time.hour())
                && (time.weekday().num_days_from_monday() + 7 - first_day) % 7 < days
        });
        agree(&schedule, 0, stretch, &fires)?;
    }

    #[test]
    fn day_words_match_a_day_by_day_search(word in 0..5, n in 1..=30i64, weekday in 0..7usize, year in 1999..2101) {
        let (name, nth) = (WEEKDAYS[weekday], n % 5 + 1);
        let fields = [
            format!("L-{} * ?", n - 1),
            format!("{}W * ?", n + 1),
            format!("L-{}W * ?", n - 1),
            format!("? * {name}#{nth}"),
            format!("? * {name}L"),
        ];
        let matches = |date: &NaiveDate| {
            let month = days_of_month(*date);
            let from_end = month.len() as i64 + 1 - n;
            let mut named = month.iter().filter(|day| day.weekday().num_days_from_monday() as usize == weekday);
            match word {
                0 => i64::from(date.day()) == from_end,
                1 => nearest_weekday(*date, n + 1) == Some(*date),
                2 => nearest_weekday(*date, from_end) == Some(*date),
                3 => named.nth(nth as usize - 1) == Some(date),
                _ => named.next_back() == Some(date),
            }
        };
        let days = NaiveDate::from_ymd_opt(year, 1, 1).unwrap().iter_days().take(500);
        let fires: Vec<_> = days.filter(matches).map(|date| at(&date.to_string())).collect();
        let from = at(&format!("{year}-01-01"));
        agree(&cron(&format!("0 0 0 {}", fields[word as usize]), ""), 0, (from, from + 499 * DAY), &fires)?;
    }

    #[test]
    fn elapsed_intervals_match_repeated_addition(step in 10..100_000i64, origin in -100_000..100_000i64) {
        let fires: Vec<_> = (origin..=200 * step).step_by(step as usize).collect();
        agree(&every(&format!("{step}ms"), ""), origin, (0, 200 * step), &fires)?;
    }

    #[test]
    fn day_steps_match_a_clock_watcher((zone, from) in places(), days in 1..3i64, half_hour in 0..48i64) {
        let origin = from + half_hour * 30 * MINUTE;
        let (start, stretch) = (local(zone, origin), (from, from + 5 * DAY));
        let matches = |time: NaiveDateTime| time >= start && (time - start).num_minutes() % (days * 1_440) == 0;
        agree(&every(&format!("{days} days"), zone.name()), origin, stretch, &watch(zone, stretch, false, &[0], matches))?;
    }

    #[test]
    fn month_steps_are_counted_from_the_start(months in 1..15u32, day in 0..1_500i64) {
        let origin = at("2027-01-01 23:30") + day * DAY;
        let fire = |n| (local(Tz::UTC, origin) + Months::new(n * months)).and_utc().timestamp_millis();
        let fires: Vec<_> = (0..30).map(fire).collect();
        agree(&every(&format!("{months} months"), ""), origin, (origin - DAY, fires[29]), &fires)?;
    }

    #[test]
    fn windows_match_a_clock_watcher(
        (zone, from) in places(),
        step in 20..200usize,
        opens in (0..48u32).prop_map(|n| n * 30),
        length in 0..22 * 60u32,
        day_off in 0..7usize,
    ) {
        let days: Vec<_> = (1..7).map(|later| WEEKDAYS[(day_off + later) % 7]).collect();
        let between = format!("{}-{}", clock_time(opens), clock_time((opens + length) % 1_440));
        let schedule = window(&format!("{step}m"), &between, &days, zone.name());
        let mut fires = Vec::new();
        for date in local(zone, from - 20 * DAY).date().iter_days().take(45) {
            let reaches = |minutes: u32| {
                let time = NaiveDateTime::from(date) + TimeDelta::minutes(minutes.into());
                let mut later = (0..).map(|minutes| time + TimeDelta::minutes(minutes));
                later.find_map(|time| time.and_local_timezone(zone).earliest()).unwrap().timestamp_millis()
            };
            if date.weekday().num_days_from_monday() as usize != day_off {
                fires.extend((reaches(opens)..=reaches(opens + length)).step_by(step * MINUTE as usize));
            }
        }
        fires.dedup();
        agree(&schedule, 0, (from - 18 * DAY, from + 22 * DAY), &fires)?;
    }

    #[test]
    fn calendars_match_a_check_of_each_instant(
        (zone, from) in places(),
        (calendar_zone, _) in places(),
        kind in 0..3usize,
        (weekday, monthday, holiday, workday) in (0..7usize, 1..32u32, 0..6i64, 0..6i64),
        (starts, ends) in (0..1_440u32, 0..1_440u32),
        ((minute, minutes), (hour, hours)) in (field(60), field(24)),
    ) {
        prop_assume!(minutes.len() < 60);
        let date = |days| local(Tz::UTC, from + days * DAY).date();
        let first = calendar(CalendarText {
            weekdays: &strings(&[WEEKDAYS[weekday]]),
            monthdays: &[monthday as i32],
            dates: &[format!("{}..{}", date(holiday), date(holiday + 3))],
            except: &[date(workday).to_string()],
            times: &[format!("{}-{}", clock_time(starts), clock_time(ends))],
            ..Default::default()
        });
        let pattern = format!("* {minute} {hour} * * ?");
        let second = calendar(CalendarText { cron: &pattern, zone: calendar_zone.name(), ..Default::default() });
        let allowed = |instant: &i64| {
            let (time, other) = (local(zone, *instant), local(calendar_zone, *instant));
            let day_off = time.weekday().num_days_from_monday() as usize == weekday || time.day() == monthday
                || (date(holiday)..=date(holiday + 3)).contains(&time.date());
            let in_times = (minute_of_day(time) + 1_440 - starts) % 1_440 <= (ends + 1_440 - starts) % 1_440;
            let in_pattern = minutes.contains(&other.minute()) && hours.contains(&other.hour());
            (!day_off || time.date() == date(workday)) && !in_times && !in_pattern
        };
        let name = zone.name();
        let plain = [cron("5,40 0-3,9,23 * * *", name), every("47m", name), window("40m", "21:00-05:00", &[], name)];
        let stretch = (from - 2 * DAY, from + 10 * DAY);
        let fires: Vec<_> = plain[kind].upcoming(0, stretch.0).take_while(|t| *t <= stretch.1).filter(allowed).collect();
        prop_assume!(!fires.is_empty());
        agree(&plain[kind].clone().with_calendars([first, second]), 0, stretch, &fires)?;
    }

    #[test]
    fn nth_day_matches_a_list_of_working_days(n in 1..24usize, from_end: bool, weekday in 0..7usize) {
        let off = calendar(CalendarText { weekdays: &strings(&[WEEKDAYS[weekday]]), ..Default::default() });
        let schedule = nth_day(if from_end { -(n as i32) } else { n as i32 }, "month", "09:00", "").with_calendars([off]);
        let fire = |month| {
            let mut days = days_of_month(NaiveDate::from_ymd_opt(2028, month, 1).unwrap());
            days.retain(|day| day.weekday().num_days_from_monday() as usize != weekday);
            at(&format!("{} 09:00", days[if from_end { days.len() - n } else { n - 1 }]))
        };
        agree(&schedule, 0, (at("2028-01-01"), at("2029-01-01")), &(1..=12).map(fire).collect::<Vec<_>>())?;
    }
}

/// Text made of the pieces that the parsers look for, so that it gets past their first checks.
fn plausible_text() -> impl Strategy<Value = String> {
    const PIECES: &str = "* * * ? 0 1 1 2 7 12 31 59 2027 9999 999999999 4294967296 L W # / - - , .. : . + @daily MON \
                          sun DEC T Z d h ms months pm 年 日 ： é 2027-01-31 09:00 UTC [ ]";
    let pieces = select(PIECES.split_whitespace().collect::<Vec<_>>());
    prop_oneof![9 => vec(pieces, 1..5).prop_map(|pieces| pieces.concat()), 1 => any::<String>()]
}

fn exercise(schedule: Result<Schedule, tickring_schedule::Error>, instant: i64) {
    let Ok(schedule) = schedule else { return };
    assert!(!schedule.describe().is_empty() && !schedule.describe_in_chinese().is_empty());
    schedule.warnings(instant, instant);
    for origin in [0, instant, schedule.default_origin(instant)] {
        assert!(schedule.next(origin, instant).is_none_or(|next| next > instant));
        assert!(schedule.nth(origin, instant, 3).is_none_or(|third| third > instant));
        assert!(schedule.between(origin, instant, instant.saturating_add(DAY)).is_none_or(|(_, last)| last > instant));
    }
}

proptest! {
    #![proptest_config(seeded(4_000))]

    #[test]
    fn no_text_and_no_instant_causes_a_panic(
        text in plausible_text(),
        place in 0..7usize,
        n: i32,
        instant in select(vec![i64::MIN, -1, 1_800_000_000_000, 32_503_679_999_000, i64::MAX]),
    ) {
        let zone = parse_zone(&text).unwrap_or_else(|_| crate::zone("America/Havana"));
        for (dialect, expression) in [("", "0 0 * * *"), ("spring", "0 0 0 * * *"), ("", "0 0 0 ? * * *"), ("", "0 0 0 1 * ?")] {
            let mut fields: Vec<_> = expression.split(' ').collect();
            let place = place % fields.len();
            fields[place] = &text;
            exercise(Schedule::cron(&fields.join(" "), dialect, &zone), instant);
        }
        let none = EveryText::default();
        exercise(Schedule::every(EveryText { every: &text, ..none }, &zone), instant);
        exercise(Schedule::every(EveryText { every: "1h", between: &format!("{text}-09:00"), ..none }, &zone), instant);
        exercise(Schedule::nth_day(NthDayText { n: n % 40, of: "month", time: &text }, &zone), instant);
        let _ = parse_instant("at", &format!("2027-01-31 {text}"), &zone).and(parse_instant("at", &text, &zone));
        let (none, list) = (CalendarText::default(), std::slice::from_ref(&text));
        for text in [
            CalendarText { dates: list, ..none },
            CalendarText { yearly: list, ..none },
            CalendarText { times: list, ..none },
            CalendarText { weekdays: list, monthdays: &[n], ..none },
        ] {
            exercise(Calendar::parse(text).map(|calendar| every("1h", "").with_calendars([calendar.into()])), instant);
        }
        let line = ["DTEND:", "DURATION:", "EXDATE:", "RRULE:FREQ=YEARLY;COUNT=2;BYDAY=", "RRULE:", "BEGIN:", ""][place];
        let _ = read_ics(&format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\n{line}{text}\nEND:VEVENT\nEND:VCALENDAR"), "");
    }
}

//! Times the next-time search against the `cron` and `croner` crates, and fails unless it is twice as fast on each
//! expression. Run it with `cargo bench -p tickring-schedule`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use tickring_schedule::{Calendar, CalendarText, EveryText, Schedule, parse_zone};

const CASES: [(&str, &str); 11] = [
    ("* * * * * *", "UTC"),
    ("0 */5 * * * *", "UTC"),
    ("0 0 2 * * *", "Asia/Shanghai"),
    ("* * * * * *", "America/New_York"),
    ("0 30 2 * * *", "Europe/Berlin"),
    ("0 */15 9-17 * * MON-FRI", "America/New_York"),
    ("0 0 0 1 1,4,7,10 *", "Europe/London"),
    ("0 0 0 1 * *", "America/Santiago"),
    ("0 0 12 29 2 *", "UTC"),
    ("0 0 12 29 2 *", "Australia/Lord_Howe"),
    ("0 */10 * 29 2 *", "Europe/Berlin"),
];
/// 2027-01-01.
const START: i64 = 1_798_761_600_000;
const DAY: i64 = 86_400_000;
const ROUNDS: usize = 30;

/// Nanoseconds a call in the best round, which is the least disturbed by whatever else the machine does.
fn time<I, O>(inputs: &[I], call: impl Fn(&I) -> O) -> f64 {
    let round = |_| {
        let started = Instant::now();
        inputs.iter().for_each(|input| drop(black_box(call(black_box(input)))));
        started.elapsed().as_nanos() as f64 / inputs.len() as f64
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

/// Ours, `cron`'s and `croner`'s, each given its own type of instant ready-made.
fn race<Z: chrono::TimeZone>(expression: &str, name: &str, zone: Z, instants: &[i64]) -> [f64; 3] {
    let ours = Schedule::cron(expression, "", &parse_zone(name).unwrap()).unwrap();
    let cron: cron::Schedule = expression.parse().unwrap();
    let croner: croner::Cron = expression.parse().unwrap();
    let zoned = |instant: &i64| DateTime::from_timestamp_millis(*instant).unwrap().with_timezone(&zone);
    let times: Vec<_> = instants.iter().map(zoned).collect();
    let expected = ours.next(0, START);
    assert_eq!(cron.after(&times[0]).next().map(|time| time.timestamp_millis()), expected);
    assert_eq!(croner.find_next_occurrence(&times[0], false).ok().map(|time| time.timestamp_millis()), expected);
    [
        time(instants, |after| ours.next(0, *after)),
        time(&times, |after| cron.after(after).next()),
        time(&times, |after| croner.find_next_occurrence(after, false)),
    ]
}

fn catching_up(instants: &[i64]) {
    let zone = parse_zone("Europe/Berlin").unwrap();
    let weekdays = &["sat".to_owned(), "sun".to_owned()];
    let weekend = Arc::new(Calendar::parse(CalendarText { weekdays, ..Default::default() }).unwrap());
    let cron = Schedule::cron("* * * * * *", "", &zone).unwrap();
    let every = |between| Schedule::every(EveryText { every: "1s", between, ..Default::default() }, &zone).unwrap();
    println!("\n| Counting every second in Europe/Berlin | A month, ns | A year, ns |\n|---|---|---|");
    for (name, schedule) in [
        ("`every`", every("")),
        ("`cron`", cron.clone()),
        ("A daily window", every("09:00-17:00")),
        ("`cron` with a calendar", cron.with_calendars([weekend])),
    ] {
        let [month, year] =
            [30, 365].map(|days| time(instants, |after| schedule.between(0, *after, after + days * DAY)));
        println!("| {name} | {month:.0} | {year:.0} |");
    }
}

fn main() {
    // Spread over four years, at all times of day.
    let instants: Vec<i64> = (0..1_000).map(|n| START + n * 126_227_000).collect();
    println!("| Expression | Zone | Tickring, ns | `cron`, ns | `croner`, ns | Lead |\n|---|---|---|---|---|---|");
    let leads = CASES.map(|(expression, name)| {
        let [ours, cron, croner] = match name {
            "UTC" => race(expression, name, Utc, &instants),
            _ => race(expression, name, name.parse::<Tz>().unwrap(), &instants),
        };
        let lead = cron.min(croner) / ours;
        println!("| `{expression}` | {name} | {ours:.0} | {cron:.0} | {croner:.0} | {lead:.1}× |");
        lead
    });
    catching_up(&instants[..100]);
    println!(
        "\nParsing an expression: {:.0} ns",
        time(&CASES, |(text, _)| Schedule::cron(text, "", &jiff::tz::TimeZone::UTC))
    );
    assert!(leads.iter().all(|lead| *lead >= 2.0), "the search is not twice as fast on every expression");
}

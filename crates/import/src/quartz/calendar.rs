//! Quartz's six calendar classes.

use jiff::Timestamp;
use jiff::civil::Date;
use tickring_model::ValidCalendar;
use tickring_proto::CalendarSpec;
use tickring_schedule::format_time;

use super::expression::as_quartz_reads;
use super::trigger::WEEKDAYS;
use super::zone::Zone;
use crate::NoteKind::{Assumed, Changed};
use crate::java::{Object, Stream};
use crate::report::Notes;

const BASES_MAX: usize = 16;
const DAY: i64 = 86_400_000;

/// The calendar, then each of its bases, which may differ in zone. Each is named after the first.
pub(super) fn convert(bytes: &[u8], name: &str, jvm: &Zone, notes: &mut Notes) -> Result<Vec<CalendarSpec>, String> {
    let stream = Stream::read(bytes)?;
    let (mut specs, mut calendar) = (Vec::new(), stream.root());
    while !calendar.is_null() {
        let name = match specs.len() {
            0 => name.to_owned(),
            BASES_MAX.. => return Err(format!("it has more than {BASES_MAX} base calendars")),
            level => format!("{name} (base {level})"),
        };
        let spec = CalendarSpec { name, ..convert_one(calendar, jvm, notes)? };
        ValidCalendar::new(spec.clone()).map_err(|invalid| invalid.to_string())?;
        specs.push(spec);
        calendar = calendar.field("baseCalendar");
    }
    Ok(specs)
}

fn convert_one(calendar: Object, jvm: &Zone, notes: &mut Notes) -> Result<CalendarSpec, String> {
    let class = calendar.class();
    let broken = || format!("its {class} is not laid out as in Quartz 2");
    let cron = calendar.field("cronExpression");
    let zone = zone_of(if cron.is_null() { calendar } else { cron }.field("timeZone"), jvm)?;
    let description = calendar.field("description").text().unwrap_or_default().to_owned();
    let mut spec = CalendarSpec { description, zone: zone.name.clone(), ..CalendarSpec::default() };
    let items = |field| calendar.field(field).items().ok_or_else(broken);
    let flagged = || Ok::<_, String>(items("excludeDays")?.into_iter().zip(0..).filter(|(flag, _)| flag.is_true()));
    match class.strip_prefix("org.quartz.impl.calendar.").unwrap_or_default() {
        "BaseCalendar" => {}
        "WeeklyCalendar" => {
            let name = |(_, day): (_, i32)| WEEKDAYS.get(usize::try_from(day - 1).ok()?).map(|name| name.to_string());
            spec.weekdays = flagged()?.filter_map(name).collect();
        }
        "MonthlyCalendar" => spec.monthdays = flagged()?.map(|(_, index)| index + 1).collect(),
        "AnnualCalendar" => {
            for day in items("excludeDays")? {
                let instant = day.field("time").integer().ok_or_else(broken)?;
                let date = date_in(&zone_of(day.field("zone"), jvm)?, instant)?;
                spec.yearly.push(format!("{:02}-{:02}", date.month(), date.day()));
            }
        }
        "HolidayCalendar" => {
            let mut zone_fits = true;
            for day in items("dates")? {
                // Each is a midnight. Taking the nearest gives the right date even if the zone was guessed wrongly.
                let midnight = day.instant().ok_or_else(broken)?;
                let date = date_in(&zone, midnight.saturating_add(DAY / 2))?;
                zone_fits &= date_in(&zone, midnight)? == date && date_in(&zone, midnight - 1)? < date;
                spec.dates.push(date.to_string());
            }
            if !zone_fits {
                notes.add(Assumed, format!("its dates were not made in {}; check them, and --zone", zone.name));
            }
        }
        "DailyCalendar" => {
            let (start, end) =
                time_field(calendar, "Starting").zip(time_field(calendar, "Ending")).ok_or_else(broken)?;
            let ranges = if calendar.field("invertTimeRange").is_true() {
                [(0, start - 1), (end + 1, DAY)]
            } else {
                if start > 0 {
                    notes.add(Changed, "00:00 is listed, because a DailyCalendar always excludes that instant");
                }
                [(0, if start > 0 { 0 } else { -1 }), (start, end)]
            };
            let ranges = ranges.into_iter().filter(|(from, to)| from <= to && *from < DAY);
            spec.times = ranges.map(|(from, to)| format!("{}-{}", format_time(from), format_time(to))).collect();
        }
        "CronCalendar" => {
            let written = cron.field("cronExpression").text().ok_or_else(broken)?;
            spec.cron = as_quartz_reads(written).unwrap_or_else(|| written.to_owned());
            "quartz".clone_into(&mut spec.dialect);
        }
        _ => return Err(format!("it is a {class}, whose days only its own code knows")),
    }
    Ok(spec)
}

fn zone_of(zone: Object, jvm: &Zone) -> Result<Zone, String> {
    zone.field("ID").text().map_or_else(|| Ok(jvm.clone()), Zone::from_java).map_err(|error| error.to_string())
}

fn date_in(zone: &Zone, instant: i64) -> Result<Date, String> {
    let timestamp = Timestamp::from_millisecond(instant).map_err(|_| "it has a date that is out of range")?;
    Ok(zone.rules.to_datetime(timestamp).date())
}

fn time_field(calendar: Object, end: &str) -> Option<i64> {
    let units = [("HourOfDay", 24), ("Minute", 60), ("Second", 60), ("Millis", 1_000)];
    units.into_iter().try_fold(0, |time, (unit, size)| {
        let value = calendar.field(&format!("range{end}{unit}")).integer()?;
        (0..size).contains(&value).then(|| time * size + value)
    })
}

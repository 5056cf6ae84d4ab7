use jiff::Span;

use crate::Error;
use crate::clock::{DAY, HOUR, MINUTE, SECOND, YEAR};

const DURATION_MAX: i64 = 1_000 * YEAR;

/// A length of time, split by how its parts follow the calendar.
pub(crate) struct Length {
    pub months: i64,
    pub days: i64,
    pub elapsed: i64,
}

/// `90s`, `1h30m`, `1.5 hours`, `7 days` or `PT5M`, in milliseconds. A day is 24 hours here.
pub fn parse_duration(field: &'static str, text: &str) -> Result<i64, Error> {
    let length = parse_length(field, text)?;
    if length.months > 0 {
        return Err(Error::value(field, text, "has no fixed length; use weeks, days or a smaller unit"));
    }
    Ok(length.days * DAY + length.elapsed)
}

pub(crate) fn parse_length(field: &'static str, text: &str) -> Result<Length, Error> {
    let refuse = |complaint| Err(Error::value(field, text, complaint));
    let trimmed = text.trim();
    if trimmed == "0" {
        return Ok(Length { months: 0, days: 0, elapsed: 0 });
    }
    if trimmed.strip_suffix('M').is_some_and(|number| number.trim().parse::<u64>().is_ok()) {
        return refuse("could be minutes or months; write m or months");
    }
    let Ok(span) = trimmed.to_ascii_lowercase().parse::<Span>() else {
        return refuse("is not a duration; use numbers with units, largest first, such as 500ms, 90s, 1h30m or 2 days");
    };
    if span.is_negative() {
        return refuse("is negative; a duration is zero or more");
    }
    if span.get_microseconds() != 0 || span.get_nanoseconds() != 0 {
        return refuse("is too fine; the smallest unit is ms");
    }
    let length = Length {
        months: i64::from(span.get_years()) * 12 + i64::from(span.get_months()),
        days: i64::from(span.get_weeks()) * 7 + i64::from(span.get_days()),
        elapsed: i64::from(span.get_hours()) * HOUR
            + span.get_minutes() * MINUTE
            + span.get_seconds() * SECOND
            + span.get_milliseconds(),
    };
    if length.months * (YEAR / 12) + length.days * DAY + length.elapsed > DURATION_MAX {
        return refuse("is too long; the limit is 1,000 years");
    }
    Ok(length)
}

/// Hours, minutes, seconds and milliseconds, as `(count, index of the unit)`, leaving out the zeros.
pub(crate) fn parts(duration: i64) -> impl Iterator<Item = (i64, usize)> {
    let counts = [duration / HOUR, duration % HOUR / MINUTE, duration % MINUTE / SECOND, duration % SECOND];
    counts.into_iter().zip(0..).filter(|(count, _)| *count != 0)
}

/// Such as `1h30m`. It never uses days, which `every` would take for calendar days.
pub fn format_duration(duration: i64) -> String {
    if duration == 0 {
        return "0s".to_owned();
    }
    parts(duration).map(|(count, unit)| format!("{count}{}", ["h", "m", "s", "ms"][unit])).collect()
}

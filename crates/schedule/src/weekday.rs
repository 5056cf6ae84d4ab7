//! A set of weekdays is a mask with Sunday in bit 0.

use jiff::civil::Weekday;

use crate::Error;

pub(crate) const WEEKDAY_NAMES: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub(crate) const ALL_WEEK: u8 = 0x7f;

/// An English name, or its first three letters or more, in any letter case.
pub fn parse_weekday(field: &'static str, text: &str) -> Result<Weekday, Error> {
    position_of_name(&WEEKDAY_NAMES, text.trim())
        .map(|index| Weekday::Sunday.wrapping_add(index as i64))
        .ok_or_else(|| Error::value(field, text, "is not a weekday; use mon, tue, wed, thu, fri, sat or sun"))
}

/// Names, and ranges such as `mon-fri`.
pub(crate) fn parse_weekdays(field: &'static str, texts: &[String]) -> Result<u8, Error> {
    let mut mask = 0;
    for text in texts {
        let (first, last) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
        let (first, last) = (parse_weekday(field, first)?, parse_weekday(field, last)?);
        for day in first.cycle_forward().take(last.since(first) as usize + 1) {
            mask |= 1 << day.to_sunday_zero_offset();
        }
    }
    Ok(mask)
}

pub(crate) fn position_of_name(names: &[&str], text: &str) -> Option<usize> {
    let abbreviates = |name: &&str| name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    names.iter().position(abbreviates).filter(|_| text.len() >= 3)
}

/// 0 for Sunday, of a day counted from 1970-01-01.
pub(crate) fn weekday_of(day: i64) -> u32 {
    (day + 4).rem_euclid(7) as u32
}

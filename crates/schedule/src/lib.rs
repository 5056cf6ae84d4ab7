//! Triggers and calendars: text in, next instant out.
//!
//! Instants and durations are milliseconds, the former since the Unix epoch. In the input structs, an empty string
//! means that the field was left out.
//!
//! ```
//! use tickring_schedule::{Schedule, format_instant, parse_instant, parse_zone};
//!
//! let zone = parse_zone("europe/berlin")?;
//! let schedule = Schedule::cron("30 2 * * *", "", &zone)?;
//! let after = parse_instant("after", "2027-03-28 00:00", &zone)?;
//! // The clocks skip 02:30 that night, so it fires when the gap ends.
//! assert_eq!(format_instant(schedule.next(0, after).unwrap(), &zone), "2027-03-28T03:00:00+02:00");
//! assert_eq!(schedule.describe(), "At 02:30, every day (Europe/Berlin)");
//! # Ok::<(), tickring_schedule::Error>(())
//! ```

mod calendar;
mod clock;
mod cron;
mod describe;
mod duration;
mod error;
mod instant;
mod interval;
mod month;
mod nth_day;
mod schedule;
mod warnings;
mod weekday;
mod window;

pub use calendar::{Calendar, CalendarText, Holidays, read_ics};
pub use clock::parse_zone;
pub use cron::Dialect;
pub use duration::{format_duration, parse_duration};
pub use error::Error;
pub use instant::{format_instant, format_time, parse_date, parse_instant};
pub use interval::EveryText;
pub use jiff::tz::TimeZone;
pub use nth_day::NthDayText;
pub use schedule::Schedule;
pub use weekday::parse_weekday;

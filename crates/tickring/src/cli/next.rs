//! `tickring next`.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use tickring_model::Ms;
use tickring_schedule::{Schedule, TimeZone, format_instant, parse_instant, parse_zone};

use super::output;
use super::session::Options;

#[derive(Args)]
pub struct Next {
    /// In quotes, such as "0 9 * * mon-fri"
    #[arg(value_name = "EXPR")]
    expression: String,
    /// crontab, quartz or spring [default: by the number of fields]
    #[arg(long)]
    dialect: Option<String>,
    /// An IANA name, such as Asia/Shanghai
    #[arg(long, default_value = "UTC")]
    zone: String,
    #[command(flatten)]
    horizon: Horizon,
}

/// Which times to list.
#[derive(Args)]
pub struct Horizon {
    /// Take this for the present; without an offset, it is in the schedule's zone
    #[arg(long, value_name = "TIME")]
    after: Option<String>,
    /// How many times to list
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    pub count: u32,
}

impl Horizon {
    pub fn start(&self, zone: &TimeZone, now: Timestamp) -> Result<Ms> {
        Ok(self.after.as_ref().map_or(Ok(now.as_millisecond()), |after| parse_instant("--after", after, zone))?)
    }
}

/// RFC 3339 and the weekday.
pub fn time_line(instant: Ms, zone: &TimeZone) -> String {
    let weekday = Timestamp::from_millisecond(instant).map(|time| zone.to_datetime(time).strftime("%a").to_string());
    format!("  {}  {}", format_instant(instant, zone), weekday.unwrap_or_default())
}

impl Next {
    pub fn run(self, options: &Options) -> Result<()> {
        let zone = parse_zone(&self.zone)?;
        let schedule = Schedule::cron(&self.expression, &self.dialect.unwrap_or_default(), &zone)?;
        let after = self.horizon.start(&zone, Timestamp::now())?;
        let mut times = schedule.upcoming(0, after).take(self.horizon.count as usize);
        let (description, warnings) = (schedule.describe(), schedule.warnings(0, after));
        if options.json {
            let times: Vec<_> = times.map(|time| format_instant(time, &zone)).collect();
            let dialect = schedule.dialect().map(|dialect| dialect.as_str());
            return output::json(
                &json!({"description": description, "dialect": dialect, "times": times, "warnings": warnings}),
            );
        }
        output::line(&description)?;
        times.try_for_each(|time| output::line(&time_line(time, &zone)))?;
        output::warn(&warnings);
        Ok(())
    }
}

//! `tickring calendar`, `pool` and `alert`. Job files create them.

use anyhow::Result;
use clap::Subcommand;
use tickring_proto::{AlertSpec, CalendarSpec, DeleteResourceRequest, ListResourcesRequest};

use super::output::{Listing, counted};
use super::session::Session;

pub enum Kind {
    Calendar,
    Pool,
    Alert,
}

#[derive(Subcommand)]
pub enum Action {
    /// List them; `tickring apply` creates and edits them
    List,
    /// Delete one that no job uses
    Delete { name: String },
}

pub async fn run((kind, action): (Kind, Action), session: &Session) -> Result<()> {
    let (namespace, json) = (session.namespace(), session.options.json);
    if let Action::Delete { name } = action {
        let kind = ["calendar", "pool", "alert"][kind as usize];
        let done = session.client.delete_resource(DeleteResourceRequest { namespace, kind: kind.into(), name }).await?;
        return session.done(done, &format!("{kind} deleted"));
    }
    let all = session.client.list_resources(ListResourcesRequest { namespace }).await?;
    match kind {
        Kind::Calendar => Listing::new(json, ["NAMESPACE", "NAME", "VALID UNTIL", "EXCLUDES"])
            .print(&all.calendars, |it| {
                [it.namespace.clone(), it.name.clone(), it.valid_until.clone(), exclusions(it)]
            }),
        Kind::Pool => Listing::new(json, ["NAMESPACE", "NAME", "LIMIT"])
            .print(&all.pools, |pool| [pool.namespace.clone(), pool.name.clone(), pool.limit.to_string()]),
        Kind::Alert => Listing::new(json, ["NAMESPACE", "NAME", "GOES TO"])
            .print(&all.alerts, |alert| [alert.namespace.clone(), alert.name.clone(), recipients(alert)]),
    }
}

fn exclusions(calendar: &CalendarSpec) -> String {
    let CalendarSpec { weekdays, yearly, times, monthdays, cron, dates, .. } = calendar;
    let mut parts = [&weekdays[..], yearly, times].concat();
    parts.extend(monthdays.iter().map(|day| format!("day {day}")));
    parts.extend((!cron.is_empty()).then(|| cron.clone()));
    parts.extend((!dates.is_empty()).then(|| counted(dates.len() as u64, "date range")));
    parts.join(", ")
}

/// Without the webhook's URL, which is usually its credential.
fn recipients(alert: &AlertSpec) -> String {
    let webhook = (!alert.webhook.is_empty()).then(|| format!("{} webhook", alert.format).trim_start().to_owned());
    webhook.into_iter().chain(alert.email.clone()).collect::<Vec<_>>().join(", ")
}

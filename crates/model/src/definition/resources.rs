//! Calendars, pools and alerts: the things that jobs name.

use std::sync::Arc;

use prost::Message;
use serde::{Deserialize, Serialize};
use tickring_proto::{AlertSpec, CalendarSpec, PoolSpec};
use tickring_schedule::{Calendar, CalendarText};
use xxhash_rust::xxh3::xxh3_64;

use super::JOB_BYTES_MAX;
use super::names::{DEFAULT_NAMESPACE, check_identity};
use crate::invalid::{Invalid, choose, quoted, refuse};
use crate::template::has_placeholder;

/// Names one revision of a calendar by its content. It fits a signed SQL integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CalendarHash(pub u64);

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct ValidCalendar {
    /// Normalised.
    pub spec: Arc<CalendarSpec>,
    pub hash: CalendarHash,
    pub calendar: Arc<Calendar>,
}

impl ValidCalendar {
    pub fn new(mut spec: CalendarSpec) -> Result<Self, Invalid> {
        check_identity(&mut spec.namespace, &spec.name)?;
        check_size("calendar", &spec)?;
        if !spec.ics.is_empty() {
            return refuse("ics", "only `tickring apply` reads .ics files; here, list the dates");
        }
        let CalendarSpec { name, dates, yearly, monthdays, weekdays, times, cron, dialect, except, .. } = &spec;
        let (valid_until, zone) = (&spec.valid_until, &spec.zone);
        let text =
            CalendarText { name, dates, yearly, monthdays, weekdays, times, cron, dialect, except, valid_until, zone };
        let calendar = Calendar::parse(text)?;
        spec.dialect = calendar.dialect().map_or("", |dialect| dialect.as_str()).to_owned();
        let hash = CalendarHash(xxh3_64(&spec.encode_to_vec()) >> 1);
        Ok(Self { spec: Arc::new(spec), hash, calendar: Arc::new(calendar) })
    }

    /// The form in which a revision is stored.
    pub fn encode(&self) -> Vec<u8> {
        self.spec.encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Invalid> {
        let calendar = Self::new(CalendarSpec::decode(bytes).map_err(|error| Invalid::new("", error.to_string()))?)?;
        // A later release may have written fields that this one drops.
        Ok(Self { hash: CalendarHash(xxh3_64(bytes) >> 1), ..calendar })
    }
}

fn check_size(kind: &str, spec: &impl Message) -> Result<(), Invalid> {
    if spec.encoded_len() > JOB_BYTES_MAX {
        refuse("", format!("the {kind} is over the limit of 256 KiB"))
    } else {
        Ok(())
    }
}

/// Checks a pool, and fills in its namespace.
pub fn validate_pool(spec: &mut PoolSpec) -> Result<(), Invalid> {
    check_identity(&mut spec.namespace, &spec.name)?;
    if spec.limit == 0 { refuse("limit", "a pool needs a limit of 1 or more") } else { Ok(()) }
}

/// The shape of a webhook's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlertFormat {
    Plain,
    Slack,
    DingTalk,
    Feishu,
    WeCom,
}

impl AlertFormat {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let formats = [
            ("plain", Self::Plain),
            ("slack", Self::Slack),
            ("dingtalk", Self::DingTalk),
            ("feishu", Self::Feishu),
            ("wecom", Self::WeCom),
        ];
        choose("format", text, &formats)
    }
}

/// Checks an alert, fills in its namespace, and puts its format in lower case.
pub fn validate_alert(spec: &mut AlertSpec) -> Result<(), Invalid> {
    check_identity(&mut spec.namespace, &spec.name)?;
    check_size("alert", spec)?;
    AlertFormat::parse(&spec.format)?;
    spec.format = spec.format.trim().to_ascii_lowercase();
    let is_url = url::Url::parse(&spec.webhook).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if spec.webhook.is_empty() && spec.email.is_empty() {
        return refuse("", "an alert needs a webhook or an email address");
    } else if !spec.webhook.is_empty() && !is_url && !has_placeholder(&spec.webhook) {
        // Not repeated, since a webhook's URL is usually its credential.
        return refuse("webhook", "this is neither an http:// or https:// URL nor a ${secret.NAME}");
    }
    for (at, address) in spec.email.iter().enumerate() {
        let is_part = |part: &str| !part.is_empty() && !part.contains(|c: char| c <= ' ' || "@<>,;".contains(c));
        if !address.split_once('@').is_some_and(|(user, host)| is_part(user) && is_part(host)) {
            return refuse(
                format!("email[{at}]"),
                format!("{} is not one address, such as ops@example.com", quoted(address)),
            );
        }
    }
    if spec.health == Some(true) && spec.namespace != DEFAULT_NAMESPACE {
        return refuse("health", "only an alert in the default namespace can hear of the cluster's health");
    }
    Ok(())
}

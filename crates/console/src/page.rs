//! What every template knows: who is reading, in which language and zone, and how to say things to them.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::extract::Request;
use axum::http::header;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tickring_api::{Caller, Permission};
use tickring_schedule::parse_zone;

use crate::cookies::{LANGUAGE, NOTICE, SESSION, THEME, ZONE};
use crate::language::Language;
use crate::{Console, session};

#[derive(Clone)]
pub struct Page {
    pub caller: Option<Caller>,
    pub language: Language,
    /// `light`, `dark`, or anything else for the system's.
    pub theme: String,
    pub zone: TimeZone,
    /// Until it is, the script offers the browser's.
    pub is_zone_chosen: bool,
    path: String,
    /// The path and query by which to come back to it.
    pub here: String,
    /// What was just done, and on further lines any warnings.
    pub notice: Option<String>,
    pub now: Timestamp,
}

impl Page {
    pub fn new(console: &Console, request: &Request) -> Self {
        let cookie = |cookie| console.cookies.read(request.headers(), cookie);
        let accepted = || request.headers().get(header::ACCEPT_LANGUAGE)?.to_str().ok().map(String::from);
        let zone = cookie(ZONE).and_then(|name| parse_zone(&name).ok());
        let here = request.uri().path_and_query().filter(|_| request.method().is_safe());
        Self {
            caller: cookie(SESSION).and_then(|value| session::caller(&console.service, &value)),
            language: cookie(LANGUAGE)
                .or_else(accepted)
                .and_then(|tags| Language::first_of(&tags))
                .unwrap_or(Language::English),
            theme: cookie(THEME).unwrap_or_default(),
            is_zone_chosen: zone.is_some(),
            zone: zone.unwrap_or(TimeZone::UTC),
            path: request.uri().path().to_owned(),
            here: here.map_or("/", |here| here.as_str()).to_owned(),
            notice: cookie(NOTICE),
            now: Timestamp::now(),
        }
    }

    /// For templates, in which `caller` is a keyword.
    pub fn reader(&self) -> Option<&Caller> {
        self.caller.as_ref()
    }

    /// These two only hide buttons. The service is what refuses.
    pub fn may_operate(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.may(Permission::Operate))
    }

    pub fn may_administer(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.may(Permission::AdministerCluster))
    }

    /// The path and label of each.
    pub fn sections(&self) -> Vec<(&'static str, &'static str)> {
        let for_all = [
            ("/", self.t("Overview")),
            ("/jobs", self.t("Jobs")),
            ("/runs", self.t("Runs")),
            ("/calendars", self.t("Calendars")),
            ("/cluster", self.t("Cluster")),
        ];
        for_all.into_iter().chain(self.may_operate().then(|| ("/audit", self.t("Changes")))).collect()
    }

    pub fn is_within(&self, section: &str) -> bool {
        match section {
            "/" => self.path == "/",
            "/jobs" if self.path == "/editor" => true,
            _ => self.path.starts_with(section.trim_end_matches('s')),
        }
    }

    pub fn is_later_page(&self) -> bool {
        self.here.contains("?page=") || self.here.contains("&page=")
    }

    /// Translates.
    pub fn t<'a>(&self, english: &'a str) -> &'a str {
        self.language.translate(english)
    }

    /// Translates, and puts `value` in place of `{}`.
    pub fn fill(&self, english: &str, value: impl Display) -> String {
        self.t(english).replacen("{}", &value.to_string(), 1)
    }

    /// One of the API's names, such as `timed_out`, for people.
    pub fn word(&self, name: &str) -> String {
        let mut english = name.replace('_', " ");
        if let Some(first) = english.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        self.t(&english).to_owned()
    }

    pub fn badge(&self, state: &str) -> Badge {
        Badge { tone: tone(state), label: self.word(state) }
    }

    /// With its thousands set apart.
    pub fn number(&self, count: impl Display) -> String {
        let digits = count.to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(",")
    }

    /// Makes a form that is sent twice act once.
    pub fn request_id(&self) -> String {
        format!("console-{:x}", rand::random::<u128>())
    }
}

#[derive(Template)]
#[template(source = r#"<span class="badge {{ tone }}">{{ label }}</span>"#, ext = "html")]
pub struct Badge {
    tone: &'static str,
    label: String,
}

impl HtmlSafe for Badge {}

/// The class that colours a state of a job, run, attempt, node or datacenter.
pub fn tone(state: &str) -> &'static str {
    match state {
        "succeeded" | "scheduled" | "ran" | "good" | "firing" | "on" => "good",
        "failed" | "timed_out" | "error" | "bad" => "bad",
        "missed" | "unknown" | "blocked" | "in_doubt" | "not_taken" | "paused" | "not_firing" | "off" => "warn",
        "running" | "waiting" | "accepted" => "busy",
        _ => "idle",
    }
}

//! The web console: pages rendered on the server, over the service layer, which decides who may see and do what.

mod assets;
mod cookies;
mod editing;
mod figures;
mod guard;
mod language;
mod links;
mod page;
mod pages;
mod session;
mod time;
mod visit;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use tickring_api::Service;

use crate::cookies::Cookies;
use crate::pages::{
    audit, backfill, calendars, cluster, editor, job, job_actions, jobs, overview, preferences, runs, sign_in,
};
use crate::session::OneTimeCodes;

/// Cheap to clone.
#[derive(Clone)]
pub struct Console {
    service: Service,
    cookies: Cookies,
    codes: Arc<OneTimeCodes>,
}

impl Console {
    /// `secure` says that browsers reach it by HTTPS, and keeps its cookies off any other connection.
    pub fn new(service: Service, secure: bool) -> Self {
        Self { service, cookies: Cookies { secure }, codes: Arc::default() }
    }

    /// It has no fallback, so it can be merged. Names go in the query, since a path cannot hold one such as `..`.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/", get(overview::show))
            .route("/jobs", get(jobs::list).post(jobs::change_chosen))
            .route("/job", get(job::show))
            .route("/job/run", post(job_actions::run))
            .route("/job/pause", post(job_actions::pause))
            .route("/job/resume", post(job_actions::resume))
            .route("/job/delete", get(job_actions::confirm_delete).post(job_actions::delete))
            .route("/job/backfill", get(backfill::plan).post(backfill::start))
            .route("/job/backfill/cancel", post(backfill::cancel))
            .route("/editor", get(editor::open).post(editor::submit))
            .route("/editor/preview", post(editor::preview))
            .route("/runs", get(runs::list))
            .route("/run", get(runs::show))
            .route("/run/cancel", post(runs::cancel))
            .route("/run/rerun", post(runs::rerun))
            .route("/calendars", get(calendars::list))
            .route("/calendar", get(calendars::open).post(calendars::submit))
            .route("/calendar/delete", get(calendars::confirm_delete).post(calendars::delete))
            .route("/cluster", get(cluster::show))
            .route("/cluster/off", get(cluster::confirm_off).post(cluster::switch_off))
            .route("/cluster/on", post(cluster::switch_on))
            .route("/cluster/drain", get(cluster::confirm_drain).post(cluster::drain))
            .route("/cluster/undrain", post(cluster::undrain))
            .route("/audit", get(audit::list))
            .route("/sign-in", get(sign_in::show).post(sign_in::with_token))
            .route("/sign-out", post(sign_in::sign_out))
            .route("/preferences", post(preferences::save))
            .route_layer(middleware::from_fn_with_state(self.clone(), guard::guard))
            .route("/assets/{version}/{file}", get(assets::serve))
            .with_state(self.clone())
    }

    /// A link that signs its first visitor in with the token that this node was started with. Keep it out of logs.
    pub fn sign_in_link(&self, base_url: &str) -> String {
        format!("{}/sign-in?code={}", base_url.trim_end_matches('/'), self.codes.issue())
    }
}

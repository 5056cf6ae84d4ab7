//! The job editor: a form or YAML, beside a preview of the coming fires.

use askama::Template;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::Timestamp;
use tickring_api::{Permission, Result};
use tickring_model::file::parse_job;
use tickring_model::{DEFAULT_NAMESPACE, Invalid, Ms};
use tickring_proto::{ApplyJobRequest, CalendarSpec, JobSpec, ListResourcesRequest};

use super::job;
use crate::editing::{Forecast, Form, JOB_FIELDS, TARGETS, TIMINGS, mark_excluded};
use crate::figures::Month;
use crate::language::Language;
use crate::links;
use crate::page::Page;
use crate::visit::{Answer, Visit, render};

const TIMES_PREVIEWED: usize = 5;

#[derive(Template)]
#[template(path = "editor.html")]
struct Editor<'a> {
    page: &'a Page,
    /// Empty for a new job.
    name: String,
    namespace: String,
    /// What it had when it was opened, so that nobody's change is overwritten.
    version: u64,
    form: Form<'a>,
    /// Set in the YAML view.
    yaml: Option<String>,
    calendars: Vec<CalendarSpec>,
    preview: Preview<'a>,
}

#[derive(Template)]
#[template(path = "parts/preview.html")]
struct Preview<'a> {
    page: &'a Page,
    words: String,
    times: Vec<String>,
    warnings: Vec<String>,
    month: Option<Month<'a>>,
    /// The path of a field, and what is wrong there.
    problems: Vec<(&'static str, String)>,
}

pub async fn open(visit: Visit) -> Answer {
    let (mut job, mut version) = (blank(&visit.page), 0);
    if !visit.fields.get("name").is_empty() {
        let status;
        (job, status) = job::load(&visit).await?;
        version = status.version;
    }
    let mut editor = Editor::new(&visit, Form::of(&visit.page, JOB_FIELDS, &job), version)?;
    if !visit.fields.get("copy").is_empty() {
        (editor.name, editor.version) = (String::new(), 0);
        editor.form = Form::of(&visit.page, JOB_FIELDS, &JobSpec { name: String::new(), ..job.clone() });
    }
    editor.look_ahead(&visit, &job).await?;
    render(&editor)
}

/// Saves the job, or changes the view.
pub async fn submit(visit: Visit) -> Answer {
    let (page, action) = (&visit.page, visit.fields.get("action"));
    let (mut editor, job) = Editor::posted(&visit, action == "save")?;
    match action {
        _ if !editor.form.problems.is_empty() => {}
        "yaml" => editor.yaml = Some(job::yaml(&job)?),
        "form" => (editor.form, editor.yaml) = (Form::of(page, JOB_FIELDS, &job), None),
        _ if editor.is_renamed(&job) => {
            editor.form.note("", page.t("A job's name and namespace cannot change. Duplicate it instead.").into());
        }
        _ => {
            let expected_version = Some(editor.version);
            let request = ApplyJobRequest { job: Some(job.clone()), expected_version, ..Default::default() };
            match visit.service.apply_job(&visit.caller, request).await {
                Ok(saved) => {
                    return visit.done(&links::job(&job.namespace, &job.name), page.t("Saved."), &saved.warnings);
                }
                Err(error) if editor.yaml.is_some() => editor.form.note("", error.message),
                Err(error) => editor.form.note_refusal(error),
            }
        }
    }
    let status = if editor.form.problems.is_empty() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    editor.look_ahead(&visit, &job).await?;
    Ok((status, render(&editor)?).into_response())
}

pub async fn preview(visit: Visit) -> Answer {
    let (mut editor, job) = Editor::posted(&visit, false)?;
    editor.look_ahead(&visit, &job).await?;
    render(&editor.preview)
}

fn blank(page: &Page) -> JobSpec {
    JobSpec { cron: "0 9 * * *".into(), zone: page.zone.iana_name().unwrap_or_default().into(), ..JobSpec::default() }
}

fn namespace_of(job: &JobSpec) -> &str {
    if job.namespace.is_empty() { DEFAULT_NAMESPACE } else { &job.namespace }
}

impl<'a> Editor<'a> {
    fn new(visit: &'a Visit, form: Form<'a>, version: u64) -> Result<Self> {
        visit.caller.require(Permission::Operate)?;
        let (page, (namespace, name)) = (&visit.page, visit.subject());
        let preview =
            Preview { page, words: String::new(), times: vec![], warnings: vec![], month: None, problems: vec![] };
        Ok(Self { page, name, namespace, version, form, yaml: None, calendars: Vec::new(), preview })
    }

    /// With as much of the job as could be read.
    fn posted(visit: &'a Visit, is_strict: bool) -> Result<(Self, JobSpec)> {
        let form = Form::posted::<JobSpec>(&visit.page, JOB_FIELDS, &visit.fields);
        let mut editor = Self::new(visit, form, visit.fields.get("version").parse().unwrap_or(0))?;
        editor.yaml = visit.fields.all("yaml").next().map(|yaml| yaml.replace("\r\n", "\n"));
        let job = match editor.yaml.as_deref().map(parse_job) {
            None => editor.form.read(is_strict),
            Some(Ok(job)) => job,
            Some(Err(fault)) => {
                editor.form.note("", fault.to_string());
                JobSpec::default()
            }
        };
        Ok((editor, job))
    }

    fn is_renamed(&self, job: &JobSpec) -> bool {
        let namespace = if self.namespace.is_empty() { DEFAULT_NAMESPACE } else { &self.namespace };
        !self.name.is_empty() && (&*job.name, namespace_of(job)) != (&self.name, namespace)
    }

    async fn look_ahead(&mut self, visit: &Visit, job: &JobSpec) -> Result<()> {
        self.form.is_named = !self.name.is_empty();
        if visit.caller.namespace(&job.namespace).is_ok() {
            let request = ListResourcesRequest { namespace: namespace_of(job).into() };
            self.calendars = visit.service.list_resources(&visit.caller, request).await?.calendars;
        }
        let is_unreadable = self.yaml.is_some() && *job == JobSpec::default();
        match self.preview.fill_in(job, &self.calendars) {
            Err(invalid) if self.yaml.is_some() => self.form.note("", invalid.to_string()),
            Err(invalid) => self.form.note(&invalid.field, invalid.message),
            Ok(()) if is_unreadable => (self.preview.words, self.preview.month) = (String::new(), None),
            Ok(()) => {}
        }
        self.preview.problems = self.form.problems.clone().into_iter().collect();
        Ok(())
    }
}

impl Preview<'_> {
    fn fill_in(&mut self, job: &JobSpec, calendars: &[CalendarSpec]) -> Result<(), Invalid> {
        let now = self.page.now.as_millisecond();
        let mut forecast = Forecast::new(job, calendars, now)?;
        let outlook = forecast.outlook(now, TIMES_PREVIEWED)?;
        self.words = match self.page.language {
            Language::English => outlook.description(),
            Language::Chinese => outlook.description_in_chinese(),
        };
        self.warnings = outlook.warnings();
        let coming = outlook.coming();
        self.times = coming.iter().map(|(at, trigger)| trigger.time(at + trigger.jitter)).collect();
        if let Some((first, trigger)) = coming.first() {
            let first = Timestamp::from_millisecond(*first).unwrap_or_default().to_zoned_datetime(trigger.zone.clone());
            let mut month = Month::new(self.page, first.date(), &trigger.zone);
            mark_excluded(&mut month, &forecast.calendars, &trigger.zone);
            let next = |after: Ms| Some(forecast.outlook(after, 1).ok()?.coming().first()?.0);
            month.mark("fires", true, next);
            self.month = Some(month);
        }
        Ok(())
    }
}

//! Calendars as month grids. Pressing a day changes the form, and nothing is stored until it is saved.

use askama::Template;
use jiff::ToSpan;
use jiff::civil::Date;
use tickring_api::{Refusal, Result};
use tickring_model::{Invalid, ValidCalendar};
use tickring_proto::{ApplyRequest, CalendarSpec, DeleteResourceRequest, ListResourcesRequest};
use tickring_schedule::parse_zone;

use super::confirmation::Confirmation;
use crate::editing::{CALENDAR_FIELDS, Form, mark_excluded};
use crate::figures::Month;
use crate::links;
use crate::page::Page;
use crate::visit::{Answer, Visit, render};

const PAGE_CALENDARS: usize = 24;
const MONTHS_SHOWN: usize = 6;

#[derive(Template)]
#[template(path = "calendars.html")]
struct CalendarsPage<'a> {
    page: &'a Page,
    calendars: Vec<(CalendarSpec, Month<'a>)>,
    next_page: String,
}

pub async fn list(Visit { service, caller, page, fields, .. }: Visit) -> Answer {
    let all = service.list_resources(&caller, ListResourcesRequest::default()).await?.calendars;
    let start = fields.get("page").parse().unwrap_or(0).min(all.len());
    let next_page =
        if all.len() - start > PAGE_CALENDARS { (start + PAGE_CALENDARS).to_string() } else { String::new() };
    let with_month = |calendar: CalendarSpec| {
        let month = month_of(&page, &calendar, today(&page)).ok()?;
        Some((calendar, month))
    };
    let calendars = all.into_iter().skip(start).take(PAGE_CALENDARS).filter_map(with_month).collect();
    render(&CalendarsPage { page: &page, calendars, next_page })
}

#[derive(Template)]
#[template(path = "calendar.html")]
struct CalendarPage<'a> {
    page: &'a Page,
    /// Empty for a new calendar.
    name: String,
    namespace: String,
    form: Form<'a>,
    from: Date,
    months: Vec<Month<'a>>,
    is_unsaved: bool,
}

pub async fn open(visit: Visit) -> Answer {
    let calendar = match visit.subject() {
        (_, name) if name.is_empty() => CalendarSpec::default(),
        (namespace, name) => {
            let missing = || Refusal::NotFound.because(visit.page.fill("There is no calendar {}.", &name));
            find(&visit, &namespace, &name).await?.ok_or_else(missing)?
        }
    };
    show(&visit, Form::of(&visit.page, CALENDAR_FIELDS, &calendar), &calendar)
}

pub async fn submit(visit: Visit) -> Answer {
    let Visit { service, caller, page, fields, .. } = &visit;
    let is_save = fields.get("action") == "save";
    let mut form = Form::posted::<CalendarSpec>(page, CALENDAR_FIELDS, fields);
    let mut calendar: CalendarSpec = form.read(is_save);
    let (namespace, name) = (&calendar.namespace, &calendar.name);
    if is_save && fields.get("name").is_empty() && find(&visit, namespace, name).await?.is_some() {
        form.note("name", page.t("A calendar already has this name.").into());
    }
    if is_save && form.problems.is_empty() {
        match service.apply(caller, ApplyRequest { calendars: vec![calendar.clone()], ..Default::default() }).await {
            Ok(saved) => {
                return visit.done(&links::about("/calendar", namespace, name), page.t("Saved."), &saved.warnings);
            }
            Err(error) => form.note_refusal(error),
        }
    }
    if let Ok(day) = fields.get("day").parse()
        && form.problems.is_empty()
        && toggle(page, &mut calendar, day).is_ok()
    {
        let base = form.base;
        form = Form::of(page, CALENDAR_FIELDS, &calendar);
        form.base = base;
    }
    show(&visit, form, &calendar)
}

pub async fn confirm_delete(visit: Visit) -> Answer {
    let (page, (namespace, name)) = (&visit.page, visit.subject());
    render(&Confirmation {
        page,
        question: page.fill("Delete the calendar {}?", &name),
        consequence: page.t("A calendar that a job uses cannot be deleted."),
        risk: "",
        action: page.t("Delete"),
        back: links::about("/calendar", &namespace, &name),
    })
}

pub async fn delete(visit: Visit) -> Answer {
    let (namespace, name) = visit.subject();
    let request = DeleteResourceRequest { namespace, kind: "calendar".into(), name };
    let done = visit.service.delete_resource(&visit.caller, request).await?;
    visit.done("/calendars", visit.page.t("Deleted."), &done.warnings)
}

async fn find(visit: &Visit, namespace: &str, name: &str) -> Result<Option<CalendarSpec>> {
    let request = ListResourcesRequest { namespace: visit.caller.namespace(namespace)?.into() };
    let all = visit.service.list_resources(&visit.caller, request).await?.calendars;
    Ok(all.into_iter().find(|calendar| calendar.name == name))
}

fn show<'a>(visit: &'a Visit, mut form: Form<'a>, calendar: &CalendarSpec) -> Answer {
    let (page, fields, (namespace, name)) = (&visit.page, &visit.fields, visit.subject());
    let from = fields.get("from").parse().unwrap_or_else(|_| today(page).first_of_month());
    let from = match fields.get("action") {
        "earlier" => from.saturating_sub((MONTHS_SHOWN as i64).months()),
        "later" => from.saturating_add((MONTHS_SHOWN as i64).months()),
        _ => from,
    };
    let grid = |first| {
        let mut month = month_of(page, calendar, first)?;
        (month.has_buttons, month.focus) = (page.may_operate(), fields.get("day").parse().ok());
        Ok(month)
    };
    let months: Result<_, Invalid> = from.series(1.month()).take(MONTHS_SHOWN).map(grid).collect();
    let months = months.map_err(|invalid| form.note(&invalid.field, invalid.message)).unwrap_or_default();
    form.is_named = !name.is_empty();
    let is_unsaved = serde_json::to_value(calendar).is_ok_and(|now| now != form.base);
    render(&CalendarPage { page, name, namespace, form, from, months, is_unsaved })
}

fn today(page: &Page) -> Date {
    page.now.to_zoned_datetime(page.zone.clone()).date()
}

fn month_of<'a>(page: &'a Page, calendar: &CalendarSpec, within: Date) -> Result<Month<'a>, Invalid> {
    let valid = ValidCalendar::new(CalendarSpec { name: "any".into(), ..calendar.clone() })?;
    let zone = parse_zone(&calendar.zone).ok().filter(|_| !calendar.zone.is_empty()).unwrap_or(page.zone.clone());
    let mut month = Month::new(page, within, &zone);
    mark_excluded(&mut month, &[valid.calendar], &zone);
    Ok(month)
}

/// Takes back what was said of the day. If that does not change it, says the opposite.
fn toggle(page: &Page, calendar: &mut CalendarSpec, day: Date) -> Result<(), Invalid> {
    let is_excluded = |calendar: &CalendarSpec| month_of(page, calendar, day).map(|month| month.has(day, "excluded"));
    let (was_excluded, text) = (is_excluded(calendar)?, day.to_string());
    calendar.dates.retain(|date| *date != text);
    calendar.except.retain(|date| *date != text);
    if is_excluded(calendar)? == was_excluded {
        if was_excluded { &mut calendar.except } else { &mut calendar.dates }.push(text);
    }
    Ok(())
}

//! A month as a grid of days, from Monday.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use tickring_model::Ms;

use crate::language::Language;
use crate::page::Page;

struct Day {
    date: Date,
    /// Its first instant, and that of the next day.
    span: Option<(Ms, Ms)>,
    marks: Vec<&'static str>,
}

#[derive(Template)]
#[template(path = "parts/month.html")]
pub struct Month<'a> {
    page: &'a Page,
    first: Date,
    days: Vec<Day>,
    /// Whether each day is a button that submits its form.
    pub has_buttons: bool,
    /// The day that was just pressed.
    pub focus: Option<Date>,
}

impl HtmlSafe for Month<'_> {}

impl<'a> Month<'a> {
    pub fn new(page: &'a Page, within: Date, zone: &TimeZone) -> Self {
        let (first, today) = (within.first_of_month(), page.now.to_zoned_datetime(zone.clone()).date());
        let start = |date: Date| Some(date.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond());
        let day = |date: Date| {
            let span = start(date).zip(date.tomorrow().ok().and_then(start));
            Day { date, span, marks: (date == today).then_some("today").into_iter().collect() }
        };
        let days = first.series(1.day()).take(first.days_in_month() as usize).map(day).collect();
        Self { page, first, days, has_buttons: false, focus: None }
    }

    /// Marks the days that hold an instant of a sequence, or with `holding` false those that hold none.
    /// `next` gives the first instant that is later than its argument.
    pub fn mark(&mut self, mark: &'static str, holding: bool, mut next: impl FnMut(Ms) -> Option<Ms>) {
        let mut found = Some(Ms::MIN);
        for day in &mut self.days {
            let Some((start, end)) = day.span else { continue };
            if found.is_some_and(|instant| instant < start) {
                found = next(start - 1);
            }
            if found.is_some_and(|instant| instant < end) == holding {
                day.marks.push(mark);
            }
        }
    }

    pub fn has(&self, date: Date, mark: &str) -> bool {
        self.days.iter().any(|day| day.date == date && day.marks.contains(&mark))
    }

    fn title(&self) -> String {
        let form = if self.page.language == Language::Chinese { "%Y年%-m月" } else { "%B %Y" };
        self.first.strftime(form).to_string()
    }

    fn is_focused(&self, day: &Day) -> bool {
        self.focus == Some(day.date)
    }

    fn tooltip(&self, day: &Day) -> String {
        let words = day.marks.iter().map(|mark| format!(" · {}", self.page.word(mark)));
        format!("{}{}", day.date, words.collect::<String>())
    }
}

//! A bar chart.

use askama::Template;
use askama::filters::HtmlSafe;

/// Of the full height, so that one failure among a million fires still shows.
const VISIBLE_PERCENT_MIN: f64 = 2.0;

#[derive(Default)]
pub struct Bar {
    pub value: u64,
    pub tone: &'static str,
    /// Some of `value`, drawn over it.
    pub part: u64,
    pub part_tone: &'static str,
    pub tooltip: String,
    pub link: String,
}

#[derive(Template)]
#[template(path = "parts/bars.html")]
pub struct Bars {
    title: String,
    bars: Vec<Bar>,
    /// Room for this many, so that a few are not drawn wide.
    slots: usize,
    top: u64,
    /// From the top down.
    levels: [String; 3],
    ends: [String; 2],
}

impl HtmlSafe for Bars {}

impl Bars {
    /// `ends` label the first and the last bar.
    pub fn new(title: &str, bars: Vec<Bar>, slots: usize, ends: [String; 2], label: impl Fn(u64) -> String) -> Self {
        let top = round_up(bars.iter().map(|bar| bar.value).max().unwrap_or(0));
        Self {
            title: title.into(),
            slots: slots.max(bars.len()),
            bars,
            top,
            levels: [top, top / 2, 0].map(label),
            ends,
        }
    }

    fn height(&self, value: &u64) -> String {
        let percent = *value as f64 * 100.0 / self.top as f64;
        format!("{:.1}", if *value == 0 { 0.0 } else { percent.max(VISIBLE_PERCENT_MIN) })
    }
}

/// To a round number whose half is whole.
fn round_up(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(1).ilog10());
    [2, 4, 6, 8, 10].map(|times| unit.saturating_mul(times)).into_iter().find(|top| *top >= value).unwrap_or(value)
}

//! Fires, failures and lateness over time, what is failing, and what is coming.

use askama::Template;
use jiff::Timestamp;
use tickring_proto::{GetOverviewRequest, Overview, RunTotals};

use crate::figures::{Bar, Bars};
use crate::links;
use crate::page::Page;
use crate::visit::{Answer, Visit, render};

const MINUTE: i64 = 60_000;
const ROWS_SHOWN: usize = 8;

#[derive(Clone, Copy)]
struct Range {
    name: &'static str,
    bars: usize,
    minutes_per_bar: i64,
}

const RANGES: [Range; 4] = [
    Range { name: "1h", bars: 60, minutes_per_bar: 1 },
    Range { name: "6h", bars: 72, minutes_per_bar: 5 },
    Range { name: "24h", bars: 72, minutes_per_bar: 20 },
    Range { name: "7d", bars: 84, minutes_per_bar: 120 },
];

impl Range {
    fn ms(&self) -> i64 {
        self.bars as i64 * self.minutes_per_bar * MINUTE
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    runs: u64,
    failures: u64,
    lateness: u64,
    lateness_max: i64,
}

impl Sum {
    fn add(&mut self, minute: &RunTotals) {
        self.runs += minute.runs;
        self.failures += minute.failures;
        self.lateness = self.lateness.saturating_add(minute.runs.saturating_mul(minute.lateness_mean_ms.max(0) as u64));
        self.lateness_max = self.lateness_max.max(minute.lateness_max_ms);
    }

    fn lateness_mean(&self) -> i64 {
        (self.lateness / self.runs.max(1)) as i64
    }

    fn failure_percent(&self) -> String {
        format!("{:.1}%", self.failures as f64 * 100.0 / self.runs.max(1) as f64)
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    page: &'a Page,
    range: Range,
    overview: Overview,
    /// Totals are of the whole cluster, so a token that is limited to namespaces has none.
    has_totals: bool,
    whole: Sum,
    fires: Bars,
    lateness: Bars,
}

pub async fn show(Visit { service, caller, page, fields, .. }: Visit) -> Answer {
    let range = RANGES.into_iter().find(|range| range.name == fields.get("range")).unwrap_or(RANGES[0]);
    let request = GetOverviewRequest { minutes: (range.ms() / MINUTE) as u32, ..Default::default() };
    let mut overview = service.get_overview(&caller, request).await?;
    overview.failing.truncate(ROWS_SHOWN);
    overview.coming.truncate(ROWS_SHOWN);

    let (step, now) = (range.minutes_per_bar * MINUTE, page.now.as_millisecond());
    let start = now - now % MINUTE + MINUTE - range.ms();
    let (mut whole, mut sums) = (Sum::default(), vec![Sum::default(); range.bars]);
    for minute in &overview.totals {
        let Ok(at) = minute.at.parse::<Timestamp>() else { continue };
        sums[((at.as_millisecond() - start) / step).clamp(0, range.bars as i64 - 1) as usize].add(minute);
        whole.add(minute);
    }
    let time =
        |index: usize| page.short_time(Timestamp::from_millisecond(start + index as i64 * step).unwrap_or_default());
    let ends = [time(0), page.short_time(page.now)];
    let fires = sums.iter().enumerate().map(|(index, sum)| {
        let (fires, failed) =
            (page.fill("{} fires", page.number(sum.runs)), page.fill("{} failed", page.number(sum.failures)));
        let tooltip = format!("{} · {fires} · {failed}", time(index));
        Bar { value: sum.runs, tone: "accent", part: sum.failures, part_tone: "bad", tooltip, ..Bar::default() }
    });
    let lateness = sums.iter().enumerate().map(|(index, sum)| {
        let (mean, worst) = (sum.lateness_mean(), sum.lateness_max);
        let words = [page.fill("mean {}", page.duration(&mean)), page.fill("worst {}", page.duration(&worst))];
        let tooltip = format!("{} · {}", time(index), words.join(" · "));
        Bar { value: worst as u64, tone: "faint", part: mean as u64, part_tone: "accent", tooltip, ..Bar::default() }
    });
    let fires = Bars::new(page.t("Fires and failures"), fires.collect(), 0, ends.clone(), |count| page.number(count));
    let lateness = Bars::new(page.t("Lateness"), lateness.collect(), 0, ends, |ms| page.duration(&(ms as i64)));
    render(&OverviewPage {
        page: &page,
        range,
        overview,
        has_totals: caller.namespaces.is_none(),
        whole,
        fires,
        lateness,
    })
}

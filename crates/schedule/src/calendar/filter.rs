//! Searching and counting a schedule's instants under its calendars.
//!
//! Time is taken in *pieces*, within which no clock involved reaches midnight or changes its offset. Most pieces are
//! wholly open or closed. One that is partly excluded is walked stretch by stretch, and the answer is remembered by the
//! piece's shape, since the following days mostly look the same.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Calendar, DayRule, combine};
use crate::clock::{CYCLE, Clock, DAY, END};
use crate::schedule::{Kind, Schedule};

/// Stretches that one search may walk before it answers "never". Only several calendars that leave nothing between
/// them, second by second, under an interval that shifts from day to day, get this far.
const STRETCHES_MAX: u32 = 1_000_000;
/// Sparse intervals get this many tries, however many years they take.
const PIECES_MIN: u32 = 1_000;

/// A schedule's calendars, and the clock for those that have none.
#[derive(Clone, Copy)]
pub(crate) struct Filter<'a> {
    pub calendars: &'a [Arc<Calendar>],
    pub clock: &'a Clock,
}

/// It starts at one of the schedule's instants, and stops short of `end`.
struct Piece {
    start: i64,
    end: i64,
    closed: bool,
    /// For each calendar that excludes part of it: its index, its rule, and its time of day at the start.
    partial: Vec<(usize, DayRule, i64)>,
}

/// Pieces of equal shape hold the same instants and exclusions, relative to their starts.
type Shape = (i64, [i64; 3], Vec<(usize, DayRule, i64)>);

impl Filter<'_> {
    pub fn allows(&self, instant: i64) -> bool {
        !self.calendars.iter().any(|calendar| calendar.excludes_local(calendar.clock_or(self.clock).local(instant)))
    }

    /// If nothing is allowed between `after` and this, nothing ever is.
    pub fn horizon(&self, after: i64) -> i64 {
        self.calendars.iter().map(|calendar| calendar.last_listed_day() * DAY).fold(after, i64::max) + CYCLE
    }

    fn piece(&self, start: i64) -> Piece {
        let read = |clock: &Clock| {
            let local = clock.local(start);
            (local, (start + DAY - local.rem_euclid(DAY)).min(clock.steady_until(start)))
        };
        let own = read(self.clock);
        let mut piece = Piece { start, end: own.1, closed: false, partial: Vec::new() };
        for (index, calendar) in self.calendars.iter().enumerate() {
            let (local, end) = calendar.clock.as_ref().map_or(own, read);
            let day = local.div_euclid(DAY);
            match calendar.rule_on(day) {
                DayRule::Open => {}
                DayRule::Closed => {
                    // A long range of dates is passed in one leap, short of its last day in case the offset changes.
                    let (listed, reopens) = calendar.dates.stretch(day);
                    let days = if listed { reopens.min(calendar.except.stretch(day).1) - day - 2 } else { 0 };
                    return Piece { end: end.max(start + days * DAY), closed: true, ..piece };
                }
                rule => piece.partial.push((index, rule, local.rem_euclid(DAY))),
            }
            piece.end = piece.end.min(end);
        }
        piece
    }

    /// Whether an instant of the piece is excluded, and a later one before which that does not change.
    fn stretch(&self, piece: &Piece, instant: i64) -> (bool, i64) {
        let stretches = piece.partial.iter().map(|&(index, rule, time)| {
            let (excluded, until) = self.calendars[index].stretch(rule, time + instant - piece.start);
            (excluded, (piece.start + until - time).min(piece.end))
        });
        stretches.fold((piece.closed, piece.end), combine)
    }
}

impl Schedule {
    pub(crate) fn filtered_next(&self, origin: i64, after: i64) -> Option<i64> {
        let filter = self.filter();
        let mut next = self.unfiltered_next(origin, after).filter(|next| *next <= END)?;
        if filter.allows(next) {
            return Some(next);
        }
        let horizon = filter.horizon(next);
        let (mut barren, mut pieces, mut stretches) = (BTreeSet::new(), 0, 0);
        while next <= END && (next <= horizon || pieces < PIECES_MIN && self.uses_origin()) {
            let piece = filter.piece(next);
            pieces += 1;
            if piece.closed || !barren.insert(self.shape(&piece)) {
                next = self.unfiltered_next(origin, piece.end - 1)?;
            }
            while next < piece.end {
                let (excluded, until) = filter.stretch(&piece, next);
                stretches += 1;
                if !excluded || stretches > STRETCHES_MAX {
                    return (!excluded).then_some(next);
                }
                next = self.unfiltered_next(origin, until - 1)?;
            }
        }
        None
    }

    pub(crate) fn filtered_count(&self, origin: i64, mut after: i64, until: i64) -> u64 {
        let filter = self.filter();
        let (mut known, mut count) = (BTreeMap::new(), 0);
        while let Some(start) = self.unfiltered_next(origin, after).filter(|start| *start <= until) {
            let mut piece = filter.piece(start);
            piece.end = piece.end.min(until + 1);
            if !piece.closed {
                count += *known.entry(self.shape(&piece)).or_insert_with(|| self.count_in(origin, &piece));
            }
            after = piece.end - 1;
        }
        count
    }

    fn shape(&self, piece: &Piece) -> Shape {
        let place = match &self.kind {
            // After a clock change, or past midnight, the time of day does not tell how much of a window is left.
            Kind::Window(window) => window.place(&self.clock, piece.start),
            _ => [self.clock.local(piece.start).rem_euclid(DAY), 0, 0],
        };
        (piece.end - piece.start, place, piece.partial.clone())
    }

    fn count_in(&self, origin: i64, piece: &Piece) -> u64 {
        let (mut after, mut count) = (piece.start - 1, 0);
        while let Some(next) = self.unfiltered_next(origin, after).filter(|next| *next < piece.end) {
            let (excluded, until) = self.filter().stretch(piece, next);
            after = until - 1;
            if !excluded {
                count += self.unfiltered_count(origin, next - 1, after);
            }
        }
        count
    }
}

//! A hierarchical timing wheel with millisecond ticks.

use std::collections::{BTreeMap, VecDeque};

use tickring_model::Ms;

const SLOT_BITS: u32 = 6;
const SLOTS: usize = 1 << SLOT_BITS;
/// Enough for every instant that a signed 64-bit number holds.
const LEVELS: usize = 11;

/// Gives items back in order of time and, within an instant, in their own order.
pub struct Wheel<T> {
    /// Every item in `levels` is later than this.
    elapsed: Ms,
    levels: Vec<Level<T>>,
    /// Items up to `elapsed`. If the clock goes back, they wait here for it.
    reached: BTreeMap<Ms, VecDeque<T>>,
    len: usize,
}

struct Level<T> {
    occupied: u64,
    slots: [Vec<(Ms, T)>; SLOTS],
}

impl<T: Ord> Wheel<T> {
    pub fn new(now: Ms) -> Self {
        let levels = (0..LEVELS).map(|_| Level { occupied: 0, slots: std::array::from_fn(|_| Vec::new()) }).collect();
        Self { elapsed: now.max(0), levels, reached: BTreeMap::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn insert(&mut self, due: Ms, item: T) {
        self.len += 1;
        self.place(due, item);
    }

    fn place(&mut self, due: Ms, item: T) {
        if due <= self.elapsed {
            return self.reached.entry(due).or_default().push_back(item);
        }
        let depth = (due ^ self.elapsed).ilog2() / SLOT_BITS;
        let slot = (due >> (depth * SLOT_BITS)) as usize % SLOTS;
        let level = &mut self.levels[depth as usize];
        level.occupied |= 1 << slot;
        level.slots[slot].push((due, item));
    }

    /// The first occupied slot: its level, its index and the instant at which it starts.
    fn first_slot(&self) -> Option<(usize, usize, Ms)> {
        let depth = self.levels.iter().position(|level| level.occupied != 0)?;
        let slot = self.levels[depth].occupied.trailing_zeros();
        let shift = depth as u32 * SLOT_BITS;
        let start = (self.elapsed >> shift >> SLOT_BITS << SLOT_BITS | Ms::from(slot)) << shift;
        Some((depth, slot as usize, start))
    }

    /// No item is due before this, though none may be due at it.
    pub fn earliest(&self) -> Option<Ms> {
        self.reached.keys().next().copied().or_else(|| self.first_slot().map(|(.., start)| start))
    }

    /// Removes the first item, if it is due by `until`.
    pub fn pop(&mut self, until: Ms) -> Option<(Ms, T)> {
        while self.reached.is_empty() {
            let (depth, slot, start) = self.first_slot().filter(|(.., start)| *start <= until)?;
            self.elapsed = start;
            self.levels[depth].occupied &= !(1 << slot);
            for (due, item) in std::mem::take(&mut self.levels[depth].slots[slot]) {
                self.place(due, item);
            }
            if let Some(items) = self.reached.get_mut(&start) {
                items.make_contiguous().sort_unstable();
            }
        }
        let mut first = self.reached.first_entry().filter(|first| *first.key() <= until)?;
        let popped = (*first.key(), first.get_mut().pop_front()?);
        if first.get().is_empty() {
            first.remove();
        }
        self.len -= 1;
        Some(popped)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.reached.retain(|_, items| {
            items.retain(&keep);
            !items.is_empty()
        });
        self.len = self.reached.values().map(VecDeque::len).sum();
        for level in &mut self.levels {
            for (slot, items) in level.slots.iter_mut().enumerate() {
                items.retain(|(_, item)| keep(item));
                items.shrink_to_fit();
                self.len += items.len();
                if items.is_empty() {
                    level.occupied &= !(1 << slot);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn items_come_out_in_order_never_early_and_never_left_behind(
            steps in prop::collection::vec((0..40u32, -3..100i64, 0..30u32, -20..100i64), 1..120),
        ) {
            let mut now = 1_800_000_000_000;
            let (mut wheel, mut expected) = (Wheel::new(now), Vec::new());
            for (id, (due_scale, due, step_scale, step)) in steps.into_iter().enumerate() {
                let due = now + (due << due_scale);
                wheel.insert(due, id);
                expected.push((due, id));
                if id % 50 == 49 {
                    wheel.retain(|id| id % 3 != 0);
                    expected.retain(|(_, id)| id % 3 != 0);
                }
                expected.sort_unstable();
                prop_assert!(wheel.earliest() <= expected.first().map(|(due, _)| *due));

                now += step << step_scale;
                let mut popped: Vec<_> = std::iter::from_fn(|| wheel.pop(now)).collect();
                prop_assert!(popped.is_sorted_by_key(|(due, _)| *due));
                popped.sort_unstable();
                let reached = expected.partition_point(|(due, _)| *due <= now);
                prop_assert_eq!(popped, expected.drain(..reached).collect::<Vec<_>>());
                prop_assert_eq!(wheel.len(), expected.len());
            }
        }
    }
}

//! What the times of a stream show, before their unit is known.

use crate::{
    stream::{Batch, EventRow},
    text::Decimal,
};

/// This many times at either end may be strays.
const STRAYS: usize = 2;
/// Enough to show that all times passed through 32-bit floats.
const SAMPLE: usize = 4096;

#[derive(Default)]
pub(crate) struct EventTimes {
    pub(crate) count: u64,
    pub(crate) brighter: u64,
    /// How many events are earlier than the one before.
    pub(crate) steps_back: u64,
    /// The first and the last in the file's order.
    pub(crate) ends: Option<[Decimal; 2]>,
    pub(crate) has_fractions: bool,
    /// The earliest few and the latest few, in order.
    extremes: Vec<Decimal>,
    sample: Vec<Decimal>,
}

impl EventTimes {
    /// Gives the batch's earliest and latest time, if it has events. It sorts the rows.
    pub(super) fn add(&mut self, Batch { events, rows, .. }: &mut Batch) -> Option<[Decimal; 2]> {
        if rows.is_empty() {
            let range = self.tally(events.iter().map(|event| (event.t, event.brighter)), Decimal::whole)?;
            self.keep_extremes(range);
            return Some(range);
        }
        let steps_back = self.steps_back;
        let range = self.tally(rows.iter().map(|row| (row.t, row.brighter)), |t| t);
        if self.steps_back > steps_back {
            rows.sort_by_key(|row| row.t);
        }
        self.has_fractions = self.has_fractions || !rows.iter().all(|row| row.t.is_whole());
        let times = |rows: &[EventRow]| Vec::from_iter(rows.iter().map(|row| row.t));
        let (early, rest) = rows.split_at(rows.len().min(STRAYS + 1));
        self.keep_extremes([times(early), times(&rest[rest.len().saturating_sub(STRAYS + 1)..])].concat());
        let room = SAMPLE - self.sample.len();
        self.sample.extend(rows.iter().step_by(rows.len().div_ceil(SAMPLE / 4)).take(room).map(|row| row.t));
        range
    }

    #[inline]
    fn tally<T: Copy + Ord>(
        &mut self,
        events: impl ExactSizeIterator<Item = (T, bool)> + Clone,
        exact: impl Fn(T) -> Decimal,
    ) -> Option<[Decimal; 2]> {
        let (first, _) = events.clone().next()?;
        let (mut earliest, mut latest, mut previous, mut brighter, mut steps_back) = (first, first, first, 0, 0);
        self.count += events.len() as u64;
        for (t, is_brighter) in events {
            brighter += u64::from(is_brighter);
            if t < previous {
                (earliest, latest, steps_back) = (earliest.min(t), latest.max(previous), steps_back + 1);
            }
            previous = t;
        }
        self.brighter += brighter;
        self.steps_back += steps_back + u64::from(self.ends.is_some_and(|[_, last]| exact(first) < last));
        self.ends = Some([self.ends.map_or(exact(first), |[first, _]| first), exact(previous)]);
        Some([earliest, latest.max(previous)].map(exact))
    }

    fn keep_extremes(&mut self, times: impl IntoIterator<Item = Decimal>) {
        self.extremes.extend(times);
        self.extremes.sort();
        if let Some(middle @ 1..) = self.extremes.len().checked_sub(2 * (STRAYS + 1)) {
            self.extremes.drain(STRAYS + 1..STRAYS + 1 + middle);
        }
    }

    /// The earliest time and the latest.
    pub(crate) fn range(&self) -> Option<[Decimal; 2]> {
        Some([*self.extremes.first()?, *self.extremes.last()?])
    }

    /// The same without a stray time, such as a zero, which would stretch the range over any clock.
    pub(crate) fn usual_range(&self) -> Option<[Decimal; 2]> {
        let range @ [first, last] = self.range()?;
        if self.count < 100 || self.sample.is_empty() {
            return Some(range);
        }
        let (early, late) = (self.extremes[STRAYS], self.extremes[STRAYS + 1]);
        let is_stray = |gap: f64| gap > late.minus(early);
        Some([
            if is_stray(early.minus(first)) { early } else { first },
            if is_stray(last.minus(late)) { late } else { last },
        ])
    }

    /// Some times from all over a table, and none from a camera's own file, whose precision is not in doubt.
    pub(crate) fn sample(&self) -> impl Iterator<Item = Decimal> + Clone {
        let latest = self.extremes.last().filter(|&latest| self.sample.last().is_some_and(|last| last != latest));
        self.sample.iter().chain(latest).copied()
    }
}

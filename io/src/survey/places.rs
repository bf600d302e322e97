//! How many events lie at each place. A sensor has only so many places, however long it records.

use evsharp_core::Event;
use rustc_hash::FxHashMap;

use crate::{grid::Point, stream::EventRow};

/// Whole coordinates below this are counted in a table, whose unused pages take no memory. Rows that were a power of two
/// apart would crowd each other out of the cache.
const SIDE: usize = 2100;
/// Beyond this many other places, those seen so far stand for all.
const MOST_OTHERS: usize = 1 << 22;

pub(super) struct Places {
    /// The lowest byte of each count, so that a whole sensor stays in cache.
    low: Vec<u8>,
    high: Vec<u32>,
    /// One past the last place in them that has events.
    end: usize,
    /// By the bits of x and y.
    others: FxHashMap<[u32; 2], usize>,
    /// The places of a batch, which are counted in a loop of their own so that its cache misses overlap.
    pending: Vec<u32>,
}

impl Places {
    pub(super) fn new() -> Self {
        let (low, high) = (vec![0; SIDE * SIDE], vec![0; SIDE * SIDE]);
        Self { low, high, end: 0, others: FxHashMap::default(), pending: Vec::new() }
    }

    pub(super) fn add(&mut self, events: &[Event], rows: &[EventRow]) {
        const ELSEWHERE: u32 = u32::MAX;
        let place = |x: u32, y: u32| if x.max(y) < SIDE as u32 { y * SIDE as u32 + x } else { ELSEWHERE };
        // Adding this leaves a whole number in the lowest bits, and rounds any other.
        const ROUNDER: f32 = (1 << 23) as f32;
        let whole = |value: f32| {
            if value + ROUNDER - ROUNDER == value { (value + ROUNDER).to_bits() ^ ROUNDER.to_bits() } else { ELSEWHERE }
        };
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(events.iter().map(|event| place(event.x.into(), event.y.into())));
        pending.extend(rows.iter().map(|row| place(whole(row.point.x), whole(row.point.y))));
        self.end = self.end.max(pending.iter().map(|at| at.wrapping_add(1)).max().unwrap_or(0) as usize);
        for (index, at) in pending.drain(..).enumerate() {
            let Some(low) = self.low.get_mut(at as usize) else {
                self.count_other(events.get(index).map_or_else(|| rows[index - events.len()].point, Point::from));
                continue;
            };
            *low = low.wrapping_add(1);
            if *low == 0 {
                self.high[at as usize] = self.high[at as usize].saturating_add(1);
            }
        }
        self.pending = pending;
    }

    fn count_other(&mut self, Point { x, y }: Point) {
        let key = [x, y].map(f32::to_bits);
        if self.others.len() < MOST_OTHERS || self.others.contains_key(&key) {
            *self.others.entry(key).or_default() += 1;
        }
    }

    /// Each place that has events, with their number.
    pub(super) fn finish(self) -> Vec<(Point, usize)> {
        let counts =
            self.low[..self.end].iter().zip(&self.high).map(|(&low, &high)| 256 * high as usize + usize::from(low));
        let counted = counts.enumerate().filter(|&(_, count)| count > 0);
        let whole = counted.map(|(at, count)| (Point { x: (at % SIDE) as f32, y: (at / SIDE) as f32 }, count));
        let others = self
            .others
            .into_iter()
            .map(|([x, y], count)| (Point { x: f32::from_bits(x), y: f32::from_bits(y) }, count));
        whole.chain(others).collect()
    }
}

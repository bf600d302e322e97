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
    table: Vec<u32>,
    rows: usize,
    /// By the bits of x and y.
    others: FxHashMap<[u32; 2], usize>,
}

impl Places {
    pub(super) fn new() -> Self {
        Self { table: vec![0; SIDE * SIDE], rows: 0, others: FxHashMap::default() }
    }

    pub(super) fn add(&mut self, events: &[Event], rows: &[EventRow]) {
        for event @ &Event { x, y, .. } in events {
            self.count(x.into(), y.into(), event.into());
        }
        for &EventRow { point, .. } in rows {
            let whole = |value: f32| if value as u32 as f32 == value { value as u32 as usize } else { SIDE };
            self.count(whole(point.x), whole(point.y), point);
        }
    }

    #[inline(always)]
    fn count(&mut self, x: usize, y: usize, point: Point) {
        if x < SIDE && y < SIDE {
            let count = &mut self.table[y * SIDE + x];
            (*count, self.rows) = (count.saturating_add(1), self.rows.max(y + 1));
        } else {
            self.count_other(point);
        }
    }

    fn count_other(&mut self, Point { x, y }: Point) {
        let key = [x, y].map(f32::to_bits);
        if self.others.len() < MOST_OTHERS || self.others.contains_key(&key) {
            *self.others.entry(key).or_default() += 1;
        }
    }

    /// Each place that has events, with their number.
    pub(super) fn finish(self) -> Vec<(Point, usize)> {
        let counted = self.table[..self.rows * SIDE].iter().enumerate().filter(|(_, count)| **count > 0);
        let whole =
            counted.map(|(at, &count)| (Point { x: (at % SIDE) as f32, y: (at / SIDE) as f32 }, count as usize));
        let others = self
            .others
            .into_iter()
            .map(|([x, y], count)| (Point { x: f32::from_bits(x), y: f32::from_bits(y) }, count));
        whole.chain(others).collect()
    }
}

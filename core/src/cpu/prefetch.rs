//! Brings memory into cache while arithmetic goes on.
//!
//! A window's rows are too short for the processor's own prefetcher. Without this, a kernel waits for its input, then
//! computes, then waits for its output's cache lines, and memory and arithmetic never overlap.

use super::simd::{LANES, Simd};

/// Where a rectangle of a tensor lies. The address is only ever used as a hint.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: *const f32,
    /// Values from one row to the next.
    pub pitch: usize,
    /// Values in a row.
    pub length: usize,
    pub count: usize,
}

impl Rows {
    pub const NONE: Self = Self { start: core::ptr::null(), pitch: 0, length: 0, count: 0 };

    /// The rectangle that lies `times` its own width further right.
    pub fn shifted(self, times: usize) -> Self {
        Self { start: self.start.wrapping_add(times * self.length), ..self }
    }
}

/// Rectangles to be fetched, a little at a time.
pub struct Prefetch {
    queue: [Rows; 3],
    /// How far the first row of the first rectangle has come.
    column: usize,
    lines_per_step: usize,
}

impl Prefetch {
    /// Spreads the work over `steps` calls of [`Self::step`].
    pub fn new(queue: [Rows; 3], steps: usize) -> Self {
        let lines: usize = queue.iter().map(|rows| rows.count * rows.length.div_ceil(LANES)).sum();
        Self { queue, column: 0, lines_per_step: lines.div_ceil(steps) }
    }

    #[inline(always)]
    pub fn step<S: Simd>(&mut self, simd: S) {
        let mut lines = self.lines_per_step;
        for rows in &mut self.queue {
            while lines > 0 && rows.count > 0 && rows.length > 0 {
                let now = lines.min((rows.length - self.column).div_ceil(LANES));
                for line in 0..now {
                    simd.prefetch(rows.start.wrapping_add(self.column + line * LANES));
                }
                (lines, self.column) = (lines - now, self.column + now * LANES);
                if self.column >= rows.length {
                    (rows.start, rows.count, self.column) = (rows.start.wrapping_add(rows.pitch), rows.count - 1, 0);
                }
            }
        }
    }
}

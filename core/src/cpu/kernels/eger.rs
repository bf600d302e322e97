//! The event representation, from events grouped by pixel.

use super::{Footprint, Inputs, Kernel};
use crate::{
    Shape,
    cpu::{
        events::{PixelEvents, Tick},
        simd::{Block, Simd},
        window::Window,
    },
    ops::Eger,
};

/// A pixel's non-zero channels with their counts, each channel once.
#[inline(always)]
pub fn counts(eger: Eger, events: &PixelEvents, y: usize, x: usize) -> Counts<'_> {
    let (bins, duration, target) = (eger.bins as u64, events.duration(), events.target());
    Counts { ticks: events.at(y, x), bins, duration, target, pending: None }
}

pub struct Counts<'a> {
    ticks: &'a [Tick],
    bins: u64,
    duration: u64,
    target: (u64, u64),
    /// The brighter events of the cell whose darker ones were given last.
    pending: Option<(usize, f32)>,
}

impl Iterator for Counts<'_> {
    type Item = (usize, f32);

    /// Ticks are in time order, so those of one bin and part lie together.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(pending) = self.pending.take() {
            return Some(pending);
        }
        let time = self.ticks.first()?.time();
        let bin = time * self.bins / self.duration;
        let part = usize::from(time >= self.target.0) + usize::from(time >= self.target.1);
        let part_end = [self.target.0, self.target.1, self.duration][part];
        let in_cell = |tick: &&Tick| tick.time() < part_end && tick.time() * self.bins < (bin + 1) * self.duration;

        let mut counts = [0_usize; 2];
        for tick in self.ticks.iter().take_while(in_cell) {
            counts[usize::from(tick.brighter())] += 1;
        }
        self.ticks = &self.ticks[counts[0] + counts[1]..];
        let channel = Eger::CHANNELS_PER_BIN * bin as usize + 2 * part;
        let first = usize::from(counts[0] == 0);
        self.pending = (counts[0] > 0 && counts[1] > 0).then_some((channel + 1, counts[1] as f32));
        Some((channel + first, counts[first] as f32))
    }
}

pub struct EgerKernel(pub Eger, pub Shape);

impl Kernel for EgerKernel {
    fn footprint(&self) -> Footprint {
        Footprint::rows(self.1, 0)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, _: S, inputs: &Inputs<'_>, window: &mut Window<'_>, _: &mut [Block]) {
        let (events, area) = (inputs.events(self.0.stream, window.sample()), window.area());
        for y in area.rows {
            let row = window.row(y);
            row.fill(0.0);
            for (pixel, x) in row.chunks_exact_mut(self.1.channels).zip(area.columns.clone()) {
                for (channel, count) in counts(self.0, events, y, x) {
                    pixel[channel] = count;
                }
            }
        }
    }
}

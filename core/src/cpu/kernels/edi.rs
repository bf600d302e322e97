//! The double integral, from events grouped by pixel.
//!
//! Brightness is summed relative to the pixel's highest level, so a hot pixel's thousands of events cannot overflow.

use super::{Footprint, Inputs, Kernel};
use crate::{
    cpu::{
        events::Tick,
        simd::{Block, LANES, Simd, math},
        window::Window,
    },
    ops::{Edi, Interval},
};

pub struct EdiKernel(pub Edi);

impl Kernel for EdiKernel {
    fn footprint(&self) -> Footprint {
        Footprint::rows(self.0.stream.shape(), 4)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, table: &mut [Block]) {
        let (events, area) = (inputs.events(self.0.stream, window.sample()), window.area());
        let threshold = inputs.view(0, window).values[0];
        let (start, end) = match self.0.over {
            Interval::Exposure => (0, events.duration()),
            Interval::Target => events.target(),
        };
        for (b, block) in table.iter_mut().enumerate() {
            let exponents = Block(core::array::from_fn(|lane| -threshold * (b * LANES + lane) as f32));
            *block = simd.block(math::exp(simd, simd.load(&exponents)));
        }
        let decay = Decay { threshold, table: bytemuck::cast_slice(table) };
        for y in area.rows {
            for (value, x) in window.row(y).iter_mut().zip(area.columns.clone()) {
                *value = log_mean(events.at(y, x), start, end, &decay);
            }
        }
    }
}

/// The brightness some levels below the highest, as a fraction of it.
struct Decay<'a> {
    threshold: f32,
    table: &'a [f32],
}

impl Decay<'_> {
    #[inline(always)]
    fn after(&self, levels: usize) -> f32 {
        self.table.get(levels).copied().unwrap_or_else(|| libm::expf(-self.threshold * levels as f32))
    }
}

#[inline(always)]
fn step(tick: &Tick) -> isize {
    2 * isize::from(tick.brighter()) - 1
}

#[inline(always)]
fn log_mean(ticks: &[Tick], start: u64, end: u64, decay: &Decay<'_>) -> f32 {
    let (mut first_level, mut before) = (0, 0);
    for tick in ticks {
        let earlier = tick.time() < start;
        first_level += if earlier { step(tick) } else { 0 };
        before += usize::from(earlier);
    }
    let later = &ticks[before..];
    if start == end || later.is_empty() {
        return decay.threshold * first_level as f32;
    }
    let during = &later[..later.partition_point(|tick| tick.time() < end)];

    // Levels that last no time are left out, or the highest could leave every other to underflow.
    let mut peak = isize::MIN;
    each_plateau(during, first_level, start, end, |level, _| peak = peak.max(level));
    let mut sum = 0.0;
    each_plateau(during, first_level, start, end, |level, duration| {
        sum += f64::from(decay.after(peak.abs_diff(level))) * duration as f64;
    });
    decay.threshold * peak as f32 + libm::logf((sum / (end - start) as f64) as f32)
}

/// Visits each level that lasts some time between `start` and `end`, with that time.
#[inline(always)]
fn each_plateau(ticks: &[Tick], mut level: isize, mut start: u64, end: u64, mut visit: impl FnMut(isize, u64)) {
    for tick in ticks {
        if tick.time() > start {
            visit(level, tick.time() - start);
        }
        (level, start) = (level + step(tick), tick.time());
    }
    visit(level, end - start);
}

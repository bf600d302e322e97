//! The double integral, from events grouped by pixel.
//!
//! Brightness is summed in one pass, relative to the start. A pixel with too many events for that, such as a hot one,
//! takes a second pass relative to its highest level.

use super::{Footprint, Inputs, Kernel};
use crate::{
    cpu::{
        events::Tick,
        simd::{Block, LANES, Simd, math},
        window::Window,
    },
    ops::{Edi, Interval},
};

/// The table of brightness has level 0 here, in its middle.
const ZERO: usize = 64;
/// Its values stay far inside a float's range.
const LARGEST_EXPONENT: f32 = 40.0;

pub struct EdiKernel(pub Edi);

impl Kernel for EdiKernel {
    fn footprint(&self) -> Footprint {
        Footprint::rows(self.0.stream.shape(), 2 * ZERO / LANES)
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
            let exponents = Block(core::array::from_fn(|lane| threshold * ((b * LANES + lane) as f32 - ZERO as f32)));
            *block = simd.block(math::exp(simd, simd.load(&exponents)));
        }
        let reach = ((LARGEST_EXPONENT / threshold) as usize).min(ZERO - 1);
        let brightness = Brightness { threshold, table: bytemuck::cast_slice(table), reach };
        for y in area.rows {
            for (values, first) in window.row(y).chunks_mut(64).zip(area.columns.clone().step_by(64)) {
                values.fill(0.0);
                // Whether a pixel has events is as good as random, so it takes no branch.
                let mut occupied = events.occupied(y, first..first + values.len());
                while occupied != 0 {
                    let x = occupied.trailing_zeros() as usize;
                    values[x] = log_mean(events.at(y, first + x), start, end, &brightness);
                    occupied &= occupied - 1;
                }
            }
        }
    }
}

/// The brightness at each level, over that at level 0.
struct Brightness<'a> {
    threshold: f32,
    table: &'a [f32],
    /// The table holds levels up to this far from 0.
    reach: usize,
}

impl Brightness<'_> {
    #[inline(always)]
    fn at(&self, level: isize) -> f32 {
        match level.unsigned_abs() <= self.reach {
            true => self.table[ZERO.wrapping_add_signed(level)],
            false => libm::expf(self.threshold * level as f32),
        }
    }
}

#[inline(always)]
fn step(tick: &Tick) -> isize {
    2 * isize::from(tick.brighter()) - 1
}

#[inline(always)]
fn log_mean(ticks: &[Tick], start: u64, end: u64, brightness: &Brightness<'_>) -> f32 {
    if start == end {
        let level: isize = ticks.iter().map(|tick| if tick.time() < start { step(tick) } else { 0 }).sum();
        return brightness.threshold * level as f32;
    }
    let mut peak = 0;
    if ticks.len() > brightness.reach {
        // Levels that last no time are left out, or the highest could leave every other to underflow.
        peak = isize::MIN;
        each_plateau(ticks, start, end, |level, duration| peak = if duration > 0 { peak.max(level) } else { peak });
    }
    let (mut sum, highest) = (0.0, if ticks.len() > brightness.reach { 0 } else { isize::MAX });
    each_plateau(ticks, start, end, |level, duration| {
        sum += f64::from(brightness.at((level - peak).min(highest))) * duration as i64 as f64;
    });
    brightness.threshold * peak as f32 + libm::logf((sum / (end - start) as f64) as f32)
}

/// Visits each level, with the time that it lasts between `start` and `end`.
#[inline(always)]
fn each_plateau(ticks: &[Tick], mut start: u64, end: u64, mut visit: impl FnMut(isize, u64)) {
    let mut level = 0;
    for tick in ticks {
        let time = tick.time().max(start).min(end);
        visit(level, time - start);
        (level, start) = (level + step(tick), time);
    }
    visit(level, end - start);
}

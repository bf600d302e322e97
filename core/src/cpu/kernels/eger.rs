//! The event representation, from events grouped by pixel.

use core::{hint::select_unpredictable, ops::Range};

use super::{Footprint, Inputs, Kernel};
use crate::{
    Shape, Size,
    cpu::{
        events::{PixelEvents, Target, Tick},
        simd::{Block, Simd},
        window::Window,
    },
    ops::Eger,
};

/// Events that become terms at once.
const CHUNK: usize = 512;

/// The parts of a target: before, during and after it.
pub const PARTS: usize = 3;

/// Some events of one pixel and channel.
#[derive(Clone, Copy, Default)]
pub struct Term {
    /// From the first column that was asked for.
    pub column: u32,
    pub channel: u32,
    pub count: f32,
}

/// Finds a time's bin with no division.
#[derive(Clone, Copy)]
struct Bins {
    count: u64,
    duration: u64,
    reciprocal: u64,
}

impl Bins {
    fn new(eger: Eger, events: &PixelEvents) -> Self {
        Self { count: eger.bins as u64, duration: events.duration(), reciprocal: u64::MAX / events.duration().max(1) }
    }

    #[inline(always)]
    fn of(self, time: u64) -> usize {
        let scaled = time * self.count;
        // It is one too small at most.
        let estimate = ((u128::from(scaled) * u128::from(self.reciprocal)) >> 64) as u64;
        estimate as usize + usize::from(scaled - estimate * self.duration >= self.duration)
    }
}

/// Turns rows of events into terms, in loops that do not branch on the events.
pub struct Terms<'a> {
    bins: Bins,
    events: &'a PixelEvents,
    /// An earlier target, if only what has changed since then is wanted.
    since: Option<Target>,
    changed: [Tick; CHUNK],
    terms: [Term; CHUNK],
}

#[inline(always)]
fn part(tick: Tick, (start, end): Target) -> usize {
    usize::from(tick.time() >= start) + usize::from(tick.time() >= end)
}

impl<'a> Terms<'a> {
    /// Terms that add up to the representation.
    pub fn new(eger: Eger, events: &'a PixelEvents) -> Self {
        Self::since(eger, events, None)
    }

    /// Given an earlier target, terms for the events that have moved to another part. Their channel is that of the
    /// part that they neither left nor entered, and their count is positive if they entered the one that follows it.
    pub fn since(eger: Eger, events: &'a PixelEvents, since: Option<Target>) -> Self {
        Self {
            bins: Bins::new(eger, events),
            events,
            since,
            changed: [Tick::default(); CHUNK],
            terms: [Term::default(); CHUNK],
        }
    }

    /// Gives `visit` the terms of part of a row, some at a time and in the order of their columns.
    #[inline(always)]
    pub fn of_row(&mut self, y: usize, columns: Range<usize>, mut visit: impl FnMut(&[Term])) {
        let (bins, target) = (self.bins, self.events.target());
        for mut ticks in self.events.of_row(y, columns.clone()).chunks(CHUNK) {
            if let Some(since) = self.since {
                let mut count = 0;
                for &tick in ticks {
                    self.changed[count % CHUNK] = tick;
                    count += usize::from(part(tick, since) != part(tick, target));
                }
                ticks = &self.changed[..count];
            }
            // A pixel's ticks are in time order, so those of one bin and part lie together, in either polarity.
            let (mut count, mut cell, mut places, mut counts) = (0, None, [0; 2], [0_i32; 2]);
            for &tick in ticks {
                let (mut kind, mut sign) = (part(tick, target), 1);
                if let Some(since) = self.since {
                    let unmoved = PARTS - kind - part(tick, since);
                    (kind, sign) = (unmoved, select_unpredictable(kind == (unmoved + 1) % PARTS, 1, -1));
                }
                let channel = Eger::CHANNELS_PER_BIN * bins.of(tick.time()) + 2 * kind;
                let (column, brighter) = (tick.column_from(columns.start), tick.brighter());
                let same = cell.replace(column << 16 | channel) == Some(column << 16 | channel);
                counts = counts.map(|count| select_unpredictable(same, count, 0));
                let so_far = select_unpredictable(brighter, counts[1], counts[0]);
                let place =
                    select_unpredictable(so_far == 0, count, select_unpredictable(brighter, places[1], places[0]));
                for (polarity, its_turn) in [!brighter, brighter].into_iter().enumerate() {
                    places[polarity] = select_unpredictable(its_turn, place, places[polarity]);
                    counts[polarity] += sign * i32::from(its_turn);
                }
                let channel = (channel + usize::from(brighter)) as u32;
                self.terms[place % CHUNK] = Term { column: column as u32, channel, count: (so_far + sign) as f32 };
                count += usize::from(so_far == 0);
            }
            visit(&self.terms[..count]);
        }
    }
}

pub struct EgerKernel(pub Eger, pub Shape);

impl Kernel for EgerKernel {
    fn footprint(&self) -> Footprint {
        let Footprint { window, .. } = Footprint::rows(self.1, 0);
        Footprint::new(Size::new(window.width.min(Tick::COLUMNS), window.height), 0)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, _: S, inputs: &Inputs<'_>, window: &mut Window<'_>, _: &mut [Block]) {
        let (mut terms, area) = (Terms::new(self.0, inputs.events(self.0.stream, window.sample())), window.area());
        for y in area.rows {
            let row = window.row(y);
            row.fill(0.0);
            terms.of_row(y, area.columns.clone(), |terms| {
                for term in terms {
                    row[term.column as usize * self.1.channels + term.channel as usize] += term.count;
                }
            });
        }
    }
}

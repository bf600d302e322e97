//! The events of one exposure, grouped by pixel so that any window can find its own.

use alloc::vec::Vec;
use core::ops::Range;

use super::memory::reserve;
use crate::{Error, Event, Result, Size, Span};

/// An event's time since the exposure began, its polarity, and the low bits of its column. These order by time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Tick {
    /// How many columns it tells apart.
    pub const COLUMNS: usize = 1 << 15;

    #[inline(always)]
    fn new(event: &Event, exposure: Span) -> Self {
        Self((event.tick(exposure) << 15) | (u64::from(event.x) % Self::COLUMNS as u64))
    }

    #[inline(always)]
    pub fn time(self) -> u64 {
        self.0 >> 16
    }

    #[inline(always)]
    pub fn brighter(self) -> bool {
        self.0 >> 15 & 1 == 1
    }

    /// How far right of column `first` it lies.
    #[inline(always)]
    pub fn column_from(self, first: usize) -> usize {
        (self.0 as usize).wrapping_sub(first) % Self::COLUMNS
    }
}

/// A target's ends, as times since the exposure began.
pub type Target = (u64, u64);

/// Events are sorted this many at a time, in short loops whose cache misses overlap.
const CHUNK: usize = 256;

/// One sample of a stream.
pub struct PixelEvents {
    sensor: Size,
    exposure: Span,
    target: Target,
    /// Changes with the events, and is never zero.
    serial: u64,
    /// Pixel `p` owns `ticks[bounds[p]..bounds[p + 1]]`.
    bounds: Vec<u32>,
    ticks: Vec<Tick>,
}

impl PixelEvents {
    pub fn new(sensor: Size) -> Result<Self> {
        let mut bounds = Vec::new();
        reserve(&mut bounds, sensor.area() + 2)?;
        bounds.resize(sensor.area() + 2, 0);
        Ok(Self { sensor, exposure: Span::default(), target: (0, 0), serial: 1, bounds, ticks: Vec::new() })
    }

    pub fn reserve(&mut self, count: usize) -> Result<()> {
        reserve(&mut self.ticks, count)
    }

    /// Takes the events that fall in `exposure`, and gives their number. After an error it holds none.
    pub fn fill(&mut self, events: &[Event], exposure: Span) -> Result<usize> {
        (self.exposure, self.target, self.serial) = (exposure, (0, exposure.duration()), self.serial + 1);
        self.sort_by_pixel(events).inspect_err(|_| {
            (self.exposure, self.target) = Default::default();
            self.bounds.fill(0);
        })
    }

    fn sort_by_pixel(&mut self, events: &[Event]) -> Result<usize> {
        let Self { sensor, exposure, .. } = *self;
        exposure.check_exposure()?;
        if u32::try_from(events.len()).is_err() {
            return Err(Error::Unsupported("an exposure of 2^32 events or more".into()));
        }
        let (mut pixels, mut ticks) = ([0; CHUNK], [Tick(0); CHUNK]);
        let exposed = |chunk: &[Event], pixels: &mut [usize; CHUNK], ticks: &mut [Tick; CHUNK]| -> Result<usize> {
            let mut count = 0;
            for event in chunk.iter().filter(|event| exposure.contains(event.t)) {
                (pixels[count], ticks[count]) = (event.pixel(sensor)?, Tick::new(event, exposure));
                count += 1;
            }
            Ok(count)
        };

        // A counting sort. Counts go two places up, so that placing the events leaves each bound where it belongs.
        self.bounds.fill(0);
        let (mut in_order, mut latest) = (true, 0);
        for chunk in events.chunks(CHUNK) {
            let count = exposed(chunk, &mut pixels, &mut ticks)?;
            ticks[..count]
                .iter()
                .for_each(|tick| (in_order, latest) = (in_order & (latest <= tick.time()), tick.time()));
            pixels[..count].iter().for_each(|&pixel| self.bounds[pixel + 2] += 1);
        }
        let mut total = 0;
        for bound in &mut self.bounds {
            total += *bound;
            *bound = total;
        }
        let total = total as usize;
        if total > self.ticks.capacity() {
            self.reserve(total.saturating_mul(2))?;
        }
        self.ticks.resize(total, Tick(0));
        for chunk in events.chunks(CHUNK) {
            let count = exposed(chunk, &mut pixels, &mut ticks)?;
            for pixel in &mut pixels[..count] {
                let next = &mut self.bounds[*pixel + 1];
                (*pixel, *next) = (*next as usize, *next + 1);
            }
            pixels[..count].iter().zip(ticks.iter()).for_each(|(&place, &tick)| self.ticks[place] = tick);
        }
        if !in_order {
            self.bounds
                .windows(2)
                .for_each(|bounds| self.ticks[bounds[0] as usize..bounds[1] as usize].sort_unstable());
        }
        Ok(total)
    }

    pub fn set_target(&mut self, target: Span) -> Result<()> {
        self.target = self.exposure.locate(target)?;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.bounds[..]) + self.ticks.capacity() * size_of::<Tick>()
    }

    pub fn sensor(&self) -> Size {
        self.sensor
    }

    pub fn duration(&self) -> u64 {
        self.exposure.duration()
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// A bit for each of up to 64 pixels of a row, which is set if it has events.
    #[inline(always)]
    pub fn occupied(&self, y: usize, columns: Range<usize>) -> u64 {
        let bounds = &self.bounds[y * self.sensor.width..][columns.start..=columns.end];
        bounds.windows(2).enumerate().fold(0, |bits, (bit, ends)| bits | u64::from(ends[0] < ends[1]) << bit)
    }

    /// The events of some pixels of a row, by pixel and then in time order.
    #[inline(always)]
    pub fn of_row(&self, y: usize, columns: Range<usize>) -> &[Tick] {
        let bounds = &self.bounds[y * self.sensor.width..];
        &self.ticks[bounds[columns.start] as usize..bounds[columns.end] as usize]
    }

    /// A pixel's events, in time order.
    #[inline(always)]
    pub fn at(&self, y: usize, x: usize) -> &[Tick] {
        self.of_row(y, x..x + 1)
    }
}

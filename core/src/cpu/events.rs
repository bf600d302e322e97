//! The events of one exposure, grouped by pixel so that any window can find its own.

use alloc::vec::Vec;

use super::memory::reserve;
use crate::{Event, Result, Size, Span};

/// An event's time since the exposure began, and its polarity. These order by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Tick {
    #[inline(always)]
    pub fn time(self) -> u64 {
        self.0 >> 1
    }

    #[inline(always)]
    pub fn brighter(self) -> bool {
        self.0 & 1 == 1
    }
}

/// One sample of a stream.
pub struct PixelEvents {
    sensor: Size,
    exposure: Span,
    /// As times since the exposure began.
    target: (u64, u64),
    /// Pixel `p` owns `ticks[bounds[p]..bounds[p + 1]]`.
    bounds: Vec<usize>,
    ticks: Vec<Tick>,
}

impl PixelEvents {
    pub fn new(sensor: Size) -> Result<Self> {
        let mut bounds = Vec::new();
        reserve(&mut bounds, sensor.area() + 2)?;
        bounds.resize(sensor.area() + 2, 0);
        Ok(Self { sensor, exposure: Span::default(), target: (0, 0), bounds, ticks: Vec::new() })
    }

    pub fn reserve(&mut self, count: usize) -> Result<()> {
        reserve(&mut self.ticks, count)
    }

    /// Takes the events that fall in `exposure`, and gives their number. After an error it holds none.
    pub fn fill(&mut self, events: &[Event], exposure: Span) -> Result<usize> {
        (self.exposure, self.target) = (exposure, (0, exposure.duration()));
        self.sort_by_pixel(events).inspect_err(|_| {
            (self.exposure, self.target) = Default::default();
            self.bounds.fill(0);
        })
    }

    fn sort_by_pixel(&mut self, events: &[Event]) -> Result<usize> {
        let Self { sensor, exposure, .. } = *self;
        exposure.check_exposure()?;
        let exposed = events.iter().filter(|event| exposure.contains(event.t));

        // A counting sort. Counts go two places up, so that placing the events leaves each bound where it belongs.
        self.bounds.fill(0);
        let (mut in_order, mut latest) = (true, i64::MIN);
        for event in exposed.clone() {
            (in_order, latest) = (in_order & (latest <= event.t), event.t);
            self.bounds[event.pixel(sensor)? + 2] += 1;
        }
        let mut count = 0;
        for bound in &mut self.bounds {
            count += *bound;
            *bound = count;
        }
        if count > self.ticks.capacity() {
            self.reserve(count.saturating_mul(2))?;
        }
        self.ticks.resize(count, Tick(0));
        for event in exposed {
            let next = &mut self.bounds[event.pixel(sensor)? + 1];
            self.ticks[*next] = Tick(event.tick(exposure));
            *next += 1;
        }
        if !in_order {
            self.bounds.windows(2).for_each(|bounds| self.ticks[bounds[0]..bounds[1]].sort_unstable());
        }
        Ok(count)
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

    /// The target's ends, as times since the exposure began.
    pub fn target(&self) -> (u64, u64) {
        self.target
    }

    /// A pixel's events, in time order.
    #[inline(always)]
    pub fn at(&self, y: usize, x: usize) -> &[Tick] {
        let pixel = y * self.sensor.width + x;
        &self.ticks[self.bounds[pixel]..self.bounds[pixel + 1]]
    }
}

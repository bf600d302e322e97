//! A stream: each sample's raw events go up, and before a stage runs the device groups those of all by pixel.

use std::ops::Range;

use evsharp_core::{Error, Event, Result, Shape, Span};

use crate::{
    call::Call,
    driver::{Driver, Launch, Mirror, Mode, Recording},
    interface::{self, BLOCK_THREADS, GroupArguments, Grouped, RUN_PIXELS, Segment, Timing},
    memory::{Blueprint, Memory, Place},
    ptx,
    transfer::clear,
};

const EVENT_BYTES: usize = size_of::<interface::Event>();

/// Kernels index events in 32 bits, and step past the last.
const MOST_EVENTS: usize = 1 << 31;

/// One sample of a batch may have most of its events.
const LEAST_BLOCKS: usize = 32;

/// What a stream takes of the arena.
pub struct Places {
    shape: Shape,
    timings: Place,
    /// For each sample, one for each pixel of whole runs, and then one that counts the events that have room.
    segments: Place,
}

impl Places {
    pub fn new(shape: Shape, blueprint: &mut Blueprint) -> Result<Self> {
        let segments = blueprint.reserve(shape.batch * segment_count(shape) * size_of::<Segment>())?;
        Ok(Self { shape, timings: blueprint.reserve(shape.batch * size_of::<Timing>())?, segments })
    }

    pub fn timings(&self) -> &Place {
        &self.timings
    }
}

fn segment_count(shape: Shape) -> usize {
    shape.size().area().next_multiple_of(RUN_PIXELS) + 1
}

/// Space for events twice over, as they arrive and grouped. It is outside the arena because it can grow.
struct Room {
    address: u64,
    /// For each mirror.
    capacity: usize,
    /// One for each sample, or only one while all read the first's events.
    mirrors: Vec<Mirror>,
}

impl Room {
    fn new(driver: &mut dyn Driver, samples: usize, capacity: usize) -> Result<Self> {
        let count = samples.saturating_mul(capacity);
        if count > MOST_EVENTS {
            return Err(Error::OutOfMemory { bytes: count.saturating_mul(2 * EVENT_BYTES) });
        }
        let address = driver.allocate(2 * count * EVENT_BYTES, &[])?;
        let start = |sample: usize| address + (sample * capacity * EVENT_BYTES) as u64;
        let mirrors: Result<_> = (0..samples).map(|sample| driver.mirror(start(sample)..start(sample + 1))).collect();
        Ok(Self { address, capacity, mirrors: mirrors.or_else(|error| driver.free(address).and(Err(error)))? })
    }

    fn half(&self, index: u64) -> Range<u64> {
        let bytes = (self.mirrors.len() * self.capacity * EVENT_BYTES) as u64;
        self.address + index * bytes..self.address + (index + 1) * bytes
    }
}

/// How far the device is behind the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    Nothing,
    Targets,
    Events,
}

pub struct Feed {
    /// Whether each pixel's events must also be in time order. Sorting moves them back to where they arrived.
    sorted: bool,
    places: Places,
    room: Room,
    timing_mirror: Mirror,
    exposures: Vec<Span>,
    timings: Vec<Timing>,
    stale: Stale,
}

impl Feed {
    /// `timings` holds the addresses of [`Places::timings`].
    pub fn new(driver: &mut dyn Driver, sorted: bool, places: Places, timings: Range<u64>) -> Result<Self> {
        let samples = places.shape.batch;
        Ok(Self {
            sorted,
            places,
            room: Room::new(driver, samples, 256)?,
            timing_mirror: driver.mirror(timings)?,
            exposures: vec![Span::default(); samples],
            timings: (0..samples).map(empty).collect(),
            stale: Stale::Events,
        })
    }

    pub fn samples(&self) -> usize {
        self.timings.len()
    }

    pub fn capacity(&self) -> usize {
        self.room.capacity
    }

    /// Whether it lacks the room to fill `samples`, whatever their events.
    pub fn is_too_narrow_for(&self, samples: &Range<usize>) -> bool {
        samples.len() < self.samples() && self.room.mirrors.len() < self.samples()
    }

    /// Whether all samples read the first's events.
    pub fn is_shared(&self) -> bool {
        self.timings.iter().all(|timing| timing.source == 0)
    }

    pub fn bytes(&self) -> usize {
        2 * self.room.mirrors.len() * self.room.capacity * EVENT_BYTES
    }

    /// Moves to a larger room, which ends every recording that reads the events. A `shared` one is for the first sample.
    pub fn grow(&mut self, driver: &mut dyn Driver, capacity: usize, shared: bool) -> Result<()> {
        let samples = if shared { 1 } else { self.samples() };
        let held = (0..samples.min(self.room.mirrors.len())).map(|sample| self.held(driver, sample));
        let held = held.collect::<Result<Vec<_>>>()?;
        let old = std::mem::replace(&mut self.room, Room::new(driver, samples, capacity)?);
        held.iter().enumerate().try_for_each(|(sample, bytes)| self.hold(driver, sample, bytes))?;
        driver.free(old.address)
    }

    fn held(&self, driver: &mut dyn Driver, sample: usize) -> Result<Vec<u8>> {
        Ok(driver.host(self.room.mirrors[sample])?[..self.timings[sample].count as usize * EVENT_BYTES].to_vec())
    }

    fn hold(&mut self, driver: &mut dyn Driver, sample: usize, bytes: &[u8]) -> Result<()> {
        self.stale = Stale::Events;
        driver.host(self.room.mirrors[sample])?[..bytes.len()].copy_from_slice(bytes);
        driver.upload(self.room.mirrors[sample], bytes.len())
    }

    /// Gives the number of the events in `exposure`. The first of `samples` takes them, and the others read its.
    /// Unless that many fit, and after an error, all hold none.
    pub fn fill(
        &mut self,
        driver: &mut dyn Driver,
        samples: Range<usize>,
        events: &[Event],
        exposure: Span,
    ) -> Result<usize> {
        self.vacate(driver, samples.clone())?;
        exposure.check_exposure()?;
        let (mirror, sensor) = (self.room.mirrors[samples.start], self.places.shape.size());
        let slots: &mut [interface::Event] = bytemuck::cast_slice_mut(driver.host(mirror)?);
        let mut count = 0;
        for event in events.iter().filter(|event| exposure.contains(event.t)) {
            let (tick, pixel) = (event.tick(exposure), event.pixel(sensor)? as u32);
            if let Some(slot) = slots.get_mut(count) {
                *slot = interface::Event { tick_low: tick as u32, tick_high: (tick >> 32) as u32, pixel };
            }
            count += 1;
        }
        if count <= self.room.capacity {
            driver.upload(mirror, count * EVENT_BYTES)?;
            let duration = exposure.duration();
            self.exposures[samples.clone()].fill(exposure);
            self.timings[samples.clone()].fill(Timing { duration, end: duration, ..empty(samples.start) });
            self.timings[samples.start].count = count as u32;
        }
        Ok(count)
    }

    /// Empties some samples. Any other that read their events gets a copy.
    fn vacate(&mut self, driver: &mut dyn Driver, samples: Range<usize>) -> Result<()> {
        self.stale = Stale::Events;
        for reader in samples.end..self.samples() {
            let source = self.timings[reader].source as usize;
            if samples.contains(&source) {
                let held = self.held(driver, source)?;
                self.hold(driver, reader, &held)?;
                (self.timings[reader].source, self.timings[reader].count) = (reader as u32, self.timings[source].count);
            }
        }
        self.exposures[samples.clone()].fill(Span::default());
        self.timings[samples.clone()].fill(empty(samples.start));
        Ok(())
    }

    pub fn set_target(&mut self, sample: usize, target: Span) -> Result<()> {
        (self.timings[sample].start, self.timings[sample].end) = self.exposures[sample].locate(target)?;
        self.stale = self.stale.max(Stale::Targets);
        Ok(())
    }

    /// Brings the device up to date. `grouping` is the recording of [`Feed::grouping`].
    pub fn flush(&mut self, driver: &mut dyn Driver, grouping: Recording) -> Result<()> {
        if self.stale >= Stale::Targets {
            let bytes = bytemuck::cast_slice(&self.timings);
            driver.host(self.timing_mirror)?.copy_from_slice(bytes);
            driver.upload(self.timing_mirror, bytes.len())?;
        }
        if self.stale == Stale::Events {
            driver.replay(grouping)?;
        }
        self.stale = Stale::Nothing;
        Ok(())
    }

    /// The launches of `kernels/events.cu`, with about `threads` threads for the events.
    pub fn grouping(&self, memory: &Memory, threads: usize) -> Vec<Launch> {
        let (Places { shape, timings, segments }, capacity) = (&self.places, self.room.capacity);
        let launch = |kernel, blocks, from, to: Option<u64>, mode| {
            let mut call = Call::new(memory, ptx::EVENTS, kernel).grid([blocks, 1, shape.batch]);
            let from = Grouped {
                events: call.access(self.room.half(from), Mode::Read),
                segments: call.place(segments, mode),
                timings: call.place(timings, Mode::Read),
                segment_count: segment_count(*shape) as u64,
            };
            let to = to.map_or(0, |to| call.access(self.room.half(to), Mode::Write));
            call.launch(GroupArguments { from, to, capacity: capacity as u64 })
        };
        let blocks = (threads / BLOCK_THREADS / shape.batch).max(LEAST_BLOCKS).min(capacity.div_ceil(BLOCK_THREADS));
        let mut launches = vec![
            clear(memory, memory.at(segments)),
            launch("count_events", blocks, 0, None, Mode::Update),
            launch("place_segments", (segment_count(*shape) - 1).div_ceil(BLOCK_THREADS), 0, None, Mode::Update),
            launch("scatter_events", blocks, 0, Some(1), Mode::Update),
        ];
        launches.extend(self.sorted.then(|| launch("sort_events", blocks, 1, Some(0), Mode::Read)));
        launches
    }

    pub fn read_by(&self, call: &mut Call<'_>) -> Grouped {
        Grouped {
            events: call.access(self.room.half((!self.sorted).into()), Mode::Read),
            segments: call.place(&self.places.segments, Mode::Read),
            timings: call.place(&self.places.timings, Mode::Read),
            segment_count: segment_count(self.places.shape) as u64,
        }
    }
}

fn empty(sample: usize) -> Timing {
    Timing { source: sample as u32, ..Timing::default() }
}

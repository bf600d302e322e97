//! One sample of a stream: its raw events go up, and the device groups them by pixel.

use std::ops::Range;

use evsharp_core::{Error, Event, Result, Size, Span};

use crate::{
    call::Call,
    driver::{Driver, Launch, Mirror, Mode},
    interface::{self, GroupArguments, PlaceArguments, RUN_PIXELS, Segment, Timing},
    memory::{Blueprint, Memory, Place},
    ptx,
    transfer::clear,
};

const EVENT_BYTES: usize = size_of::<interface::Event>();

/// Kernels index events in 32 bits, and step past the last.
const MOST_EVENTS: usize = 1 << 31;

/// What a sample takes of the arena.
pub struct Places {
    timing: Place,
    /// One for each pixel of whole runs, and then a word that counts the events that have room.
    segments: Place,
}

impl Places {
    pub fn new(sensor: Size, blueprint: &mut Blueprint) -> Result<Self> {
        let segments = sensor.area().next_multiple_of(RUN_PIXELS) * size_of::<Segment>() + size_of::<u32>();
        Ok(Self { timing: blueprint.reserve(size_of::<Timing>())?, segments: blueprint.reserve(segments)? })
    }

    pub fn timing(&self) -> &Place {
        &self.timing
    }
}

/// Space for events twice over, as they arrive and grouped. It is outside the arena because it can grow.
struct Room {
    address: u64,
    capacity: usize,
    mirror: Mirror,
}

impl Room {
    fn new(driver: &mut dyn Driver, capacity: usize) -> Result<Self> {
        if capacity > MOST_EVENTS {
            return Err(Error::OutOfMemory { bytes: capacity.saturating_mul(2 * EVENT_BYTES) });
        }
        let address = driver.allocate(2 * capacity * EVENT_BYTES, &[])?;
        let mirror = driver.mirror(address..address + (capacity * EVENT_BYTES) as u64);
        Ok(Self { address, capacity, mirror: mirror.or_else(|error| driver.free(address).and(Err(error)))? })
    }

    fn half(&self, index: u64) -> Range<u64> {
        let bytes = (self.capacity * EVENT_BYTES) as u64;
        self.address + index * bytes..self.address + (index + 1) * bytes
    }
}

pub struct Sample {
    sensor: Size,
    /// Whether each pixel's events must also be in time order. Sorting moves them back to where they arrived.
    sorted: bool,
    places: Places,
    room: Room,
    timing_mirror: Mirror,
    exposure: Span,
    timing: Timing,
}

impl Sample {
    /// `timing` holds the addresses of [`Places::timing`].
    pub fn new(
        driver: &mut dyn Driver,
        sensor: Size,
        sorted: bool,
        places: Places,
        timing: Range<u64>,
    ) -> Result<Self> {
        let (room, timing_mirror) = (Room::new(driver, 256)?, driver.mirror(timing)?);
        Ok(Self { sensor, sorted, places, room, timing_mirror, exposure: Span::default(), timing: Timing::default() })
    }

    pub fn capacity(&self) -> usize {
        self.room.capacity
    }

    pub fn bytes(&self) -> usize {
        2 * self.room.capacity * EVENT_BYTES
    }

    /// Moves to a larger room, which ends every recording that reads the events. They must then be sent again.
    pub fn grow(&mut self, driver: &mut dyn Driver, capacity: usize) -> Result<()> {
        let held = driver.host(self.room.mirror)?[..self.timing.count as usize * EVENT_BYTES].to_vec();
        let old = std::mem::replace(&mut self.room, Room::new(driver, capacity)?);
        driver.host(self.room.mirror)?[..held.len()].copy_from_slice(&held);
        driver.free(old.address)
    }

    /// Takes as many of the events in `exposure` as fit, and gives the number of all. Unless that many fit, and after
    /// an error, it holds none.
    pub fn fill(&mut self, driver: &mut dyn Driver, events: &[Event], exposure: Span) -> Result<usize> {
        (self.exposure, self.timing) = Default::default();
        exposure.check_exposure()?;
        let slots: &mut [interface::Event] = bytemuck::cast_slice_mut(driver.host(self.room.mirror)?);
        let mut count = 0;
        for event in events.iter().filter(|event| exposure.contains(event.t)) {
            let (tick, pixel) = (event.tick(exposure), event.pixel(self.sensor)? as u32);
            if let Some(slot) = slots.get_mut(count) {
                *slot = interface::Event { tick_low: tick as u32, tick_high: (tick >> 32) as u32, pixel };
            }
            count += 1;
        }
        if count <= self.room.capacity {
            let duration = exposure.duration();
            (self.exposure, self.timing) =
                (exposure, Timing { duration, start: 0, end: duration, count: count as u64 });
        }
        Ok(count)
    }

    /// Uploads what it holds. [`Sample::grouping`] must run next.
    pub fn send(&self, driver: &mut dyn Driver) -> Result<()> {
        driver.upload(self.room.mirror, self.timing.count as usize * EVENT_BYTES)?;
        self.send_timing(driver)
    }

    pub fn set_target(&mut self, driver: &mut dyn Driver, target: Span) -> Result<()> {
        (self.timing.start, self.timing.end) = self.exposure.locate(target)?;
        self.send_timing(driver)
    }

    fn send_timing(&self, driver: &mut dyn Driver) -> Result<()> {
        driver.host(self.timing_mirror)?.copy_from_slice(bytemuck::bytes_of(&self.timing));
        driver.upload(self.timing_mirror, size_of::<Timing>())
    }

    /// The launches of `kernels/events.cu`, with at most `threads` threads for the events.
    pub fn grouping(&self, memory: &Memory, threads: usize) -> Vec<Launch> {
        let Places { timing, segments } = &self.places;
        let on_events = |kernel, from, to: Option<u64>, mode| {
            let mut call = Call::new(memory, ptx::EVENTS, kernel).threads(threads.min(self.room.capacity));
            let arguments = GroupArguments {
                from: call.access(self.room.half(from), Mode::Read),
                to: to.map_or(0, |to| call.access(self.room.half(to), Mode::Write)),
                segments: call.place(segments, mode),
                timing: call.place(timing, Mode::Read),
            };
            call.launch(arguments)
        };
        let runs = self.sensor.area().div_ceil(RUN_PIXELS);
        let mut place = Call::new(memory, ptx::EVENTS, "place_segments").threads(runs * RUN_PIXELS);
        let (first, taken) = (place.place(segments, Mode::Update), memory.at(segments).end - size_of::<u32>() as u64);
        let mut launches = vec![
            clear(memory, memory.at(segments)),
            on_events("count_events", 0, None, Mode::Update),
            place.launch(PlaceArguments { segments: first, taken, runs: runs as u64 }),
            on_events("scatter_events", 0, Some(1), Mode::Update),
        ];
        launches.extend(self.sorted.then(|| on_events("sort_events", 1, Some(0), Mode::Read)));
        launches
    }

    /// The addresses of the grouped events, their segments and the timing.
    pub fn read_by(&self, call: &mut Call<'_>) -> [u64; 3] {
        let events = call.access(self.room.half((!self.sorted).into()), Mode::Read);
        [events, call.place(&self.places.segments, Mode::Read), call.place(&self.places.timing, Mode::Read)]
    }
}

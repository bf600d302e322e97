//! A pair of frames with its events, laid out so that a crop reads little else.
//!
//! The bytes are the images, row by row, and then the events, tile by tile.

use std::{io, path::PathBuf};

use evsharp::{Colour, Event, Samples, SamplesMut, Size, Span};
use evsharp_io::{Image, Pixels};

use super::{Geometry, crop::Window, gain, gap, store::Bytes};
use crate::{Error, Result, error::InFile};

/// The side of a tile, in event pixels.
const TILE: usize = 32;
/// An event is its time, its pixel within the tile, and its polarity, from the high bits down.
const EVENT_BYTES: usize = size_of::<u64>();
const TIME_SHIFT: u32 = (2 * TILE * TILE).ilog2();

/// What a [`Pair`] is made from.
pub struct Shots {
    /// The file, or whatever else names the pair in messages.
    pub name: PathBuf,
    /// The blurry frames, of one size and colour.
    pub frames: [Image; 2],
    /// Their exposures.
    pub exposures: [Span; 2],
    /// The size of the event grid.
    pub sensor: Size,
    /// Events within that grid, in any order.
    pub events: Vec<Event>,
    /// True frames like the blurry ones, with their instants or exposures. Those within neither frame's are passed over.
    pub sharp: Vec<(Span, Image)>,
    /// The contrast threshold, as a network that takes one is told it.
    pub threshold: f32,
}

/// Two frames and their events, ready to be cropped.
pub struct Pair {
    pub(super) name: PathBuf,
    pub(super) geometry: Geometry,
    pub(super) colour: Colour,
    pub(super) exposures: [Span; 2],
    /// The second frame's brightness over the first's, for the same scene.
    pub(super) gain: f32,
    /// The blurry frame and the time of each image after the first two.
    pub(super) sharp: Vec<(usize, Span)>,
    pub(super) threshold: f32,
    /// Why its events cannot be those that lead from one frame to the other, if that is known.
    pub(super) flaw: Option<String>,
    pub(super) bytes: Bytes,
    /// Bytes in one value of an image: 1 or 2.
    depth: usize,
    /// Events count their time from here.
    origin: i64,
    /// Where each tile's events start among the bytes, and where the last one's end.
    tiles: Vec<usize>,
}

impl Pair {
    /// Fails if an exposure is empty or absurdly long.
    pub fn new(mut shots: Shots) -> Result<Self> {
        let exposures @ [first, second] = shots.exposures;
        let whole = Span::new(first.start.min(second.start), first.end.max(second.end));
        if first.start >= first.end || second.start >= second.end || whole.duration() >= 1 << 47 {
            let cause = format!("the exposures are {first} and {second}, but each must last, and be near the other");
            return Err(Error::file(&shots.name, cause));
        }
        shots.events.retain(|event| whole.contains(event.t));
        gap::bridge(exposures, &mut shots.events);
        let gain = gain::between_frames(&shots);
        let Shots { name, frames, sensor, events, sharp, threshold, .. } = shots;
        let (sharp, truths): (Vec<_>, Vec<_>) =
            sharp.into_iter().filter_map(|(time, image)| Some((moment(time, exposures)?, image))).unzip();

        let images = || frames.iter().chain(&truths);
        let depth = if images().all(|image| matches!(image.pixels, Pixels::U8(_))) { 1 } else { 2 };
        let mut bytes = Vec::new();
        images().for_each(|image| pack_image(image, depth, &mut bytes));
        let tiles = pack_events(&events, sensor, whole.start, &mut bytes);
        let (geometry, colour) = (Geometry { frame: frames[0].size, sensor }, frames[0].colour);
        let bytes = Bytes::Held(bytes);
        Ok(Self {
            name,
            geometry,
            colour,
            exposures,
            gain,
            sharp,
            threshold,
            flaw: None,
            bytes,
            depth,
            origin: whole.start,
            tiles,
        })
    }

    pub(super) fn with_flaw(self, flaw: Option<String>) -> Self {
        Self { flaw, ..self }
    }

    /// A window of one image, in [0, 1]. Images 0 and 1 are the blurry ones.
    pub(super) fn image(&self, index: usize, window: Window) -> Result<Vec<f32>> {
        let (frame, pixel) = (self.geometry.frame, self.colour.channels() * self.depth);
        let stride = frame.width * pixel;
        let start = (index * frame.height + window.top) * stride;
        let rows = self.bytes.read(start..start + window.size.height * stride).in_file(&self.name)?;
        let mut values = Vec::with_capacity(window.size.area() * self.colour.channels());
        for row in rows.chunks(stride).map(|row| &row[window.left * pixel..][..window.size.width * pixel]) {
            match self.depth {
                1 => values.extend(row.iter().map(|&value| f32::from(value) / 255.0)),
                _ => values.extend(row.as_chunks().0.iter().map(|&v| f32::from(u16::from_le_bytes(v)) / 65535.0)),
            }
        }
        Ok(values)
    }

    /// Each tile of the sensor, with its number of events.
    pub(super) fn activity(&self) -> impl Iterator<Item = (Window, usize)> {
        let sensor = self.geometry.sensor;
        self.tiles.windows(2).enumerate().map(move |(index, ends)| {
            let across = sensor.width.div_ceil(TILE);
            let (left, top) = (index % across * TILE, index / across * TILE);
            let size = Size::new(TILE.min(sensor.width - left), TILE.min(sensor.height - top));
            (Window { left, top, size }, (ends[1] - ends[0]) / EVENT_BYTES)
        })
    }

    /// Visits the events of a window, with coordinates from its corner.
    pub(super) fn events(&self, Window { left, top, size }: Window, mut visit: impl FnMut(Event)) -> io::Result<()> {
        let across = self.geometry.sensor.width.div_ceil(TILE);
        let columns = left / TILE..(left + size.width).div_ceil(TILE);
        for row in top / TILE..(top + size.height).div_ceil(TILE) {
            let starts = &self.tiles[row * across..][columns.start..=columns.end];
            let bytes = self.bytes.read(starts[0]..starts[columns.len()])?;
            for (column, ends) in columns.clone().zip(starts.windows(2)) {
                for &packed in bytes[ends[0] - starts[0]..ends[1] - starts[0]].as_chunks().0 {
                    let packed = u64::from_le_bytes(packed);
                    let pixel = (packed >> 1) as usize % (TILE * TILE);
                    let x = (column * TILE + pixel % TILE).wrapping_sub(left);
                    let y = (row * TILE + pixel / TILE).wrapping_sub(top);
                    if x < size.width && y < size.height {
                        let t = self.origin + (packed >> TIME_SHIFT) as i64;
                        visit(Event { t, x: x as u16, y: y as u16, brighter: packed & 1 == 1 });
                    }
                }
            }
        }
        Ok(())
    }
}

/// The frame that a sharp time belongs to, and the time within it. Rounding may have put it just outside.
fn moment(time: Span, exposures: [Span; 2]) -> Option<(usize, Span)> {
    let nearest = |frame: usize| {
        let [start, end] = [time.start, time.end].map(|t| t.clamp(exposures[frame].start, exposures[frame].end));
        (frame, Span::new(start, end), start.abs_diff(time.start).max(end.abs_diff(time.end)))
    };
    let (frame, within, error) = std::cmp::min_by_key(nearest(0), nearest(1), |&(.., error)| error);
    (error <= exposures[frame].duration().div_ceil(100)).then_some((frame, within))
}

fn pack_image(image: &Image, depth: usize, bytes: &mut Vec<u8>) {
    match image.samples() {
        Samples::U8(values) if depth == 1 => bytes.extend(values),
        samples => {
            let mut wide = vec![0; samples.count()];
            SamplesMut::U16(&mut wide).copy_from(&image.to_floats());
            bytes.extend(wide.iter().flat_map(|value| value.to_le_bytes()));
        }
    }
}

/// Appends the events, sorted into tiles by counting, and gives the tiles' bounds.
fn pack_events(events: &[Event], sensor: Size, origin: i64, bytes: &mut Vec<u8>) -> Vec<usize> {
    let across = sensor.width.div_ceil(TILE);
    let tile = |event: &Event| usize::from(event.y) / TILE * across + usize::from(event.x) / TILE;
    let mut bounds = vec![0; across * sensor.height.div_ceil(TILE) + 1];
    events.iter().for_each(|event| bounds[tile(event) + 1] += EVENT_BYTES);
    let mut end = bytes.len();
    for bound in &mut bounds {
        end += *bound;
        *bound = end;
    }
    bytes.resize(end, 0);
    let mut next = bounds.clone();
    for event in events {
        let pixel = usize::from(event.y) % TILE * TILE + usize::from(event.x) % TILE;
        let packed = event.t.abs_diff(origin) << TIME_SHIFT | (pixel as u64) << 1 | u64::from(event.brighter);
        let at = &mut next[tile(event)];
        bytes[*at..][..EVENT_BYTES].copy_from_slice(&packed.to_le_bytes());
        *at += EVENT_BYTES;
    }
    bounds
}

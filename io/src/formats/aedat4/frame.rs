//! A packet that holds a frame.

use evsharp_core::{Size, Span};

use super::{events::checked_time, flatbuffer::Table};
use crate::{
    Image, Pixels,
    error::Parsed,
    formats::packets::raster::{Layout, Order, Raster, frame_size},
    stream::{Bookmark, FrameEntry, FrameTime},
};

pub(super) const FRAMES: &str = "FRME";

const TIMESTAMP: usize = 0;
const START_OF_EXPOSURE: usize = 3;
const END_OF_EXPOSURE: usize = 4;
const FORMAT: usize = 5;
const SIZE_X: usize = 6;
const SIZE_Y: usize = 7;
const POSITION_X: usize = 8;
const POSITION_Y: usize = 9;
const PIXELS: usize = 10;
const EXPOSURE: usize = 11;

pub(super) struct Frame<'a> {
    time: FrameTime,
    raster: Raster<'a>,
    region: Option<Region>,
}

/// Where a region of interest lies. It is put back there, on black, so that its pixels stay those of the events.
struct Region {
    left: usize,
    top: usize,
    sensor: Size,
}

impl<'a> Frame<'a> {
    /// `sensor` is the size that the header gives the stream. There is no frame if its type of pixel is not supported.
    pub(super) fn parse(packet: &'a [u8], sensor: Option<Size>) -> Parsed<Option<Self>> {
        let table = Table::root(packet, FRAMES)?;
        let Some(layout) = layout(table.scalar(FORMAT)?) else { return Ok(None) };
        let short = |field| table.scalar(field).map(u16::from_le_bytes);
        let size = frame_size(short(SIZE_X)?.into(), short(SIZE_Y)?.into())?;
        let raster = Raster::new(table.vector::<1>(PIXELS)?.as_flattened(), size, None, layout)?;
        let (left, top) = (usize::from(short(POSITION_X)?), usize::from(short(POSITION_Y)?));
        let holds = |sensor: &Size| left + size.width <= sensor.width && top + size.height <= sensor.height;
        let region = sensor.filter(|&sensor| sensor != size).filter(holds).map(|sensor| Region { left, top, sensor });
        if region.is_none() && (left, top) != (0, 0) {
            return Err(format!("a frame of {size} at {left},{top} does not lie within the size of its stream"));
        }
        Ok(Some(Self { time: time(&table)?, raster, region }))
    }

    /// What to tell the user if this is a region of interest.
    pub(super) fn region_warning(&self) -> Option<String> {
        let (Region { left, top, sensor }, size) = (self.region.as_ref()?, self.raster.size);
        Some(format!("frames cover only {size} pixels at {left},{top}; the rest of the {sensor} sensor is left black"))
    }

    pub(super) fn entry(&self, place: Bookmark) -> FrameEntry {
        let entry = self.raster.entry(self.time, place);
        FrameEntry { size: self.region.as_ref().map_or(entry.size, |region| region.sensor), ..entry }
    }

    pub(super) fn decode(&self) -> Image {
        let mut image = self.raster.decode();
        if let Some(region) = &self.region {
            let (width, channels) = (image.size.width, image.colour.channels());
            image.size = region.sensor;
            match &mut image.pixels {
                Pixels::U8(values) => region.surround(values, width, channels),
                Pixels::U16(values) => region.surround(values, width, channels),
                Pixels::F32(values) => region.surround(values, width, channels),
            }
        }
        image
    }
}

impl Region {
    fn surround<T: Copy + Default>(&self, values: &mut Vec<T>, width: usize, channels: usize) {
        let mut whole = vec![T::default(); self.sensor.area() * channels];
        let rows = whole.chunks_exact_mut(self.sensor.width * channels).skip(self.top);
        for (row, part) in rows.zip(values.chunks_exact(width * channels)) {
            row[self.left * channels..][..part.len()].copy_from_slice(part);
        }
        *values = whole;
    }
}

/// The format is OpenCV's type: the kind of value in the low three bits, and the channels less one above them.
fn layout([format]: [u8; 1]) -> Option<Layout> {
    let (order, channels) = match format >> 3 {
        0 => (Order::Grey, 1),
        2 => (Order::Bgr, 3),
        3 => (Order::Bgr, 4),
        _ => return None,
    };
    let depth = match format & 7 {
        0 => 1,
        2 => 2,
        _ => return None,
    };
    Some(Layout { order, channels, depth, big_endian: false })
}

/// Older files have both ends of the exposure, and `timestamp` at its middle. Newer ones have `timestamp` at its start
/// and add its length, and only they may lack the ends.
fn time(table: &Table) -> Parsed<FrameTime> {
    let field = |field| checked_time(i64::from_le_bytes(table.scalar(field)?));
    let (start, end) = (field(START_OF_EXPOSURE)?, field(END_OF_EXPOSURE)?);
    if start < end {
        return Ok(FrameTime::Exposure(Span::new(start, end)));
    }
    let stamp = field(TIMESTAMP)?;
    Ok(match field(EXPOSURE)? {
        length @ 1.. => FrameTime::Exposure(Span::new(stamp, checked_time(stamp + length)?)),
        _ => FrameTime::Stamp(stamp),
    })
}

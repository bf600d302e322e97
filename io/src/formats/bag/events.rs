//! A `dvs_msgs/EventArray`.

use evsharp_core::{Event, Size};

use super::wire::{Wire, microseconds};
use crate::{error::Parsed, limits};

pub(super) struct EventArray<'a> {
    width: u32,
    height: u32,
    events: &'a [[u8; 13]],
}

impl<'a> EventArray<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Parsed<Self> {
        let mut wire = Wire(message);
        let (_stamp, height, width, events) = (wire.header()?, wire.u32()?, wire.u32()?, wire.array()?);
        if !wire.0.is_empty() {
            return Err("it is longer than a dvs_msgs/EventArray with its number of events".into());
        }
        Ok(Self { width, height, events })
    }

    /// Simulators and converters often leave the size at zero.
    pub(super) fn sensor(&self) -> Parsed<Option<Size>> {
        (self.width > 0 && self.height > 0).then(|| limits::sensor(self.width.into(), self.height.into())).transpose()
    }

    pub(super) fn events(&self) -> impl Iterator<Item = Event> {
        self.events.iter().map(|&[x0, x1, y0, y1, time @ .., polarity]| Event {
            t: microseconds(time),
            x: u16::from_le_bytes([x0, x1]),
            y: u16::from_le_bytes([y0, y1]),
            // Converters that start from -1 and 1 may leave the -1 in the byte.
            brighter: polarity.cast_signed() > 0,
        })
    }
}

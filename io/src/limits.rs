//! What no real recording comes near, so that a damaged file is refused before it takes the machine's memory.

use evsharp_core::Size;

use crate::{error::Parsed, grid::LONGEST_SIDE};

/// The pixels of an event sensor.
pub(crate) const SENSOR_PIXELS: usize = 1 << 26;
/// The bytes that one packet or chunk of a camera's file holds, or unpacks to.
pub(crate) const PACKET_BYTES: usize = 1 << 28;
/// The bytes of a camera file's header.
pub(crate) const HEADER_BYTES: usize = 1 << 24;

/// A sensor's size as a file states it.
pub(crate) fn sensor(width: u64, height: u64) -> Parsed<Size> {
    let sides = 1..=LONGEST_SIDE as u64;
    if sides.contains(&width) && sides.contains(&height) && width * height <= SENSOR_PIXELS as u64 {
        return Ok(Size::new(width as usize, height as usize));
    }
    Err(format!(
        "a sensor of {width}x{height} is not possible: it has 1 to {LONGEST_SIDE} pixels a side, and at most \
         {SENSOR_PIXELS} in all"
    ))
}

/// The size of a packet or chunk, packed or unpacked, as a file states it.
pub(crate) fn packet(bytes: u64) -> Parsed<usize> {
    let size = usize::try_from(bytes).ok().filter(|&bytes| bytes <= PACKET_BYTES);
    size.ok_or_else(|| format!("it takes {bytes} bytes, and the limit is {PACKET_BYTES}"))
}

/// The events of a file. Its index then takes 2 GB.
pub(crate) const EVENTS: u64 = 1 << 40;
/// The events that are read at once, such as those of one exposure.
pub(crate) const EVENTS_AT_ONCE: usize = 1 << 28;
/// The frames of a recording, and also its trigger edges.
pub(crate) const FRAMES: usize = 1 << 24;

/// What a recording has been found to hold so far.
pub(crate) fn counts(events: u64, frames: usize, triggers: usize) -> Parsed<()> {
    if events > EVENTS || frames.max(triggers) > FRAMES {
        return Err(format!("it is over the limit of {EVENTS} events, {FRAMES} frames or {FRAMES} trigger edges"));
    }
    Ok(())
}

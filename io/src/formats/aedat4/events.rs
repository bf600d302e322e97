//! Packets of events and of triggers.

use evsharp_core::Event;

use super::flatbuffer::Table;
use crate::{clock, error::Parsed, stream::Trigger};

pub(super) const EVENTS: &str = "EVTS";
pub(super) const TRIGGERS: &str = "TRIG";

/// The one field of either packet.
const ELEMENTS: usize = 0;
const TRIGGER_TIME: usize = 0;
const TRIGGER_TYPE: usize = 1;

pub(super) fn append_events(packet: &[u8], events: &mut Vec<Event>) -> Parsed<()> {
    let first = events.len();
    // A negative coordinate becomes one that lies outside the sensor too.
    events.extend(Table::root(packet, EVENTS)?.vector(ELEMENTS)?.iter().map(|&bytes| {
        let word = u128::from_le_bytes(bytes);
        Event { t: word as i64, x: (word >> 64) as u16, y: (word >> 80) as u16, brighter: (word >> 96) as u8 != 0 }
    }));
    events[first..].iter().try_for_each(|event| checked_time(event.t).map(drop))
}

/// Edges at the camera's input are channel 0, and those that its own generator puts out are channel 1.
pub(super) fn append_triggers(packet: &[u8], triggers: &mut Vec<Trigger>) -> Parsed<()> {
    for trigger in Table::root(packet, TRIGGERS)?.tables(ELEMENTS)? {
        let trigger = trigger?;
        let (channel, rising) = match trigger.scalar(TRIGGER_TYPE)? {
            [1] => (0, true),
            [2] => (0, false),
            [4] => (1, true),
            [5] => (1, false),
            // Resets of the clock, pulses of unknown length, and the steps of taking the camera's own frames.
            _ => continue,
        };
        triggers.push(Trigger { t: checked_time(i64::from_le_bytes(trigger.scalar(TRIGGER_TIME)?))?, channel, rising });
    }
    Ok(())
}

#[inline]
pub(super) fn checked_time(t: i64) -> Parsed<i64> {
    if t.unsigned_abs() <= clock::LIMIT as u64 { Ok(t) } else { Err(format!("a time of {t} us is not possible")) }
}

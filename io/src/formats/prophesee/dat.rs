//! DAT: two bytes for the type and size of the events, and then a 32-bit time and 32 bits of content for each.

use evsharp_core::Event;

use super::Decoder;
use crate::{
    error::Parsed,
    formats::words::{counter::unwrapped_stamp, preamble::Preamble},
    stream::{Batch, Trigger},
};

const PLAIN_EVENTS: u8 = 0;
const CD_EVENTS: u8 = 12;
const TRIGGERS: u8 = 14;

pub(super) enum Dat {
    /// From the lowest bit up: x, y and the polarity.
    Events {
        x_bits: u32,
        y_bits: u32,
    },
    Triggers,
}

/// `body` is what follows the header.
pub(super) fn is_dat(header: &Preamble, body: &[u8]) -> bool {
    // A RAW file's first word can look like a type and a size.
    let may_be_dat = header.value("Version").is_some() || !super::header::is_raw(header);
    header.value("Data file containing").is_some()
        || may_be_dat && matches!(body, [PLAIN_EVENTS | CD_EVENTS | TRIGGERS, 8, ..])
}

impl Dat {
    pub(super) fn new(header: &Preamble, [kind, size]: [u8; 2]) -> Parsed<Self> {
        match (kind, size, header.value("Version")) {
            (PLAIN_EVENTS | CD_EVENTS, 8, Some("0" | "1")) => Ok(Self::Events { x_bits: 9, y_bits: 8 }),
            (PLAIN_EVENTS | CD_EVENTS, 8, _) => Ok(Self::Events { x_bits: 14, y_bits: 14 }),
            (TRIGGERS, 8, _) => Ok(Self::Triggers),
            _ => Err(format!("it holds events of type {kind} and {size} bytes, which are not CD events or triggers")),
        }
    }

    pub(super) fn contents(&self) -> &'static str {
        match self {
            Self::Events { .. } => "CD events",
            Self::Triggers => "triggers",
        }
    }
}

impl Decoder<8> for Dat {
    fn decode(&mut self, words: &[[u8; 8]], [time, ..]: &mut [u64; 3], batch: &mut Batch) {
        let timed = words.iter().map(|&word| {
            let word = u64::from_le_bytes(word);
            *time = unwrapped_stamp(*time, word as u32);
            (*time as i64, (word >> 32) as u32)
        });
        match *self {
            Self::Events { x_bits, y_bits } => batch.events.extend(timed.map(|(t, content)| Event {
                t,
                x: (content & ((1 << x_bits) - 1)) as u16,
                y: (content >> x_bits & ((1 << y_bits) - 1)) as u16,
                brighter: content >> (x_bits + y_bits) & 1 == 1,
            })),
            Self::Triggers => batch.triggers.extend(timed.map(|(t, content)| Trigger {
                t,
                channel: (content >> 26) as u8,
                rising: content & 1 == 1,
            })),
        }
    }
}

//! EVT2, and EVT2.1, which adds to each of its words a mask of the 32 pixels from x on.

use evsharp_core::Event;

use super::{Decoder, timed};
use crate::{
    formats::words::counter::unwrapped,
    stream::{Batch, Trigger},
};

const DARKER: u32 = 0x0;
const BRIGHTER: u32 = 0x1;
const TIME_HIGH: u32 = 0x8;
const TRIGGER: u32 = 0xa;

const LOW_BITS: u32 = 6;
const TIME_BITS: u32 = 34;

pub(super) struct Evt2;

pub(super) struct Evt21 {
    /// Whether the mask comes second.
    pub(super) is_legacy: bool,
}

impl Decoder<4> for Evt2 {
    fn decode(&mut self, words: &[[u8; 4]], state: &mut [u64; 3], batch: &mut Batch) {
        decode(words, state, batch, |&word| (u32::from_le_bytes(word), 1));
    }
}

impl Decoder<8> for Evt21 {
    const WORDS: usize = Batch::EVENTS / 4;

    fn decode(&mut self, words: &[[u8; 8]], state: &mut [u64; 3], batch: &mut Batch) {
        let turn = if self.is_legacy { 32 } else { 0 };
        decode(words, state, batch, |&word| {
            let word = u64::from_le_bytes(word).rotate_left(turn);
            ((word >> 32) as u32, word as u32)
        });
    }
}

/// `split` gives an EVT2 word and its mask.
fn decode<W>(words: &[W], [high, has_begun, _]: &mut [u64; 3], batch: &mut Batch, split: impl Fn(&W) -> (u32, u32)) {
    for (word, mut mask) in timed(words, has_begun, |word| split(word).0 >> 28 == TIME_HIGH).iter().map(&split) {
        let t = (*high | u64::from(word >> 22 & 0x3f)) as i64;
        match word >> 28 {
            kind @ (DARKER | BRIGHTER) => {
                while mask != 0 {
                    let x = (word >> 11 & 0x7ff) + mask.trailing_zeros();
                    batch.events.push(Event { t, x: x as u16, y: word as u16 & 0x7ff, brighter: kind == BRIGHTER });
                    mask &= mask - 1;
                }
            }
            TIME_HIGH => *high = unwrapped(*high, u64::from(word & 0xfff_ffff) << LOW_BITS, TIME_BITS),
            TRIGGER => batch.triggers.push(Trigger { t, channel: (word >> 8 & 0x1f) as u8, rising: word & 1 == 1 }),
            _ => {}
        }
    }
}

//! EVT3: 16-bit words that each set the row, the time or a vector's base, or give events there.

mod notes;
mod registers;

use self::{
    notes::{Notes, RUN},
    registers::{Registers, kind},
};
use super::{Decoder, timed};
use crate::{
    formats::words::counter::unwrapped,
    stream::{Batch, Trigger},
};

const LOW_BITS: u32 = 12;
const TIME_BITS: u32 = 24;

pub(super) struct Evt3(Box<Notes>);

impl Evt3 {
    pub(super) fn new() -> Self {
        Self(Notes::new())
    }
}

impl Decoder<2> for Evt3 {
    fn decode(&mut self, words: &[[u8; 2]], [high, has_begun, saved]: &mut [u64; 3], batch: &mut Batch) {
        let mut registers = if *has_begun == 0 { Registers::START } else { Registers(*saved) };
        let mut words = timed(words, has_begun, |&word| u16::from_le_bytes(word) >> 12 == kind::TIME_HIGH);
        while !words.is_empty() {
            // Cameras repeat this word, which changes nothing.
            let same_high = kind::TIME_HIGH << 12 | (*high >> LOW_BITS) as u16 & 0xfff;
            let (had_row, first) = (registers.has_row(), batch.events.len());
            let run = words.split_off(..run_length(words, same_high)).unwrap_or_default();
            self.0.decode(run, *high, &mut registers, &mut batch.events);
            if !had_row {
                let rowless = batch.events[first..].partition_point(|event| event.y >= Registers::NO_ROW);
                batch.events.drain(first..first + rowless);
            }

            let last = registers.word();
            if last >> 12 == kind::TIME_HIGH && last != same_high {
                *high = unwrapped(*high, u64::from(last & 0xfff) << LOW_BITS, TIME_BITS);
                registers = registers.after(&(kind::TIME_LOW << 12).to_le_bytes());
            } else if last >> 12 == kind::TRIGGER {
                let (channel, rising) = ((last >> 8 & 0xf) as u8, last & 1 == 1);
                batch.triggers.push(Trigger { t: registers.time(*high), channel, rising });
            }
        }
        *saved = registers.0;
    }
}

/// A run ends with the first of the rare words that the registers alone do not deal with.
fn run_length(words: &[[u8; 2]], same_high: u16) -> usize {
    const BLOCK: usize = 32;
    let is_rare = |word: &[u8; 2]| {
        let word = u16::from_le_bytes(*word);
        let is = |kind: u16| word >> 12 == kind;
        is(kind::TIME_HIGH) & (word != same_high) | is(kind::TRIGGER) | is(kind::MEASURED_ROW)
    };
    let words = &words[..words.len().min(RUN)];
    // With no early exit, a block is tested in vector registers.
    let is_plain = |block: &&[[u8; 2]; BLOCK]| block.iter().fold(0, |any, word| any | u16::from(is_rare(word))) == 0;
    let plain = BLOCK * words.as_chunks().0.iter().take_while(is_plain).count();
    words[plain..].iter().position(is_rare).map_or(words.len(), |index| plain + index + 1)
}

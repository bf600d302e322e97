//! What each EVT3 word does to the decoder's registers, as arithmetic on one `u64` and so without a branch.

use bytemuck::{Pod, Zeroable};
use evsharp_core::Event;

/// The kinds of word, which are its upper four bits.
pub(super) mod kind {
    pub(crate) const ROW: u16 = 0x0;
    /// The row of exposure measurements, which a few sensors send among their events.
    pub(crate) const MEASURED_ROW: u16 = 0x1;
    pub(crate) const SINGLE: u16 = 0x2;
    pub(crate) const VECTOR_BASE: u16 = 0x3;
    pub(crate) const VECTOR_12: u16 = 0x4;
    pub(crate) const VECTOR_8: u16 = 0x5;
    pub(crate) const TIME_LOW: u16 = 0x6;
    pub(crate) const TIME_HIGH: u16 = 0x8;
    pub(crate) const TRIGGER: u16 = 0xa;
}

/// Four registers of 16 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Registers(pub(super) u64);

/// Where each register starts. This one has the latest word, of whatever kind.
const WORD: u32 = 0;
const ROW: u32 = 16;
const TIME_LOW: u32 = 32;
/// The polarity and column of the next vector. At the top, it cannot carry into another register as it moves on.
const BASE: u32 = 48;
const REGISTER: u64 = 0xffff;

/// By a word's upper byte, the registers become `(registers & keep) + word * spread + offset`.
struct Steps {
    keep: [u64; 256],
    spread: [u64; 256],
    offset: [u64; 256],
}

static STEPS: Steps = {
    let mut steps = Steps { keep: [!REGISTER; 256], spread: [1; 256], offset: [0; 256] };
    let mut byte = 0;
    while byte < 256 {
        let word = (byte as u16) << 8;
        // The register that the word loads, and the bits that do not go there.
        let load = match word >> 12 {
            // Bit 11 tells a master camera from a slave.
            kind::ROW | kind::MEASURED_ROW => Some((ROW, 0x0800)),
            kind::TIME_LOW => Some((TIME_LOW, 0xf000)),
            kind::VECTOR_BASE => Some((BASE, 0xf000)),
            _ => None,
        };
        if let Some((register, unwanted)) = load {
            steps.keep[byte] &= !(REGISTER << register);
            steps.spread[byte] |= 1 << register;
            steps.offset[byte] = (((word & unwanted) as u64) << register).wrapping_neg();
        } else if matches!(word >> 12, kind::VECTOR_12 | kind::VECTOR_8) {
            steps.offset[byte] = (vector_width(word) as u64) << BASE;
        }
        byte += 1;
    }
    steps
};

const fn vector_width(word: u16) -> u16 {
    if word >> 12 == kind::VECTOR_12 { 12 } else { 8 }
}

/// A bit for each pixel of a vector word that has an event.
pub(super) const fn vector_mask(word: u16) -> u16 {
    word & ((1 << vector_width(word)) - 1)
}

impl Registers {
    /// The row is this or more while the words are not of events: before the first row, and in a measured one.
    pub(super) const NO_ROW: u16 = kind::MEASURED_ROW << 12;
    pub(super) const START: Self = Self((Self::NO_ROW as u64) << ROW);

    #[inline(always)]
    pub(super) fn after(self, word: &[u8; 2]) -> Self {
        let byte = usize::from(word[1]);
        let change = u64::from(u16::from_le_bytes(*word)) * STEPS.spread[byte];
        Self((self.0 & STEPS.keep[byte]).wrapping_add(change.wrapping_add(STEPS.offset[byte])))
    }

    /// From memory this is one narrow load, where a shift and a mask would be three instructions.
    #[inline(always)]
    fn get(&self, register: u32) -> u16 {
        let index = if cfg!(target_endian = "little") { register } else { BASE - register } / 16;
        bytemuck::cast_ref::<_, [u16; 4]>(self)[index as usize]
    }

    pub(super) fn word(&self) -> u16 {
        self.get(WORD)
    }

    pub(super) fn has_row(&self) -> bool {
        self.get(ROW) < Self::NO_ROW
    }

    #[inline(always)]
    pub(super) fn time(&self, high: u64) -> i64 {
        (high | u64::from(self.get(TIME_LOW))) as i64
    }

    /// After a single event's word: that event.
    #[inline(always)]
    pub(super) fn event(&self, high: u64) -> Event {
        Event { t: self.time(high), x: self.word() & 0x7ff, y: self.get(ROW), brighter: self.word() & 0x800 != 0 }
    }

    /// After a vector word: the registers as a single event at its pixel `bit` would have left them.
    #[inline(always)]
    pub(super) fn single(self, bit: u32) -> Self {
        let column = self.get(BASE).wrapping_sub(vector_width(self.word())).wrapping_add(bit as u16);
        Self(self.0 & !REGISTER | u64::from(column))
    }
}

//! Prophesee's ECF, the codec of Metavision's events.
//!
//! A chunk has a word with the number of events and two flags, then all of the times, then the places and polarities in
//! one of three arrangements. Everything is little-endian.

/// What a chunk unpacks to: x, y and p of 16 bits each, two spare bytes, and t of 64 bits.
type Record = [u8; 16];
const X: usize = 0;
const Y: usize = 2;
const P: usize = 4;
const T: usize = 8;

const MOST_EVENTS: usize = 65535;
/// The flag for y, x and p together, in 24 bits an event.
const PACKED_YXP: u64 = 2;
/// The flag for runs of y, then x and p together in 12 bits an event. With neither flag, each field comes by itself.
const PACKED_XP: u64 = 1;
const COORDINATE: u64 = (1 << 11) - 1;

/// `None` if the data is damaged.
pub(super) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut input = Input(packed);
    let head = input.word::<4>()?;
    let mut records = vec![Record::default(); Some((head >> 2) as usize).filter(|&count| count <= MOST_EVENTS)?];
    let set_x_and_p = |record: &mut Record, bits: u64| {
        set(record, X, bits >> 1 & COORDINATE);
        set(record, P, bits & 1);
    };
    input.times(&mut records)?;
    if head & PACKED_YXP != 0 {
        input.fours::<4>(&mut records, |record, bits| {
            set(record, Y, bits >> 12 & COORDINATE);
            set_x_and_p(record, bits);
        })?;
    } else {
        input.runs::<2>(&mut records, Y, 5)?;
        if head & PACKED_XP != 0 {
            input.fours::<2>(&mut records, set_x_and_p)?;
        } else {
            input.neighbours(&mut records)?;
            input.runs::<1>(&mut records, P, 7)?;
        }
    }
    Some(records.into_flattened())
}

fn set(record: &mut Record, field: usize, value: u64) {
    record[field..field + 2].copy_from_slice(&(value as u16).to_le_bytes());
}

/// The bytes that are left.
struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn word<const BYTES: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..BYTES].copy_from_slice(self.0.split_off(..BYTES)?);
        Some(u64::from_le_bytes(bytes))
    }

    /// The length of a run, from the low bits of `word`. If they are all ones, it follows in 16 bits.
    fn run_length(&mut self, word: u64, bits: u32) -> Option<usize> {
        let ones = (1 << bits) - 1;
        Some(if word & ones == ones { self.word::<2>()? } else { word & ones } as usize)
    }

    /// The first time, then bytes of a step and the length of a run. Steps of 15 each bring four bits of a longer one.
    fn times(&mut self, mut records: &mut [Record]) -> Option<()> {
        let (mut t, mut shift) = (self.word::<8>()?, 0);
        while !records.is_empty() {
            let byte = self.word::<1>()?;
            if byte >> 4 == 15 {
                t = t.wrapping_add((byte & 15).checked_shl(shift)?);
                shift += 4;
            } else {
                (t, shift) = (t.wrapping_add(byte >> 4), 0);
                let run = records.split_off_mut(..self.run_length(byte, 4)?)?;
                run.iter_mut().for_each(|record| record[T..].copy_from_slice(&t.to_le_bytes()));
            }
        }
        Some(())
    }

    /// Words with a value above the length of its run.
    fn runs<const BYTES: usize>(&mut self, mut records: &mut [Record], field: usize, length_bits: u32) -> Option<()> {
        while !records.is_empty() {
            let word = self.word::<BYTES>()?;
            let run = records.split_off_mut(..self.run_length(word, length_bits)?)?;
            run.iter_mut().for_each(|record| set(record, field, word >> length_bits));
        }
        Some(())
    }

    /// Words with an x above five bits, which say from the top down which of the next five columns follow it.
    fn neighbours(&mut self, records: &mut [Record]) -> Option<()> {
        let mut records = records.iter_mut();
        while records.len() > 0 {
            let word = self.word::<2>()?;
            let steps = (0..=5).filter(|&step| step == 0 || word >> (5 - step) & 1 != 0);
            // The last word may name columns after the last event.
            steps.zip(&mut records).for_each(|(step, record)| set(record, X, (word >> 5) + step));
        }
        Some(())
    }

    /// Four values in every three words. A value that two words share has its low bits in the earlier one.
    fn fours<const BYTES: usize>(&mut self, records: &mut [Record], store: impl Fn(&mut Record, u64)) -> Option<()> {
        let quarter = 2 * BYTES;
        let low = |word: u64, quarters: usize| word & ((1 << (quarters * quarter)) - 1);
        for four in records.chunks_mut(4) {
            let (a, b, c) = (self.word::<BYTES>()?, self.word::<BYTES>()?, self.word::<BYTES>()?);
            let second = low(a, 1) | b >> (2 * quarter) << quarter;
            let third = low(b, 2) | c >> (3 * quarter) << (2 * quarter);
            four.iter_mut()
                .zip([a >> quarter, second, third, low(c, 3)])
                .for_each(|(record, bits)| store(record, bits));
        }
        Some(())
    }
}

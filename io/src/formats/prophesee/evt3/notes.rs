//! The events of a run of words that share the upper bits of their time, in three passes that hardly branch.
//!
//! No processor can predict the next word's kind, and a decoder that branches on it spends most of its time on wrong
//! guesses. This one notes the registers at each event's place, spreads out the vectors, and turns notes into events.

use evsharp_core::Event;

use super::registers::{Registers, kind, vector_mask};

/// The most words in a run. Their notes stay in the nearest cache.
pub(super) const RUN: usize = 1 << 10;
/// The words of one unrolled step.
const GROUP: usize = 8;
const MOST_EVENTS: usize = 12 * RUN;

/// By word, the number of its events, and whether it is a vector that has any.
static YIELDS: [(u8, bool); 1 << 16] = {
    let (mut yields, mut index) = ([(0, false); 1 << 16], 0);
    while index < yields.len() {
        let (word, count) = (index as u16, vector_mask(index as u16).count_ones() as u8);
        match word >> 12 {
            kind::SINGLE => yields[index].0 = 1,
            kind::VECTOR_12 | kind::VECTOR_8 => yields[index] = (count, count > 0),
            _ => {}
        }
        index += 1;
    }
    yields
};

/// Room for one run, with enough to spare for the compiler to see that no group can overrun it.
pub(super) struct Notes {
    /// The registers at each event.
    notes: [Registers; MOST_EVENTS + GROUP * (u8::MAX as usize)],
    /// Where in `notes` each vector starts.
    vectors: [u16; RUN + GROUP],
}

impl Notes {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self { notes: [Registers::START; _], vectors: [0; _] })
    }

    /// Appends the events of up to [`RUN`] words, and takes `registers` through them.
    pub(super) fn decode(&mut self, run: &[[u8; 2]], high: u64, registers: &mut Registers, events: &mut Vec<Event>) {
        let (count, vectors) = self.note(run, registers);
        self.spread(vectors);
        append(&self.notes[..count], high, events);
    }

    /// Notes every word, where the next overwrites it unless it had events. Gives the numbers of events and vectors.
    #[inline(never)]
    fn note(&mut self, run: &[[u8; 2]], registers: &mut Registers) -> (usize, usize) {
        let (mut latest, mut events, mut vectors) = (*registers, 0, 0);
        let mut note_group = |words: &[[u8; 2]]| {
            // This stands in for the bounds checks of the whole group.
            assert!(events <= MOST_EVENTS && vectors <= RUN);
            for word in words {
                latest = latest.after(word);
                self.notes[events] = latest;
                self.vectors[vectors] = events as u16;
                let (count, is_vector) = YIELDS[usize::from(u16::from_le_bytes(*word))];
                events += usize::from(count);
                vectors += usize::from(is_vector);
            }
        };
        let (groups, rest) = run.as_chunks::<GROUP>();
        groups.iter().for_each(|group| note_group(group));
        note_group(rest);
        *registers = latest;
        (events, vectors)
    }

    /// Replaces the note of each vector with those of its events, in the room that was left for them.
    fn spread(&mut self, vectors: usize) {
        for &start in &self.vectors[..vectors] {
            let start = usize::from(start);
            let vector = self.notes[start];
            let mask = u32::from(vector_mask(vector.word()));
            // Most have one or two events. Where there is no second, the first overwrites it.
            let mut rest = mask & (mask - 1);
            self.notes[start + usize::from(rest != 0)] = vector.single(rest.trailing_zeros());
            self.notes[start] = vector.single(mask.trailing_zeros());
            for note in &mut self.notes[start + 2..] {
                rest &= rest.wrapping_sub(1);
                if rest == 0 {
                    break;
                }
                *note = vector.single(rest.trailing_zeros());
            }
        }
    }
}

#[inline(never)]
fn append(notes: &[Registers], high: u64, events: &mut Vec<Event>) {
    let (groups, rest) = notes.as_chunks::<GROUP>();
    events.extend(groups.iter().flat_map(|group| group.each_ref().map(|note| note.event(high))));
    events.extend(rest.iter().map(|note| note.event(high)));
}

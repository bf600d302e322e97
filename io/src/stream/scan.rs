//! A whole file in order, decoded ahead of its taker, and on all threads where the reader can tell what comes next.

use std::iter::successors;

use rayon::prelude::*;

use super::{Batch, Bookmark, Stream};
use crate::Result;

/// The batches of a round, which should stay in the last-level cache.
const ROUND: std::ops::RangeInclusive<usize> = 4..=16;
/// Each wrong guess wastes a round. A few are normal, until a file has shown both polarities.
const WRONG_GUESSES: usize = 8;

#[derive(Default)]
struct Round {
    batches: Vec<Batch>,
    /// Those of the batches that count.
    places: Vec<Bookmark>,
}

struct Scan<'a> {
    stream: &'a mut Stream,
    copies: Vec<Stream>,
    next: Option<Bookmark>,
    wrong_guesses: usize,
}

impl Stream {
    /// Gives `take` each batch with its place. Errors too come in the file's order.
    pub(crate) fn scan(&mut self, mut take: impl FnMut(Bookmark, &mut Batch) -> Result<()> + Send) -> Result<()> {
        let mut scan = Scan { stream: self, copies: Vec::new(), next: Some(Bookmark::default()), wrong_guesses: 0 };
        let (mut ready, mut coming) = (Round::default(), Round::default());
        let mut take_all = |Round { batches, places }: &mut Round| {
            places.drain(..).zip(batches).try_for_each(|(at, batch)| take(at, batch))
        };
        let mut outcome = scan.fill(&mut ready, 1);
        if outcome.is_ok() && scan.next.is_some() {
            // Within the pool, a fork need not wake anyone.
            outcome = rayon::scope(|_| {
                let (length, mut outcome) =
                    ((2 * rayon::current_num_threads()).clamp(*ROUND.start(), *ROUND.end()), Ok(()));
                while outcome.is_ok() && scan.next.is_some() {
                    let taken;
                    (outcome, taken) = rayon::join(|| scan.fill(&mut coming, length), || take_all(&mut ready));
                    taken?;
                    std::mem::swap(&mut ready, &mut coming);
                }
                outcome
            });
        }
        take_all(&mut ready).and(outcome)
    }
}

impl Scan<'_> {
    /// Reads up to `length` batches. After an error, those before it count.
    fn fill(&mut self, round: &mut Round, length: usize) -> Result<()> {
        round.batches.resize_with(length, Batch::default);
        let guesses = self.guesses(length);
        if guesses.len() < 2 {
            for batch in &mut round.batches {
                let Some(place) = self.next else { break };
                self.next = self.stream.read(place, batch)?;
                round.places.push(place);
            }
            return Ok(());
        }
        let streams = rayon::iter::once(&mut *self.stream).chain(&mut self.copies);
        let reads = (streams, &guesses, &mut round.batches).into_par_iter();
        let outcomes: Vec<_> = reads.map(|(stream, &place, batch)| stream.read(place, batch)).collect();
        for (place, outcome) in guesses.into_iter().zip(outcomes) {
            if self.next != Some(place) {
                self.wrong_guesses += 1;
                break;
            }
            self.next = outcome?;
            round.places.push(place);
        }
        Ok(())
    }

    /// The next place and those that probably follow it, as far as there is a stream for each.
    fn guesses(&mut self, length: usize) -> Vec<Bookmark> {
        if length == 1 || rayon::current_num_threads() == 1 || self.wrong_guesses >= WRONG_GUESSES {
            return Vec::new();
        }
        let mut guesses = Vec::from_iter(successors(self.next, |&place| self.stream.reader.guess(place)).take(length));
        let lacking = guesses.len().saturating_sub(1 + self.copies.len());
        self.copies.extend((0..lacking).map_while(|_| self.stream.copier()?.open().ok()));
        guesses.truncate(1 + self.copies.len());
        guesses
    }
}

//! What Prophesee's and jAER's files share: lines of text, and then words of one size to the end.

pub(super) mod counter;
pub(super) mod preamble;

use std::path::Path;

use crate::{
    clock,
    error::Parsed,
    stream::{Batch, Bookmark, window::Window},
};

/// The words of a file. A bookmark's position is the number of a word, and its first state is a time.
pub(super) struct Words<const BYTES: usize> {
    file: Window,
    start: u64,
}

impl<const BYTES: usize> Words<BYTES> {
    /// The first word is at the byte `start`.
    pub(super) fn open(path: &Path, start: usize) -> Parsed<Self> {
        Ok(Self { file: Window::of_file(path).map_err(|cause| cause.to_string())?, start: start as u64 })
    }

    /// Up to `count` words from the one numbered `first`. Fewer mean the end, where part of a word may be left over.
    pub(super) fn at(&mut self, first: u64, count: usize) -> Parsed<(&[[u8; BYTES]], &[u8])> {
        let offset = self.offset(first);
        Ok(self.file.at(offset, count * BYTES).map_err(|cause| format!("byte {offset}: {cause}"))?.as_chunks())
    }

    /// Has `decode` take the state at `place` through the next `count` words, and gives the place after them.
    pub(super) fn read(
        &mut self,
        mut place: Bookmark,
        count: usize,
        batch: &mut Batch,
        decode: impl FnOnce(&[[u8; BYTES]], &mut [u64; 3], &mut Batch) -> Parsed<()>,
    ) -> Parsed<Option<Bookmark>> {
        // One batch's wraps add far less than the other half.
        if place.state[0] > clock::LIMIT as u64 / 2 {
            return Err(format!("byte {}: the clock has wrapped impossibly often", self.offset(place.position)));
        }
        let (words, rest) = self.at(place.position, count)?;
        decode(words, &mut place.state, batch)?;
        place.position += words.len() as u64;
        let is_last = words.len() < count;
        if !rest.is_empty() {
            let offset = self.offset(place.position);
            batch.warnings.push(format!("the file is cut short in the word at byte {offset}, which was left out"));
        }
        Ok((!is_last).then_some(place))
    }

    fn offset(&self, word: u64) -> u64 {
        self.start + word * BYTES as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It takes gigabytes of nothing but wraps to get here from a file.
    #[test]
    fn a_time_near_the_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut words = Words::<4>::open(file.path(), 10).unwrap();
        let place = Bookmark { position: 2, state: [clock::LIMIT as u64, 0, 0] };
        let outcome = words.read(place, 1, &mut Batch::default(), |_, _, _| Ok(()));
        assert_eq!(outcome.unwrap_err(), "byte 18: the clock has wrapped impossibly often");
    }
}

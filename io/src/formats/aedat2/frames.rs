//! A DAVIS frame, from the two reads of each pixel that lie among the events.

use evsharp_core::{Colour, Span};

use super::{
    chip::{Address, Chip, Read},
    split,
};
use crate::{
    Image, Pixels,
    error::Parsed,
    formats::words::{Words, counter::unwrapped_stamp},
    stream::Bookmark,
};

/// The words that are fetched at once.
const STRIDE: usize = 1 << 13;

/// Looks ahead from a frame's first read, so that a bookmark need not hold half a frame.
pub(super) struct Frames {
    words: Words<8>,
    canvas: Canvas,
}

/// What came of the reads from one place on.
pub(super) enum Readout {
    Whole {
        exposure: Span,
        is_rolling: bool,
        brightest: u16,
    },
    /// The next frame began first.
    Incomplete,
    /// The file ended first.
    Unfinished,
}

#[derive(Clone, Copy)]
enum Pixel {
    Unread,
    Reset(u16),
    Exposed(u16),
}

struct Canvas {
    chip: Chip,
    pixels: Vec<Pixel>,
    /// The pixels that were reset. Clearing only those keeps a file of countless broken frames quick.
    touched: Vec<usize>,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    latest_reset: Option<(Read, i64)>,
    first_signal: Option<i64>,
    /// Whether a reset came after a signal, which no global shutter does.
    is_rolling: bool,
    exposed: usize,
    brightest: u16,
    /// Of the times of the resets, and of the signals.
    sums: [i128; 2],
}

impl Frames {
    pub(super) fn new(words: Words<8>, chip: Chip) -> Self {
        let pixels = vec![Pixel::Unread; chip.size.area()];
        Self { words, canvas: Canvas { chip, pixels, touched: Vec::new(), progress: Progress::default() } }
    }

    /// Follows the frame whose first reset read is at `place`. Also gives the number of the word after it.
    pub(super) fn scan(&mut self, place: Bookmark) -> Parsed<(Readout, u64)> {
        self.canvas.clear();
        let (mut position, mut time) = (place.position, place.state[0]);
        loop {
            let (words, _) = self.words.at(position, STRIDE)?;
            for (address, stamp) in words.iter().map(split) {
                if let Address::Read(read) = self.canvas.chip.decode(address) {
                    time = unwrapped_stamp(time, stamp);
                    if !self.canvas.add(read, time as i64) {
                        return Ok((Readout::Incomplete, position));
                    }
                    if let Some(whole) = self.canvas.whole() {
                        return Ok((whole, position + 1));
                    }
                }
                position += 1;
            }
            if words.len() < STRIDE {
                return Ok((Readout::Unfinished, position));
            }
        }
    }

    pub(super) fn image(&mut self, place: Bookmark) -> Parsed<Image> {
        self.scan(place)?;
        let values = self.canvas.pixels.iter().map(|pixel| match pixel {
            Pixel::Exposed(value) => Ok(*value),
            _ => Err("a frame has changed since it was listed"),
        });
        let pixels = Pixels::U16(values.collect::<Result<_, _>>()?);
        Ok(Image { size: self.canvas.chip.size, colour: Colour::Grey, pixels })
    }
}

impl Canvas {
    fn clear(&mut self) {
        self.touched.drain(..).for_each(|index| self.pixels[index] = Pixel::Unread);
        self.progress = Progress::default();
    }

    /// False if the read belongs to the next frame.
    fn add(&mut self, read: Read, t: i64) -> bool {
        let (x, y, size, progress) = (usize::from(read.x), usize::from(read.y), self.chip.size, &mut self.progress);
        if x >= size.width || y >= size.height {
            return true;
        }
        let index = y * size.width + x;
        // Chips scan in different directions, but only a new frame jumps along both axes at once.
        let jumps = |(latest, _): (Read, i64)| latest.x.abs_diff(read.x) > 1 && latest.y.abs_diff(read.y) > 1;
        match (self.pixels[index], read.is_reset) {
            (Pixel::Unread, true) if !progress.latest_reset.is_some_and(jumps) => {
                self.pixels[index] = Pixel::Reset(read.level);
                self.touched.push(index);
                progress.latest_reset = Some((read, t));
                progress.is_rolling = progress.first_signal.is_some();
                progress.sums[0] += i128::from(t);
            }
            (_, true) => return false,
            (Pixel::Reset(level), false) => {
                let value = level.saturating_sub(read.level);
                self.pixels[index] = Pixel::Exposed(value);
                progress.first_signal.get_or_insert(t);
                progress.exposed += 1;
                progress.brightest = progress.brightest.max(value);
                progress.sums[1] += i128::from(t);
            }
            (_, false) => {}
        }
        true
    }

    /// A global shutter is open between the two passes. A rolling one gets the mean of its pixels' exposures.
    fn whole(&self) -> Option<Readout> {
        let Progress { latest_reset, first_signal, is_rolling, exposed, brightest, sums } = self.progress;
        if exposed < self.pixels.len() {
            return None;
        }
        let [start, end] =
            if is_rolling { sums.map(|sum| (sum / exposed as i128) as i64) } else { [latest_reset?.1, first_signal?] };
        Some(Readout::Whole { exposure: Span::new(start, end.max(start)), is_rolling, brightest })
    }
}

//! Prophesee's RAW and DAT files, with the times that OpenEB gives when it does not shift them.

mod dat;
mod evt2;
mod evt3;
mod header;

use std::path::Path;

use self::{
    dat::Dat,
    evt2::{Evt2, Evt21},
    evt3::Evt3,
    header::Encoding,
};
use super::words::{
    Words,
    preamble::{Preamble, Syntax, has_control_bytes},
};
use crate::{
    ReadOptions,
    error::Parsed,
    stream::{Batch, Bookmark, Description, Reader},
};

const SYNTAX: Syntax = Syntax { mark: b'%', last_line: "end" };

/// Turns words of `BYTES` into events and triggers.
trait Decoder<const BYTES: usize>: Send + 'static {
    /// The words of one batch.
    const WORDS: usize = Batch::EVENTS;

    /// `state` starts as zeros. Its first value is a time.
    fn decode(&mut self, words: &[[u8; BYTES]], state: &mut [u64; 3], batch: &mut Batch);
}

struct Prophesee<const BYTES: usize, D> {
    description: Description,
    words: Words<BYTES>,
    decoder: D,
}

pub(super) fn recognises(start: &[u8]) -> bool {
    let header = Preamble::parse(start, SYNTAX);
    let body = &start[header.length..];
    header.length > 0 && (header::is_raw(&header) || dat::is_dat(&header, body)) && !is_table(body)
}

/// A table may keep the header of the file that it was exported from, as comments.
fn is_table(body: &[u8]) -> bool {
    let is_unicode = str::from_utf8(body).err().is_none_or(|fault| fault.error_len().is_none());
    body.len() >= "0 0 0 0".len() && is_unicode && !has_control_bytes(body)
}

pub(super) fn open(path: &Path, _: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let header = Preamble::read(path, SYNTAX)?;
    let start = header.length;
    let mut tags = Words::<2>::open(path, start)?;
    let tag = tags.at(0, 1)?.0.first().copied();
    // A DAT file may keep lines of the RAW file that it was made from.
    if dat::is_dat(&header, tag.as_slice().as_flattened()) {
        let dat = Dat::new(&header, tag.ok_or("the file is cut short in its header")?)?;
        return reader(path, &header, start + 2, &format!("DAT, {}", dat.contents()), dat);
    }
    match header::encoding(&header)? {
        Encoding::Evt2 => reader(path, &header, start, "RAW, EVT2", Evt2),
        Encoding::Evt21 => reader(path, &header, start, "RAW, EVT2.1", Evt21 { is_legacy: false }),
        Encoding::Evt21Legacy => {
            reader(path, &header, start, "RAW, EVT2.1 in the legacy word order", Evt21 { is_legacy: true })
        }
        Encoding::Evt3 => reader(path, &header, start, "RAW, EVT3", Evt3::new()),
    }
}

fn reader<const BYTES: usize>(
    path: &Path,
    header: &Preamble,
    start: usize,
    format: &str,
    decoder: impl Decoder<BYTES>,
) -> Parsed<Box<dyn Reader>> {
    let (format, sensor) = (format!("Prophesee {format}"), header::sensor(header)?);
    let description = Description { format, sensor, ..Description::default() };
    Ok(Box::new(Prophesee { description, words: Words::open(path, start)?, decoder }))
}

impl<const BYTES: usize, D: Decoder<BYTES>> Reader for Prophesee<BYTES, D> {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        self.words.read(place, D::WORDS, batch, |words, state, batch| {
            self.decoder.decode(words, state, batch);
            Ok(())
        })
    }
}

/// The words that have a time. A recording starts anywhere in the camera's stream, so those before the first
/// time-high word have none. `has_begun` is a bookmark's note that one was seen.
fn timed<'a, W>(words: &'a [W], has_begun: &mut u64, is_time_high: impl Fn(&W) -> bool) -> &'a [W] {
    let first = if *has_begun == 0 { words.iter().position(is_time_high) } else { Some(0) };
    *has_begun = first.is_some().into();
    &words[first.unwrap_or(words.len())..]
}

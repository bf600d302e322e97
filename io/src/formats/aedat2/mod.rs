//! jAER's AEDAT 2.0: a 32-bit address and a 32-bit time for each event, trigger and read of a frame's pixel.

mod chip;
mod frames;

use std::path::Path;

use evsharp_core::{Colour, Event};

use self::{
    chip::{Address, Chip},
    frames::{Frames, Readout},
};
use super::words::{
    Words,
    counter::unwrapped_stamp,
    preamble::{Preamble, Syntax},
};
use crate::{
    Image, ReadOptions,
    error::{Parsed, quoted},
    stream::{Batch, Bookmark, Description, FrameEntry, FrameTime, Reader, Trigger},
};

const SYNTAX: Syntax = Syntax { mark: b'#', last_line: "End Of ASCII Header" };

/// A bookmark's last state has this bit once a frame had a rolling shutter, and counts incomplete frames below it.
const ROLLING: u64 = 1 << 63;

struct Aedat2 {
    description: Description,
    chip: Chip,
    words: Words<8>,
    frames: Frames,
}

/// Versions 1 and 3 too, so that they are refused by name.
pub(super) fn recognises(start: &[u8]) -> bool {
    matches!(start.strip_prefix(b"#!AER-DAT"), Some([b'1'..=b'3', ..]))
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let header = Preamble::read(path, SYNTAX)?;
    let version = header.first_line().trim_start_matches("!AER-DAT");
    if version != "2.0" {
        let version = quoted(version.as_bytes());
        return Err(format!("its AEDAT version is {version}, and only 2.0 and 4 are read; convert it to one of those"));
    }
    let name = header.value("AEChip:").and_then(|class| class.rsplit('.').next());
    let chip = Chip::new(name, options.sensor)?;
    let format = name.map_or("AEDAT 2.0".into(), |name| format!("AEDAT 2.0, {name}"));
    let mut description = Description { format, sensor: Some(chip.size), ..Description::default() };
    if name.is_some_and(|name| name.ends_with("Color")) {
        description.warnings.push("the chip has a colour filter, whose mosaic stays in its grey frames".into());
    }
    let frames = Frames::new(Words::open(path, header.length)?, chip);
    Ok(Box::new(Aedat2 { description, chip, words: Words::open(path, header.length)?, frames }))
}

/// A word's address and its time stamp.
fn split(word: &[u8; 8]) -> (u32, u32) {
    let word = u64::from_be_bytes(*word);
    ((word >> 32) as u32, word as u32)
}

impl Reader for Aedat2 {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        self.words.read(place, Batch::EVENTS, batch, |words, [time, frame_end, remarks], batch| {
            for (position, (address, stamp)) in (place.position..).zip(words.iter().map(split)) {
                let address = self.chip.decode(address);
                // The IMU's stamps are not needed, so a wrong one cannot pass for a wrap.
                if !matches!(address, Address::Other) {
                    *time = unwrapped_stamp(*time, stamp);
                }
                let t = *time as i64;
                match address {
                    Address::Event { x, y, brighter } => batch.events.push(Event { t, x, y, brighter }),
                    Address::Trigger { rising } => batch.triggers.push(Trigger { t, channel: 0, rising }),
                    Address::Read(read) if read.is_reset && position >= *frame_end => {
                        let place = Bookmark { position, state: [*time, 0, 0] };
                        let (readout, end) = self.frames.scan(place)?;
                        match readout {
                            Readout::Whole { exposure, is_rolling, brightest } => {
                                let (time, size) = (FrameTime::Exposure(exposure), self.chip.size);
                                let brightest = Some(brightest);
                                batch.frames.push(FrameEntry { time, size, colour: Colour::Grey, brightest, place });
                                *remarks |= if is_rolling { ROLLING } else { 0 };
                            }
                            Readout::Incomplete if *frame_end > 0 => *remarks += 1,
                            // A sound recording starts and stops in the middle of a frame.
                            Readout::Incomplete | Readout::Unfinished => {}
                        }
                        *frame_end = end;
                    }
                    Address::Read(_) | Address::Other => {}
                }
            }
            if words.len() < Batch::EVENTS {
                warn_of_frames(*remarks, &mut batch.warnings);
            }
            Ok(())
        })
    }

    fn frame(&mut self, place: Bookmark) -> Parsed<Image> {
        self.frames.image(place)
    }
}

fn warn_of_frames(remarks: u64, warnings: &mut Vec<String>) {
    if remarks & ROLLING != 0 {
        warnings.push("the shutter is rolling, so each frame's exposure is that of the middle of the picture".into());
    }
    if let count @ 1.. = remarks & !ROLLING {
        warnings.push(format!("frames or pieces of frames that do not cover the sensor were left out: {count}"));
    }
}

//! AEDAT 4, as iniVation's DV software writes it: a header, then packets that are compressed one by one.
//!
//! The data table that ends a file is not needed, so one that a crash left without it reads the same.

mod events;
mod flatbuffer;
mod frame;
mod header;

use std::path::Path;

use evsharp_core::Size;

use self::{
    events::{EVENTS, TRIGGERS, append_events, append_triggers},
    frame::{FRAMES, Frame},
    header::{Header, MAGIC},
};
use super::packets::{
    PacketFile,
    choice::{Named, choose},
    codec::Unpacker,
    cut_short, is_full, warn_once,
};
use crate::{
    Image, ReadOptions,
    error::Parsed,
    stream::{Batch, Bookmark, Description, Reader},
};

/// The number of a packet's stream, and its length.
const PACKET_HEAD: u64 = 8;
const ODD_PIXELS: &str = "its pixels are not grey, BGR or BGRA of 8 or 16 unsigned bits";

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let mut file = PacketFile::open(path)?;
    let header = Header::read(&mut file).map_err(|cause| format!("the AEDAT 4 header: {cause}"))?;
    file.end_at_index(header.first_packet, header.data_table);

    let of_kind = |kind: &'static str| header.streams.iter().filter(move |stream| stream.kind == kind);
    let names = |kind| Vec::from_iter(of_kind(kind).map(|stream| &stream.named));
    let choice = choose(&names(EVENTS), &names(FRAMES), options.stream.as_deref())?;
    let camera = choice.events.or(choice.frames).ok_or("it has no stream of events or frames")?;
    let stream = |named: Option<&Named>| {
        named.and_then(|named| header.streams.iter().find(|stream| std::ptr::eq(&stream.named, named)))
    };
    let (events, frames) = (stream(choice.events), stream(choice.frames));
    let triggers = of_kind(TRIGGERS).find(|stream| stream.named.is_from_camera_of(camera));
    Ok(Box::new(Aedat4 {
        description: Description {
            format: format!("AEDAT 4, {}", header.compression),
            sensor: events.and_then(|stream| stream.size),
            warnings: choice.warnings,
            ..Description::default()
        },
        events: events.map(|stream| stream.id),
        frames: frames.map(|stream| stream.id),
        triggers: triggers.map(|stream| stream.id),
        frame_sensor: frames.and_then(|stream| stream.size),
        header,
        file,
        unpacker: Unpacker::default(),
    }))
}

/// A bookmark is a packet's offset, and whether the two warnings about frames have been given.
struct Aedat4 {
    description: Description,
    /// The numbers of the chosen streams.
    events: Option<u32>,
    frames: Option<u32>,
    triggers: Option<u32>,
    frame_sensor: Option<Size>,
    header: Header,
    file: PacketFile,
    unpacker: Unpacker,
}

impl Aedat4 {
    /// Adds the packet at `place` to `batch`, and moves `place` past it. False if there is no whole packet.
    fn append_packet(&mut self, place: &mut Bookmark, batch: &mut Batch) -> Parsed<bool> {
        let (offset, sensor) = (place.position, self.frame_sensor);
        let Some((id, length)) = self.head(offset)? else {
            return if self.file.is_whole { Err("its length is not possible".into()) } else { Ok(false) };
        };
        if Some(id) == self.events {
            append_events(self.body(offset, length)?, &mut batch.events)?;
        } else if Some(id) == self.triggers {
            append_triggers(self.body(offset, length)?, &mut batch.triggers)?;
        } else if Some(id) == self.frames {
            let [told_of_region, told_of_pixels, _] = &mut place.state;
            if let Some(frame) = Frame::parse(self.body(offset, length)?, sensor)? {
                batch.frames.push(frame.entry(Bookmark { position: offset, ..Bookmark::default() }));
                if let Some(warning) = frame.region_warning() {
                    warn_once(told_of_region, batch, || warning);
                }
            } else {
                let warning = || format!("the frame at byte {offset} was passed over, with any like it: {ODD_PIXELS}");
                warn_once(told_of_pixels, batch, warning);
            }
        } else if self.header.streams.binary_search_by_key(&id, |stream| stream.id).is_err() {
            return Err(format!("its stream, {id}, is not in the header"));
        }
        place.position += PACKET_HEAD + length;
        Ok(true)
    }

    /// The stream and length of a packet that is whole. A power cut may leave zeros where the last ones should be.
    fn head(&mut self, offset: u64) -> Parsed<Option<(u32, u64)>> {
        let Some(room) = self.file.end.checked_sub(offset + PACKET_HEAD) else { return Ok(None) };
        let (id, length) = (self.file.u32_at(offset)?, self.file.u32_at(offset + 4)?.into());
        Ok((1..=room).contains(&length).then_some((id, length)))
    }

    fn body(&mut self, offset: u64, length: u64) -> Parsed<&[u8]> {
        let bytes = self.file.bytes(offset + PACKET_HEAD, length)?;
        self.header.codec.map_or(Ok(bytes), |codec| self.unpacker.unpack(codec, bytes))
    }
}

impl Reader for Aedat4 {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn read(&mut self, mut place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        place.position = place.position.max(self.header.first_packet);
        let start = place.position;
        while !(self.file.is_whole && place.position == self.file.end) {
            let offset = place.position;
            if is_full(batch, offset - start) || batch.triggers.len() >= Batch::EVENTS {
                return Ok(Some(place));
            }
            if !self
                .append_packet(&mut place, batch)
                .map_err(|cause| format!("the packet at byte {offset}: {cause}"))?
            {
                batch.warnings.push(cut_short(offset));
                break;
            }
        }
        Ok(None)
    }

    fn frame(&mut self, place: Bookmark) -> Parsed<Image> {
        let sensor = self.frame_sensor;
        let (_, length) = self.head(place.position)?.ok_or("the file has changed since it was opened")?;
        Ok(Frame::parse(self.body(place.position, length)?, sensor)?.ok_or(ODD_PIXELS)?.decode())
    }
}

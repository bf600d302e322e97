//! The container: records, some of which are chunks of more records.
//!
//! A chunk that is not compressed is read as if its records simply followed its header. That needs no length, which
//! the recorder only writes when it closes the chunk.

use std::{fmt, ops::Range, path::Path};

use super::wire::{Wire, field};
use crate::{
    error::{Parsed, quoted},
    formats::packets::{
        PacketFile,
        codec::{Codec, Unpacker},
    },
    limits::PACKET_BYTES,
};

pub(super) const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

/// Where a record starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    /// In the file: of the record, or of the compressed chunk that holds it.
    pub(super) offset: u64,
    /// In that chunk, once unpacked.
    pub(super) within: Option<u64>,
}

impl Place {
    pub(super) const FIRST: Self = Self::in_file(MAGIC.len() as u64);

    pub(super) const fn in_file(offset: u64) -> Self {
        Self { offset, within: None }
    }

    /// In the file or the chunk, whichever holds the record.
    fn start(self) -> u64 {
        self.within.unwrap_or(self.offset)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at byte {}", if self.within.is_some() { "the chunk" } else { "the record" }, self.offset)
    }
}

/// The numbers are those of connections.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Kind {
    BagHeader {
        index: u64,
        connections: u32,
    },
    Connection {
        id: u32,
        topic: String,
    },
    Message(u32),
    /// Its compression, and its length once unpacked.
    Chunk(Option<Codec>, u32),
    /// One follows a chunk for each connection that has messages in it.
    Index(u32),
    Other,
}

impl Kind {
    fn parse(header: &[u8]) -> Parsed<Self> {
        let field = |name| field(header, name);
        Ok(match field("op")?.bytes()? {
            [2] => Self::Message(field("conn")?.u32()?),
            [3] if field("encryptor").is_ok_and(|Wire(name)| !name.is_empty() && !name.ends_with(b"NoEncryptor")) => {
                return Err("the bag is encrypted; `rosbag decrypt` undoes that".into());
            }
            [3] => Self::BagHeader {
                index: u64::from_le_bytes(field("index_pos")?.bytes()?),
                connections: field("conn_count")?.u32()?,
            },
            [4] => Self::Index(field("conn")?.u32()?),
            [5] => {
                let codec = match field("compression")?.0 {
                    b"none" => None,
                    b"bz2" => Some(Codec::Bzip2),
                    b"lz4" => Some(Codec::Lz4),
                    other => return Err(format!("the compression {} is unknown", quoted(other))),
                };
                Self::Chunk(codec, field("size")?.u32()?)
            }
            [6] => Self::Other,
            [7] => {
                let topic = String::from_utf8_lossy(field("topic")?.0).into();
                Self::Connection { id: field("conn")?.u32()?, topic }
            }
            [other] => return Err(format!("its type, {other}, is unknown")),
        })
    }
}

pub(super) struct Record {
    pub(super) kind: Kind,
    pub(super) place: Place,
    /// In the file or the chunk, whichever holds the record.
    pub(super) data: Range<u64>,
    /// After a chunk comes its first record.
    pub(super) next: Place,
}

pub(super) struct Records {
    pub(super) file: PacketFile,
    unpacker: Unpacker,
    /// The offset of the chunk in `unpacker`, and where it ends unless it was cut short.
    unpacked: Option<(u64, Option<u64>)>,
}

impl Records {
    pub(super) fn open(path: &Path) -> Parsed<Self> {
        Ok(Self { file: PacketFile::open(path)?, unpacker: Unpacker::default(), unpacked: None })
    }

    /// The record at `place`, or none where the messages end or were cut short.
    pub(super) fn at(&mut self, place: Place) -> Parsed<Option<Record>> {
        self.find(place).map_err(|cause| format!("{place}: {cause}"))
    }

    /// The data of the record that [`Self::at`] gave last.
    pub(super) fn data(&mut self, record: &Record) -> Parsed<&[u8]> {
        self.bytes(record.place, record.data.clone())
    }

    fn find(&mut self, place: Place) -> Parsed<Option<Record>> {
        let (end, is_whole) = if let Some(within) = place.within {
            let (after, end) = (self.unpack(place.offset)?, self.unpacker.bytes.len() as u64);
            if let Some(after) = after.filter(|_| within == end) {
                return Ok(Some(Record { kind: Kind::Other, place, data: end..end, next: Place::in_file(after) }));
            }
            (end, after.is_some())
        } else {
            (self.file.end, self.file.is_whole)
        };
        match self.parse(place, end)? {
            None if is_whole && place.start() != end => Err("a length in it is not possible".into()),
            record => Ok(record),
        }
    }

    /// None unless the record lies before `end`. Only a chunk may pass it, since some of its records can be whole.
    fn parse(&mut self, place: Place, end: u64) -> Parsed<Option<Record>> {
        // A power cut may leave zeros where the last records should be.
        let header = self.counted(place, place.start(), end)?.filter(|header| !header.is_empty() && header.end <= end);
        let Some(header) = header else { return Ok(None) };
        let kind = Kind::parse(self.bytes(place, header.clone())?)?;
        let Some(data) = self.counted(place, header.end, end)? else { return Ok(None) };
        let next = match (&kind, place.within) {
            (Kind::Chunk(..), Some(_)) => return Err("it holds another chunk".into()),
            (Kind::Chunk(None, _), None) => Place::in_file(data.start),
            (Kind::Chunk(Some(_), _), None) => Place { within: Some(0), ..place },
            _ if data.end > end => return Ok(None),
            (_, Some(_)) => Place { within: Some(data.end), ..place },
            (_, None) => Place::in_file(data.end),
        };
        Ok(Some(Record { kind, place, data, next }))
    }

    /// The bytes that the length at `start` counts.
    fn counted(&mut self, place: Place, start: u64, end: u64) -> Parsed<Option<Range<u64>>> {
        let first = start + 4;
        if first > end {
            return Ok(None);
        }
        Ok(Some(first..first + u64::from(Wire(self.bytes(place, start..first)?).u32()?)))
    }

    fn bytes(&mut self, place: Place, range: Range<u64>) -> Parsed<&[u8]> {
        match place.within {
            Some(_) => Ok(&self.unpacker.bytes[range.start as usize..range.end as usize]),
            None => self.file.bytes(range.start, range.end - range.start),
        }
    }

    /// Unpacks the chunk at `offset`, and gives where it ends unless it was cut short.
    fn unpack(&mut self, offset: u64) -> Parsed<Option<u64>> {
        if let Some((_, after)) = self.unpacked.take().filter(|&(latest, _)| latest == offset) {
            self.unpacked = Some((offset, after));
            return Ok(after);
        }
        let end = self.file.end;
        let Some(Record { kind: Kind::Chunk(Some(codec), size), data, .. }) =
            self.parse(Place::in_file(offset), end)?
        else {
            return Err("the file has changed since it was opened".into());
        };
        let after = Some(data.end).filter(|&after| !data.is_empty() && after <= end);
        if after.is_none() && self.file.is_whole {
            return Err("its length is not possible".into());
        }
        let length = after.unwrap_or(end.min(data.start + PACKET_BYTES as u64)) - data.start;
        let outcome = self.unpacker.unpack(codec, self.file.bytes(data.start, length)?);
        // A chunk that was cut short is bound to fail, but the blocks before the cut come out first.
        if after.is_some() && outcome?.len() != size as usize {
            return Err(format!("it does not unpack to the {size} bytes that it states"));
        }
        self.unpacked = Some((offset, after));
        Ok(after)
    }
}

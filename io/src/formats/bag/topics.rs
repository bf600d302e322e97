//! The topics of a bag, from its index or else from its chunks.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    records::{Kind, Place, Record, Records},
    wire::field,
};
use crate::{error::Parsed, formats::packets::choice::Named, limits::HEADER_BYTES};

/// The checksum of the layout of `dvs_msgs/EventArray`, which other drivers have copied under their own names.
const EVENT_ARRAY_MD5: &[u8] = b"5e8beee5a6c107e504c2e78903c224b8";

/// What a topic's messages hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    Events,
    Image,
    CompressedImage,
    Other,
}

#[derive(Clone)]
pub(super) struct Topic {
    pub(super) named: Named,
    pub(super) content: Content,
    /// The name of the type of its messages.
    pub(super) kind: String,
    /// One for each publisher.
    pub(super) connections: BTreeSet<u32>,
}

impl Topic {
    pub(super) fn has(&self, record: &Record) -> bool {
        matches!(record.kind, Kind::Message(id) if self.connections.contains(&id))
    }
}

/// The topics by name, so that left comes before right. It also finds where the messages end.
pub(super) fn read(records: &mut Records) -> Parsed<Vec<Topic>> {
    let Some(Record { kind: Kind::BagHeader { index, connections }, next, .. }) = records.at(Place::FIRST)? else {
        return Err("the bag's header is damaged or cut short".into());
    };
    let has_index = (next.offset..records.file.end).contains(&index);
    // The chunks repeat all that is needed of the index, so damage to it loses nothing.
    let listed = has_index.then(|| Found::from(records, Place::in_file(index)).ok()).flatten();
    records.file.end_at_index(next.offset, index);
    let found = match listed.filter(|found| found.ids.len() == connections as usize) {
        Some(found) => found,
        None => Found::from(records, next)?,
    };
    Ok(found.topics.into_values().collect())
}

#[derive(Default)]
struct Found {
    topics: BTreeMap<(String, Content), Topic>,
    ids: BTreeSet<u32>,
    /// About how much memory they take.
    bytes: usize,
}

impl Found {
    /// The connections from `place` on.
    fn from(records: &mut Records, mut place: Place) -> Parsed<Self> {
        let mut found = Self::default();
        while let Some(record) = records.at(place)? {
            place = match &record.kind {
                Kind::Connection { id, topic } if !found.ids.contains(id) => {
                    let added = records.data(&record).and_then(|fields| found.add(*id, topic, fields));
                    added.map_err(|cause| format!("{place}: {cause}"))?;
                    record.next
                }
                Kind::Chunk(..) if !record.data.is_empty() => {
                    found.skip(records, record.data.end).unwrap_or(record.next)
                }
                _ => record.next,
            };
        }
        Ok(found)
    }

    /// The next chunk, if the index records between show that the one that ends at `offset` has no new connection.
    fn skip(&self, records: &mut Records, offset: u64) -> Option<Place> {
        let mut place = Place::in_file(offset);
        loop {
            let record = records.at(place).ok()??;
            match record.kind {
                Kind::Index(id) if self.ids.contains(&id) => place = record.next,
                Kind::Chunk(..) if place.offset > offset => return Some(place),
                _ => return None,
            }
        }
    }

    fn add(&mut self, id: u32, name: &str, fields: &[u8]) -> Parsed<()> {
        let kind = String::from_utf8_lossy(field(fields, "type")?.0);
        self.bytes += size_of::<Topic>() + name.len() + kind.len();
        if self.bytes > HEADER_BYTES {
            return Err(format!("the list of topics takes more than the limit of {HEADER_BYTES} bytes"));
        }
        let content = match &*kind {
            "sensor_msgs/Image" => Content::Image,
            "sensor_msgs/CompressedImage" => Content::CompressedImage,
            "dvs_msgs/EventArray" | "prophesee_event_msgs/EventArray" => Content::Events,
            _ if field(fields, "md5sum").is_ok_and(|sum| sum.0 == EVENT_ARRAY_MD5) => Content::Events,
            _ => Content::Other,
        };
        let named = Named { name: name.into(), camera: name[..name.rfind('/').map_or(0, |slash| slash + 1)].into() };
        let topic = Topic { named, content, kind: kind.into(), connections: BTreeSet::new() };
        self.topics.entry((name.into(), content)).or_insert(topic).connections.insert(id);
        self.ids.insert(id);
        Ok(())
    }
}

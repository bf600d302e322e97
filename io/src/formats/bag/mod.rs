//! ROS 1 bags of format 2.0, read in the file's order, so that one without its index reads the same.

mod events;
mod images;
mod records;
mod topics;
mod wire;

use std::path::Path;

use evsharp_core::Size;

use self::{
    events::EventArray,
    records::{Kind, MAGIC, Place, Record, Records},
    topics::{Content, Topic},
};
use super::packets::{choice::choose, cut_short, is_full, warn_once};
use crate::{
    Image, ReadOptions,
    error::{Parsed, quoted},
    stream::{Batch, Bookmark, Description, Reader},
};

const FROM_ROS_2: &str =
    "convert it to a ROS 1 bag with `rosbags-convert --src THE_BAG --dst NEW.bag` (pip install rosbags)";

/// How other kinds of bag start, what they are, and what to do about it.
const OTHER_BAGS: [(&[u8], &str, &str); 3] = [
    (b"\x89MCAP", "an MCAP file, as ROS 2 writes", FROM_ROS_2),
    (b"SQLite format 3\0", "an SQLite file, as ROS 2 writes", FROM_ROS_2),
    (b"#ROSRECORD V1", "a bag of format 1", "bring it up to format 2.0 with `rosbag fix`"),
];

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || OTHER_BAGS.iter().any(|(magic, ..)| start.starts_with(magic))
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let mut records = Records::open(path)?;
    let start = records.file.bytes(0, records.file.end.min(16))?;
    if let Some((_, what, advice)) = OTHER_BAGS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return Err(format!("it is {what}; {advice}"));
    }
    let topics = topics::read(&mut records)?;
    let names = |contents: &[Content]| {
        Vec::from_iter(topics.iter().filter(|topic| contents.contains(&topic.content)).map(|topic| &topic.named))
    };
    let images = names(&[Content::Image, Content::CompressedImage]);
    let mut choice = choose(&names(&[Content::Events]), &images, options.stream.as_deref())?;
    if choice.events.is_none() {
        let strange = topics.iter().filter(|topic| topic.content == Content::Other && topic.kind.contains("Event"));
        let kinds = strange.take(1).map(|topic| quoted(topic.kind.as_bytes()));
        choice.warnings.extend(kinds.map(|kind| format!("messages of type {kind} cannot be read as events")));
        if choice.frames.is_none() {
            choice.warnings.insert(0, "it has no topic of dvs_msgs/EventArray or of images".into());
            return Err(choice.warnings.join("; "));
        }
    }
    let [events, images] = [choice.events, choice.frames]
        .map(|named| named.and_then(|named| topics.iter().find(|topic| std::ptr::eq(&topic.named, named))).cloned());
    let sensor = events.as_ref().map_or(Ok(None), |topic| sensor(&mut records, topic))?;
    let description =
        Description { format: "ROS 1 bag".into(), sensor, warnings: choice.warnings, ..Description::default() };
    Ok(Box::new(Bag { description, records, events, images }))
}

/// The size that the topic's first message states.
fn sensor(records: &mut Records, topic: &Topic) -> Parsed<Option<Size>> {
    let mut place = Place::FIRST;
    while let Some(record) = records.at(place)? {
        if topic.has(&record) {
            let sensor = records.data(&record).and_then(|message| EventArray::parse(message)?.sensor());
            return sensor.map_err(|cause| format!("{place}: {cause}"));
        }
        place = record.next;
    }
    Ok(None)
}

struct Bag {
    description: Description,
    records: Records,
    events: Option<Topic>,
    images: Option<Topic>,
}

impl Bag {
    fn append_message(&mut self, record: &Record, warned: &mut u64, batch: &mut Batch) -> Parsed<()> {
        if self.events.as_ref().is_some_and(|topic| topic.has(record)) {
            batch.events.extend(EventArray::parse(self.records.data(record)?)?.events());
        } else if let Some(topic) = self.images.as_ref().filter(|topic| topic.has(record)) {
            match images::entry(topic.content, self.records.data(record)?, bookmark(record.place, 0)) {
                Ok(entry) => batch.frames.push(entry),
                Err(cause) => warn_once(warned, batch, || {
                    let (name, place) = (quoted(topic.named.name.as_bytes()), record.place);
                    format!("an image of {name} in {place} was passed over, with any like it: {cause}")
                }),
            }
        }
        Ok(())
    }
}

impl Reader for Bag {
    fn description(&self) -> &Description {
        &self.description
    }

    fn read(&mut self, start: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        let (mut place, mut warned, mut bytes) = (place_of(start), start.state[2], 0);
        while let Some(record) = self.records.at(place)? {
            self.append_message(&record, &mut warned, batch).map_err(|cause| format!("{place}: {cause}"))?;
            place = record.next;
            if let Kind::Message(_) = record.kind {
                bytes += record.data.end - record.data.start;
            }
            if is_full(batch, bytes) {
                return Ok(Some(bookmark(place, warned)));
            }
        }
        if !self.records.file.is_whole {
            batch.warnings.push(cut_short(place.offset));
        }
        Ok(None)
    }

    fn frame(&mut self, place: Bookmark) -> Parsed<Image> {
        let place = place_of(place);
        let (record, topic) = self.records.at(place)?.zip(self.images.as_ref()).ok_or("it has no such image")?;
        let image = self.records.data(&record).and_then(|message| images::decode(topic.content, message));
        image.map_err(|cause| format!("the image in {place}: {cause}"))
    }
}

/// `warned` is whether the warning about images has been given.
fn bookmark(place: Place, warned: u64) -> Bookmark {
    Bookmark { position: place.offset, state: [place.within.is_some().into(), place.within.unwrap_or(0), warned] }
}

fn place_of(Bookmark { position, state: [is_within, within, _] }: Bookmark) -> Place {
    Place { offset: position.max(Place::FIRST.offset), within: (is_within != 0).then_some(within) }
}

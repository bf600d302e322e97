//! TensorBoard's event records: the few fields of its `Event` message that scalars and images need.
//!
//! The crates that write them need `protoc`, or cannot go on from the middle of a file.

use std::time::SystemTime;

use evsharp::Size;
use prost::Message;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    scalar: Option<f32>,
    #[prost(message, optional, tag = "4")]
    image: Option<Image>,
}

#[derive(Message)]
struct Image {
    #[prost(uint64, tag = "1")]
    height: u64,
    #[prost(uint64, tag = "2")]
    width: u64,
    #[prost(bytes = "vec", tag = "4")]
    png: Vec<u8>,
}

/// The record that a file starts with.
pub(super) fn header() -> Vec<u8> {
    record(Event { file_version: Some("brain.Event:2".into()), ..Event::default() })
}

pub(super) fn scalars<'a>(step: u64, scalars: impl IntoIterator<Item = (&'a str, f32)>) -> Vec<u8> {
    let value = |(tag, scalar): (&str, f32)| Value { tag: tag.into(), scalar: Some(scalar), image: None };
    summary(step, scalars.into_iter().map(value).collect())
}

pub(super) fn image(step: u64, tag: &str, size: Size, png: Vec<u8>) -> Vec<u8> {
    let image = Image { height: size.height as u64, width: size.width as u64, png };
    summary(step, vec![Value { tag: tag.into(), scalar: None, image: Some(image) }])
}

fn summary(step: u64, values: Vec<Value>) -> Vec<u8> {
    record(Event { step, summary: Some(Summary { values }), ..Event::default() })
}

/// A TFRecord: the length and the message, each followed by its masked checksum.
fn record(event: Event) -> Vec<u8> {
    let wall_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let message = Event { wall_time, ..event }.encode_to_vec();
    let length = (message.len() as u64).to_le_bytes();
    let checksum = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    [&length[..], &checksum(&length), &message, &checksum(&message)].concat()
}

//! What the fixtures of AEDAT 4 files and of bags both hold.

use std::ops::Range;

use evsharp_core::Event;
use evsharp_io::{Pixels, ReadOptions, Result};

use super::{Contents, read_with};

pub const EPOCH: i64 = 1_700_000_000_000_000;

pub fn events(numbers: Range<i64>) -> Vec<Event> {
    numbers.map(|n| Event { t: EPOCH + 10 * n, x: n as u16 % 6, y: n as u16 % 4, brighter: n % 3 == 0 }).collect()
}

/// The `kept` channels of 24 pixels whose values count up from 0.
fn ramp(channels: u8, kept: &[u8]) -> impl Iterator<Item = u8> {
    (0..24).flat_map(move |pixel| kept.iter().map(move |channel| pixel * channels + channel))
}

pub fn narrow(channels: u8, kept: &[u8]) -> Pixels {
    Pixels::U8(ramp(channels, kept).collect())
}

pub fn wide(channels: u8, kept: &[u8]) -> Pixels {
    Pixels::U16(ramp(channels, kept).map(|value| u16::from(value) * 10).collect())
}

pub fn read_stream(bytes: &[u8], stream: &str) -> Result<Contents> {
    read_with(bytes, &ReadOptions { stream: Some(stream.into()), ..ReadOptions::default() })
}

pub fn find(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|window| window == part).unwrap()
}

/// Asserts that there is one warning, and that it holds all of `parts`.
#[track_caller]
pub fn assert_one(warnings: &[String], parts: &[&str]) {
    assert!(matches!(warnings, [warning] if parts.iter().all(|part| warning.contains(part))), "{warnings:?}");
}

//! The crate as its users see it: files in, values or one clear message out.

mod arrays;
mod checkpoints;
mod clip;
mod formats;
mod images;
mod new_samples;
mod real;
mod rigs;
mod samples;
mod sensors;
mod streaming;
mod tables;
mod times;
mod videos;
mod zips;

use std::fmt::Debug;

/// Asserts that `result` is an error of one line that holds all of `parts`.
#[track_caller]
fn assert_refused<T: Debug>(result: evsharp_io::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(!message.contains('\n') && parts.iter().all(|part| message.contains(part)), "{message}");
}

#[track_caller]
fn assert_warned(warnings: &[String], part: &str) {
    assert!(warnings.iter().any(|warning| warning.contains(part)), "{warnings:?}");
}

fn all_events(recording: &evsharp_io::Recording) -> Vec<evsharp_core::Event> {
    recording.events.all().unwrap().into_owned()
}

/// Every prefix of `bytes`, then `bytes` with each one in turn changed in each of a few ways.
fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let changed = (0..bytes.len()).flat_map(move |index| {
        [0x01, 0x10, 0xff].map(|bits| {
            let mut copy = bytes.to_vec();
            copy[index] ^= bits;
            copy
        })
    });
    (0..bytes.len()).map(|length| bytes[..length].to_vec()).chain(changed)
}

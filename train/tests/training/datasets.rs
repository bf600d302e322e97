//! Pairs from files.

use std::fs;

use evsharp::{ChannelOrder, Event, Span};
use evsharp_io::NewSample;
use evsharp_train::{
    Result,
    data::{Batch, Batches, Dataset, Source},
};
use tempfile::TempDir;

use crate::{assert_refused, image, square};

const FILES: usize = 6;

/// File `n` is flat, at the level `n + 2` of 255.
fn written() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("train")).unwrap();
    let events =
        Vec::from_iter((0..64).map(|at| Event { t: 30 * i64::from(at), x: at % 8, y: at / 8, brighter: true }));
    for number in 0..FILES {
        let flat = image(square(8), vec![(number + 2) as f32 / 255.0; 64]);
        let sample = NewSample {
            frames: &[flat.clone(), flat.clone()],
            exposures: [Span::new(0, 1000), Span::new(1000, 2000)],
            sensor: square(8),
            events: &events,
            sharp: &[(flat, 500)],
        };
        sample.write(folder.path().join(format!("train/{number}.npz"))).unwrap();
    }
    folder
}

fn open(folder: &TempDir, with_sharp: bool, cache_bytes: u64) -> Dataset {
    Dataset::open(folder.path(), with_sharp, folder.path(), cache_bytes).unwrap()
}

fn pass(source: &Dataset, number: u64) -> Result<Batch> {
    let crop = source.geometry().crop(square(5));
    Batches { source, seed: 0, size: FILES, crop, channel_order: ChannelOrder::Bgr, supervised: false, retimed: false }
        .get(number)
}

#[test]
fn each_pass_takes_every_file_once_in_a_new_order() {
    let folder = written();
    let dataset = open(&folder, false, u64::MAX);
    let mut orders = [0, 1].map(|number| {
        Vec::from_iter(
            pass(&dataset, number).unwrap().examples.iter().map(|example| (example.blur[0] * 255.0).round() as u8),
        )
    });
    assert_ne!(orders[0], orders[1]);
    orders.iter_mut().for_each(|order| order.sort());
    assert_eq!(orders, [[2, 3, 4, 5, 6, 7]; 2]);
}

#[test]
fn a_file_is_decoded_once_if_there_is_room_and_gives_the_same_crops_if_not() {
    let folder = written();
    let [roomy, cramped] = [u64::MAX, 0].map(|room| open(&folder, false, room));
    let expected = pass(&cramped, 1).unwrap();
    pass(&roomy, 0).unwrap();
    fs::write(folder.path().join("train/3.npz"), "gone").unwrap();
    assert_eq!(pass(&roomy, 1).unwrap(), expected);
    assert_refused(pass(&cramped, 1), "3.npz: this is not");
}

#[test]
fn sharp_frames_are_read_only_when_asked_for() {
    let folder = written();
    let path = folder.path().join("train/0.npz");
    let mut bytes = fs::read(&path).unwrap();
    let name = b"sharp_imgs.npy";
    let data = bytes.windows(name.len()).position(|window| window == name).unwrap() + name.len();
    bytes[data..][..32].fill(0xff);
    fs::write(path, bytes).unwrap();
    assert!(pass(&open(&folder, false, 0), 0).is_ok());
    assert_refused(pass(&open(&folder, true, 0), 0), "key sharp_imgs");
}

#[test]
fn the_fingerprint_follows_the_contents_and_not_the_place() {
    let [here, there] = [written(), written()];
    assert_eq!(open(&here, false, 0).fingerprint(), open(&there, false, 0).fingerprint());
    fs::copy(here.path().join("train/4.npz"), there.path().join("train/5.npz")).unwrap();
    assert_ne!(open(&here, false, 0).fingerprint(), open(&there, false, 0).fingerprint());
}

//! Events in NumPy files, which `fixtures/numpy/arrays.py` wrote.

use std::fs;

use evsharp_core::Event;
use evsharp_io::{ReadOptions, Result, Stamp};

use crate::{
    assert_refused, assert_warned,
    clip::{self, Clip, EXPOSURES, FRAMES, Opened, SIZE},
    formats::{fixture, survives_damage},
};

const READABLE: [&str; 7] =
    ["matrix.npy", "fortran.npy", "transposed.npy", "records.npy", "records.npz", "columns.npz", "columns_ns.npz"];

fn expected() -> Vec<Event> {
    (0..50).map(|n| Event { t: 900 * i64::from(n) + 1, x: n * 7 % 48, y: n * 5 % 32, brighter: n % 3 == 0 }).collect()
}

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("numpy/{name}"))
}

/// The file is called `events.csv`, so only its content tells its format.
fn open(bytes: &[u8], columns: Option<&str>) -> Result<Opened> {
    let options = ReadOptions {
        sensor: Some(SIZE),
        columns: columns.map(|order| order.parse().unwrap()),
        ..ReadOptions::default()
    };
    Clip::new().open_with(FRAMES, bytes, &options)
}

#[test]
fn every_layout_gives_the_same_events() {
    for name in READABLE {
        assert_eq!(open(&file(name), None).unwrap().events, expected(), "{name}");
    }
    assert_eq!(open(&file("xytp_seconds.npy"), Some("x,y,t,p")).unwrap().events, expected());
}

#[test]
fn doubtful_arrays_are_refused() {
    assert_refused(open(&file("xytp_seconds.npy"), None), &["--columns"]);
    assert_refused(open(&file("ragged.npz"), None), &["different lengths"]);
    assert_refused(open(&fixture("numpy2_plain.npz"), None), &["key events", "pickled"]);
}

#[test]
fn everything_before_a_cut_is_read() {
    let bytes = file("records.npy");
    let cut = open(&bytes[..bytes.len() - 20], None).unwrap();
    assert_eq!(cut.events, expected()[..48]);
    assert_warned(&cut.warnings, "cut short after 48 of its 50 events");
}

#[test]
fn a_time_lens_folder_is_read_once_its_exposure_is_given() {
    let clip = Clip::new();
    let path = |name: &str| clip.0.path().join("lens").join(name);
    ["images", "events"].into_iter().for_each(|folder| fs::create_dir_all(path(folder)).unwrap());
    // 10 follows 9.
    clip.paint("lens/images/9.png", |_, _| 9);
    clip.paint("lens/images/10.png", |_, _| 10);
    fs::write(path("images/timestamp.txt"), "10000\n35000\n").unwrap();
    fs::write(path("events/9.npz"), file("columns.npz")).unwrap();
    fs::write(path("events/10.npz"), file("records.npz")).unwrap();

    assert_refused(clip::open(&path(""), &ReadOptions::default()), &["timestamp.txt", "--exposure", "--stamp"]);
    let options = ReadOptions { exposure: Some(20_000), stamp: Some(Stamp::Middle), ..ReadOptions::default() };
    let opened = clip::open(&path(""), &options).unwrap();
    assert_eq!(opened.events, Vec::from_iter(expected().into_iter().flat_map(|event| [event; 2])));
    assert_eq!((&opened.exposures[..], opened.frame(1).unwrap().to_floats()[0]), (&EXPOSURES[..], 10.0 / 255.0));
}

#[test]
fn damage_never_panics() {
    READABLE.into_iter().for_each(|name| survives_damage(&file(name)));
}

//! AEDAT 2.0. The addresses follow jAER's definitions.

use evsharp_core::{Size, Span};
use evsharp_io::{Pixels, ReadOptions, stream::FrameTime};

use super::{
    Contents,
    prophesee::{event, file, trigger},
    read, read_with, survives_damage,
};
use crate::assert_refused;

/// An address and a time stamp.
type Word = (u32, u32);

const IMU: u32 = 0x9efd_fc00;

fn aedat(chip: &str, words: &[Word]) -> Vec<u8> {
    let chip = if chip.is_empty() { String::new() } else { format!("# AEChip: eu.seebetter.ini.chips.{chip}\r\n") };
    let words = words.iter().flat_map(|&(address, stamp)| [address, stamp]).map(u32::to_be_bytes);
    file(&format!("#!AER-DAT2.0\r\n#\r\n{chip}"), words)
}

fn davis_event(x: u32, y: u32, brighter: bool) -> u32 {
    y << 22 | x << 12 | u32::from(brighter) << 11
}

/// What the upright picture has at a place.
fn picture(x: usize, y: usize) -> u16 {
    (x + 2 * y) as u16 % 800
}

/// The reset or signal reads of one column, whose reset levels differ from pixel to pixel.
fn column(size: Size, x: usize, is_signal: bool, stamp: u32) -> impl Iterator<Item = Word> {
    (0..size.height).map(move |row| {
        let level = 1023 - (x + row) as u16 % 50 - u16::from(is_signal) * picture(x, size.height - 1 - row);
        (1 << 31 | (row as u32) << 22 | (x as u32) << 12 | u32::from(is_signal) << 10 | u32::from(level), stamp)
    })
}

/// A column takes a microsecond, and the shutter is open for 1000 from `start`.
fn global_frame(size: Size, start: u32) -> Vec<Word> {
    let pass = |is_signal, first: u32| {
        (0..size.width).flat_map(move |x| column(size, x, is_signal, first.wrapping_add(x as u32)))
    };
    pass(false, start - (size.width as u32 - 1)).chain(pass(true, start.wrapping_add(1000))).collect()
}

/// A column takes 10 microseconds, and is exposed for 25.
fn rolling_frame(size: Size, start: u32) -> Vec<Word> {
    let reads = |x: usize| {
        column(size, x, false, start + 10 * x as u32).chain(column(size, x, true, start + 10 * x as u32 + 25))
    };
    let mut words = Vec::from_iter((0..size.width).flat_map(reads));
    words.sort_by_key(|&(_, stamp)| stamp);
    words
}

const SMALL: Size = Size::new(7, 4);

fn read_small(words: &[Word]) -> Contents {
    read_with(&aedat("", words), &ReadOptions { sensor: Some(SMALL), ..ReadOptions::default() }).unwrap()
}

#[track_caller]
fn assert_frames(contents: &Contents, size: Size, exposures: &[(i64, i64)]) {
    let values = Vec::from_iter((0..size.area()).map(|index| picture(index % size.width, index / size.width)));
    let expected = exposures.iter().map(|&(start, end)| FrameTime::Exposure(Span::new(start, end)));
    assert_eq!(Vec::from_iter(contents.all.frames.iter().map(|frame| frame.time)), Vec::from_iter(expected));
    assert!(contents.all.frames.iter().all(|frame| frame.brightest == values.iter().max().copied()));
    assert!(contents.images.iter().all(|image| image.pixels == Pixels::U16(values.clone())));
}

#[test]
fn davis_events_come_out_upright() {
    for (chip, width, height) in [("DAVIS240C", 240, 180), ("Davis346red", 346, 260), ("Davis640", 640, 480)] {
        // The first address starts with "#" and a line feed.
        let words = [(davis_event(160, 140, true), 5), (IMU, 0x9000_0000), (davis_event(0, 0, false), 4)];
        let contents = read(&aedat(chip, &words)).unwrap();
        assert_eq!(contents.description.format, format!("AEDAT 2.0, {chip}"));
        assert_eq!(contents.description.sensor, Some(Size::new(width.into(), height.into())));
        assert_eq!(
            contents.all.events,
            [event(5, width - 161, height - 141, true), event(4, width - 1, height - 1, false)]
        );
        assert!(contents.all.warnings.is_empty() && contents.description.warnings.is_empty());
    }
    assert!(read(&aedat("Davis346redColor", &[])).unwrap().description.warnings[0].contains("mosaic"));
}

#[test]
fn dvs128_has_its_own_addresses_and_inverts_the_polarity() {
    let words = [(0x7f00 | 3 << 1, 1), (0x8000, 2), (0x0201, 3)];
    let options = ReadOptions { sensor: Some(Size::new(128, 128)), ..ReadOptions::default() };
    for contents in [read(&aedat("DVS128", &words)), read_with(&aedat("", &words), &options)] {
        let all = contents.unwrap().all;
        assert_eq!(all.events, [event(1, 124, 0, true), event(3, 127, 125, false)]);
        assert_eq!(all.triggers, [trigger(2, 0, true)]);
    }
    survives_damage(&aedat("DVS128", &words));
}

#[test]
fn events_and_triggers_go_on_across_both_the_signed_and_the_unsigned_wrap() {
    let words = [(0, 0x7fff_ffff), (0, 0x8000_0000), (0x403, u32::MAX), (0x402, 1), (0, u32::MAX), (0x404, 2), (0, 3)];
    let all = read_small(&words).all;
    let wrap = 1 << 32;
    assert_eq!(all.events, [wrap / 2 - 1, wrap / 2, wrap - 1, wrap + 3].map(|t| event(t, 6, 3, false)));
    assert_eq!(all.triggers, [trigger(wrap - 1, 0, true), trigger(wrap + 1, 0, false), trigger(wrap + 2, 0, true)]);
}

#[test]
fn frames_span_batches_and_the_wrap_among_events() {
    let size = Size::new(240, 180);
    let reads = [global_frame(size, u32::MAX - 499), global_frame(size, 9000)].concat();
    let mixed = reads.chunks(100).flat_map(|chunk| [&[(IMU, chunk[0].1), (0, chunk[0].1)], chunk].concat());
    let contents = read(&aedat("DAVIS240C", &Vec::from_iter(mixed))).unwrap();
    let wrap = 1 << 32;
    assert_frames(&contents, size, &[(wrap - 500, wrap + 500), (wrap + 9000, wrap + 10_000)]);
    assert_eq!((contents.all.events.len(), contents.all.warnings.len()), (reads.len() / 100, 0));
}

#[test]
fn a_recording_may_start_and_stop_anywhere_in_a_frame() {
    for kept in 1..2 * SMALL.area() {
        let trimmed = |frame: fn(Size, u32) -> Vec<Word>| {
            read_small(&[&frame(SMALL, 100)[kept..], &frame(SMALL, 2000), &frame(SMALL, 4000)[..kept]].concat())
        };
        let (global, rolling) = (trimmed(global_frame), trimmed(rolling_frame));
        assert_frames(&global, SMALL, &[(2000, 3000)]);
        assert_frames(&rolling, SMALL, &[(2030, 2055)]);
        assert!(global.all.warnings.is_empty());
        assert!(matches!(&rolling.all.warnings[..], [warning] if warning.contains("rolling")));
    }
}

#[test]
fn a_frame_that_lost_a_read_is_left_out_and_counted() {
    for lost in [0, 9, SMALL.area() + 9, 2 * SMALL.area() - 1] {
        let mut words = [100, 2000, 4000].map(|start| global_frame(SMALL, start)).concat();
        words.remove(2 * SMALL.area() + lost);
        let contents = read_small(&words);
        assert_frames(&contents, SMALL, &[(100, 1100), (4000, 5000)]);
        assert!(matches!(&contents.all.warnings[..], [warning] if warning.ends_with("left out: 1")));
    }
}

#[test]
fn a_cut_or_damaged_file_is_read_as_far_as_it_goes() {
    let bytes = aedat("DAVIS240C", &[(0, 1), (0, 2)]);
    let all = read(&bytes[..bytes.len() - 3]).unwrap().all;
    assert_eq!(all.events, [event(1, 239, 179, false)]);
    assert!(matches!(&all.warnings[..], [warning] if warning.contains(&format!("byte {},", bytes.len() - 8))));
    survives_damage(&aedat("DAVIS240C", &[global_frame(SMALL, 100), rolling_frame(SMALL, 2000)].concat()));
}

#[test]
fn other_versions_and_chips_are_refused() {
    assert_refused(read(b"#!AER-DAT1.0\r\n\0\0\0\0\0\0"), &["version is \"1.0\"", "only 2.0 and 4"]);
    assert_refused(read(b"#!AER-DAT3.1\r\n#!END-HEADER\r\n"), &["version is \"3.1\""]);
    assert_refused(read(&aedat("CochleaAMS1c", &[])), &["\"CochleaAMS1c\" is unknown", "--sensor"]);
    assert_refused(read(&aedat("", &[])), &["names no chip", "--sensor"]);
    let options = ReadOptions { sensor: Some(Size::new(1280, 720)), ..ReadOptions::default() };
    assert_refused(read_with(&aedat("", &[]), &options), &["1024x512"]);
}

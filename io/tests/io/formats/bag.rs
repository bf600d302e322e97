//! ROS 1 bags that rosbags wrote.

use std::ops::Range;

use evsharp_core::Size;
use evsharp_io::{Pixels, stream::FrameTime};

use super::{
    fixture,
    packets::{EPOCH, assert_one, events, find, narrow, read_stream, wide},
    read, survives_damage,
};
use crate::assert_refused;

const COMPRESSIONS: [&str; 3] = ["plain", "bz2", "lz4"];

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("bag/{name}.bag"))
}

/// Where each chunk starts, and where its data lies.
fn chunks(bytes: &[u8]) -> Vec<(usize, Range<usize>)> {
    let after = |start: usize| start + 4 + u32::from_le_bytes(*bytes[start..].first_chunk().unwrap()) as usize;
    let record = |start: usize| (start < bytes.len()).then(|| (start, after(start) + 4..after(after(start))));
    let records = std::iter::successors(record(13), |(_, data)| record(data.end));
    records.filter(|(start, data)| bytes[*start..data.start].windows(4).any(|field| field == b"op=\x05")).collect()
}

/// As the recorder has it while it runs, with no index.
fn active(bytes: &[u8]) -> Vec<u8> {
    let place = find(bytes, b"index_pos=") + 10;
    let mut copy = bytes[..u64::from_le_bytes(*bytes[place..].first_chunk().unwrap()) as usize].to_vec();
    copy[place..][..8].fill(0);
    copy
}

fn pixels(topic: &str) -> Vec<Pixels> {
    read_stream(&file("images"), topic).unwrap().images.into_iter().map(|image| image.pixels).collect()
}

fn orange() -> Pixels {
    Pixels::U8([200, 100, 10].repeat(24))
}

#[test]
fn every_compression_gives_the_events_and_frames_with_or_without_an_index() {
    for whole in COMPRESSIONS.map(file) {
        let active = active(&whole);
        for (bytes, warnings) in [(&whole[..], 0), (&whole[..active.len() + 50], 0), (&active, 1)] {
            let contents = read(bytes).unwrap();
            assert_eq!(contents.description.sensor, Some(Size::new(6, 4)));
            assert_eq!(contents.all.events, events(0..160));
            assert_eq!((contents.all.frames[0].time, contents.images.len()), (FrameTime::Stamp(EPOCH + 70), 1));
            assert_eq!(contents.images[0].pixels, narrow(1, &[0]));
            assert_eq!((contents.all.warnings.len(), contents.description.warnings.len()), (warnings, 0));
        }
    }
}

#[test]
fn a_crash_loses_only_what_it_cut() {
    for whole in COMPRESSIONS.map(file) {
        let (start, data) = chunks(&whole).pop().unwrap();
        let mut open = active(&whole);
        open[data.start - 4..data.start].fill(0);
        let zeros = [&open[..start], &[0; 64]].concat();
        let halfway = data.start + data.len() / 2;
        let cuts = [(&whole[..start + 9], 120), (&whole[..halfway], 120), (&open[..halfway], 120), (&zeros, 120)];
        for (bytes, count) in cuts.into_iter().chain([(&open[..data.end], 160)]) {
            let all = read(bytes).unwrap().all;
            assert_eq!((all.events, all.frames.len()), (events(0..count), 1));
            assert_one(&all.warnings, &["cut short at byte"]);
        }
    }
}

#[test]
fn a_long_bag_comes_in_batches_that_end_within_chunks() {
    let whole = file("lz4");
    let (chunks, active) = (chunks(&whole), active(&whole));
    let bytes = [&active[..chunks[0].0], &active[chunks[0].0..].repeat(220)].concat();
    let all = read(&bytes).unwrap().all;
    assert!(all.events == events(0..160).repeat(220) && all.frames.len() == 220);
}

#[test]
fn images_of_every_encoding_come_out_grey_or_rgb() {
    let (grey, rgb, bgr) = (&[0][..], &[0, 1, 2][..], &[2, 1, 0][..]);
    let eight = [(1, grey), (1, grey), (3, rgb), (3, bgr), (4, rgb), (4, bgr)].map(|(count, kept)| narrow(count, kept));
    let sixteen = [(1, grey), (1, grey), (3, rgb), (4, bgr)].map(|(count, kept)| wide(count, kept));
    assert_eq!(pixels("/camera/raw"), [&eight[..], &sixteen].concat());
    let contents = read(&file("images")).unwrap();
    let brightest = Vec::from_iter(contents.all.frames[5..].iter().map(|entry| entry.brightest));
    assert_eq!(brightest, [None, Some(230), Some(230), Some(710), Some(940)]);
    assert_eq!((contents.description.sensor, contents.all.events.len()), (None, 0));

    let flat = Pixels::U8(vec![128; 24]);
    assert_eq!(pixels("compressed"), [narrow(3, rgb), narrow(3, bgr), wide(1, grey), flat, orange()]);
    assert_eq!(read_stream(&file("images"), "compressed").unwrap().all.frames[2].brightest, Some(230));
}

#[test]
fn mosaics_are_interpolated() {
    let frames = pixels("bayer");
    assert_eq!(frames[..4], [orange(), orange(), orange(), orange()]);
    // Away from the edges, each colour of a ramp is the ramp.
    let Pixels::U16(ramp) = &frames[4] else { panic!("the depth was lost") };
    assert_eq!(ramp[3 * 7..3 * 11], [[70; 3], [80; 3], [90; 3], [100; 3]].concat());
}

#[test]
fn images_that_cannot_be_decoded_leave_the_events() {
    let all = read(&file("yuv")).unwrap().all;
    assert_eq!((all.events, all.frames.len()), (events(0..5), 0));
    assert_one(&all.warnings, &["/dvs/image_raw", "yuv422"]);
}

#[test]
fn the_images_are_those_of_the_event_camera_unless_others_are_named() {
    let bytes = file("rig");
    let cases = [
        (None, 0..5, Some(4), 2),
        (Some("right"), 5..10, Some(2), 0),
        (Some("right/image"), 5..10, Some(2), 0),
        (Some("right,image_raw"), 5..10, Some(2), 0),
        (Some("/davis/left/events, color"), 0..5, Some(3), 0),
        (Some("flir,clean"), 0..2, Some(5), 0),
        (Some("rendering"), 0..5, Some(1), 1),
        (Some("xplorer"), 10..15, None, 1),
    ];
    for (stream, numbers, stamp, warnings) in cases {
        let contents = stream.map_or_else(|| read(&bytes), |stream| read_stream(&bytes, stream)).unwrap();
        assert_eq!(contents.all.events, events(numbers), "{stream:?}");
        let times = Vec::from_iter(contents.all.frames.iter().map(|entry| entry.time));
        assert_eq!(times, Vec::from_iter(stamp.map(|t| FrameTime::Stamp(EPOCH + t))), "{stream:?}");
        assert_eq!(contents.description.warnings.len(), warnings, "{stream:?}");
    }
    assert_one(&read(&bytes).unwrap().description.warnings[..1], &["/davis/right/events", "--stream"]);
    let alone = read_stream(&bytes, "xplorer").unwrap().description;
    assert_one(&alone.warnings, &["no frames", "/flir/image_raw", "--stream"]);
    assert_eq!(alone.sensor, None);
    assert_refused(read_stream(&bytes, "left,top"), &["\"top\" matches none", "/xplorer/events", "/flir/image_raw"]);
}

#[test]
fn renderings_and_depth_are_never_taken_for_frames() {
    for name in [b"/dvs/rendering", b"/dvs/depth_raw", b"/dvs/event_img"] {
        let mut bytes = file("plain");
        while let Some(place) = bytes.windows(14).position(|window| window == b"/dvs/image_raw") {
            bytes[place..][..14].copy_from_slice(name);
        }
        let contents = read(&bytes).unwrap();
        assert!(contents.images.is_empty());
        assert_one(&contents.description.warnings, &["no frames"]);
    }
}

#[test]
fn other_bags_are_refused_with_advice() {
    assert_refused(read(b"\x89MCAP0\r\n\x01"), &["MCAP", "rosbags-convert"]);
    assert_refused(read(b"SQLite format 3\0\x10\0"), &["SQLite", "rosbags-convert"]);
    assert_refused(read(b"#ROSRECORD V1.2\n"), &["rosbag fix"]);
    assert_refused(read(&file("packets")), &["dvs_msgs/EventArray", "event_camera_msgs/EventPacket"]);
}

#[test]
fn damage_is_named_with_its_place() {
    for name in COMPRESSIONS {
        let mut bytes = file(name);
        let (start, data) = chunks(&bytes).swap_remove(1);
        bytes[data.start + 3] ^= 0x40;
        assert_refused(read(&bytes), &[&format!("at byte {}", if name == "plain" { data.start } else { start })]);
    }
    let mut bytes = file("lz4");
    let size = find(&bytes, b"size=") + 5;
    bytes[size] ^= 1;
    assert_refused(read(&bytes), &["does not unpack to"]);
}

/// Without the padding of its header, where damage would do nothing.
fn unpadded(name: &str) -> Vec<u8> {
    let mut bytes = file(name);
    let (index, padding) = (find(&bytes, b"index_pos=") + 10, find(&bytes, b"    ")..chunks(&bytes)[0].0);
    let moved = (active(&bytes).len() - padding.len()) as u64;
    bytes[index..][..8].copy_from_slice(&moved.to_le_bytes());
    bytes.splice(padding.start - 4..padding.end, [0; 4]);
    bytes
}

#[test]
fn survives_damage_to_plain_chunks() {
    survives_damage(&unpadded("plain"));
    survives_damage(&unpadded("images"));
}

#[test]
fn survives_damage_to_compressed_chunks() {
    survives_damage(&unpadded("bz2"));
    survives_damage(&unpadded("lz4"));
}

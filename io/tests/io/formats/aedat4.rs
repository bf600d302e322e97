//! AEDAT 4 files that dv-processing wrote.

use std::ops::Range;

use evsharp_core::{Size, Span};
use evsharp_io::{
    Pixels,
    stream::{FrameTime, Trigger},
};

use super::{
    fixture,
    packets::{EPOCH, assert_one, events, find, narrow, read_stream, wide},
    read, survives_damage,
};
use crate::assert_refused;

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("aedat4/{name}.aedat4"))
}

fn exposure(start: i64, end: i64) -> FrameTime {
    FrameTime::Exposure(Span::new(EPOCH + start, EPOCH + end))
}

fn number<const N: usize>(bytes: &[u8], place: usize) -> usize {
    bytes[place..][..N].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// Where the distance of a root table's field is, and where its value is, in the buffer that starts at `buffer`.
fn field(bytes: &[u8], buffer: usize, index: usize) -> (usize, usize) {
    let table = buffer + 4 + number::<4>(bytes, buffer + 4);
    let slot = table - number::<4>(bytes, table) + 4 + 2 * index;
    (slot, table + number::<2>(bytes, slot))
}

/// Each packet with its stream's number and its length.
fn packets(bytes: &[u8]) -> Vec<Range<usize>> {
    let end = number::<8>(bytes, field(bytes, 14, 1).1);
    let packet = |start: usize| (start < end).then(|| start..start + 8 + number::<4>(bytes, start + 4));
    Vec::from_iter(std::iter::successors(packet(18 + number::<4>(bytes, 14)), |last| packet(last.end)))
}

/// As a crash leaves the header.
fn unclosed(bytes: &[u8]) -> Vec<u8> {
    let mut copy = bytes.to_vec();
    copy[field(bytes, 14, 1).1..][..8].fill(0xff);
    copy
}

#[test]
fn every_compression_gives_the_events_frames_and_edges() {
    let names =
        [("none", "uncompressed"), ("lz4", "LZ4"), ("lz4_high", "LZ4"), ("zstd", "Zstd"), ("zstd_high", "Zstd")];
    let edges = [(1, 0, true), (2, 0, false), (4, 1, true), (5, 1, false)];
    for (name, compression) in names {
        let contents = read(&file(name)).unwrap();
        assert_eq!(contents.description.format, format!("AEDAT 4, {compression}"));
        assert_eq!(contents.description.sensor, Some(Size::new(6, 4)));
        assert_eq!(contents.all.events, events(0..40));
        assert_eq!(contents.all.triggers, edges.map(|(t, channel, rising)| Trigger { t: EPOCH + t, channel, rising }));
        assert_eq!((contents.all.frames[0].time, contents.images.len()), (exposure(-30, 70), 1));
        assert_eq!(contents.images[0].pixels, narrow(1, &[0]));
        assert!(contents.all.warnings.is_empty() && contents.description.warnings.is_empty());
    }
}

#[test]
fn each_generation_gives_the_same_exposure() {
    let mut older = file("none");
    let frame = packets(&older)[1].start + 8;
    let mut length_only = older.clone();
    let (stamp, length) = (field(&older, frame, 0).1, field(&older, frame, 11).0);
    older[stamp..][..8].copy_from_slice(&(EPOCH + 20).to_le_bytes());
    older[length..][..2].fill(0);
    let ends = field(&length_only, frame, 3).0;
    length_only[ends..][..4].fill(0);
    for bytes in [older, length_only] {
        assert_eq!(read(&bytes).unwrap().all.frames[0].time, exposure(-30, 70));
    }
    assert_eq!(read(&file("frames")).unwrap().all.frames[5].time, FrameTime::Stamp(EPOCH + 5000));
}

#[test]
fn colour_comes_out_as_rgb_and_depth_is_kept() {
    let contents = read(&file("frames")).unwrap();
    let ten_bits = Pixels::U16(Vec::from_iter((0..24).map(|value| value * 44)));
    let expected = [narrow(3, &[2, 1, 0]), narrow(4, &[2, 1, 0]), ten_bits, wide(3, &[2, 1, 0]), wide(4, &[2, 1, 0])];
    assert_eq!(Vec::from_iter(contents.images[..5].iter().map(|image| image.pixels.clone())), expected);
    let brightest = Vec::from_iter(contents.all.frames[..5].iter().map(|entry| entry.brightest));
    assert_eq!(brightest, [None, None, Some(1012), Some(710), Some(940)]);
}

#[test]
fn regions_go_back_to_their_place_and_float_frames_are_passed_over() {
    let mut bytes = file("frames");
    let contents = read(&bytes).unwrap();
    let rows = [[0; 6], [0, 0, 0, 1, 2, 0], [0, 0, 0, 3, 4, 0], [0; 6]];
    assert_eq!((contents.images.len(), &contents.images[7].pixels), (8, &Pixels::U8(rows.concat())));
    assert_one(&contents.all.warnings[..1], &["2x2 pixels at 3,1", "6x4"]);
    assert_one(&contents.all.warnings[1..], &["passed over", "8 or 16"]);

    let left = field(&bytes, packets(&bytes)[6].start + 8, 8).1;
    bytes[left] = 5;
    assert_refused(read(&bytes), &["2x2 at 5,1 does not lie within"]);
}

#[test]
fn one_camera_of_a_pair_is_read() {
    let bytes = file("stereo");
    for (contents, index) in [(read(&bytes), 0), (read_stream(&bytes, "_A"), 1)] {
        let all = contents.unwrap().all;
        assert_eq!(all.events, events(5 * index..5 * index + 5));
        assert_eq!(Vec::from_iter(all.frames.iter().map(|entry| entry.time)), [exposure(index, index + 100)]);
        assert_eq!(all.triggers, [Trigger { t: EPOCH + index, channel: 0, rising: true }]);
    }
    assert_one(&read(&bytes).unwrap().description.warnings[..1], &["of DAVIS_B", "not of DAVIS_A", "--stream"]);
    assert!(read_stream(&bytes, "_A").unwrap().description.warnings.is_empty());
    assert_refused(read_stream(&bytes, "_C"), &["\"_C\" matches none", "DAVIS_A", "DAVIS_B"]);
}

#[test]
fn a_crash_loses_only_the_packet_that_it_cut() {
    for whole in [file("none"), file("zstd")] {
        let (last, crashed) = (packets(&whole).pop().unwrap(), unclosed(&whole));
        let zeros = [&crashed[..last.start], &[0; 64]].concat();
        for bytes in [&whole[..last.end - 1], &crashed[..last.start + 3], &crashed[..last.start], &zeros] {
            let all = read(bytes).unwrap().all;
            assert_eq!((all.events, all.frames.len()), (events(0..20), 1));
            assert_one(&all.warnings, &[&format!("cut short at byte {}", last.start)]);
        }
        assert_eq!(read(&crashed[..last.end]).unwrap().all.events, events(0..40));
        assert_eq!(read(&whole[..last.end + 1]).unwrap().all, read(&whole).unwrap().all);
    }
}

#[test]
fn a_long_file_comes_in_batches_and_warns_once() {
    let bytes = file("none");
    let packets = packets(&bytes);
    let mut group = [bytes[packets[0].clone()].repeat(1000), bytes[packets[1].clone()].to_vec()].concat();
    // A width of 5 makes the frame a region.
    let width = field(&group, packets[0].len() * 1000 + 8, 6).1;
    group[width] = 5;
    let all = read(&[&unclosed(&bytes)[..packets[0].start], &group.repeat(4)].concat()).unwrap().all;
    assert!(all.events == events(0..20).repeat(4000));
    assert_eq!((all.frames.len(), all.warnings.len()), (4, 2));
}

#[test]
fn damage_is_named_with_its_place() {
    let changed = |name: &str, place: usize, value: u8| {
        let mut bytes = file(name);
        bytes[place] = value;
        read(&bytes)
    };
    let plain = file("none");
    let first = packets(&plain)[0].start;
    assert_refused(changed("none", first, 9), &[&format!("byte {first}"), "stream, 9,"]);
    assert_refused(changed("none", first + 7, 9), &[&format!("byte {first}"), "length"]);
    assert_refused(changed("none", find(&plain, &EPOCH.to_le_bytes()) + 7, 0x7f), &["a time of"]);
    assert_refused(changed("none", 17, 0x7f), &["header", "limit"]);
    assert_refused(changed("zstd", packets(&file("zstd"))[0].start + 8, 0), &["cannot be unpacked"]);
    assert_refused(read(&plain[..100]), &["header", "ends"]);
}

#[test]
fn survives_damage_to_plain_packets() {
    survives_damage(&file("none"));
    survives_damage(&file("frames"));
}

#[test]
fn survives_damage_to_compressed_packets() {
    survives_damage(&file("lz4"));
    survives_damage(&file("zstd"));
}

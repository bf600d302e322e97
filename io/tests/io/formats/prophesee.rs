//! Prophesee's headers, EVT2, EVT2.1 and DAT. The words follow OpenEB's definitions.

use evsharp_core::{Event, Size};
use evsharp_io::stream::Trigger;

use super::{fixture, read, survives_damage};
use crate::assert_refused;

pub fn event(t: i64, x: u16, y: u16, brighter: bool) -> Event {
    Event { t, x, y, brighter }
}

pub fn trigger(t: i64, channel: u8, rising: bool) -> Trigger {
    Trigger { t, channel, rising }
}

pub fn file<const N: usize>(header: &str, words: impl IntoIterator<Item = [u8; N]>) -> Vec<u8> {
    header.bytes().chain(words.into_iter().flatten()).collect()
}

fn evt2_event(low: u32, x: u32, y: u32, brighter: bool) -> u32 {
    u32::from(brighter) << 28 | low << 22 | x << 11 | y
}

fn dat(header: &str, kind: u8, events: &[(u32, u32)]) -> Vec<u8> {
    let words = events.iter().flat_map(|&(t, content)| [t, content]).map(u32::to_le_bytes);
    [header.as_bytes(), &[kind, 8], &file("", words)].concat()
}

#[test]
fn reads_what_faery_writes() {
    let events = Vec::from_iter((0..240).map(|index: u16| {
        let (group, member) = (index / 6, index % 6);
        let t = (1 << 24) - 20_000 + i64::from(group) * 1001;
        event(t, group * 7 + member * (1 + group % 5), group * 5, index / 4 % 2 == 1)
    }));
    for (name, format) in [
        ("evt2.raw", "RAW, EVT2"),
        ("evt3.raw", "RAW, EVT3"),
        ("dat1.dat", "DAT, CD events"),
        ("dat2.dat", "DAT, CD events"),
    ] {
        let bytes = fixture(&format!("prophesee/{name}"));
        let contents = read(&bytes).unwrap();
        assert_eq!(contents.description.format, format!("Prophesee {format}"));
        assert_eq!(contents.description.sensor, Some(Size::new(320, 240)), "{name}");
        assert_eq!(contents.all.events, events, "{name}");
        assert!(contents.all.warnings.is_empty());
        survives_damage(&bytes);
    }
}

#[test]
fn the_size_is_stated_or_follows_from_a_name() {
    for (lines, size) in [
        ("% format EVT3;height=720;width=1280\n% end\n", Some((1280, 720))),
        ("% evt 3.0\r\n%\n% geometry 64x48\r\n% sensor_name IMX636\r\n", Some((64, 48))),
        ("% evt 3.0\n% plugin_name hal_plugin_gen41_evk3\n% sensor_name IMX637\n", Some((640, 512))),
        ("% evt 3.0\n% plugin_name hal_plugin_gen41_evk3\n", Some((1280, 720))),
        ("% evt 3.0\n% plugin_name hal_plugin_gen31_evk2\n", Some((640, 480))),
        ("% format EVT3\n% sensor_name GenX320\n", Some((320, 320))),
        ("% evt 3.0\n% sensor_generation 4.2\n", Some((1280, 720))),
        ("% system_ID 40\n", Some((640, 480))),
        ("% evt 3.0\n% integrator_name Other\n% system_ID 40\n", None),
        ("% evt 3.0\n", None),
    ] {
        let contents = read(&file(lines, [0x8001, 0x0002, 0x2003].map(u16::to_le_bytes))).unwrap();
        assert_eq!(contents.description.sensor, size.map(|(width, height)| Size::new(width, height)), "{lines}");
        assert_eq!(contents.all.events, [event(4096, 3, 2, false)], "{lines}");
    }
}

#[test]
fn data_that_starts_like_a_header_line_or_a_dat_file_is_data() {
    for start in [[0x8025, 0x600a], [0x2025, 0x000a], [0x0a25, 0x6000], [0x080c, 0x6000]] {
        let words = start.into_iter().chain([0x8026, 0x000a, 0x2003]).map(u16::to_le_bytes);
        assert_eq!(read(&file("% evt 3.0\n", words)).unwrap().all.events, [event(0x26000, 3, 10, false)], "{start:x?}");
    }
    // This time-high word is "% A" and a byte that is not ASCII, and a line feed follows.
    let bytes = file("% evt 2.0\n", [0x8041_2025, evt2_event(0, 0, 10, true)].map(u32::to_le_bytes));
    assert_eq!(read(&bytes).unwrap().all.events, [event(0x41_2025 << 6, 0, 10, true)]);
    // After the last line, even text is data.
    let bytes = file("% evt 3.0\n% end\n% ab\n\0", [0x8001, 0x0002, 0x2003].map(u16::to_le_bytes));
    assert_eq!(read(&bytes).unwrap().all.events, [event(4096, 3, 2, false)]);
}

#[test]
fn a_long_header_is_read_to_its_end() {
    let header = format!("% evt 3.0\n{}% geometry 8x6\n", "% bias 1\n".repeat(3000));
    assert_eq!(read(header.as_bytes()).unwrap().description.sensor, Some(Size::new(8, 6)));
}

#[test]
fn tables_with_percent_comments_are_not_claimed() {
    for header in
        ["% t x y p\n", "% format t x y p\n% Version 2\n", "% evt 3.0\n% end\n", "% Data file containing CD\n"]
    {
        let outcome = read(format!("{header}10 1 2 1\n20 3 4 0\n").as_bytes());
        let said = outcome.map_or_else(|error| error.to_string(), |contents| contents.description.format);
        assert!(!said.contains("Prophesee") && !said.contains("CD events"), "{said}");
    }
}

#[test]
fn headers_that_cannot_be_followed_are_refused() {
    for (header, cause) in [
        ("% format EVT4;height=720;width=1280\n", "its encoding is \"EVT4\""),
        ("% plugin_name other\n", "does not name the encoding"),
        ("% format EVT21;endianness=big\n", "word order is \"big\""),
        ("% evt 3.0\n% geometry 0x720\n", "0x720 is not possible"),
        ("% evt 3.0\n% geometry widex720\n", "\"wide\""),
        ("% evt 3.0\n% geo", "cut short in its header, at byte 15"),
        ("% Data file containing CD events.\n", "cut short in its header"),
        ("% Data file containing boxes.\n\x01\x24", "type 1 and 36 bytes"),
    ] {
        assert_refused(read(header.as_bytes()), &[cause]);
    }
}

/// An event with no time yet, then events and a trigger around the wrap, and words to pass over.
fn evt2_words() -> [u32; 10] {
    let (before, after) = (evt2_event(63, 1248, 719, true), evt2_event(1, 32, 2, false));
    [before, 0x8fff_ffff, before, 0x8fff_fffe, before, 0xe000_0014, 0xf123_4567, 0x8000_0000, after, 0xa080_1101]
}

#[test]
fn evt2_times_go_on_across_the_wrap() {
    let all = read(&file("% evt 2.0\n", evt2_words().map(u32::to_le_bytes))).unwrap().all;
    let wrap = 1 << 34;
    let events = [event(wrap - 1, 1248, 719, true), event(wrap - 65, 1248, 719, true), event(wrap + 1, 32, 2, false)];
    assert_eq!((all.events, all.triggers), (events.into(), vec![trigger(wrap + 2, 17, true)]));
}

#[test]
fn evt21_is_read_in_both_word_orders() {
    let wrap = 1 << 34;
    let vectors = [(wrap - 1, 1248, 719, true), (wrap - 65, 1248, 719, true), (wrap + 1, 32, 2, false)];
    let events = vectors.map(|(t, x, y, brighter)| [0, 2, 31].map(|bit| event(t, x + bit, y, brighter))).concat();
    for (header, is_legacy) in [
        ("% format EVT21;height=720;width=1280\n", false),
        ("% format EVT21;endianness=legacy\n", true),
        ("% evt 2.1\n% endianness legacy\n", true),
        ("% format EVT21\n% system_ID 49\n", true),
        ("% format EVT21\n% system_ID 49\n% endianness little\n", false),
        ("% format EVT21\n% system_ID 64\n", false),
    ] {
        let halves = evt2_words().map(|word| if is_legacy { [word, 0x8000_0005] } else { [0x8000_0005, word] });
        let bytes = file(header, halves.concat().into_iter().map(u32::to_le_bytes));
        let all = read(&bytes).unwrap().all;
        assert_eq!((&all.events, all.triggers), (&events, vec![trigger(wrap + 2, 17, true)]), "{header}");
        if header.contains("height") {
            survives_damage(&bytes);
        }
    }
}

#[test]
fn evt2_and_dat_keep_their_time_between_batches() {
    let count = 40_000;
    let words = [0x8fff_ffff, 0x8000_0001].into_iter().chain(vec![evt2_event(3, 1, 2, true); count]);
    let events = read(&file("% evt 2.0\n", words.map(u32::to_le_bytes))).unwrap().all.events;
    assert!(events == vec![event((1 << 34) + 67, 1, 2, true); count]);
    let words = [vec![(u32::MAX, 0)], vec![(7, 0); count]].concat();
    let events = read(&dat("% Version 2\n", 12, &words)).unwrap().all.events;
    assert!(events[1..] == vec![event((1 << 32) + 7, 0, 0, false); count]);
}

#[test]
fn dat_times_go_on_across_the_wrap_and_may_step_back() {
    let content = 1 << 28 | 9000 << 14 | 16_383;
    let stamps = [u32::MAX - 5, u32::MAX - 7, 2, u32::MAX, 3, 3 << 30];
    let mut bytes = dat("% Version 2\n", 0, &stamps.map(|stamp| (stamp, content)));
    let events = [-6, -8, 2, -1, 3, 3 << 30].map(|t| event((1 << 32) + t, 16_383, 9000, true));
    let contents = read(&bytes).unwrap();
    assert_eq!((contents.description.sensor, contents.all.events), (None, events.into()));

    bytes.pop();
    let all = read(&bytes).unwrap().all;
    assert_eq!(all.events, events[..5]);
    assert_eq!(all.warnings, ["the file is cut short in the word at byte 54, which was left out"]);
}

#[test]
fn a_dat_file_may_hold_triggers() {
    let bytes = dat("% Version 2\n% plugin_name hal_plugin_gen3_fx3\n", 14, &[(u32::MAX, 6 << 26 | 1), (9, 0)]);
    let contents = read(&bytes).unwrap();
    assert_eq!(contents.description.format, "Prophesee DAT, triggers");
    assert_eq!(contents.all.triggers, [trigger((1 << 32) - 1, 6, true), trigger((1 << 32) + 9, 0, false)]);
    assert!(contents.all.events.is_empty());
    survives_damage(&bytes);
}

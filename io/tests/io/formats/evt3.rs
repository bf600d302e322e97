//! The words of Prophesee's EVT3, with the times that OpenEB gives them.

use evsharp_core::Event;
use evsharp_io::stream::Batch;

use super::{
    prophesee::{event, file, trigger},
    read, survives_damage,
};

const HEADER: &str = "% evt 3.0\n";
const WRAP: i64 = 1 << 24;
/// The words of one batch.
const BATCH: usize = 1 << 15;

/// Each kind of word, around a wrap.
const WORDS: [u16; 20] = [
    0x8fff, 0x6ffe, 0x0805, 0x2807, 0xa301, 0x3864, 0x4801, 0x8fff, 0x4000, 0x5f83, 0xe014, 0xf123, 0x7001, 0x8000,
    0x2001, 0x6009, 0x8000, 0x02cf, 0x24ff, 0xa300,
];

/// The events of [`WORDS`], each with the number of the word that gives it.
fn expected() -> [(usize, Event); 8] {
    let early = |word, x| (word, event(WRAP - 2, x, 5, true));
    let late = [(14, event(WRAP, 1, 5, false)), (18, event(WRAP + 9, 1279, 719, false))];
    [early(3, 7), early(6, 100), early(6, 111), early(9, 124), early(9, 125), early(9, 131), late[0], late[1]]
}

fn raw(words: &[u16]) -> Vec<u8> {
    file(HEADER, words.iter().map(|word| word.to_le_bytes()))
}

fn decode(words: &[u16]) -> Batch {
    read(&raw(words)).unwrap().all
}

fn times(words: &[u16]) -> Vec<i64> {
    decode(words).events.iter().map(|event| event.t).collect()
}

#[test]
fn a_batch_may_end_at_any_word() {
    for split in 0..=WORDS.len() {
        // Words that change nothing, whether or not the time has begun.
        for (before, after) in [(BATCH - split, 0), (0, BATCH - split)] {
            let all = decode(&[&vec![0xe000; before], &WORDS[..1], &vec![0xffff; after], &WORDS[1..]].concat());
            assert_eq!(all.events, expected().map(|(_, event)| event), "{split}");
            assert_eq!(all.triggers, [trigger(WRAP - 2, 3, true), trigger(WRAP + 9, 3, false)], "{split}");
            assert!(all.warnings.is_empty());
        }
    }
}

#[test]
fn a_file_may_be_cut_at_any_byte() {
    let bytes = raw(&WORDS);
    for kept in 0..2 * WORDS.len() {
        let all = read(&bytes[..HEADER.len() + kept]).unwrap().all;
        let whole = expected().into_iter().filter(|&(word, _)| word < kept / 2);
        assert_eq!(all.events, Vec::from_iter(whole.map(|(_, event)| event)));
        let place = format!("at byte {},", HEADER.len() + kept - 1);
        assert!(all.warnings.len() == kept % 2 && all.warnings.iter().all(|warning| warning.contains(&place)));
    }
    survives_damage(&bytes);
}

#[test]
fn small_steps_back_are_not_wraps() {
    let words = [0x8005, 0, 0x6fff, 0x2000, 0x6ffd, 0x2000, 0x6000, 0x2000, 0x8004, 0x6001, 0x2000];
    assert_eq!(times(&words), [0x5fff, 0x5ffd, 0x5000, 0x4001]);
}

#[test]
fn a_drop_of_half_the_range_is_a_wrap_each_time() {
    let words = [0x8800, 0, 0x8001, 0x2000, 0x8801, 0x8001, 0x2000, 0x8ff0, 0x8010, 0x2000];
    assert_eq!(times(&words), [0x1000, WRAP + 0x1000, 2 * WRAP + 0x10000]);
}

#[test]
fn words_with_no_time_or_no_row_of_events_give_none() {
    let all = decode(&[0x0001, 0x6005, 0x2001, 0xa001, 0x8001, 0x2002, 0x0003, 0x2004, 0x1005, 0x2006, 0x0007, 0x2008]);
    assert_eq!(all.events, [event(4096, 4, 3, false), event(4096, 8, 7, false)]);
    assert!(all.triggers.is_empty());
}

#[test]
fn every_mask_gives_its_pixels() {
    let (mut words, mut events) = (vec![0x8000, 0x0009], Vec::new());
    for mask in 0..1 << 12 {
        words.extend([0x3810, 0x4000 | mask, 0x5000 | mask]);
        let set = |bits| (0..bits).filter(move |bit| mask >> bit & 1 == 1);
        events.extend(set(12).chain(set(8).map(|bit| bit + 12)).map(|bit| event(0, 16 + bit, 9, true)));
    }
    assert!(decode(&words).events == events);
}

#[test]
fn nothing_but_full_vectors_fit() {
    let words = [vec![0x8000, 0x0000], vec![0x4fff; 6000]].concat();
    assert_eq!(decode(&words).events.len(), 12 * 6000);
}

//! Where tuning's crops lie.

use std::collections::BTreeSet;

use evsharp::{ChannelOrder, Colour, Event, Size, Span};
use evsharp_io::{Image, Pixels, ReadOptions, Recording};
use evsharp_train::{
    Result,
    data::{Batches, Footage, Geometry, Source},
    learner::Example,
};

use crate::assert_refused;

const SIZE: Size = Size::new(256, 256);

/// Frames of 1,000 microseconds that start at `starts`. A pixel's red is its column, and its green its row.
fn footage(starts: &[i64], mut events: Vec<Event>) -> Result<Footage> {
    let folder = tempfile::tempdir().unwrap();
    let pixels = Pixels::U8((0..SIZE.area()).flat_map(|at| [at as u8, (at / 256) as u8, 0]).collect());
    let frame =
        |&start| (Image { size: SIZE, colour: Colour::Rgb, pixels: pixels.clone() }, Span::new(start, start + 1000));
    events.sort_by_key(|event| event.t);
    evsharp_io::write_recording(folder.path(), &Vec::from_iter(starts.iter().map(frame)), SIZE, &events).unwrap();
    let recording = Recording::open(folder.path(), &ReadOptions::default()).unwrap();
    let footage = Footage::of_recording(recording, 0.3, &std::env::temp_dir())?;
    // Frames are decoded when they are first drawn, so the files must still be there.
    examples(&footage);
    Ok(footage)
}

/// Events on every fourth pixel of some rows, at each of `times`.
fn band(rows: std::ops::Range<u16>, times: &[i64]) -> Vec<Event> {
    let row = |y| (0..256).step_by(4).flat_map(move |x| times.iter().map(move |&t| Event { t, x, y, brighter: true }));
    rows.flat_map(row).collect()
}

fn examples(footage: &Footage) -> Vec<Example> {
    examples_of(footage, footage.crop())
}

fn examples_of(source: &dyn Source, crop: Geometry) -> Vec<Example> {
    let channel_order = ChannelOrder::Rgb;
    Batches { source, seed: 0, size: 100, crop, channel_order, supervised: false, retimed: false }
        .get(0)
        .unwrap()
        .examples
}

fn places(example: &Example) -> impl Iterator<Item = [u8; 2]> {
    example.blur.chunks(3).map(|pixel| [pixel[0], pixel[1]].map(|value| (255.0 * value).round() as u8))
}

#[test]
fn crops_follow_the_motion_and_never_touch_what_is_held_out() {
    // A little noise everywhere, and motion in the lowest rows of the last two frames.
    let noise = (0..256).step_by(16).flat_map(|y| band(y..y + 1, &[500, 1500, 2500, 3500]));
    let footage = footage(&[0, 1000, 2000, 3000], noise.chain(band(224..256, &[2200, 2800, 3400])).collect()).unwrap();
    let (examples, held_out) = (examples(&footage), footage.held_out(ChannelOrder::Rgb).unwrap());
    // Anywhere in space and time, a seventh would be.
    let moving = examples.iter().filter(|example| example.events.len() > 700).count();
    assert!((60..100).contains(&moving), "{moving}");

    assert!(held_out[0].events.len() > 1000 && held_out[0].threshold == 0.3);
    let reserved = BTreeSet::from_iter(held_out.iter().flat_map(places));
    assert_eq!(reserved.len(), 112 * 112);
    assert!(!examples.iter().flat_map(places).any(|place| reserved.contains(&place)));
    assert!(
        examples_of(&footage.whole(), footage.crop()).iter().flat_map(places).any(|place| reserved.contains(&place))
    );
}

#[test]
fn a_small_subject_at_the_edge_is_both_learnt_and_judged() {
    let mut events = band(224..256, &[200, 800, 1400]);
    events.retain(|event| event.x >= 224);
    let footage = footage(&[0, 1000], events).unwrap();
    assert_eq!(footage.crop().sensor, Size::new(14, 14));
    assert!(footage.held_out(ChannelOrder::Rgb).unwrap().iter().all(|example| !example.events.is_empty()));
    assert!(examples(&footage).iter().filter(|example| !example.events.is_empty()).count() > 50);
}

#[test]
fn frames_are_paired_only_where_the_events_link_them() {
    assert_refused(footage(&[0], band(0..9, &[500])), "learning needs two consecutive frames");
    assert_refused(footage(&[0, 2000], band(0..9, &[500, 2500])), "between the exposures are missing");
    // A gap of 200 gets copies of the events within 100 of it.
    let bridged = footage(&[0, 1200], band(0..256, &[850, 950, 1250, 1350])).unwrap();
    assert!(examples(&bridged).iter().all(|example| example.events.len() == 6 * 28 * 112));
    let linked = footage(&[0, 2000, 4000], band(0..256, &[500, 2500, 3500, 4500])).unwrap();
    assert!(examples(&linked).iter().all(|example| example.events.len() == 3 * 28 * 112));
}

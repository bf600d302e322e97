//! Units and clocks.

use evsharp_core::{Event, Span};
use evsharp_io::{ReadOptions, TimeUnit};

use crate::{
    assert_refused, assert_warned,
    clip::{Clip, EXPOSURES, FRAMES, events, plain, table_with},
};

const EPOCH: i64 = 1_615_007_563_987_736;

type Notation = fn(i64) -> String;

const NOTATIONS: [Notation; 5] = [
    |t| format!("{}.{:06}", t / 1_000_000, t % 1_000_000),
    |t| format!("{}.{:03}", t / 1000, t % 1000),
    |t| t.to_string(),
    |t| (t * 1000).to_string(),
    // As numpy.savetxt writes seconds.
    |t| format!("{:.18e}", t as f64 / 1e6),
];

fn frame_table(time: impl Fn(i64) -> String) -> String {
    let [a, b] = EXPOSURES.map(|exposure| format!("{},{}", time(exposure.start), time(exposure.end)));
    format!("file,start,end\na.png,{a}\nb.png,{b}\n")
}

fn event_table(time: impl Fn(i64) -> String) -> String {
    table_with("t,x,y,p\n", "{t},{x},{y},{p}\n", &events(), time)
}

#[test]
fn any_pair_of_units_gives_the_same_microseconds() {
    let clip = Clip::new();
    for origin in [0, 1_700_000_123, EPOCH] {
        let expected: Vec<_> = events().iter().map(|&event| Event { t: event.t + origin, ..event }).collect();
        for (index, of_frames) in NOTATIONS.into_iter().enumerate() {
            for of_events in NOTATIONS {
                let frames = frame_table(|t| of_frames(t + origin));
                let recording = clip.open(&frames, event_table(|t| of_events(t + origin))).unwrap();
                assert_eq!(recording.events, expected, "{frames}");
                assert_eq!(recording.exposures[1], Span::new(origin + 25_000, origin + 45_000));
                assert_eq!(recording.format_time(origin + 7), NOTATIONS[index % 4](origin + 7));
            }
        }
    }
}

#[test]
fn epoch_times_that_were_32_bit_floats_are_refused() {
    let clip = Clip::new();
    let exact = |t| NOTATIONS[0](t + EPOCH);
    let rounded: [Notation; 3] = [
        |t| (((t + EPOCH) as f64 / 1e6) as f32).to_string(),
        |t| format!("{:.18e}", f64::from(((t + EPOCH) as f64 / 1e6) as f32)),
        |t| format!("{:e}", (t + EPOCH) as f32),
    ];
    for time in rounded {
        assert_refused(clip.open(&frame_table(exact), event_table(time)), &["events.csv", "lost their precision"]);
        assert_refused(clip.open(&frame_table(time), event_table(exact)), &["frames.csv", "lost their precision"]);
    }
}

#[test]
fn different_clocks_show_both_ranges() {
    let clip = Clip::new();
    let on_epoch = frame_table(|t| NOTATIONS[0](t + EPOCH));
    assert_refused(
        clip.open(&on_epoch, "5,1,1,1\n900,2,2,0\n"),
        &["5 to 900", "1615007563.987736 to 1615007564.032736"],
    );
    assert_refused(clip.open(FRAMES, event_table(|t| (t + EPOCH).to_string())), &["161500756", "0 to 45000"]);
    // As milliseconds, these events would cover the frames.
    let later = frame_table(|t| (t + 5_000_000).to_string());
    assert_refused(clip.open(&later, plain(&events())), &["5000000 to 5045000", "clocks differ"]);
}

#[test]
fn unclear_units_are_asked_for() {
    let clip = Clip::new();
    // A long recording with early frames, or a short one with its events in nanoseconds.
    let long = event_table(|t| (t * 4000).to_string());
    assert_refused(clip.open(FRAMES, &long), &["--time-unit", "t_us"]);
    let options = ReadOptions { time_unit: Some(TimeUnit::Microseconds), ..ReadOptions::default() };
    assert_eq!(clip.open_with(FRAMES, &long, &options).unwrap().events[0].t, 4000);
    assert_eq!(clip.open_with(FRAMES, long.replacen('t', "t_ns", 1), &options).unwrap().events[0].t, 4);
}

#[test]
fn frames_may_cover_a_small_part_of_the_events() {
    let recording = Clip::new().open(FRAMES, event_table(|t| (t * 50).to_string())).unwrap();
    assert_eq!(recording.events[0].t, 50);
}

#[test]
fn a_wrong_unit_is_not_taken_in_silence() {
    let clip = Clip::new();
    let options = ReadOptions { time_unit: Some("us".parse().unwrap()), ..ReadOptions::default() };
    let result = clip.open_with(&frame_table(NOTATIONS[0]), event_table(NOTATIONS[0]), &options);
    assert_refused(result, &["under a microsecond", "--time-unit"]);
    assert_warned(&clip.open(FRAMES, event_table(NOTATIONS[0])).unwrap(), "read as s, and those of the frames as us");
}

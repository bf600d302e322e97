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
    assert_warned(
        &clip.open(FRAMES, event_table(NOTATIONS[0])).unwrap().warnings,
        "read as s, and those of the frames as us",
    );
}

#[test]
fn a_later_clock_is_not_taken_for_another_unit() {
    let clip = Clip::new();
    // As nanoseconds, each of these would fall somewhere in the exposures.
    for lag in [500_000, 5_000_000, 30_000_000] {
        let result = clip.open(FRAMES, event_table(|t| (t + lag).to_string()));
        assert_refused(result, &[&format!("from {}", lag + 1), "0 to 45000", "clocks differ"]);
    }
    let frames = frame_table(|t| (t + 2_010_000_000).to_string());
    assert_refused(clip.open(&frames, event_table(|t| (t + 2_000_000).to_string())), &["clocks differ"]);
}

#[test]
fn a_long_recording_may_have_another_unit_on_a_clock_far_from_zero() {
    let frames = frame_table(|t| NOTATIONS[0](t + EPOCH + 1000));
    let recording = Clip::new().open(&frames, event_table(|t| (t * 1000 + EPOCH).to_string())).unwrap();
    assert_eq!(recording.events[0].t, EPOCH + 1000);
}

#[test]
fn one_event_inside_the_exposure_has_its_unit() {
    let clip = Clip::new();
    for (exposure, time, expected) in [("0.0,1.0", "0.5", 500_000), ("0,10", "5.5", 5500), ("0,1.5", "1", 1_000_000)] {
        let recording = clip.open(&format!("a.png,{exposure}\n"), format!("{time},7,7,1\n")).unwrap();
        assert_eq!(recording.events[0].t, expected);
    }
    // Seconds, or the exposure's first instant.
    assert_refused(clip.open(FRAMES, "0.005,7,7,1\n"), &["--time-unit"]);
}

#[test]
fn events_in_only_part_of_an_exposure_are_reported() {
    let clip = Clip::new();
    for (lost, place) in [(0..14_000, "from 0 to 14"), (35_000..45_001, "to 45000"), (5000..12_000, "to 12")] {
        let kept: Vec<_> = events().into_iter().filter(|event| !lost.contains(&event.t)).collect();
        let recording = clip.open(FRAMES, plain(&kept)).unwrap();
        assert_warned(&recording.warnings, "1 of 2 exposures hold events in only a part");
        assert_warned(&recording.warnings, place);
    }
    // A simulator's steps are no gaps.
    let stepped = clip.open(FRAMES, event_table(|t| (t / 5000 * 5000).to_string())).unwrap();
    assert!(stepped.warnings.is_empty(), "{:?}", stepped.warnings);
}

#[test]
fn the_period_overrules_only_an_unlikely_guess() {
    let (clip, none) = (Clip::new(), "t,x,y,p\n");
    let unit = |rows: [&str; 2]| clip.open(&format!("a.png,{}\nb.png,{}\n", rows[0], rows[1]), none).unwrap().unit;
    assert_eq!(
        [unit(["0,500", "40000,40500"]), unit(["0,0.12", "2.4,2.52"])],
        [TimeUnit::Microseconds, TimeUnit::Seconds]
    );

    let options = ReadOptions { time_unit: Some(TimeUnit::Milliseconds), ..ReadOptions::default() };
    let doubtful = clip.open_with("a.png,0,20\nb.png,25,45\n", plain(&events()), &options).unwrap();
    assert_warned(&doubtful.warnings, "would fit the frames as us");
}

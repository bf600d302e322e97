//! The size of the event grid, and events that do not fit it.

use std::collections::HashSet;

use evsharp_core::{Event, Size};
use evsharp_io::ReadOptions;

use crate::{
    assert_refused, assert_warned,
    clip::{Clip, FRAMES, SIZE, events, events_at, pixels, plain, table},
};

fn sensor(size: Size) -> ReadOptions {
    ReadOptions { sensor: Some(size), ..ReadOptions::default() }
}

#[test]
fn a_coarser_grid_is_inferred_and_reported() {
    for size in [Size::new(24, 16), Size::new(12, 8), Size::new(32, 21), Size::new(40, 27)] {
        let events = events_at(pixels(size));
        let recording = Clip::new().open(FRAMES, plain(&events)).unwrap();
        assert_eq!((recording.sensor, &recording.events), (size, &events));
        assert_warned(&recording.warnings, &format!("taken to be {size}"));
    }
}

#[test]
fn a_dead_last_column_does_not_shrink_a_coarser_grid() {
    let text = plain(&events_at(pixels(Size::new(23, 16))));
    assert_eq!(Clip::new().open(FRAMES, text).unwrap().sensor, Size::new(24, 16));
}

#[test]
fn a_stray_event_does_not_hide_a_coarser_grid() {
    let size = Size::new(24, 16);
    let events = events_at((0..4).flat_map(|_| pixels(size)).chain([(47, 31)]));
    let recording = Clip::new().open(FRAMES, plain(&events)).unwrap();
    assert_eq!((recording.sensor, recording.events.len()), (size, events.len() - 1));
}

#[test]
fn motion_in_a_corner_is_not_taken_for_a_coarser_grid() {
    let blob = |x: usize, y: usize| (4..13).contains(&x) && (3..9).contains(&y);
    let text = plain(&events_at(pixels(SIZE).filter(|&(x, y)| blob(x, y))));
    let clip = Clip::new();
    assert_refused(clip.open(FRAMES, &text), &["reach only 13x9", "--sensor WxH"]);
    assert_eq!(clip.open_with(FRAMES, &text, &sensor(SIZE)).unwrap().sensor, SIZE);
    assert_eq!(clip.open(FRAMES, format!("24 16\n{text}")).unwrap().sensor, Size::new(24, 16));

    // The frames settle it, where they change under the events.
    clip.paint("b.png", |x, y| 200 * u8::from(blob(x, y)));
    assert_eq!(clip.open(FRAMES, &text).unwrap().sensor, SIZE);
    clip.paint("b.png", |x, y| 200 * u8::from(blob(x / 2, y / 2)));
    assert_refused(clip.open(FRAMES, &text), &["--sensor"]);

    // They do so even for motion that fills exactly a quarter of the view.
    clip.paint("b.png", |x, y| 200 * u8::from(x < 24 && y < 16));
    assert_eq!(clip.open(FRAMES, plain(&events_at(pixels(Size::new(24, 16))))).unwrap().sensor, SIZE);
}

#[test]
fn the_frames_bear_out_a_coarser_grid_that_is_partly_filled() {
    let clip = Clip::new();
    let blob = |x: usize, y: usize| x >= 12 && (3..9).contains(&y);
    clip.paint("b.png", |x, y| 200 * u8::from(blob(x / 2, y / 2)));
    let events = events_at(pixels(Size::new(24, 16)).filter(|&(x, y)| blob(x, y)));
    assert_eq!(clip.open(FRAMES, plain(&events)).unwrap().sensor, Size::new(24, 16));
}

#[test]
fn motion_past_the_middle_is_on_the_frames_own_grid() {
    let events = events_at(pixels(SIZE).filter(|&(x, y)| (15..35).contains(&x) && (10..20).contains(&y)));
    let recording = Clip::new().open(FRAMES, plain(&events)).unwrap();
    assert_eq!(recording.sensor, SIZE);
    assert_warned(&recording.warnings, "--sensor");
}

#[test]
fn different_aspect_ratios_ask_for_a_crop_or_homography() {
    let (clip, square) = (Clip::new(), Size::new(20, 20));
    let text = plain(&events_at(pixels(square)));
    assert_refused(clip.open(FRAMES, &text), &["20x20", "48x32", "crop", "homography", "real size"]);
    assert_refused(clip.open_with(FRAMES, &text, &sensor(square)), &["crop", "homography"]);
    assert_refused(clip.open_with(FRAMES, &text, &sensor(Size::new(0, 0))), &["not possible"]);
}

#[test]
fn a_few_events_outside_are_dropped_and_counted() {
    let recording = Clip::new().open(FRAMES, plain(&events()) + "45000,48,0,1\n45000,-1,70000,1\n").unwrap();
    assert_eq!(recording.events, events());
    assert_warned(&recording.warnings, "2 of 310 events lie outside 48x32");
}

#[test]
fn many_events_outside_name_the_likely_cause() {
    let clip = Clip::new();
    assert_refused(clip.open(FRAMES, table("t,x,y,p\n", "{t},{y},{x},{p}\n", &events())), &["swapped", "--columns"]);
    let finer = plain(&events_at(pixels(Size::new(96, 64)).step_by(7)));
    assert_refused(clip.open(FRAMES, finer), &["x runs from 0 to 95", "--sensor"]);
}

#[test]
fn coordinates_that_count_from_one_are_moved() {
    for (size, top) in [(SIZE, 0), (Size::new(24, 16), 0), (Size::new(24, 16), 2), (Size::new(40, 27), 0)] {
        let events = events_at(pixels(size).filter(|&(_, y)| y >= top));
        let moved: Vec<_> = events.iter().map(|&event| Event { x: event.x + 1, y: event.y + 1, ..event }).collect();
        let recording = Clip::new().open(FRAMES, plain(&moved)).unwrap();
        assert_eq!((recording.sensor, &recording.events), (size, &events));
        assert_warned(&recording.warnings, "from 1");
    }
}

#[test]
fn fractional_coordinates_leave_no_holes() {
    let (clip, size) = (Clip::new(), Size::new(40, 27));
    let events = events_at(pixels(size));
    let warp = |pixel: u16, ratio: f64| (f64::from(pixel) + 0.5) * ratio - 0.5;
    let row = |event: &Event| {
        let (x, y) = (warp(event.x, 1.2), warp(event.y, 32.0 / 27.0));
        format!("{},{x:.3},{y:.3},{}\n", event.t, u8::from(event.brighter))
    };
    let text: String = events.iter().map(row).collect();
    assert_eq!(clip.open_with(FRAMES, &text, &sensor(size)).unwrap().events, events);
    for options in [ReadOptions::default(), sensor(SIZE)] {
        let recording = clip.open_with(FRAMES, &text, &options).unwrap();
        let hit: HashSet<_> = recording.events.iter().map(|event| (event.x, event.y)).collect();
        assert_eq!((recording.sensor, hit.len()), (size, size.area()));
    }
    assert_refused(clip.open(FRAMES, "5,1.5,2.25,1\n9,30.5,20,0\n"), &["fractional", "--sensor"]);
}

#[test]
fn a_quiet_sky_does_not_hide_a_coarser_grid() {
    let clip = Clip::new();
    for size in [Size::new(32, 21), Size::new(24, 16), Size::new(19, 12)] {
        let below = |top| plain(&events_at(pixels(size).filter(|&(_, y)| y >= top)));
        clip.paint("b.png", |_, _| 0);
        assert_eq!(clip.open(FRAMES, below(2)).unwrap().sensor, size);

        // With half of it empty it takes the frames, which in real footage change everywhere.
        assert_refused(clip.open(FRAMES, below(size.height / 2)), &["--sensor WxH"]);
        clip.paint("b.png", |_, y| if y >= 16 { 130 } else { 90 });
        assert_eq!(clip.open(FRAMES, below(size.height / 2)).unwrap().sensor, size);
    }
}

#[test]
fn the_frames_tell_a_ratio_near_one_from_a_dead_border() {
    let (clip, frame, size) = (Clip::new(), Size::new(156, 104), Size::new(150, 100));
    let marked = |x: usize, y: usize| x % 10 == 9 || y % 10 == 9 || x + y == 0;
    let text = plain(&events_at(pixels(size).filter(|&(x, y)| marked(x, y))));
    clip.paint_sized("a.png", frame, |_, _| 0);
    clip.paint_sized("b.png", frame, |_, _| 0);
    assert_refused(clip.open(FRAMES, &text), &["150x100", "--sensor WxH"]);
    clip.paint_sized("b.png", frame, |x, y| 200 * u8::from(marked((50 * x + 25) / 52, (50 * y + 25) / 52)));
    assert_eq!(clip.open(FRAMES, &text).unwrap().sensor, size);
    clip.paint_sized("b.png", frame, |x, y| 200 * u8::from(marked(x, y)));
    assert_eq!(clip.open(FRAMES, &text).unwrap().sensor, frame);
}

#[test]
fn frames_that_favour_a_coarser_grid_of_unknown_size_ask_for_it() {
    let clip = Clip::new();
    let blob = |x: usize, y: usize| (20..28).contains(&x) && (5..12).contains(&y);
    clip.paint("b.png", |x, y| 200 * u8::from(blob(x * 3 / 4, y * 3 / 4)));
    assert_refused(clip.open(FRAMES, plain(&events_at(pixels(SIZE).filter(|&(x, y)| blob(x, y))))), &["real size"]);
}

#[test]
fn whole_coordinates_that_were_scaled_up_leave_no_holes() {
    let clip = Clip::new();
    for (ratio, shift) in [(2.0, 0.0), (2.0, 1.0), (4.0, 0.0), (4.0, 2.0), (1.6, 0.0), (1.6, 0.5)] {
        let size = Size::new((48.0 / ratio) as usize, (32.0 / ratio) as usize);
        let events = events_at(pixels(size));
        let scale = |pixel: u16| (f64::from(pixel) * ratio + shift) as u16;
        let scaled: Vec<_> =
            events.iter().map(|&event| Event { x: scale(event.x), y: scale(event.y), ..event }).collect();
        for options in [ReadOptions::default(), sensor(size), sensor(SIZE)] {
            let recording = clip.open_with(FRAMES, plain(&scaled), &options).unwrap();
            assert_eq!((recording.sensor, &recording.events), (size, &events), "{ratio} {shift}");
        }
    }
    let moving_dot = events_at((0..16).map(|step| (10 + 2 * step, 2 * step)));
    assert_eq!(clip.open(FRAMES, plain(&moving_dot)).unwrap().sensor, SIZE);
}

//! Frames and events from two cameras: their exposures, their clocks and their views.

use std::fs;

use evsharp_core::{Event, Size, Span};
use evsharp_io::{Edge, ReadOptions, Result, Stamp};

use crate::{
    assert_refused, assert_warned,
    clip::{self, Clip, EXPOSURES, FRAMES, Opened, SIZE, events, events_at, pixels, plain},
};

fn stamped(stamp: Stamp) -> ReadOptions {
    ReadOptions { exposure: Some(20_000), stamp: Some(stamp), ..ReadOptions::default() }
}

#[test]
fn a_timestamp_needs_both_the_exposure_and_its_place_in_it() {
    let (clip, events) = (Clip::new(), plain(&events()));
    for (frames, stamp) in [
        ("file,timestamp\na.png,0\nb.png,25000\n", Stamp::Start),
        ("0.010 a.png\n0.035 b.png\n", Stamp::Middle),
        ("0 20.0 a.png\n1 45.0 b.png\n", Stamp::End),
    ] {
        assert_eq!(clip.open_with(frames, &events, &stamped(stamp)).unwrap().exposures, EXPOSURES, "{frames}");
        for options in [ReadOptions { stamp: None, ..stamped(stamp) }, ReadOptions { exposure: None, ..stamped(stamp) }]
        {
            assert_refused(clip.open_with(frames, &events, &options), &["start, middle or end", "--exposure"]);
        }
        let too_long = ReadOptions { exposure: Some(30_000), ..stamped(stamp) };
        assert_refused(clip.open_with(frames, &events, &too_long), &["longer than the 25000 us"]);
    }
    assert_refused(clip.open_with(FRAMES, &events, &stamped(Stamp::End)), &["do not apply"]);
}

/// A RAW file with `events()` and the trigger `edges`, beside `frames` images whose level is their number.
fn triggered(frames: u8, edges: &[(i64, bool)], options: ReadOptions) -> Result<Opened> {
    let clip = Clip::new();
    fs::create_dir(clip.0.path().join("images")).unwrap();
    (0..frames).for_each(|index| clip.paint(&format!("images/{index}.png"), |_, _| index));
    let of_event =
        |event: &Event| (event.t, u32::from(event.brighter) << 28 | u32::from(event.x) << 11 | u32::from(event.y));
    let mut words = Vec::from_iter(
        events().iter().map(of_event).chain(edges.iter().map(|&(t, up)| (t, 0xa << 28 | u32::from(up)))),
    );
    words.sort_by_key(|&(t, _)| t);
    let words = words.into_iter().flat_map(|(t, word)| [8 << 28 | (t >> 6) as u32, word | (t as u32 & 63) << 22]);
    let bytes = b"% format EVT2;height=32;width=48\n% end\n".iter().copied().chain(words.flat_map(u32::to_le_bytes));
    let raw = clip.0.path().join("rig.raw");
    fs::write(&raw, Vec::from_iter(bytes)).unwrap();
    let opened = clip::open(&raw, &ReadOptions { frames: Some(clip.0.path().join("images")), ..options })?;
    let first = (255.0 * opened.frame(0)?.to_floats()[0]).round();
    Ok(Opened { warnings: [opened.warnings.clone(), vec![format!("begins with image {first}")]].concat(), ..opened })
}

/// Four of 4 ms, 10 ms apart.
fn pulses() -> (Vec<(i64, bool)>, Vec<Span>) {
    let spans = Vec::from_iter((0..4).map(|index| Span::new(10_000 * index + 2000, 10_000 * index + 6000)));
    (spans.iter().flat_map(|span| [(span.start, true), (span.end, false)]).collect(), spans)
}

#[test]
fn trigger_edges_give_the_exposures() {
    let (edges, spans) = pulses();
    let opened = triggered(4, &edges, ReadOptions::default()).unwrap();
    assert_eq!((&opened.exposures, &opened.events), (&spans, &events()));

    let inverted = Vec::from_iter(edges.iter().map(|&(t, up)| (t, !up)));
    let falling = ReadOptions { trigger_edge: Some(Edge::Falling), ..ReadOptions::default() };
    assert_eq!(triggered(4, &inverted, falling).unwrap().exposures, spans);

    let only_rising = Vec::from_iter(edges.iter().copied().filter(|&(_, up)| up));
    assert_refused(triggered(4, &only_rising, ReadOptions::default()), &["same way", "--exposure"]);
    assert_eq!(
        triggered(4, &only_rising, ReadOptions { exposure: Some(4000), ..stamped(Stamp::Start) }).unwrap().exposures,
        spans
    );
    assert_refused(triggered(4, &[], ReadOptions::default()), &["no triggers", "--times"]);
}

#[test]
fn frames_and_pulses_are_never_paired_blindly() {
    let (edges, spans) = pulses();
    let offset = |pulses| ReadOptions { pulse_offset: Some(pulses), ..ReadOptions::default() };
    assert_refused(
        triggered(5, &edges, ReadOptions::default()),
        &["5 frames", "4 whole trigger pulses", "--pulse-offset"],
    );
    let late = triggered(5, &edges, offset(-1)).unwrap();
    assert_eq!(late.exposures, spans);
    ["1 of 5 frames have no trigger pulse", "begins with image 1"]
        .into_iter()
        .for_each(|part| assert_warned(&late.warnings, part));
    assert_eq!(triggered(2, &edges, offset(1)).unwrap().exposures, spans[1..3]);

    // The counts agree here, but the first frame may be that of the pulse that was cut.
    assert_refused(triggered(3, &edges[1..], ReadOptions::default()), &["falling", "--pulse-offset"]);
    assert_eq!(triggered(3, &edges[1..], offset(0)).unwrap().exposures, spans[1..]);

    let uneven = [&edges[..6], &[(44_000, true), (44_500, false)]].concat();
    assert_warned(
        &triggered(4, &uneven, ReadOptions::default()).unwrap().warnings,
        "pulse at 44000 us comes 22000 us after",
    );
}

#[test]
fn a_table_of_times_serves_a_folder_of_images() {
    let clip = Clip::new();
    let path = |name: &str| clip.0.path().join(name);
    clip.paint("b.png", |_, _| 255);
    fs::write(path("other.txt"), plain(&events())).unwrap();
    let open = |times: &str| {
        fs::write(path("times.txt"), times).unwrap();
        let options = ReadOptions { frames: Some(path("")), times: Some(path("times.txt")), ..ReadOptions::default() };
        clip::open(&path("other.txt"), &options)
    };
    let opened = open("# exposure_start_timestamp_us, exposure_end_timestamp_us\n0, 20000\n25000, 45000\n").unwrap();
    assert_eq!((&opened.exposures[..], opened.frame(0).unwrap().to_floats()[0]), (&EXPOSURES[..], 0.0));
    assert_eq!(
        open("name,start,end\nb.png,0,20000\na.png,25000,45000\n").unwrap().frame(0).unwrap().to_floats()[0],
        1.0
    );
    for times in
        ["file,start,end\nx/b.jpg,25000,45000\nx/a.jpg,0,20000\n", "frame,start,end\n2,25000,45000\n1,0,20000\n"]
    {
        let opened = open(times).unwrap();
        let latest = opened.frames_by_time()[1];
        assert_eq!((opened.exposures[latest], opened.frame(latest).unwrap().to_floats()[0]), (EXPOSURES[1], 1.0));
    }
    assert_refused(open("name,start,end\na.png,0,20000\nc.png,25000,45000\n"), &["c.png", "not among"]);
    assert_refused(open("0 20000\n"), &["1 times", "2 frames"]);
}

#[test]
fn images_named_by_their_times_are_in_order() {
    let clip = Clip::new();
    fs::create_dir(clip.0.path().join("images")).unwrap();
    clip.paint("images/0.06.png", |_, _| 0);
    clip.paint("images/0.1.png", |_, _| 255);
    fs::write(clip.0.path().join("images/timestamps.txt"), "0\n25000\n").unwrap();
    fs::write(clip.0.path().join("events.txt"), plain(&events())).unwrap();
    assert_eq!(clip::open(clip.0.path(), &stamped(Stamp::Start)).unwrap().frame(1).unwrap().to_floats()[0], 1.0);
}

#[test]
fn a_given_offset_joins_two_clocks() {
    const AHEAD: i64 = 1_600_000_000_000_000;
    let (clip, later) =
        (Clip::new(), Vec::from_iter(events().into_iter().map(|event| Event { t: event.t + AHEAD, ..event })));
    assert_refused(clip.open(FRAMES, plain(&later)), &["one clock", "--time-offset"]);
    let options = ReadOptions { time_offset: Some(AHEAD), ..ReadOptions::default() };
    assert_eq!(clip.open_with(FRAMES, plain(&later), &options).unwrap().events, events());
}

/// One event at each pixel of a 70x40 sensor.
fn viewed(options: ReadOptions) -> (Vec<Event>, Result<Opened>) {
    let (sensor, clip) = (Size::new(70, 40), Clip::new());
    clip.paint("a.png", |x, y| (x + y) as u8);
    let all = events_at(pixels(sensor));
    let opened = clip.open_with(FRAMES, plain(&all), &ReadOptions { sensor: Some(sensor), ..options });
    if let (Ok(opened), Some(crop)) = (&opened, options.crop_frames) {
        assert_eq!(opened.frame(0).unwrap().to_floats()[1], (crop.left + 1 + crop.top) as f32 / 255.0);
    }
    (all, opened)
}

#[test]
fn a_crop_or_a_homography_gives_one_view() {
    assert_refused(viewed(ReadOptions::default()).1, &["aspect ratios", "--crop-events", "--homography"]);
    let crop = |text: &str| ReadOptions { crop_events: text.parse().ok(), ..ReadOptions::default() };
    let homography = |text: &str| ReadOptions { homography: text.parse().ok(), ..ReadOptions::default() };
    let half = Size::new(24, 16);
    type Moved = fn(i32, i32) -> (i32, i32);
    let cases: [(ReadOptions, Size, Moved); 5] = [
        (crop("48x32+10+3"), SIZE, |x, y| (x - 10, y - 3)),
        (crop("24x16+1+2"), half, |x, y| (x - 1, y - 2)),
        (homography("[[-2, 0, 114], [0, 2, -6], [0, 0, 2]]"), SIZE, |x, y| (57 - x, y - 3)),
        (homography("0 2 0.5; 2 0 0.5; 0 0 1"), half, |x, y| (y, x)),
        (ReadOptions { crop_frames: "24x16+4+6".parse().ok(), ..homography("1 0 -1 0 1 0 0 0 1") }, half, |x, y| {
            (x - 5, y - 6)
        }),
    ];
    for (options, sensor, moved) in cases {
        let (all, opened) = viewed(options);
        let expected = all.into_iter().filter_map(|event| {
            let (x, y) = moved(event.x.into(), event.y.into());
            Some(Event { x: x.try_into().ok()?, y: y.try_into().ok()?, ..event })
                .filter(|event| event.pixel(sensor).is_ok())
        });
        let opened = opened.unwrap();
        assert_eq!((opened.sensor, opened.events), (sensor, expected.collect()));
    }
    assert_refused(viewed(crop("48x32+30+0")).1, &["does not lie within 70x40"]);
    assert_refused(viewed(crop("40x40+0+0")).1, &["another aspect ratio"]);
    assert_refused(viewed(homography("1 0 900 0 1 0 0 0 1")).1, &["covers 0%"]);
    assert_refused(viewed(homography("1 2 0 2 4 0 0 0 1")).1, &["cannot be inverted"]);
}

#[test]
fn a_turned_sensor_leaves_no_holes_and_no_pixel_counts_twice() {
    let homography = "1.1 -0.2 -8 0.2 1.1 -14 0.0002 0 1".parse().ok();
    let opened = viewed(ReadOptions { homography, ..ReadOptions::default() }).1.unwrap();
    let mut counts = vec![0; opened.sensor.area()];
    opened.events.iter().for_each(|event| counts[event.pixel(opened.sensor).unwrap()] += 1);
    assert!(
        opened.sensor == Size::new(43, 29) && counts.iter().all(|&count| count == 1),
        "{} {counts:?}",
        opened.sensor
    );
}

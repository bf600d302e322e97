use evsharp::{Colour, Event, Size, Span};
use evsharp_io::{Image, Pixels, Sample};

use crate::{Desk, SIZE};

/// `count` flat sharp frames, 1 ms apart and each 10 brighter, with one event between any two.
fn sharp(desk: &Desk, count: i64, sensor: Size) {
    let frame = |index: i64| Image {
        size: SIZE,
        colour: Colour::Grey,
        pixels: Pixels::U8(vec![10 * index as u8; SIZE.area()]),
    };
    let frames =
        Vec::from_iter((1..=count).map(|index| (frame(index), Span::new(1000 * index - 50, 1000 * index + 50))));
    let events = Vec::from_iter((1..count).map(|index| Event { t: 1000 * index + 400, x: 4, y: 2, brighter: true }));
    evsharp_io::write_recording(desk.path("sharp"), &frames, sensor, &events).unwrap();
}

#[test]
fn sharp_frames_are_averaged_into_blur_and_truth() {
    let desk = Desk::new();
    sharp(&desk, 13, SIZE);
    assert!(desk.run("pack sharp -o set --average 3").starts_with("Packed 1 training and 1 test samples"));
    let Sample { recording, sharp } = Sample::open(desk.path("set/test/packed_000001.npz")).unwrap();
    assert_eq!(recording.exposures, [Span::new(6500, 9500), Span::new(9500, 12_500)]);
    assert_eq!(recording.frame(1).unwrap().pixels, Pixels::U8(vec![110; SIZE.area()]));
    assert_eq!(
        Vec::from_iter(recording.events.all().unwrap().iter().map(|event| event.t / 1000)),
        [7, 8, 9, 10, 11, 12]
    );
    let truths = sharp.iter().map(|truth| (truth.time, (255.0 * truth.image.to_floats()[0]).round() as i64));
    assert!(truths.eq((7..=12).map(|index| (1000 * index, 10 * index))));
    assert!(desk.run("eval set --method blur").contains("over 6 images"));

    desk.refuses("pack sharp -o set", "--overwrite");
    desk.refuses("pack sharp -o other --average 7", "a sample takes 14 frames");
    desk.with_dataset().refuses("pack sharp -o set --overwrite", "never replaced");
}

#[test]
fn recorded_frames_are_all_kept_at_their_depth() {
    let desk = Desk::with_frames(Colour::Grey, Pixels::U16(vec![1005; SIZE.area()]));
    desk.run("pack clip -o deep");
    let Sample { recording, sharp: truths } = Sample::open(desk.path("deep/train/packed_000000.npz")).unwrap();
    assert!(truths.is_empty() && (65535.0 * recording.frame(0).unwrap().to_floats()[0] - 1005.0).abs() < 0.01);

    // The format has no sensor that is finer than the frames.
    sharp(&desk, 3, Size::new(42, 26));
    desk.run("pack sharp -o odd");
    let last = Sample::open(desk.path("odd/train/packed_000001.npz")).unwrap().recording;
    assert_eq!((last.sensor, last.exposures[1]), (SIZE, Span::new(2950, 3050)));
}

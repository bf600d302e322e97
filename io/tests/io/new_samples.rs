use evsharp_core::{Colour, Event, Size, Span};
use evsharp_io::{Image, NewSample, Pixels, Sample};

use crate::all_events;
use crate::assert_refused;

const EXPOSURES: [Span; 2] = [Span::new(1 << 40, (1 << 40) + 900), Span::new((1 << 40) + 1000, (1 << 40) + 1500)];

fn image(size: Size, colour: Colour, first: usize) -> Image {
    Image {
        size,
        colour,
        pixels: Pixels::U8((0..size.area() * colour.channels()).map(|n| (first + n) as u8).collect()),
    }
}

#[test]
fn a_written_sample_reads_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sample.npz");
    // 33 divided by the float nearest to 1.1 is just under 30.
    for (size, sensor, colour, count) in [
        (Size::new(12, 8), Size::new(3, 2), Colour::Rgb, 7),
        (Size::new(33, 11), Size::new(30, 10), Colour::Grey, 300),
        (Size::new(5, 4), Size::new(5, 4), Colour::Rgb, 0),
    ] {
        let frames = [0, 9].map(|first| image(size, colour, first));
        let events = Vec::from_iter((0..count).map(|n| Event {
            t: EXPOSURES[0].start + (n * 1500 / count) as i64,
            x: (n % sensor.width) as u16,
            y: (n / sensor.width % sensor.height) as u16,
            brighter: n % 3 == 0,
        }));
        let sharp = [0, 1].map(|index| (image(size, colour, 20 + index), EXPOSURES[index].end));
        let sharp = &sharp[..count.min(2)];
        NewSample { frames: &frames, exposures: EXPOSURES, sensor, events: &events, sharp }.write(&path).unwrap();

        let read = Sample::open(&path).unwrap();
        assert_eq!((read.recording.sensor, &read.recording.exposures[..]), (sensor, &EXPOSURES[..]));
        assert_eq!(all_events(&read.recording), events);
        assert!((0..2).all(|index| read.recording.frame(index).unwrap() == frames[index]));
        assert_eq!(Vec::from_iter(read.sharp.into_iter().map(|sharp| (sharp.image, sharp.time))), sharp);
    }
}

#[test]
fn what_the_format_cannot_hold_is_refused_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, size) = (folder.path().join("sample.npz"), Size::new(8, 6));
    let frames = [0, 1].map(|first| image(size, Colour::Rgb, first));
    let good = NewSample { frames: &frames, exposures: EXPOSURES, sensor: size, events: &[], sharp: &[] };
    for sensor in [Size::new(4, 6), Size::new(16, 12), Size::new(0, 0)] {
        assert_refused(NewSample { sensor, ..good }.write(&path), &["sample.npz", "no scale_factor"]);
    }
    let events = &[Event { t: 0, x: 8, y: 0, brighter: true }];
    assert_refused(NewSample { events, ..good }.write(&path), &["outside"]);
    let sharp = &[(image(Size::new(6, 8), Colour::Rgb, 0), 0)];
    assert_refused(NewSample { sharp, ..good }.write(&path), &["6x8"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

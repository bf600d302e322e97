//! Crops, their orientations and their order.

use std::{collections::BTreeSet, sync::Arc, thread};

use evsharp::{ChannelOrder, Event, Size};
use evsharp_train::data::{Batches, Geometry, Shots, Simulated, Source};
use evsharp_train::learner::Example;

use crate::{Copies, assert_refused, image, square, still};

/// Scattered event pixels fire once, and exactly the frame pixels whose centres they cover are white.
fn speckled(frame: Size, sensor: Size) -> Shots {
    let fires = |at: usize| (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).is_multiple_of(5);
    let event = |at| Event { t: 7, x: (at % sensor.width) as u16, y: (at / sensor.width) as u16, brighter: true };
    let events = Vec::from_iter((0..sensor.area()).filter(|&at| fires(at)).map(event));
    let picture = image(frame, covered(&events, Geometry { frame, sensor }));
    Shots { frames: [picture.clone(), picture], events, ..still(frame, sensor) }
}

fn covered(events: &[Event], Geometry { frame, sensor }: Geometry) -> Vec<f32> {
    let fired = BTreeSet::from_iter(events.iter().map(|event| (usize::from(event.x), usize::from(event.y))));
    let under = |at: usize, fine: usize, coarse: usize| (2 * at + 1) * coarse / (2 * fine);
    let pixel =
        |at| (under(at % frame.width, frame.width, sensor.width), under(at / frame.width, frame.height, sensor.height));
    (0..frame.area()).map(|at| f32::from(fired.contains(&pixel(at)))).collect()
}

#[test]
fn frames_and_events_move_together_at_any_ratio() {
    for (frame, roi) in [((90, 72), (40, 40)), ((360, 288), (33, 33)), ((120, 96), (35, 35)), ((270, 216), (50, 9))] {
        let source = Copies::new(speckled(Size::new(frame.0, frame.1), Size::new(90, 72)), 1);
        let crop = source.geometry.crop(Size::new(roi.0, roi.1));
        let batches = Batches { crop, channel_order: ChannelOrder::Grey, ..source.batches(24) };
        for example in batches.get(0).unwrap().examples {
            // At a ratio of 4 to 3, some centres lie on an edge, and a flip moves them across it.
            let clear = |at: &usize| {
                frame.0 != 120 || [at % crop.frame.width, at / crop.frame.width].iter().all(|c| c % 4 % 3 == 0)
            };
            let expected = covered(&example.events, crop);
            assert!(!example.events.is_empty());
            assert!((0..expected.len()).filter(clear).all(|at| example.blur[at] == expected[at]), "{crop:?}");
        }
    }
}

#[test]
fn all_eight_orientations_and_both_frames_turn_up() {
    let source = Copies::new(still(square(2), square(2)), 1);
    let examples = source.batches(200).get(0).unwrap().examples;
    let kinds = BTreeSet::from_iter(examples.iter().map(|example| format!("{:?}", (&example.blur, example.exposure))));
    assert_eq!(kinds.len(), 16);
}

#[test]
fn examples_have_the_networks_channels() {
    let red = image(square(1), vec![1.0, 0.0, 0.0]);
    let source = Copies::new(Shots { frames: [red.clone(), red], ..still(square(1), square(1)) }, 1);
    let blur = |channel_order| Batches { channel_order, ..source.batches(1) }.get(0).unwrap().examples.remove(0).blur;
    assert_eq!(blur(ChannelOrder::Rgb), [1.0, 0.0, 0.0]);
    assert_eq!(blur(ChannelOrder::Bgr), [0.0, 0.0, 1.0]);
    assert_eq!(blur(ChannelOrder::Grey), [0.299]);
}

#[test]
fn sg_draws_every_multiple_of_32_between_the_two_sizes() {
    let source = Copies::new(still(square(128), square(32)), 1);
    assert_eq!(source.geometry.small_frames(), [32, 64, 96, 128].map(square));
    assert_eq!(Geometry { frame: square(24), sensor: square(6) }.small_frames(), [square(24)]);
    let drawn = BTreeSet::from_iter((0..1000).map(|step| source.batches(0).get(step).unwrap().sizes.small_frame));
    assert_eq!(Vec::from_iter(drawn), [0, 1, 2, 3]);
}

#[test]
fn a_batch_depends_only_on_the_seed_and_the_step() {
    let (first, second) = (Simulated::new(2.0, false), Simulated::new(2.0, false));
    let crop = first.geometry().crop(square(8));
    let batches = Batches {
        source: &first,
        seed: 5,
        size: 2,
        crop,
        channel_order: ChannelOrder::Bgr,
        supervised: false,
        retimed: false,
    };
    let in_order: Vec<_> = thread::scope(|scope| batches.ahead(scope, 0..20).map(Result::unwrap).collect());
    assert_eq!(in_order.len(), 20);
    for step in [19, 3, 16, 0] {
        assert_eq!(Batches { source: &second, ..batches }.get(step).unwrap(), in_order[step as usize]);
    }
    assert_ne!(in_order[0], in_order[16]);
    assert_ne!(Batches { seed: 6, ..batches }.get(0).unwrap(), in_order[0]);
}

#[test]
fn each_clip_serves_as_many_examples_as_asked_and_new_ones_come_evenly() {
    let source = Simulated::new(1.0, false).with_uses(3);
    let crop = source.geometry().crop(square(4));
    let pairs = Vec::from_iter((0..300).map(|draw| source.pair(5, draw, crop).unwrap()));
    let draws_of = |draw: usize| Vec::from_iter((0..300).filter(|&other| Arc::ptr_eq(&pairs[draw], &pairs[other])));
    for draw in 100..200 {
        let draws = draws_of(draw);
        assert!(draws.len() == 3 && draws.windows(2).all(|pair| pair[1] - pair[0] > 32), "{draws:?}");
        assert_eq!(draws[0] == draw, draw % 3 == 2);
    }
    // The source has let go of the first clips.
    assert_eq!(Arc::strong_count(&pairs[0]), 1);
}

#[test]
fn a_varied_simulator_covers_ratios_colours_thresholds_and_targets() {
    let source = Simulated::varied(true);
    let crop = source.geometry().crop(square(32));
    let batches = Batches {
        source: &source,
        seed: 5,
        size: 8,
        crop,
        channel_order: ChannelOrder::Rgb,
        supervised: true,
        retimed: false,
    };
    let (crops, mut examples) = (batches.crops(), Vec::new());
    let ratios = BTreeSet::from_iter(crops.iter().map(|crop| 100 * crop.frame.width / crop.sensor.width));
    assert_eq!(Vec::from_iter(ratios), [100, 125, 150, 200, 250, 300, 400]);
    for step in 0..20 {
        let batch = batches.get(step).unwrap();
        let crop = &crops[batch.sizes.crop];
        assert_eq!((batch.examples.len(), batch.examples[0].sharp.len()), (crop.batch, 3 * crop.frame.area()));
        assert_eq!(Batches { source: &Simulated::varied(true), ..batches }.get(step).unwrap(), batch);
        examples.extend(batch.examples);
    }
    assert!(examples.iter().all(|example| example.exposure.encloses(example.target)));
    let kinds: [fn(&Example) -> bool; 4] = [
        |example| example.target.duration() > 0,
        |example| example.blur.chunks(3).all(|pixel| pixel[0] == pixel[2]),
        |example| example.threshold < 0.14,
        |example| example.threshold > 0.45,
    ];
    for kind in kinds {
        assert!((1..examples.len() / 2).contains(&examples.iter().filter(|example| kind(example)).count()));
    }
}

#[test]
fn unsuitable_pairs_are_named() {
    let source = Copies::new(still(square(32), square(16)), 1);
    let with = |frame, sensor| Batches {
        crop: Geometry { frame: square(frame), sensor: square(sensor) },
        ..source.batches(1)
    };
    assert_refused(with(40, 20).get(0), "still.npz: its 16x16 event pixels hold no crop of 20x20");
    assert_refused(with(8, 8).get(0), "16x16 event pixels are at another ratio than the crop's 8x8 frame pixels");
    assert_refused(Batches { supervised: true, ..source.batches(1) }.get(0), "needs sharp_imgs");
}

#[test]
fn a_stretched_sensor_shares_its_crops_centre_with_the_frame() {
    let (frame, sensor) = (Size::new(347, 260), Size::new(86, 65));
    let ramp = image(frame, (0..frame.area()).map(|at| (at % 347) as f32 / 347.0).collect());
    let events = vec![Event { t: 7, x: 43, y: 32, brighter: true }];
    let source = Copies::new(Shots { frames: [ramp.clone(), ramp], events, ..still(frame, sensor) }, 1);
    let crop = Geometry { frame: Size::new(256, 4 * 65), sensor: Size::new(64, 65) };
    let batches = Batches { crop, channel_order: ChannelOrder::Grey, ..source.batches(16) };
    for example in batches.get(0).unwrap().examples {
        let (row, x) = (&example.blur[..256], f32::from(example.events[0].x));
        let start = 43.0 - if row[0] < row[1] { x } else { 63.0 - x };
        let centre = (row[127] + row[128]) / 2.0 * 347.0 + 0.5;
        assert!((centre - (start + 32.0) * 347.0 / 86.0).abs() < 0.52, "{centre} from {start}");
    }
}

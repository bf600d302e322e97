//! The large blur and its events, against a simulated truth.
//!
//! Given the sharp frame and the events of an ideal sensor, the double integral says what each blur must be.

use evsharp::{ChannelOrder, Colour, Size, Span};
use evsharp_train::{
    data::{Batches, Pair, Shots},
    learner::Example,
    simulator::{Flaws, Settings, Simulator},
};

use crate::{Copies, assert_refused, image, square, still};

const SIZE: Size = Size::new(32, 32);
const THRESHOLD: f32 = 0.02;
const CLIP: Span = Span::new(0, 80_000);

/// Each frame is the mean of sharp ones, times its `gain`.
fn shots(exposures: [Span; 2], gains: [f32; 2]) -> Shots {
    let settings = Settings {
        colour: Colour::Grey,
        blur: 6.0..=6.0,
        still_backgrounds: 1.0,
        still_scenes: 0.0,
        gain: 0.8..=0.8,
        threshold: THRESHOLD..=THRESHOLD,
        flaws: Flaws::NONE,
        ..Settings::new(SIZE, SIZE)
    };
    assert!(exposures.iter().all(|&exposure| CLIP.encloses(exposure)));
    let clip = Simulator::new(settings).unwrap().clip(3);
    let exposed = |frame: usize, positions: &[f64]| {
        let sharp = Vec::from_iter(positions.iter().map(|&at| clip.sharp(exposures[frame].time_at(at))));
        let mean = |pixel: usize| sharp.iter().map(|sharp| sharp[pixel]).sum::<f32>() / sharp.len() as f32;
        image(SIZE, (0..SIZE.area()).map(|pixel| gains[frame] * mean(pixel)).collect())
    };
    let throughout = Vec::from_iter((0..32).map(|index| (f64::from(index) + 0.5) / 32.0));
    // The ends beside the seam are the hard ones.
    let moments = [(0, 0.3), (0, 1.0), (1, 0.0), (1, 0.8)];
    Shots {
        name: "clip".into(),
        frames: [0, 1].map(|frame| exposed(frame, &throughout)),
        exposures,
        sensor: SIZE,
        sharp: moments.map(|(frame, at)| (Span::at(exposures[frame].time_at(at)), exposed(frame, &[at]))).into(),
        events: clip.events.clone(),
        threshold: THRESHOLD,
    }
}

/// The sharp frame, blurred over `exposure` by what the example's events say.
fn reblurred(example: &Example, exposure: Span) -> Vec<f32> {
    let mut events = example.events.clone();
    events.retain(|event| exposure.contains(event.t));
    events.sort_by_key(|event| event.t);
    // For each pixel: the log brightness, the same at the sharp frame's time, and the integral of the brightness.
    let mut pixels = vec![(0.0_f32, 0.0, 1.0); SIZE.area()];
    for event in events {
        let (level, at_target, integral) = &mut pixels[event.pixel(SIZE).unwrap()];
        let before = level.exp();
        *level += if event.brighter { THRESHOLD } else { -THRESHOLD };
        *integral += (level.exp() - before) * (exposure.end - event.t) as f32 / exposure.duration() as f32;
        if event.t < example.target.start {
            *at_target = *level;
        }
    }
    pixels
        .iter()
        .zip(&example.sharp)
        .map(|((_, at_target, integral), sharp)| sharp * integral / at_target.exp())
        .collect()
}

/// The worst mean error among many examples, of the blur and of the large blur.
fn errors(shots: Shots) -> [f32; 2] {
    let source = Copies::new(shots, 1);
    let batches = Batches { supervised: true, channel_order: ChannelOrder::Grey, ..source.batches(24) };
    let [recorded, retimed] = [false, true].map(|retimed| Batches { retimed, ..batches }.get(0).unwrap().examples);
    assert!(retimed.iter().any(|example| example.exposure.duration() * 3 < example.large_exposure.duration()));
    let error = |a: &[f32], b: Vec<f32>| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32;
    recorded.iter().chain(&retimed).fold([0.0; 2], |[small, large], example| {
        assert!(example.large_exposure.encloses(example.exposure) && example.exposure.encloses(example.target));
        let share = example.exposure.duration() as f32 / example.large_exposure.duration() as f32;
        let mixed =
            example.blur.iter().zip(&example.other_blur).map(|(own, other)| share * own + (1.0 - share) * other);
        assert!(error(&example.large_blur, mixed.collect()) < 1e-4);
        [
            error(&example.blur, reblurred(example, example.exposure)).max(small),
            error(&example.large_blur, reblurred(example, example.large_exposure)).max(large),
        ]
    })
}

/// A level is known only to within a threshold, and the frames are about half white.
const TOLERANCE: f32 = THRESHOLD / 5.0;

#[test]
fn both_blurs_agree_with_the_truth_however_the_exposures_lie() {
    let layouts = [
        ("touching", [(0, 40), (40, 80)]),
        ("unequal", [(0, 15), (15, 80)]),
        ("apart", [(0, 20), (60, 80)]),
        ("unequal and apart", [(0, 40), (70, 80)]),
        ("overlapping", [(0, 55), (25, 80)]),
        ("in reverse", [(50, 80), (0, 30)]),
    ];
    for (name, exposures) in layouts {
        let errors = errors(shots(exposures.map(|(start, end)| Span::new(start * 1000, end * 1000)), [1.0; 2]));
        assert!(errors.iter().all(|&error| error < TOLERANCE), "{name}: {errors:?}");
    }
}

#[test]
fn the_tolerance_does_not_forgive_leaving_out_the_gap() {
    let mut shots = shots([Span::new(0, 20_000), Span::new(60_000, 80_000)], [1.0; 2]);
    shots.events.retain(|event| shots.exposures.iter().any(|exposure| exposure.contains(event.t)));
    let [small, large] = errors(shots);
    assert!(small < TOLERANCE && large > 2.0 * TOLERANCE, "{small}, {large}");
}

#[test]
fn a_frame_that_is_darker_for_its_shorter_exposure_is_matched_to_the_other() {
    // In linear light, and through a tone curve.
    for gain in [0.5, 0.73] {
        let errors = errors(shots([Span::new(0, 20_000), Span::new(40_000, 80_000)], [gain, 1.0]));
        assert!(errors.iter().all(|&error| error < TOLERANCE), "{gain}: {errors:?}");
    }
}

#[test]
fn a_pair_without_events_is_an_example_of_no_change() {
    let source = Copies::new(Shots { exposures: [Span::new(0, 10), Span::new(50, 80)], ..still(SIZE, SIZE) }, 1);
    for example in source.batches(4).get(0).unwrap().examples {
        assert!(example.events.is_empty() && example.large_exposure == Span::new(0, 40));
        approx::assert_abs_diff_eq!(&example.blur[..], &example.large_blur[..], epsilon = 1e-6);
    }
}

#[test]
fn an_exposure_of_no_time_is_refused() {
    let shots = Shots { exposures: [Span::at(5), Span::new(5, 9)], ..still(square(4), square(4)) };
    assert_refused(Pair::new(shots), "still.npz: the exposures are 5 to 5 and 5 to 9");
}

use evsharp_core::{Colour, Size, Span};
use evsharp_train::simulator::{Clip, Settings};

use crate::{THRESHOLD, balance, clip, ideal, mean, psnr};

const UNEQUAL_WITH_A_GAP: [Span; 2] = [Span::new(-5_000, 25_000), Span::new(40_000, 52_000)];

#[test]
fn a_blurry_frame_is_the_mean_of_the_sharp_ones() {
    let settings = Settings { colour: Colour::Rgb, exposures: UNEQUAL_WITH_A_GAP, gain: 2.0..=2.0, ..ideal() };
    for clip in (0..6).map(|seed| clip(&settings, seed)) {
        for (frame, exposure) in clip.frames.iter().zip(clip.exposures) {
            let sharp = Vec::from_iter((0..100).map(|n| clip.sharp(exposure.time_at((f64::from(n) + 0.5) / 100.0))));
            let expected = Vec::from_iter((0..frame.len()).map(|at| mean(sharp.iter().map(|image| image[at]))));
            let error = psnr(frame, &expected);
            assert!(error > 52.0 && error > psnr(frame, &sharp[0]) + 20.0, "{error} dB");
        }
    }
}

/// The event-based double integral, for the frame at the start of an exposure.
fn edi(clip: &Clip, index: usize, threshold: f32) -> Vec<f32> {
    let exposure = clip.exposures[index];
    let (mut levels, mut means) = (vec![1.0; clip.sensor.area()], vec![1.0; clip.sensor.area()]);
    for event in exposure.select(&clip.events) {
        let at = event.pixel(clip.sensor).unwrap();
        let change = levels[at] * if event.brighter { threshold } else { -threshold }.exp_m1();
        levels[at] += change;
        means[at] += change * (exposure.end - event.t) as f32 / exposure.duration() as f32;
    }
    clip.frames[index].iter().zip(means).map(|(value, mean)| value / mean).collect()
}

#[test]
fn edi_recovers_the_truth_at_the_true_threshold_only() {
    let settings = Settings { exposures: UNEQUAL_WITH_A_GAP, threshold: 0.03..=0.06, ..ideal() };
    let clips = Vec::from_iter((0..6).map(|seed| clip(&settings, seed)));
    for index in 0..2 {
        let score = |factor: f32| {
            let truth = |clip: &Clip| clip.sharp(clip.exposures[index].start);
            mean(clips.iter().map(|clip| psnr(&edi(clip, index, factor * clip.threshold), &truth(clip))))
        };
        let [blurry, low, right, high] = [0.0, 0.7, 1.0, 1.4].map(score);
        assert!(right > 39.0 && right > blurry + 14.0, "{blurry} dB became {right} dB");
        assert!(right > low + 4.0 && right > high + 4.0, "{low}, {right} and {high} dB");
    }
}

#[test]
fn events_account_for_the_light_on_each_sensor_pixel_at_any_ratio() {
    let sensor = Size::new(16, 12);
    for frame in [sensor, Size::new(40, 30), Size::new(64, 48)] {
        let clip = clip(&Settings { frame, sensor, exposures: UNEQUAL_WITH_A_GAP, ..ideal() }, 1);
        // At twice the frame's resolution, every ratio here is whole.
        let side = 2 * frame.width / sensor.width;
        let light = |image: &[f32], at: usize| {
            let (left, top) = (at % sensor.width * side, at / sensor.width * side);
            0.001 + mean((0..side * side).map(|n| image[(top + n / side) / 2 * frame.width + (left + n % side) / 2]))
        };
        let [first, last] = [-5_000, 52_000].map(|time| clip.sharp(time));
        let balance = balance(&clip);
        assert!(balance.iter().any(|count| count.abs() >= 3.0));
        for (at, count) in balance.into_iter().enumerate() {
            // A pixel starts up to half a threshold from its reference, and ends up to a whole one from it.
            assert!(((light(&last, at) / light(&first, at)).ln() / THRESHOLD - count).abs() < 1.501);
        }
    }
}

#[test]
fn events_are_sorted_and_fill_the_gap() {
    let Settings { frame, sensor, flaws, .. } = Settings::new(Size::new(50, 31), Size::new(19, 12));
    let clip = clip(&Settings { frame, sensor, flaws, exposures: UNEQUAL_WITH_A_GAP, ..ideal() }, 2);
    assert!(clip.events.is_sorted_by_key(|event| event.t));
    assert!(clip.events.iter().all(|event| (-5_000..52_000).contains(&event.t) && event.pixel(sensor).is_ok()));
    assert!(Span::new(25_000, 40_000).select(&clip.events).len() > clip.events.len() / 8);
}

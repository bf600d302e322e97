//! From light to frames.

use approx::assert_abs_diff_eq;
use evsharp_core::Span;
use evsharp_train::simulator::{Settings, Simulator, Tone};

use crate::{SIZE, THRESHOLD, balance, clip, grey, ideal, mean, psnr};

#[test]
fn a_tone_curve_blurs_light_and_not_values() {
    let frames = Vec::from_iter((0..=80).map(|time| grey(SIZE, |_, _| if time < 20 { 0.2 } else { 0.8 })));
    let settings = Settings { tone: Tone { gamma: 2.0, ..Tone::LINEAR }, ..ideal() };
    let clip = Simulator::new(settings).unwrap().clip_of_video(&frames, 1).unwrap();
    assert_abs_diff_eq!(clip.sharp(0)[0], 0.2, epsilon = 1e-5);
    assert_abs_diff_eq!(clip.frames[0][0], ((19.5 * 0.04 + 20.5 * 0.64) / 40.0_f32).sqrt(), epsilon = 1e-4);
    assert_abs_diff_eq!(mean(balance(&clip)), (0.641_f32 / 0.041).ln() / THRESHOLD - 0.5, epsilon = 0.1);
}

#[test]
fn a_knee_compresses_only_what_lies_above_it() {
    let sharp = |light: f32| {
        let settings = Settings { tone: Tone { knee: 0.5, ..Tone::LINEAR }, ..ideal() };
        Simulator::new(settings)
            .unwrap()
            .clip_of_video(&[(); 2].map(|()| grey(SIZE, |_, _| light)), 1)
            .unwrap()
            .sharp(0)[0]
    };
    assert_abs_diff_eq!([0.3, 0.5, 1.0].map(sharp)[..], [0.3, 0.5, 0.875], epsilon = 1e-5);
}

#[test]
fn a_real_exposure_spreads_highlights_that_averaged_frames_clip() {
    let [averaged, exposed] = [true, false].map(|limits_instants| {
        clip(&Settings { gain: 4.0..=4.0, lighting: 1.0, tone: Tone { limits_instants, ..Tone::LINEAR }, ..ideal() }, 3)
    });
    assert_eq!(averaged.sharp(9000), exposed.sharp(9000));
    let gains = || exposed.frames[0].iter().zip(&averaged.frames[0]).map(|(exposed, averaged)| exposed - averaged);
    assert!(gains().all(|gain| gain > -1e-5) && gains().any(|gain| gain > 0.05));
}

#[test]
fn the_truth_of_a_shorter_exposure_is_its_share_of_the_blur() {
    let clip = clip(&ideal(), 3);
    let (early, late) = (clip.over(Span::new(0, 10_000)), clip.over(Span::new(10_000, 40_000)));
    let whole = Vec::from_iter(early.iter().zip(&late).map(|(early, late)| 0.25 * early + 0.75 * late));
    assert!(psnr(&whole, &clip.frames[0]) > 55.0 && psnr(&early, &clip.frames[0]) < 40.0);
}

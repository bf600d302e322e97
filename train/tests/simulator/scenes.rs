use evsharp_core::{Size, Span};
use evsharp_train::simulator::{Clip, Flaws, Photograph, Settings, Simulator};
use rayon::prelude::*;

use crate::{SIZE, balance, clip, grey, ideal, mean, psnr};

#[test]
fn a_seed_fixes_the_clip_on_any_thread() {
    let simulator = Simulator::new(Settings::new(SIZE, SIZE)).unwrap();
    let content = |seed| {
        let clip = simulator.clip(seed);
        (clip.sharp(123), clip.frames, clip.events)
    };
    let together: Vec<_> = (0..6).into_par_iter().map(content).collect();
    assert!((0..6).map(content).eq(together.iter().cloned()));
    assert!(together.windows(2).all(|pair| pair[0].0 != pair[1].0));
}

#[test]
fn the_scene_does_not_depend_on_the_sensor() {
    let other = Settings { sensor: Size::new(12, 10), threshold: 0.4..=0.5, flaws: Flaws::TYPICAL, ..ideal() };
    assert!(clip(&other, 3).sharp(7_000) == clip(&ideal(), 3).sharp(7_000));
}

#[test]
fn objects_cross_a_still_background_and_leave_the_rest_alone() {
    let settings = Settings { still_backgrounds: 1.0, ..ideal() };
    let untouched = |clip: Clip| {
        let (first, last) = (clip.sharp(0), clip.sharp(80_000));
        let is_still = |at: usize| first[at] == last[at] && (clip.frames[0][at] - first[at]).abs() < 1e-5;
        mean(balance(&clip).iter().enumerate().map(|(at, &count)| f32::from(count == 0.0 && is_still(at))))
    };
    let share = |settings: &Settings| mean((0..10).map(|seed| untouched(clip(settings, seed))));
    assert!((0.3..0.9).contains(&share(&settings)), "{}", share(&settings));
    assert!(share(&ideal()) < 0.05);
    assert_eq!(share(&Settings { still_scenes: 1.0, ..ideal() }), 1.0);
}

#[test]
fn longer_blur_loses_more() {
    let score = |blur: f32| {
        let clips = (0..8).map(|seed| clip(&Settings { blur: blur..=blur, ..ideal() }, seed));
        mean(clips.map(|clip| psnr(&clip.frames[0], &clip.sharp(20_000))))
    };
    let [short, middling, long] = [2.0, 8.0, 32.0].map(score);
    assert!(short > middling + 4.0 && middling > long + 3.0, "{short}, {middling} and {long} dB");
}

#[test]
fn photographs_of_any_size_cover_frames_of_any_shape() {
    let photographs =
        [Size::new(1, 1), Size::new(300, 270)].map(|size| Photograph::new(&grey(size, |_, _| 0.6)).unwrap());
    for frame in [Size::new(1, 1), Size::new(90, 3), Size::new(17, 40)] {
        let settings = Settings { frame, sensor: frame, blur: 0.0..=200.0, ..ideal() };
        let simulator = Simulator::new(settings).unwrap().with_photographs(photographs.to_vec());
        for clip in (0..12).map(|seed| simulator.clip(seed)) {
            // Only shadows darken the photographs, and none is black, as a gap in the background would be.
            assert!([0, 80_000].iter().flat_map(|&time| clip.sharp(time)).all(|value| value > 0.02 && value < 0.601));
        }
    }
}

#[test]
fn a_video_is_cropped_in_one_place_and_spread_over_the_clip() {
    let whole = Size::new(100, 40);
    let frames = [0.0, 0.2, 0.1].map(|level| grey(whole, |x, _| level + x as f32 / 200.0));
    let simulator = Simulator::new(ideal()).unwrap();
    let [clip, other] = [1, 2].map(|seed| simulator.clip_of_video(&frames, seed).unwrap());
    let first = clip.sharp(0);
    assert!(first != other.sharp(0));
    let is_raised = |image: &[f32], level: f32| image.iter().zip(&first).all(|(a, b)| (a - b - level).abs() < 1e-5);
    assert!(is_raised(&clip.sharp(40_000), 0.2) && is_raised(&clip.sharp(80_000), 0.1));
    assert!(is_raised(&clip.frames[0], 0.1) && is_raised(&clip.frames[1], 0.15));

    let refusal = |frames: &[_]| simulator.clip_of_video(frames, 0).err().unwrap().to_string();
    let small = grey(Size::new(47, 40), |_, _| 0.5);
    assert!(refusal(&frames[..1]).contains("at least 2 frames"));
    assert!(refusal(&[frames[0].clone(), small.clone()]).contains("one size"));
    assert!(refusal(&[small.clone(), small]).contains("too small"));
}

#[test]
fn bad_settings_are_refused_by_name() {
    let exposures = |a, b, c, d| Settings { exposures: [Span::new(a, b), Span::new(c, d)], ..ideal() };
    for (settings, cause) in [
        (Settings::new(Size::new(0, 4), SIZE), "each side"),
        (Settings::new(SIZE, Size::new(49, 40)), "larger than the frames"),
        (exposures(0, 10, 9, 20), "without overlap"),
        (exposures(0, 0, 9, 20), "last some time"),
        (exposures(i64::MIN, 0, 0, i64::MAX), "span more than"),
        (exposures(0, 10, 90_000, 90_010), "shorten the blur or gap"),
        (Settings { threshold: 0.0..=0.2, ..ideal() }, "the threshold must lie in"),
        (Settings { threshold: 0.3..=0.2, ..ideal() }, "runs backwards"),
        (Settings { flaws: Flaws { jitter: 0.0..=f32::NAN, ..Flaws::NONE }, ..ideal() }, "the jitter"),
    ] {
        let message = Simulator::new(settings).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

use approx::{assert_abs_diff_eq, assert_relative_eq};
use evsharp_train::simulator::{Clip, Flaws, Settings, Simulator};

use crate::{SIZE, THRESHOLD, balance, deviation, grey, ideal, mean};

const PIXELS: f32 = SIZE.area() as f32;
const SECONDS: f32 = 0.08;

/// A clip of `light`, which is given a pixel and the milliseconds, 0 to 80.
fn film(flaws: Flaws, light: impl Fn(usize, usize, f32) -> f32) -> Clip {
    let frames = Vec::from_iter((0..=80).map(|time| grey(SIZE, |x, y| light(x, y, time as f32))));
    Simulator::new(Settings { flaws, ..ideal() }).unwrap().clip_of_video(&frames, 5).unwrap()
}

/// Rises evenly in its logarithm by 15 thresholds, from 20 to 50 ms: one every 2 ms.
fn rising(_: usize, _: usize, time: f32) -> f32 {
    (THRESHOLD * ((time.clamp(20.0, 50.0) - 50.0) / 2.0)).exp()
}

fn falling(x: usize, y: usize, time: f32) -> f32 {
    rising(x, y, 70.0 - time)
}

fn steady(_: usize, _: usize, _: f32) -> f32 {
    0.5
}

/// Of 15 thresholds, half of one is left over on average, and the least dark level costs a tenth.
const IDEAL_COUNT: f32 = 14.4;

fn times(clip: &Clip) -> Vec<f32> {
    clip.events.iter().map(|event| event.t as f32).collect()
}

#[test]
fn an_ideal_sensor_fires_once_per_threshold_and_never_otherwise() {
    assert_abs_diff_eq!(mean(balance(&film(Flaws::NONE, rising))), IDEAL_COUNT, epsilon = 0.05);
    assert_abs_diff_eq!(mean(balance(&film(Flaws::NONE, falling))), -IDEAL_COUNT, epsilon = 0.05);
    assert_eq!(film(Flaws::NONE, steady).events, []);
}

#[test]
fn imbalance_is_the_log_ratio_of_the_polarities_counts() {
    let count = |light| film(Flaws { imbalance: 0.4..=0.4, ..Flaws::NONE }, light).events.len() as f32 / PIXELS + 0.5;
    let [darker, brighter] = [falling, rising].map(count);
    assert_abs_diff_eq!((darker / brighter).ln(), 0.4, epsilon = 0.02);
}

#[test]
fn mismatch_spreads_each_polarity_on_its_own() {
    let [up, down] = [rising, falling].map(|light| {
        let counts = balance(&film(Flaws { mismatch: 0.2..=0.2, ..Flaws::NONE }, light));
        Vec::from_iter(counts.into_iter().map(|count| (count.abs() + 0.5).ln()))
    });
    assert_relative_eq!(deviation(up.iter().zip(&down).map(|(a, b)| a - b)), 0.2 * 2.0_f32.sqrt(), max_relative = 0.07);
    assert_relative_eq!(deviation(up), 0.2, max_relative = 0.07);
}

#[test]
fn dark_level_lowers_the_contrast() {
    let count = mean(balance(&film(Flaws { dark_level: 0.1..=0.1, ..Flaws::NONE }, rising)));
    assert_abs_diff_eq!(count + 0.5, (1.1 / (0.1 + rising(0, 0, 0.0))).ln() / THRESHOLD, epsilon = 0.05);
}

#[test]
fn latency_delays_every_event() {
    let [prompt, late] = [0.0, 700.0].map(|time| times(&film(Flaws { latency: time..=time, ..Flaws::NONE }, rising)));
    assert_eq!(prompt.len(), late.len());
    assert!(prompt.iter().zip(late).all(|(prompt, late)| (late - prompt - 700.0).abs() <= 1.0));
}

#[test]
fn a_slow_pixel_trails_a_ramp_by_its_response_time() {
    let ramp = |_, _, time: f32| 0.1 + time / 100.0;
    let [quick, slow] = [0.0, 2000.0].map(|time| film(Flaws { response: time..=time, ..Flaws::NONE }, ramp));
    let at = |clip: &Clip| Vec::from_iter(clip.events.iter().filter(|e| (e.x, e.y) == (3, 3)).map(|event| event.t));
    assert_abs_diff_eq!(at(&slow)[6] - at(&quick)[6], 2000, epsilon = 10);
}

#[test]
fn jitter_spreads_the_events_of_a_flash() {
    let flash = |_, _, time| if time < 40.0 { 0.2 } else { 0.8 };
    let [exact, rough] = [0.0, 3000.0].map(|time| times(&film(Flaws { jitter: time..=time, ..Flaws::NONE }, flash)));
    assert_abs_diff_eq!(mean(rough.clone()), mean(exact.clone()), epsilon = 100.0);
    assert_relative_eq!(deviation(rough), deviation(exact).hypot(3000.0), max_relative = 0.03);
}

#[test]
fn a_refractory_pixel_loses_what_happens_meanwhile() {
    // One is shorter than the simulator's steps here, and one longer.
    for refractory in [400.0, 3000.0] {
        let clip = film(Flaws { refractory: refractory..=refractory, ..Flaws::NONE }, rising);
        let times = Vec::from_iter(clip.events.iter().filter(|e| (e.x, e.y) == (3, 3)).map(|event| event.t as f32));
        assert!(times.len() >= 5);
        for pair in times.windows(2) {
            assert_relative_eq!(pair[1] - pair[0], 2000.0 + refractory, max_relative = 0.03);
        }
    }
}

#[test]
fn scatter_moves_events_off_their_pixel() {
    let column = |x, y, time| if x == 20 { rising(x, y, time) } else { 0.5 };
    let clip = film(Flaws { scatter: 2.0..=2.0, ..Flaws::NONE }, column);
    let columns = clip.events.iter().map(|event| f32::from(event.x));
    assert_abs_diff_eq!(mean(columns.clone()), 20.0, epsilon = 0.25);
    assert_relative_eq!(deviation(columns), 2.0, max_relative = 0.1);
}

#[test]
fn noise_is_a_poisson_process_of_both_polarities() {
    let clip = film(Flaws { noise: 50.0..=50.0, ..Flaws::NONE }, steady);
    assert_relative_eq!(clip.events.len() as f32 / PIXELS, 50.0 * SECONDS, max_relative = 0.04);
    assert_abs_diff_eq!(mean(balance(&clip)), 0.0, epsilon = 0.15);
    assert_relative_eq!(deviation(balance(&clip)), (50.0 * SECONDS).sqrt(), max_relative = 0.06);
    assert_relative_eq!(mean(times(&clip)), 40_000.0, max_relative = 0.03);
}

#[test]
fn hot_pixels_fire_often_and_one_way() {
    let clip = film(Flaws { hot_pixels: 0.1..=0.1, ..Flaws::NONE }, steady);
    let counts = Vec::from_iter(balance(&clip).into_iter().map(f32::abs).filter(|&count| count > 0.0));
    assert_relative_eq!(counts.len() as f32 / PIXELS, 0.1, max_relative = 0.2);
    assert_eq!(counts.iter().sum::<f32>(), clip.events.len() as f32);
    assert_relative_eq!(mean(counts), 450.0 / 10.0_f32.ln() * SECONDS, max_relative = 0.15);
}

#[test]
fn dead_pixels_never_fire() {
    let counts = balance(&film(Flaws { dead_pixels: 0.3..=0.3, ..Flaws::NONE }, rising));
    assert_abs_diff_eq!(mean(counts.iter().map(|&count| f32::from(count == 0.0))), 0.3, epsilon = 0.03);
}

#[test]
fn frame_noise_spares_the_truth() {
    let clip = film(Flaws { frame_noise: 0.02..=0.02, ..Flaws::NONE }, steady);
    assert_relative_eq!(deviation(clip.frames[1].clone()), 0.02, max_relative = 0.05);
    assert!(clip.sharp(50_000).iter().all(|value| (value - 0.5).abs() < 1e-6));
}

#[test]
fn a_dim_pixel_lags_more_than_a_bright_one() {
    let lag = |scale: f32| {
        let step = |_, _, time: f32| scale * if time < 20.0 { 1.0 } else { 0.5 };
        let [quick, slow] = [0.0, 1000.0].map(|time| film(Flaws { dim_response: time..=time, ..Flaws::NONE }, step));
        mean(times(&slow)) - mean(times(&quick))
    };
    assert!((20.0..300.0).contains(&lag(1.0)) && (700.0..2500.0).contains(&lag(0.1)), "{} {}", lag(1.0), lag(0.1));
}

#[test]
fn misalignment_moves_all_events_together() {
    let spot = |x, y, time| if (x, y) == (24, 20) { rising(x, y, time) } else { 0.5 };
    let clip = film(Flaws { misalignment: 4.0..=4.0, ..Flaws::NONE }, spot);
    let mut places = Vec::from_iter(clip.events.iter().map(|event| (event.x, event.y)));
    places.dedup();
    assert!(places.len() == 1 && places[0] != (24, 20), "{places:?}");
}

#[test]
fn dead_lines_cross_every_row_and_column() {
    let counts = balance(&film(Flaws { dead_lines: 0.2..=0.2, ..Flaws::NONE }, rising));
    assert_abs_diff_eq!(mean(counts.iter().map(|&count| f32::from(count == 0.0))), 0.19, epsilon = 0.03);
    assert!(counts.chunks(SIZE.width).all(|row| row.contains(&0.0)));
    assert!((0..SIZE.width).all(|x| counts.iter().skip(x).step_by(SIZE.width).any(|&count| count == 0.0)));
}

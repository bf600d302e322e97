//! The threshold estimate, on simulated recordings whose threshold is known.

use std::f32::consts::TAU;

use evsharp::{Capture, Colour, Config, Deblurrer, Error, Event, Method, Samples, Size, Span};
use evsharp::{OffsetSearch, calibration_frames, estimate_threshold};

const SENSOR: Size = Size::new(80, 60);
const EXPOSURE: i64 = 10_000;
const STEP: i64 = 250;

/// A camera that pans over a texture.
#[derive(Clone, Copy, Debug)]
struct Scene {
    threshold: f32,
    sensor: Size,
    ratio: f32,
    /// Sensor pixels moved in one exposure.
    blur: f32,
    frames: i64,
    /// From the start of one exposure to the start of the next.
    period: i64,
    /// The mean light, where 1 saturates the frame.
    light: f32,
}

const PLAIN: Scene =
    Scene { threshold: 0.25, sensor: SENSOR, ratio: 1.0, blur: 6.0, frames: 2, period: 12_000, light: 0.25 };

struct Recording {
    sensor: Size,
    size: Size,
    colour: Colour,
    frames: Vec<Vec<u8>>,
    exposures: Vec<Span>,
    events: Vec<Event>,
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

impl Scene {
    fn log_light(self, size: Size, pixel: usize, t: i64) -> f32 {
        let scale = self.sensor.width as f32 / size.width as f32;
        let shift = self.blur * t as f32 / EXPOSURE as f32;
        let x = ((pixel % size.width) as f32 + 0.5) * scale + 0.8 * shift;
        let y = ((pixel / size.width) as f32 + 0.5) * scale - 0.6 * shift;
        let waves = [(0.031, 0.012), (-0.017, 0.043), (0.052, -0.029), (0.009, 0.021)];
        let height: f32 = waves.iter().map(|(across, down)| (TAU * (across * x + down * y)).sin()).sum();
        self.light.ln() + 1.2 * height / (1.0 + height * height).sqrt()
    }

    fn frame(self, size: Size, exposure: Span) -> Vec<u8> {
        let times = || (exposure.start + STEP / 2..exposure.end).step_by(STEP as usize);
        let total = |pixel| times().map(|t| self.log_light(size, pixel, t).exp()).sum::<f32>();
        (0..size.area()).map(|pixel| (255.0 * total(pixel) / times().count() as f32).round() as u8).collect()
    }

    fn events(self, end: i64) -> Vec<Event> {
        let mut events = Vec::new();
        for pixel in 0..self.sensor.area() {
            let (x, y) = ((pixel % self.sensor.width) as u16, (pixel / self.sensor.width) as u16);
            let mut reference = self.log_light(self.sensor, pixel, -EXPOSURE);
            for t in (-EXPOSURE..end).step_by(STEP as usize) {
                let light = self.log_light(self.sensor, pixel, t + STEP / 2);
                while (light - reference).abs() >= self.threshold {
                    events.push(Event { t, x, y, brighter: light > reference });
                    reference += self.threshold.copysign(light - reference);
                }
            }
        }
        events.sort_by_key(|event| event.t);
        events
    }

    fn record(self) -> Recording {
        let scaled = |side: usize| (side as f32 * self.ratio) as usize;
        let size = Size::new(scaled(self.sensor.width), scaled(self.sensor.height));
        let exposures: Vec<_> =
            (0..self.frames).map(|index| Span::new(index * self.period, index * self.period + EXPOSURE)).collect();
        Recording {
            sensor: self.sensor,
            size,
            colour: Colour::Grey,
            frames: exposures.iter().map(|&exposure| self.frame(size, exposure)).collect(),
            events: self.events(exposures[exposures.len() - 1].end),
            exposures,
        }
    }
}

impl Recording {
    fn estimate(&self) -> Result<Option<f32>, Error> {
        self.estimate_from(&self.frames)
    }

    fn estimate_from<'a, T>(&self, frames: &'a [Vec<T>]) -> Result<Option<f32>, Error>
    where
        &'a Vec<T>: Into<Samples<'a>>,
    {
        let captures = frames.iter().zip(&self.exposures);
        let captures: Vec<_> = captures.map(|(frame, &exposure)| Capture { frame: frame.into(), exposure }).collect();
        estimate_threshold(self.size, self.colour, self.sensor, &captures, &self.events)
    }

    /// The lag that is found once the events are `delay` later.
    fn lag_after(&self, delay: i64) -> Option<i64> {
        let events = Vec::from_iter(self.events.iter().map(|&event| Event { t: event.t + delay, ..event }));
        let capture = |index: usize| Capture { frame: (&self.frames[index]).into(), exposure: self.exposures[index] };
        let new = || OffsetSearch::new(self.size, self.colour, self.sensor, self.exposures[1].start as u64);
        let (mut search, mut odd_pairs) = (new(), new());
        for second in 1..self.frames.len() {
            let search = if second % 2 == 0 { &mut search } else { &mut odd_pairs };
            search.add([second - 1, second].map(capture), &events).unwrap();
        }
        search.merge(odd_pairs);
        search.lag()
    }

    /// Adds one random event for every two pixels, and hot pixels alone and side by side.
    fn with_noise(mut self) -> Self {
        let mut random = Random(7);
        let end = self.exposures[self.exposures.len() - 1].end;
        for _ in 0..self.sensor.area() / 2 {
            let [t, x, y, sign] = [end as usize, self.sensor.width, self.sensor.height, 2].map(|n| random.below(n));
            self.events.push(Event { t: t as i64, x: x as u16, y: y as u16, brighter: sign == 1 });
        }
        for (x, y, brighter) in [(0, 0, true), (30, 20, false), (50, 41, true), (51, 41, true)] {
            self.events.extend((0..end).step_by(20).map(|t| Event { t, x, y, brighter }));
        }
        self.events.sort_by_key(|event| event.t);
        self
    }
}

#[track_caller]
fn assert_finds(scene: Scene, recording: &Recording, tolerance: f32) {
    let estimate = recording.estimate().unwrap();
    let error = estimate.map(|estimate| (estimate / scene.threshold - 1.0).abs());
    assert!(error.is_some_and(|error| error <= tolerance), "estimated {estimate:?} for {scene:?}");
}

/// The PSNR of EDI on the first frame, over five instants.
fn psnr(scene: Scene, recording: &Recording, threshold: f32) -> f32 {
    let config = Config::new(recording.size, recording.sensor).colour(Colour::Grey).threads(1);
    let mut deblurrer = Deblurrer::new(Method::Edi { threshold }, config).unwrap();
    let mut shot = deblurrer.expose(&recording.frames[0], recording.exposures[0], &recording.events).unwrap();
    let mut sharp = vec![0.0_f32; recording.size.area()];
    let mut squares = 0.0;
    for t in [1_000, 3_000, 5_000, 7_000, 9_000] {
        shot.render(Span::at(t), &mut sharp).unwrap();
        let error = |(pixel, value): (usize, &f32)| value - scene.log_light(recording.size, pixel, t).exp();
        squares += sharp.iter().enumerate().map(error).map(|error| error * error).sum::<f32>();
    }
    -10.0 * (squares / (5 * sharp.len()) as f32).log10()
}

#[test]
fn one_frame_or_two_give_a_fine_threshold() {
    for threshold in [0.1, 0.15, 0.25] {
        for (blur, frames) in [(4.0, 1), (8.0, 1), (16.0, 1), (4.0, 2), (8.0, 2), (16.0, 2)] {
            let scene = Scene { threshold, blur, frames, ..PLAIN };
            assert_finds(scene, &scene.record(), 0.15);
        }
    }
}

/// A pixel misses up to one threshold at each turn of its brightness, so a coarse sensor's best value is above its own.
#[test]
fn a_coarse_threshold_deblurs_nearly_as_well_as_the_best() {
    for threshold in [0.35, 0.5, 0.7] {
        for (blur, frames) in [(4.0, 1), (8.0, 1), (16.0, 1), (4.0, 2), (8.0, 2), (16.0, 2)] {
            let scene = Scene { threshold, blur, frames, ..PLAIN };
            let recording = scene.record();
            let best =
                (5..20).map(|tenths| psnr(scene, &recording, 0.1 * tenths as f32 * threshold)).fold(0.0, f32::max);
            let reached = psnr(scene, &recording, recording.estimate().unwrap().unwrap());
            assert!(best - reached <= 1.0, "{reached} dB against {best} for {scene:?}");
        }
    }
}

#[test]
fn frames_may_be_any_multiple_of_the_sensor() {
    for ratio in [0.75, 1.5, 2.35, 4.0] {
        for frames in [1, 2] {
            let scene = Scene { ratio, frames, ..PLAIN };
            assert_finds(scene, &scene.record(), 0.15);
        }
    }
}

#[test]
fn a_sensor_that_is_pooled_gives_the_threshold() {
    let scene = Scene { sensor: Size::new(301, 227), ..PLAIN };
    assert_finds(scene, &scene.record(), 0.15);
}

#[test]
fn exposures_may_overlap_touch_or_lie_far_apart() {
    for period in [5_000, 10_000, 40_000] {
        let scene = Scene { period, frames: 6, ..PLAIN };
        assert_finds(scene, &scene.record(), 0.15);
    }
}

#[test]
fn sharp_frames_give_the_threshold_by_the_events_between_them() {
    let mut recording = PLAIN.record();
    recording.exposures = vec![Span::new(0, STEP), Span::new(EXPOSURE, EXPOSURE + STEP)];
    recording.frames = recording.exposures.iter().map(|&exposure| PLAIN.frame(SENSOR, exposure)).collect();
    assert_finds(PLAIN, &recording, 0.1);
}

#[test]
fn events_may_be_missing_between_exposures() {
    let scene = Scene { period: 15_000, ..PLAIN };
    let mut recording = scene.record();
    recording.events.retain(|event| recording.exposures.iter().any(|exposure| exposure.contains(event.t)));
    assert_finds(scene, &recording, 0.15);
}

#[test]
fn noise_and_hot_pixels_change_little() {
    for frames in [1, 2] {
        let scene = Scene { frames, ..PLAIN };
        assert_finds(scene, &scene.record().with_noise(), 0.15);
    }
}

#[test]
fn saturation_and_a_black_border_change_little() {
    for frames in [1, 2] {
        let scene = Scene { light: 0.55, frames, ..PLAIN };
        let mut recording = scene.record();
        for frame in &mut recording.frames {
            assert!(frame.iter().filter(|&&value| value == 255).count() > frame.len() / 10);
            frame[..SENSOR.area() / 3].fill(0);
        }
        assert_finds(scene, &recording, 0.2);
    }
}

#[test]
fn a_change_of_gain_is_not_taken_for_motion() {
    let mut recording = PLAIN.record();
    recording.frames[1] = Scene { light: 0.15, ..PLAIN }.frame(SENSOR, recording.exposures[1]);
    assert_finds(PLAIN, &recording, 0.15);
}

#[test]
fn depth_colour_clock_and_order_do_not_matter() {
    let mut recording = PLAIN.record();
    let expected = recording.estimate().unwrap().unwrap();
    let assert_same =
        |estimate: Result<Option<f32>, Error>| assert!((estimate.unwrap().unwrap() - expected).abs() < 1e-4);

    let frames = || recording.frames.iter().map(|frame| frame.iter().copied());
    let deep: Vec<Vec<u16>> = frames().map(|frame| frame.map(|value| 257 * u16::from(value)).collect()).collect();
    let float: Vec<Vec<f32>> = frames().map(|frame| frame.map(|value| f32::from(value) / 255.0).collect()).collect();
    assert_same(recording.estimate_from(&deep));
    assert_same(recording.estimate_from(&float));

    recording.frames = frames().map(|frame| frame.flat_map(|value| [value; 3]).collect()).collect();
    recording.colour = Colour::Rgb;
    assert_same(recording.estimate());

    let epoch_nanoseconds = |t: i64| 1_700_000_000_000_000_000 + 1000 * t;
    for event in &mut recording.events {
        event.t = epoch_nanoseconds(event.t);
    }
    for exposure in &mut recording.exposures {
        *exposure = Span::new(epoch_nanoseconds(exposure.start), epoch_nanoseconds(exposure.end));
    }
    assert_same(recording.estimate());

    recording.frames.reverse();
    recording.exposures.reverse();
    assert_same(recording.estimate());
}

#[test]
fn ten_or_twelve_bits_in_sixteen_give_the_same_threshold() {
    let recording = PLAIN.record();
    let expected = recording.estimate().unwrap().unwrap();
    for shift in [0, 2, 4] {
        let widen = |frame: &Vec<u8>| frame.iter().map(|&value| u16::from(value) << shift).collect();
        let frames: Vec<Vec<u16>> = recording.frames.iter().map(widen).collect();
        assert!((recording.estimate_from(&frames).unwrap().unwrap() - expected).abs() < 0.002);
    }
}

#[test]
fn inverted_polarity_is_an_error() {
    for frames in [1, 2] {
        let mut recording = Scene { frames, ..PLAIN }.record();
        recording.events.iter_mut().for_each(|event| event.brighter = !event.brighter);
        assert!(matches!(recording.estimate(), Err(Error::InvertedPolarity)));
    }
}

#[test]
fn a_still_scene_gives_none() {
    for frames in [1, 2, 5] {
        let recording = Scene { blur: 0.0, frames, ..PLAIN }.record();
        assert_eq!(recording.estimate().unwrap(), None);
        let mut recording = recording.with_noise();
        let mut random = Random(3);
        for value in recording.frames.iter_mut().flatten() {
            *value += random.below(6) as u8;
        }
        assert_eq!(recording.estimate().unwrap(), None);
    }
}

#[test]
fn recordings_without_evidence_give_none() {
    let spoilers: [fn(&mut Recording); 6] = [
        |recording| recording.events.clear(),
        |recording| recording.events = vec![Event { t: 5_000, x: 9, y: 9, brighter: true }],
        |recording| recording.frames.clear(),
        |recording| recording.frames.iter_mut().for_each(|frame| frame.fill(255)),
        |recording| recording.frames.iter_mut().for_each(|frame| frame.fill(0)),
        |recording| recording.exposures.fill(Span::at(5_000)),
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let mut recording = PLAIN.record();
        spoil(&mut recording);
        assert_eq!(recording.estimate().unwrap(), None, "case {index}");
    }
    for sensor in [Size::new(1, 1), Size::new(2, 3), Size::new(20, 1)] {
        assert_eq!(Scene { sensor, ..PLAIN }.record().estimate().unwrap(), None);
    }
}

#[test]
fn bad_input_is_an_error() {
    let spoilers: [fn(&mut Recording); 7] = [
        |recording| recording.frames[1].push(0),
        |recording| recording.colour = Colour::Rgb,
        |recording| recording.sensor.width -= 1,
        |recording| recording.sensor.height = 0,
        |recording| recording.sensor = Size::new(usize::MAX, usize::MAX),
        |recording| recording.size = Size::new(usize::MAX, 2),
        |recording| recording.exposures[0] = Span::new(EXPOSURE, 0),
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let mut recording = PLAIN.record();
        spoil(&mut recording);
        assert!(recording.estimate().is_err(), "case {index}");
    }
}

#[test]
fn the_two_busiest_pairs_of_frames_are_chosen() {
    let counts = [1, 0, 6, 7, 0, 0, 2, 9, 8, 1];
    let exposures: Vec<_> = (0..10).map(|frame| Span::new(10 * frame, 10 * frame + 5)).collect();
    let event = |exposure: &Span| Event { t: exposure.start, x: 0, y: 0, brighter: true };
    let events: Vec<_> =
        exposures.iter().zip(counts).flat_map(|(exposure, count)| vec![event(exposure); count]).collect();
    assert_eq!(calibration_frames(&exposures, &events), [2, 3, 7, 8]);
    assert_eq!(calibration_frames(&exposures, &[]), [0, 1, 2, 3]);
    assert_eq!(calibration_frames(&exposures[..3], &events), [0, 1, 2]);
    assert_eq!(calibration_frames(&[], &events), [0; 0]);
}

#[test]
fn a_lag_is_found_either_way_and_none_is_made_up() {
    for ratio in [1.0, 2.5] {
        let recording = Scene { frames: 6, ratio, ..PLAIN }.record().with_noise();
        assert_eq!(recording.lag_after(0), None);
        for delay in [-20_000, -4_000, 5_500, 20_000] {
            let lag = recording.lag_after(delay).unwrap();
            assert!(lag.abs_diff(delay) < 1500, "{lag} for {delay}");
        }
    }
}

#[test]
fn weak_evidence_gives_no_lag() {
    let scene = Scene { frames: 4, ..PLAIN };
    assert_eq!(Scene { blur: 0.0, ..scene }.record().with_noise().lag_after(9_000), None);
    let (mut inverted, mut scattered, mut silent) = (scene.record(), scene.record(), scene.record());
    inverted.events.iter_mut().for_each(|event| event.brighter ^= true);
    let mut random = Random(3);
    scattered.events.iter_mut().for_each(|event| event.x = random.below(SENSOR.width) as u16);
    silent.events.clear();
    assert_eq!([inverted, scattered, silent].map(|recording| recording.lag_after(9_000)), [None; 3]);
}

//! The event sensor: its pixels, their noise, and the errors of reading them out.

use evsharp_core::{Event, Size, Span};
use glam::Vec2;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::{
    Settings,
    pixel::Pixel,
    random::{Draw, Random},
};

/// Even an ideal sensor has this dark current, a quarter of an 8-bit level, since black has no logarithm.
const LEAST_DARK_LEVEL: f32 = 0.001;

/// One clip's draw from the ranges of [`Flaws`](super::Flaws).
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub threshold: f32,
    imbalance: f32,
    mismatch: f32,
    dark_level: f32,
    response: f32,
    dim_response: f32,
    latency: f32,
    jitter: f32,
    refractory: f32,
    scatter: f32,
    shift: [f32; 2],
    noise: f32,
    hot_pixels: f32,
    dead_pixels: f32,
    /// Two sets of lines. Each has a step from one pixel to the next, in periods, and a phase.
    dead_lines: [(Vec2, f32); 2],
}

impl Traits {
    pub fn draw(Settings { threshold, flaws, .. }: &Settings, random: &mut Random) -> Self {
        // From a stream of their own, so that a seed gives the same clips with these flaws and without.
        let mut other = Random::seed_from_u64(random.clone().random());
        let misalignment = other.uniform(flaws.misalignment.clone());
        let (lines, across) = (other.uniform(flaws.dead_lines.clone()), other.uniform(0.2..=0.8));
        let line = |(axis, share): (Vec2, f32)| {
            ((axis + axis.perp() * other.normal(0.15)) * share * lines, other.uniform(0.0..=1.0))
        };
        Self {
            dead_lines: [(Vec2::X, across), (Vec2::Y, 1.0 - across)].map(line),
            dim_response: other.uniform(flaws.dim_response.clone()),
            shift: [misalignment; 2].map(|deviation| other.normal(deviation)),
            threshold: random.log_uniform(threshold.clone()),
            imbalance: random.uniform(flaws.imbalance.clone()),
            mismatch: random.uniform(flaws.mismatch.clone()),
            dark_level: random.uniform(flaws.dark_level.clone()).max(LEAST_DARK_LEVEL),
            response: random.uniform(flaws.response.clone()),
            latency: random.uniform(flaws.latency.clone()),
            jitter: random.uniform(flaws.jitter.clone()),
            refractory: random.uniform(flaws.refractory.clone()),
            scatter: random.uniform(flaws.scatter.clone()),
            noise: random.uniform(flaws.noise.clone()),
            hot_pixels: random.uniform(flaws.hot_pixels.clone()),
            dead_pixels: random.uniform(flaws.dead_pixels.clone()),
        }
    }

    /// How long after, and how long before, a change of light its events may be stamped.
    pub fn reach(&self) -> [f32; 2] {
        let late = self.latency + 3.0 * (self.response + self.dim_response + self.jitter);
        [late, 3.0 * self.jitter - self.latency].map(|reach| reach.max(0.0))
    }

    /// A pixel that has been running for a while, and so is already part of the way to a threshold.
    fn pixel(&self, place: Vec2, level: f32, random: &mut Random) -> Pixel {
        let [darker, brighter] = [-0.5, 0.5].map(|side| {
            self.threshold * (side * self.imbalance + self.mismatch * random.normal(1.0).clamp(-3.0, 3.0)).exp()
        });
        let reference = level * random.uniform(-0.5 * brighter..=0.5 * darker).exp();
        let on_line =
            |&(step, phase): &(Vec2, f32)| (step.dot(place) + phase).rem_euclid(1.0) < step.abs().max_element();
        if random.chance(self.dead_pixels) || self.dead_lines.iter().any(on_line) {
            Pixel::dead()
        } else {
            Pixel::new(reference, darker, brighter)
        }
    }
}

pub(super) struct Sensor {
    size: Size,
    span: Span,
    traits: Traits,
    pixels: Vec<Pixel>,
    /// The light as each pixel has so far followed it.
    levels: Vec<f32>,
    events: Vec<Event>,
}

impl Sensor {
    pub fn new(settings: &Settings, traits: Traits, light: &[f32], random: &mut Random) -> Self {
        let levels = Vec::from_iter(light.iter().map(|light| light.max(0.0) + traits.dark_level));
        let place = |at: usize| Vec2::new((at % settings.sensor.width) as f32, (at / settings.sensor.width) as f32);
        let pixels = levels.iter().enumerate().map(|(at, &level)| traits.pixel(place(at), level, random)).collect();
        let span = Span::new(settings.exposures[0].start, settings.exposures[1].end);
        Self { size: settings.sensor, span, traits, pixels, levels, events: Vec::new() }
    }

    /// Watches from `start` until `end`, when the light has become `light`. Times count from the clip's start.
    pub fn watch(&mut self, start: f64, end: f64, light: &[f32], random: &mut Random) {
        let Self { size, span, traits, pixels, levels, events } = self;
        let duration = (end - start) as f32;
        // This form of the low-pass filter delays by exactly `response`, however long the step.
        let lag = |response: f32| response / (response + duration);
        let usual_lag = lag(traits.response);
        let start = start + f64::from(traits.latency);
        for (at, ((pixel, level), light)) in pixels.iter_mut().zip(levels).zip(light).enumerate() {
            let (before, goal) = (*level, light.max(0.0) + traits.dark_level);
            let dim_lag = || lag(traits.response + traits.dim_response * 0.1 / goal.max(before).max(0.01));
            *level = goal + (before - goal) * if traits.dim_response > 0.0 { dim_lag() } else { usual_lag };
            if pixel.is_quiet(*level) {
                continue;
            }
            let place = [at % size.width, at / size.width];
            pixel.follow(before, *level, duration, traits.refractory, |elapsed, brighter| {
                let time = start + f64::from(elapsed + random.normal(traits.jitter));
                let [x, y] =
                    [0, 1].map(|axis| place[axis] as f32 + 0.5 + traits.shift[axis] + random.normal(traits.scatter));
                let on_sensor = (0.0..size.width as f32).contains(&x) && (0.0..size.height as f32).contains(&y);
                if on_sensor && (0.0..span.duration() as f64).contains(&time) {
                    events.push(Event { t: span.start + time as i64, x: x as u16, y: y as u16, brighter });
                }
            });
        }
    }

    /// Adds the events that light did not cause, and puts all in time order.
    pub fn finish(mut self, random: &mut Random) -> Vec<Event> {
        let Size { width, height } = self.size;
        let anywhere = |random: &mut Random| {
            (random.random_range(0..width as u16), random.random_range(0..height as u16), random.random())
        };
        self.add_at_random_times(self.traits.noise * self.size.area() as f32, anywhere, random);
        for at in 0..self.size.area() {
            if random.chance(self.traits.hot_pixels) {
                let hot = ((at % width) as u16, (at / width) as u16, random.chance(0.8));
                self.add_at_random_times(random.log_uniform(50.0..=500.0), |_| hot, random);
            }
        }
        radsort::sort_by_key(&mut self.events, |event| event.t.abs_diff(self.span.start) as u32);
        self.events
    }

    /// A Poisson process of `rate` events a second. `source` gives each one's column, row and polarity.
    fn add_at_random_times(
        &mut self,
        rate: f32,
        source: impl Fn(&mut Random) -> (u16, u16, bool),
        random: &mut Random,
    ) {
        let wait = |random: &mut Random| random.sample::<f64, _>(Exp1) * 1e6 / f64::from(rate);
        let mut time = wait(random);
        while time < self.span.duration() as f64 {
            let (x, y, brighter) = source(random);
            self.events.push(Event { t: self.span.start + time as i64, x, y, brighter });
            time += wait(random);
        }
    }
}

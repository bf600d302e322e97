//! The range of cameras and scenes that a general model has to cope with.

use evsharp_core::{Colour, Size, Span};
use rand::SeedableRng;

use super::{
    Flaws, Settings, Tone,
    random::{Draw, Random},
};

/// Poor light, old sensors, and rigs of two cameras.
const ROUGH: Flaws = Flaws {
    imbalance: -0.45..=0.45,
    mismatch: 0.1..=0.35,
    dark_level: 0.0..=0.05,
    response: 0.0..=2000.0,
    dim_response: 0.0..=9000.0,
    latency: -4000.0..=500.0,
    jitter: 0.0..=2500.0,
    refractory: 0.0..=600.0,
    scatter: 0.0..=1.1,
    misalignment: 0.0..=0.7,
    noise: 0.0..=5.0,
    hot_pixels: 0.0..=0.002,
    dead_pixels: 0.0..=0.08,
    dead_lines: 0.0..=0.0,
    frame_noise: 0.0..=0.008,
};

impl Settings {
    /// The camera and the kind of scene of `seed`: grey or colour, raw or with a tone curve, nearly ideal or rough, with
    /// a threshold of 0.1 to 0.7 as the frames see it, and with anything from no blur to a very long one.
    pub fn varied(frame: Size, sensor: Size, seed: u64) -> Self {
        let (typical, random) = (Self::new(frame, sensor), &mut Random::seed_from_u64(seed));
        let exposure = random.log_uniform(25_000.0..=110_000.0) as i64;
        let gamma = if random.chance(0.15) { random.uniform(1.4..=2.2) } else { 1.0 };
        let knee = if random.chance(0.4) { random.uniform(0.3..=0.9) } else { 1.0 };
        let tone = Tone { gamma, knee, limits_instants: gamma == 1.0 && random.chance(0.8) };
        let threshold =
            gamma * if random.chance(0.5) { random.log_uniform(0.1..=0.7) } else { random.log_uniform(0.13..=0.33) };
        let mut flaws = if random.chance(0.4) { ROUGH } else { Flaws::TYPICAL };
        // A sensor on the frames' own chip puts each event in its place.
        if random.chance(0.3) {
            (flaws.scatter, flaws.misalignment) = (0.0..=0.0, 0.0..=0.0);
        } else if random.chance(0.25) {
            flaws.dead_lines = 0.03..=0.2;
        }
        // Keeps the dark level at about the same shade of the frames.
        flaws.dark_level = 0.0..=flaws.dark_level.end().powf(gamma.sqrt());
        Self {
            colour: if random.chance(0.25) { Colour::Grey } else { Colour::Rgb },
            exposures: [Span::new(0, exposure), Span::new(exposure, 2 * exposure)],
            blur: if random.chance(0.8) { 1.0..=48.0 } else { 10.0..=110.0 },
            still_backgrounds: 0.4,
            still_scenes: 0.03,
            gain: if random.chance(0.75) { typical.gain.clone() } else { 0.3..=2.5 },
            lighting: if random.chance(0.5) { random.uniform(0.3..=0.9) / gamma } else { 0.0 },
            tone,
            threshold: threshold..=threshold,
            flaws,
            ..typical
        }
    }
}

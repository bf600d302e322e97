//! One blurry frame with its events: the same seeded ones that the peers are timed on.

use anyhow::{Result, ensure};
use evsharp::{Colour, Event, San, Size, Span, Weights};
use evsharp_models::Camera;
use evsharp_verify::seeded;

const SEED: u64 = 1;
/// They take 16 bytes each.
const MOST_EVENTS: f64 = 2e8;
const MOST_PIXELS: usize = 1 << 27;

/// A colour frame of noise, and events that lie at random.
pub struct Workload {
    pub camera: Camera,
    pub frame: Vec<u8>,
    pub events: Vec<Event>,
}

impl Workload {
    pub const EXPOSURE: Span = Span::new(0, 40_000);
    pub const THRESHOLD: f32 = 0.3;

    /// `density` is in events for each sensor pixel.
    pub fn new(frame: Size, ratio: f64, density: f64) -> Result<Self> {
        ensure!(frame.area() <= MOST_PIXELS, "--size may have at most {MOST_PIXELS} pixels");
        ensure!((1.0..=16.0).contains(&ratio), "--ratio must lie in 1 to 16, but is {ratio}");
        let [width, height] = [frame.width, frame.height].map(|side| ((side as f64 / ratio) as usize).max(1));
        let sensor = Size::new(width, height);
        let count = (density * sensor.area() as f64).round();
        // Without events a frame comes back unchanged, and nothing would be timed.
        ensure!(
            (1.0..=MOST_EVENTS).contains(&count),
            "--events must give 1 to {MOST_EVENTS} events, but gives {count}"
        );
        Ok(Self {
            camera: Camera { frame, colour: Colour::Rgb, sensor },
            frame: seeded::image(SEED, "blur", frame, 3),
            events: seeded::events(SEED, count as usize, sensor, Self::EXPOSURE.end),
        })
    }

    pub fn weights(&self) -> evsharp::Result<Weights> {
        Weights::new(San::RELEASED, seeded::parameters(SEED, &San::RELEASED.pipeline(self.camera)?.graph))
    }

    /// The middle of the `latent`th of `latents` equal parts of the exposure.
    pub fn target(latent: usize, latents: usize) -> Span {
        Span::at(Self::EXPOSURE.time_at((latent as f64 + 0.5) / latents as f64))
    }
}

//! One blurry frame with its events and targets: the same seeded ones that the peers are timed on.

use evsharp::{Colour, Config, Deblurrer, Event, Method, Result, San, Size, Span, Weights};
use evsharp_models::Camera;
use evsharp_verify::seeded;

const SEED: u64 = 1;

/// A colour frame, and four events for each sensor pixel.
pub struct Workload {
    /// The sizes.
    pub camera: Camera,
    /// The frame.
    pub frame: Vec<u8>,
    /// Its events.
    pub events: Vec<Event>,
}

impl Workload {
    /// The frame's exposure.
    pub const EXPOSURE: Span = Span::new(0, 40_000);

    /// The frame sizes and ratios of the headline figures.
    pub const HEADLINES: [(Size, usize); 2] = [(Size::new(1280, 640), 4), (Size::new(320, 160), 1)];

    /// A frame that is `ratio` times as wide and high as the sensor.
    pub fn new(frame: Size, ratio: usize) -> Self {
        let sensor = Size::new(frame.width / ratio, frame.height / ratio);
        Self {
            camera: Camera { frame, colour: Colour::Rgb, sensor },
            frame: seeded::image(SEED, "blur", frame, 3),
            events: seeded::events(SEED, 4 * sensor.area(), sensor, Self::EXPOSURE.end),
        }
    }

    /// The default configuration for its sizes.
    pub fn config(&self) -> Config {
        Config::new(self.camera.frame, self.camera.sensor)
    }

    /// Seeded weights. Their offsets are not zero, so the deformable convs gather from all around.
    pub fn weights(&self) -> Result<Weights> {
        Weights::new(San::RELEASED, seeded::parameters(SEED, &San::RELEASED.pipeline(self.camera)?.graph))
    }

    /// Each method, with its name.
    pub fn methods(&self) -> Result<[(&'static str, Method); 2]> {
        Ok([("san", self.weights()?.into()), ("edi", Method::Edi { threshold: 0.3 })])
    }

    /// All that a user waits for: from the 8-bit frame and raw events to `latents` 8-bit sharp frames.
    pub fn deblur(&self, deblurrer: &mut Deblurrer, latents: usize, sharp: &mut [u8]) -> Result<()> {
        let mut shot = deblurrer.expose(&self.frame, Self::EXPOSURE, &self.events)?;
        let target = |latent: usize| Span::at(Self::EXPOSURE.time_at((latent as f64 + 0.5) / latents as f64));
        (0..latents).try_for_each(|latent| shot.render(target(latent), &mut *sharp))
    }
}

//! One blurry frame with its events and targets: the same seeded ones that the peers are timed on.

use evsharp::{Colour, Config, Deblurrer, Device, Event, Method, Parameters, Result, San, Size, Span, Weights};
use evsharp_core::{Executor, Stream, Tensor};
use evsharp_models::{Camera, Pipeline, edi};
use evsharp_verify::seeded;

const SEED: u64 = 1;
const THRESHOLD: f32 = 0.3;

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

    /// The configuration for its sizes. It asks for the processor, since the default would take any GPU.
    pub fn config(&self) -> Config {
        Config::new(self.camera.frame, self.camera.sensor).device(Device::Cpu)
    }

    /// Seeded weights. Their offsets are not zero, so the deformable convs gather from all around.
    pub fn weights(&self) -> Result<Weights> {
        Weights::new(San::RELEASED, seeded::parameters(SEED, &San::RELEASED.pipeline(self.camera)?.graph))
    }

    /// Each method, with its name.
    pub fn methods(&self) -> Result<[(&'static str, Method); 2]> {
        Ok([("san", self.weights()?.into()), ("edi", Method::Edi { threshold: THRESHOLD })])
    }

    /// Each method's graph and parameters, with its name.
    pub fn pipelines(&self) -> Result<[(&'static str, Pipeline, Parameters); 2]> {
        Ok([
            ("san", San::RELEASED.pipeline(self.camera)?, self.weights()?.parameters().clone()),
            ("edi", edi::pipeline(self.camera)?, Parameters::new()),
        ])
    }

    /// The middle of the `latent`th of `latents` equal parts of the exposure.
    pub fn target(latent: usize, latents: usize) -> Span {
        Span::at(Self::EXPOSURE.time_at((latent as f64 + 0.5) / latents as f64))
    }

    /// All that a user waits for: from the 8-bit frame and raw events to as many 8-bit frames as `sharp` has room for.
    pub fn deblur(&self, deblurrer: &mut Deblurrer, sharp: &mut [u8]) -> Result<()> {
        let mut shot = deblurrer.expose(&self.frame, Self::EXPOSURE, &self.events)?;
        let latents = sharp.len() / self.frame.len();
        sharp.chunks_exact_mut(self.frame.len()).enumerate().try_for_each(|(latent, sharp)| {
            let next = (latent + 1 < latents).then(|| Self::target(latent + 1, latents));
            shot.render_before(Self::target(latent, latents), next, sharp)
        })
    }

    /// Writes a pipeline's inputs, with the middle of the exposure as the target.
    pub fn load(
        &self,
        executor: &mut dyn Executor,
        frame: Tensor,
        threshold: Option<Tensor>,
        events: Stream,
    ) -> Result<()> {
        executor.write(frame, (&self.frame).into())?;
        if let Some(threshold) = threshold {
            executor.write(threshold, [THRESHOLD][..].into())?;
        }
        executor.write_events(events, 0, &self.events, Self::EXPOSURE)?;
        Ok(executor.set_target(events, 0, Self::target(0, 1))?)
    }
}

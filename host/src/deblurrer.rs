//! The embedder's interface: expose a frame, then render it at any time.

use std::{fmt, sync::Arc};

use evsharp_core::{Executor, Stage, Stream, Tensor};
use evsharp_cuda::driver;
use evsharp_models::Pipeline;

use crate::{
    Capture, Config, Error, Event, Placement, Result, Samples, San, Shot, Span, Weights, calibration::Gauge,
    device::Compiled, shot::Renderer,
};

/// How frames are deblurred. [`Weights`] convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Method {
    /// The Scale-Aware Network.
    San(Weights),
    /// The event-based double integral, which needs no weights.
    Edi {
        /// The change in log brightness that one event stands for; typically 0.1 to 0.7.
        threshold: f32,
    },
}

impl From<Weights> for Method {
    fn from(weights: Weights) -> Self {
        Self::San(weights)
    }
}

/// A method, compiled for one camera. In steady state it allocates nothing.
pub struct Deblurrer {
    pub(crate) executor: Box<dyn Executor>,
    pub(crate) placement: Placement,
    pub(crate) frame: Tensor,
    events: Stream,
    /// Its input and its value, if the method takes one.
    threshold: Option<(Tensor, f32)>,
    /// Until the caller sets the threshold.
    gauge: Option<Gauge>,
    expose: Stage,
    pub(crate) renderer: Renderer,
}

impl Deblurrer {
    /// Plans the work, packs the weights, allocates the memory and starts the threads.
    pub fn new(method: impl Into<Method>, config: Config) -> Result<Self> {
        Self::build(method.into(), config, None)
    }

    /// The same on a GPU that the caller has opened, or on the PTX interpreter of `evsharp-verify`. The
    /// configuration's device is not used.
    pub fn on_gpu(method: impl Into<Method>, config: Config, gpu: Arc<dyn driver::Device>) -> Result<Self> {
        Self::build(method.into(), config, Some(gpu))
    }

    fn build(method: Method, config: Config, gpu: Option<Arc<dyn driver::Device>>) -> Result<Self> {
        let (Compiled { executor, placement }, pipeline) = config.compile_method(gpu, &method, |graph| graph)?;
        let Pipeline { graph, frame, events, threshold, expose, render, latent, .. } = pipeline;
        let renderer = Renderer::new(events, render, latent, graph.shape(latent));
        let (gauge, threshold) = (threshold.map(|_| Gauge::new(config.camera)), threshold.map(|input| (input, 0.0)));
        let mut deblurrer = Self { executor, placement, frame, events, threshold, gauge, expose, renderer };
        match method {
            Method::Edi { threshold } => deblurrer.set_threshold(threshold)?,
            Method::San(_) => deblurrer.write_threshold(San::TYPICAL_THRESHOLD)?,
        }
        Ok(deblurrer)
    }

    /// Sets the sensor's contrast threshold for the exposures that follow, for EDI or for a network that
    /// [takes one](San::takes_threshold), as the bundled model does. Other networks ignore it.
    ///
    /// Until then, such a network measures it from single frames: the first, and each that has half as many events again
    /// as the last one measured. That allocates, and is rougher than [`estimate_threshold`](crate::estimate_threshold)
    /// on several frames.
    pub fn set_threshold(&mut self, threshold: f32) -> Result<()> {
        if !(threshold > 0.0 && threshold <= 5.0) {
            return Err(Error::Threshold(threshold));
        }
        self.gauge = None;
        self.write_threshold(threshold)
    }

    /// The contrast threshold in use, if the method takes one.
    pub fn threshold(&self) -> Option<f32> {
        self.threshold.map(|(_, value)| value)
    }

    fn write_threshold(&mut self, threshold: f32) -> Result<()> {
        let Some((input, value)) = &mut self.threshold else { return Ok(()) };
        *value = threshold;
        Ok(self.executor.write(*input, Samples::F32(&[threshold]))?)
    }

    /// Takes a blurry frame and does the work that all its latent frames share, such as SAN's image encoder.
    ///
    /// `frame` holds `u8`, `u16` or `f32` values, row by row with a pixel's channels together. `events` may be in any
    /// order, and those outside `exposure` are passed over; [`Span::select`] finds the right ones in a long recording.
    pub fn expose<'a>(&mut self, frame: impl Into<Samples<'a>>, exposure: Span, events: &[Event]) -> Result<Shot<'_>> {
        let frame = frame.into();
        check_range(frame)?;
        self.executor.write(self.frame, frame)?;
        let event_count = self.executor.share_events(self.events, 0..self.events.shape().batch, events, exposure)?;
        if let Some(gauge) = &mut self.gauge
            && let Some(threshold) = gauge.measure(Capture { frame, exposure }, events, event_count)?
        {
            self.write_threshold(threshold)?;
        }
        if event_count > 0 {
            self.executor.run(self.expose)?;
        }
        Ok(Shot::new(self, exposure, event_count))
    }

    /// Where it works.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The bytes held on the device for tensors, packed weights, events and scratch space.
    pub fn memory(&self) -> usize {
        self.executor.memory()
    }
}

impl fmt::Debug for Deblurrer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deblurrer").field("memory", &self.memory()).finish_non_exhaustive()
    }
}

/// Floats on a scale of 255 would otherwise come back as a white frame.
pub(crate) fn check_range(frame: Samples<'_>) -> Result<()> {
    let Samples::F32(values) = frame else { return Ok(()) };
    values.iter().find(|value| !(0.0..=1.0).contains(*value)).map_or(Ok(()), |&value| Err(Error::FrameRange(value)))
}

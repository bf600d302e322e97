//! The embedder's interface: expose a frame, then render it at any time.

use std::fmt;

use evsharp_core::{Executor, Stage, Stream, Tensor, passes};
use evsharp_models::{Pipeline, edi};

use crate::{Config, Error, Event, Parameters, Result, Samples, SamplesMut, Span, Weights};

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

/// A method, compiled for one camera. All allocation happens when it is made.
pub struct Deblurrer {
    executor: Box<dyn Executor>,
    frame: Tensor,
    events: Stream,
    latent: Tensor,
    expose: Stage,
    render: Stage,
}

impl Deblurrer {
    /// Plans the work, packs the weights, allocates the memory and starts the threads.
    pub fn new(method: impl Into<Method>, config: Config) -> Result<Self> {
        let (method, none) = (method.into(), Parameters::new());
        let (pipeline, parameters) = match &method {
            Method::San(weights) => (weights.network().pipeline(config.camera)?, weights.parameters()),
            Method::Edi { threshold } if *threshold > 0.0 && *threshold <= 5.0 => {
                (edi::pipeline(config.camera)?, &none)
            }
            Method::Edi { threshold } => return Err(Error::Threshold(*threshold)),
        };
        let Pipeline { graph, frame, events, threshold, expose, render, latent, .. } = pipeline;
        let mut executor = config.compile(&passes::optimise(graph), parameters)?;
        executor.reserve_events(events, config.event_capacity)?;
        if let (Some(input), Method::Edi { threshold }) = (threshold, &method) {
            executor.write(input, Samples::F32(&[*threshold]))?;
        }
        Ok(Self { executor, frame, events, latent, expose, render })
    }

    /// Takes a blurry frame and does the work that all its latent frames share, such as SAN's image encoder.
    ///
    /// `frame` holds `u8`, `u16` or `f32` values, row by row with a pixel's channels together. `events` may be in any
    /// order, and those outside `exposure` are passed over; [`Span::select`] finds the right ones in a long recording.
    pub fn expose<'a>(&mut self, frame: impl Into<Samples<'a>>, exposure: Span, events: &[Event]) -> Result<Shot<'_>> {
        let frame = frame.into();
        check_range(frame)?;
        self.executor.write(self.frame, frame)?;
        let event_count = self.executor.write_events(self.events, 0, events, exposure)?;
        if event_count > 0 {
            self.executor.run(self.expose)?;
        }
        Ok(Shot { deblurrer: self, event_count })
    }

    /// The bytes held for tensors, packed weights, events and scratch space.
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

/// One exposed frame.
#[derive(Debug)]
pub struct Shot<'a> {
    deblurrer: &'a mut Deblurrer,
    event_count: usize,
}

impl Shot<'_> {
    /// Writes the frame that a camera would have taken over `target`, which lies within the exposure, ends included.
    ///
    /// An instant gives a sharp frame, and a longer span a shorter exposure. `latent` is laid out like the frame, at
    /// any depth. If the exposure had no events then nothing moved, and the frame comes back unchanged.
    pub fn render<'a>(&mut self, target: Span, latent: impl Into<SamplesMut<'a>>) -> Result<()> {
        let deblurrer = &mut *self.deblurrer;
        deblurrer.executor.set_target(deblurrer.events, 0, target)?;
        if self.event_count == 0 {
            return Ok(deblurrer.executor.read(deblurrer.frame, latent.into())?);
        }
        deblurrer.executor.run(deblurrer.render)?;
        Ok(deblurrer.executor.read(deblurrer.latent, latent.into())?)
    }

    /// The number of events within the exposure.
    pub fn event_count(&self) -> usize {
        self.event_count
    }
}

//! Renders an exposed frame. A GPU works ahead, and on small frames takes several targets at once.

use std::{iter, mem};

use evsharp_core::{Executor, Shape, Stage, Stream, Tensor};

use crate::{Deblurrer, EngineError, Placement, Result, SamplesMut, Span};

/// The render stage, and what it has been asked for since the last exposure.
pub(crate) struct Renderer {
    events: Stream,
    stage: Stage,
    /// It has a sample for each of the stream's.
    latents: Tensor,
    shape: Shape,
    /// The targets that the device is already at work on.
    started: Vec<Span>,
    /// Those whose frames are in `values`, with `depth` bytes to a value. A lone frame goes straight to the caller.
    held: Vec<Span>,
    values: Vec<u32>,
    depth: usize,
}

impl Renderer {
    pub(crate) fn new(events: Stream, stage: Stage, latents: Tensor, shape: Shape) -> Self {
        let [started, held] = [(); 2].map(|()| Vec::with_capacity(shape.batch));
        let values = vec![0; if shape.batch > 1 { shape.elements() } else { 0 }];
        Self { events, stage, latents, shape, started, held, values, depth: 0 }
    }

    /// Takes as many targets as a run has room for.
    fn aim(&mut self, executor: &mut dyn Executor, targets: impl Iterator<Item = Span>) -> Result<()> {
        self.started.clear();
        for target in targets.take(self.shape.batch) {
            executor.set_target(self.events, self.started.len(), target)?;
            self.started.push(target);
        }
        Ok(())
    }

    fn render(
        &mut self,
        executor: &mut dyn Executor,
        target: Span,
        mut next: impl Iterator<Item = Span>,
        mut latent: SamplesMut<'_>,
    ) -> Result<()> {
        let (expected, found) = (Shape { batch: 1, ..self.shape }, latent.count());
        if found != expected.elements() {
            return Err(EngineError::Length { found, expected }.into());
        }
        let depth = bytes_of(&mut latent).len() / found;
        if depth != self.depth || !self.held.contains(&target) {
            if !self.started.contains(&target) {
                self.aim(executor, iter::once(target).chain(&mut next))?;
                executor.run(self.stage)?;
            }
            let done = mem::replace(&mut self.started, mem::take(&mut self.held));
            self.aim(executor, next.filter(|target| !done.contains(target)))?;
            let values = match &mut latent {
                SamplesMut::U8(lone) => room(lone, &mut self.values, self.shape).into(),
                SamplesMut::U16(lone) => room(lone, &mut self.values, self.shape).into(),
                SamplesMut::F32(lone) => room(lone, &mut self.values, self.shape).into(),
            };
            match self.started.is_empty() {
                true => executor.read(self.latents, values)?,
                false => executor.read_then_run(self.latents, values, self.stage)?,
            }
            (self.held, self.depth) = (done, depth);
            if self.shape.batch == 1 {
                self.held.clear();
            }
        }
        if let Some(sample) = self.held.iter().position(|&held| held == target) {
            let bytes = bytes_of(&mut latent);
            bytes.copy_from_slice(&bytemuck::cast_slice(&self.values)[sample * bytes.len()..][..bytes.len()]);
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.started.clear();
        self.held.clear();
    }
}

fn room<'a, T: bytemuck::Pod>(lone: &'a mut [T], values: &'a mut [u32], shape: Shape) -> &'a mut [T] {
    if shape.batch == 1 { lone } else { &mut bytemuck::cast_slice_mut(values)[..shape.elements()] }
}

fn bytes_of<'a>(samples: &'a mut SamplesMut<'_>) -> &'a mut [u8] {
    match samples {
        SamplesMut::U8(values) => values,
        SamplesMut::U16(values) => bytemuck::cast_slice_mut(values),
        SamplesMut::F32(values) => bytemuck::cast_slice_mut(values),
    }
}

/// One exposed frame.
#[derive(Debug)]
pub struct Shot<'a> {
    deblurrer: &'a mut Deblurrer,
    exposure: Span,
    event_count: usize,
}

impl<'a> Shot<'a> {
    pub(crate) fn new(deblurrer: &'a mut Deblurrer, exposure: Span, event_count: usize) -> Self {
        deblurrer.renderer.forget();
        Self { deblurrer, exposure, event_count }
    }

    /// Writes the frame that a camera would have taken over `target`, which lies within the exposure, ends included.
    ///
    /// An instant gives a sharp frame, and a longer span a shorter exposure. `latent` is laid out like the frame, at
    /// any depth. If the exposure had no events then nothing moved, and the frame comes back unchanged.
    pub fn render<'b>(&mut self, target: Span, latent: impl Into<SamplesMut<'b>>) -> Result<()> {
        self.render_before(target, None, latent)
    }

    /// Renders `target`, and says which targets come next. A GPU starts on those while this frame is on its way back,
    /// and with [`Config::latents`](crate::Config::latents) takes several at once.
    pub fn render_before<'b>(
        &mut self,
        target: Span,
        next: impl IntoIterator<Item = Span>,
        latent: impl Into<SamplesMut<'b>>,
    ) -> Result<()> {
        let Deblurrer { executor, placement, frame, renderer, .. } = &mut *self.deblurrer;
        if self.event_count == 0 {
            self.exposure.locate(target)?;
            return Ok(executor.read(*frame, latent.into())?);
        }
        // A next target that is out of range is an error once it is rendered, and not before.
        let works_ahead = matches!(placement, Placement::Gpu(_));
        let next = next.into_iter().take_while(|&next| works_ahead && self.exposure.encloses(next));
        renderer.render(&mut **executor, target, next, latent.into()).inspect_err(|_| renderer.forget())
    }

    /// The number of events within the exposure.
    pub fn event_count(&self) -> usize {
        self.event_count
    }
}

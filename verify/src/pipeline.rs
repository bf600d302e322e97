//! Whole methods, driven as `deblur` drives them: integer frames, several exposures on one executor, a room for events
//! that grows, and reads that overlap the next stage.

use std::error::Error;

use evsharp_core::{
    Backend, Colour, Event, Executor, Graph, Parameters, Result, Samples, SamplesMut, Size, Span, cpu::Cpu, passes,
};
use evsharp_cuda::{Precision, driver::Gpu};
use evsharp_models::{Camera, Pipeline, edi, san::San};

use crate::{golden::forward_tolerance, relative_error, seeded, suite::Outcome};

/// Frames that the interpreter is quick on.
pub const SMALL: Size = Size::new(22, 10);

/// Frames whose download lasts long enough for the next stage to start meanwhile.
pub const LARGE: Size = Size::new(640, 320);

/// Each exposure's bits for a sample, and events for a sensor pixel. The second outgrows the room, and the third leaves
/// some of the second's events in it.
const EXPOSURES: [(u32, usize); 3] = [(8, 1), (16, 6), (8, 3)];

const DURATION: i64 = 1000;

/// The size to check on a GPU. The interpreter, even behind a driver's interface, shows in its few multiprocessors.
pub fn frame_for(gpu: &Gpu) -> Size {
    if gpu.multiprocessors > 4 { LARGE } else { SMALL }
}

/// Requires of each latent frame of SAN and EDI the same bits as a fresh executor gives by plain `run` and `read` in
/// f32, and that those are close to the CPU's.
pub fn check(backend: &dyn Backend, precision: Precision, frame: Size) -> std::result::Result<Outcome, String> {
    let camera = Camera { frame, colour: Colour::Rgb, sensor: Size::new(frame.width / 2, frame.height / 2) };
    let shots =
        Vec::from_iter((1..).zip(EXPOSURES).map(|(seed, (bits, events))| Shot::new(camera, seed, bits, events)));
    let methods = [("SAN", San::RELEASED.pipeline(camera), precision), ("EDI", edi::pipeline(camera), Precision::F32)];
    let mut outcome = Outcome::default();
    for (name, pipeline, precision) in methods {
        let method = Method::new(pipeline.map_err(|cause| cause.to_string())?);
        let compared = method.compare(backend, &shots, forward_tolerance(precision), &mut outcome);
        compared.map_err(|cause| format!("{name} at {frame}: {cause}"))?;
    }
    Ok(outcome)
}

/// A frame at one of the depths that image files have.
#[derive(Clone, PartialEq)]
enum Pixels {
    U8(Vec<u8>),
    U16(Vec<u16>),
}

impl Pixels {
    fn samples(&self) -> Samples<'_> {
        match self {
            Self::U8(values) => values.into(),
            Self::U16(values) => values.into(),
        }
    }

    fn samples_mut(&mut self) -> SamplesMut<'_> {
        match self {
            Self::U8(values) => values.into(),
            Self::U16(values) => values.into(),
        }
    }
}

/// One exposure.
struct Shot {
    frame: Pixels,
    events: Vec<Event>,
    span: Span,
    targets: [Span; 3],
}

impl Shot {
    fn new(camera: Camera, seed: u64, bits: u32, events_per_pixel: usize) -> Self {
        let levels = seeded::uniform(seed, "blur").take(3 * camera.frame.area()).map(|u| u * f64::from(1 << bits));
        let frame = match bits {
            8 => Pixels::U8(levels.map(|level| level as u8).collect()),
            _ => Pixels::U16(levels.map(|level| level as u16).collect()),
        };
        let start = seed as i64 * DURATION;
        let mut events = seeded::events(seed, events_per_pixel * camera.sensor.area(), camera.sensor, DURATION);
        events.iter_mut().for_each(|event| event.t += start);
        let span = Span::new(start, start + DURATION);
        let targets = [Span::at(span.start), Span::new(span.time_at(0.3), span.time_at(0.6)), Span::at(span.end)];
        Self { frame, events, span, targets }
    }
}

struct Method {
    pipeline: Pipeline,
    optimised: Graph,
    parameters: Parameters,
}

impl Method {
    fn new(pipeline: Pipeline) -> Self {
        let parameters = seeded::parameters(1, &pipeline.graph);
        Self { optimised: passes::optimise(pipeline.graph.clone()), pipeline, parameters }
    }

    fn compare(
        &self,
        backend: &dyn Backend,
        shots: &[Shot],
        tolerance: f64,
        outcome: &mut Outcome,
    ) -> std::result::Result<(), Box<dyn Error>> {
        let mut executor = self.compile(backend, &shots[0])?;
        for (exposure, shot) in (1..).zip(shots) {
            let driven = self.as_deblur_does(&mut *executor, shot)?;
            let (plain, cpu) = (self.plainly(backend, shot)?, self.plainly(&Cpu::new(), shot)?);
            for (index, target) in shot.targets.iter().enumerate() {
                let place = format!("exposure {exposure}, target {target}");
                let mut expected = shot.frame.clone();
                expected.samples_mut().copy_from(&plain[index]);
                if driven[index] != expected {
                    return Err(format!("{place} has other bits than a plain run and read give").into());
                }
                match relative_error(&plain[index], &cpu[index]) {
                    error if error <= tolerance => outcome.worst = outcome.worst.max(error / tolerance),
                    error => return Err(format!("{place} is {error:e} from the CPU's, beyond {tolerance:e}").into()),
                }
                outcome.cases += 1;
            }
        }
        Ok(())
    }

    /// With just enough room for the events of `shot`.
    fn compile(&self, backend: &dyn Backend, shot: &Shot) -> Result<Box<dyn Executor>> {
        let mut executor = backend.compile(&self.optimised, &self.parameters)?;
        executor.reserve_events(self.pipeline.events, shot.events.len())?;
        if let Some(threshold) = self.pipeline.threshold {
            executor.write(threshold, Samples::F32(&[0.3]))?;
        }
        Ok(executor)
    }

    fn expose(&self, executor: &mut dyn Executor, frame: Samples<'_>, shot: &Shot) -> Result<()> {
        executor.write(self.pipeline.frame, frame)?;
        executor.write_events(self.pipeline.events, 0, &shot.events, shot.span)?;
        executor.run(self.pipeline.expose)
    }

    fn as_deblur_does(&self, executor: &mut dyn Executor, shot: &Shot) -> Result<Vec<Pixels>> {
        let Pipeline { events, render, latent, .. } = self.pipeline;
        // Made beforehand, so that the device is given no time to catch up between calls.
        let mut frames = vec![shot.frame.clone(); shot.targets.len()];
        self.expose(executor, shot.frame.samples(), shot)?;
        executor.set_target(events, 0, shot.targets[0])?;
        executor.run(render)?;
        for (index, frame) in frames.iter_mut().enumerate() {
            if let Some(&next) = shot.targets.get(index + 1) {
                executor.set_target(events, 0, next)?;
                executor.read_then_run(latent, frame.samples_mut(), render)?;
            } else {
                executor.read(latent, frame.samples_mut())?;
            }
        }
        Ok(frames)
    }

    /// Nothing is reused, converted by the device, grown or overlapped.
    fn plainly(&self, backend: &dyn Backend, shot: &Shot) -> Result<Vec<Vec<f32>>> {
        let mut executor = self.compile(backend, shot)?;
        let mut floats = vec![0.0; shot.frame.samples().count()];
        shot.frame.samples().copy_to(&mut floats);
        self.expose(&mut *executor, (&floats).into(), shot)?;
        let render = |&target| {
            executor.set_target(self.pipeline.events, 0, target)?;
            executor.run(self.pipeline.render)?;
            executor.finish()?;
            executor.read(self.pipeline.latent, (&mut floats).into()).map(|()| floats.clone())
        };
        shot.targets.iter().map(render).collect()
    }
}

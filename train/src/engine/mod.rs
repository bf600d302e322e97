//! The [`Learner`] on evsharp's own back ends.

mod initial;
mod objective;
mod program;

use std::sync::Arc;

use evsharp::{Compiled, Config, EngineError, Parameters, Placement, Result, Samples, Span, driver::Device};
use evsharp_core::{Executor, Stream, ops::Adam, passes};
pub use initial::initial_parameters;
use objective::{Pass, Picture};
use program::Program;

use crate::learner::{Course, Example, Learner, Losses, Progress, Step};

/// Compiles a course for the device, precision and threads of `config`, or for `gpu` if there is one.
///
/// TG and SG need the `teacher`.
pub fn compile(
    course: &Course,
    start: &Progress,
    teacher: Option<&Parameters>,
    config: Config,
    gpu: Option<Arc<dyn Device>>,
) -> Result<Box<dyn Learner>> {
    let (graph, program) = Program::new(course)?;
    let Compiled { mut executor, placement } =
        config.compile_on(gpu, &passes::optimise(graph), teacher.unwrap_or(&Parameters::new()))?;
    let [first, second] = &start.moments;
    for (state, values) in program.states.into_iter().zip([&start.parameters, first, second]) {
        let is_fresh = values.is_empty() && state != program.learned.state();
        let flat = if is_fresh { vec![0.0; program.learned.count()] } else { program.learned.flatten(values)? };
        executor.write(state, (&flat).into())?;
    }
    Ok(Box::new(Engine { executor, placement, program, batch: course.batch, steps: start.steps, images: Vec::new() }))
}

struct Engine {
    executor: Box<dyn Executor>,
    placement: Placement,
    program: Program,
    batch: usize,
    steps: u64,
    /// One batch of them.
    images: Vec<f32>,
}

impl Engine {
    fn write_events(executor: &mut dyn Executor, stream: Stream, passes: &[Pass], batch: &[Example]) -> Result<()> {
        for (sample, (pass, example)) in
            passes.iter().flat_map(|pass| batch.iter().map(move |example| (pass, example))).enumerate()
        {
            let (exposure, target) = match pass {
                Pass::Sharpen => (example.exposure, Span::at(example.time)),
                Pass::Shorten => (example.large_exposure, example.exposure),
                Pass::SharpenLarge => (example.large_exposure, Span::at(example.time)),
            };
            executor.write_events(stream, sample, &example.events, exposure)?;
            executor.set_target(stream, sample, target)?;
        }
        Ok(())
    }
}

impl Learner for Engine {
    fn step(&mut self, batch: &[Example], rate: f32, small_frame: usize) -> Result<Step> {
        let Self { executor, program, images, .. } = self;
        if batch.len() != self.batch {
            return Err(
                EngineError::Unsupported(format!("a batch of {} in a course for {}", batch.len(), self.batch)).into()
            );
        }
        for &(picture, tensor) in &program.pictures {
            images.clear();
            batch.iter().for_each(|example| {
                images.extend(match picture {
                    Picture::Blur => &example.blur,
                    Picture::LargeBlur => &example.large_blur,
                    Picture::Sharp => &example.sharp,
                })
            });
            executor.write(tensor, Samples::F32(images))?;
        }
        for (stream, passes) in &program.streams {
            Self::write_events(&mut **executor, *stream, passes, batch)?;
        }
        executor.write(program.schedule, Samples::F32(&Adam::schedule(rate, self.steps + 1)))?;

        let small = program.small_stages.get(small_frame);
        if small.is_none() && !program.small_stages.is_empty() {
            return Err(EngineError::Handle("small frame").into());
        }
        [&program.main_stage]
            .into_iter()
            .chain(small)
            .chain([&program.update_stage])
            .try_for_each(|&stage| executor.run(stage))?;

        let mut report = [f32::NAN; 6];
        let skipped = match executor.read(program.report, report[..].as_mut().into()) {
            Err(EngineError::NotFinite) => true,
            outcome => outcome.map(|()| false)?,
        };
        self.steps += u64::from(!skipped);
        let [brightness, structure, temporal, spatial, supervised, square] = report;
        Ok(Step {
            losses: Losses { brightness, structure, temporal, spatial, supervised },
            gradient_norm: square.sqrt(),
            skipped,
        })
    }

    fn placement(&self) -> Placement {
        self.placement.clone()
    }

    fn progress(&mut self) -> Result<Progress> {
        let mut flat = vec![0.0; self.program.learned.count()];
        let [parameters, first, second] = self
            .program
            .states
            .map(|state| self.executor.read(state, (&mut flat).into()).map(|()| self.program.learned.unflatten(&flat)));
        Ok(Progress { parameters: parameters?, moments: [first?, second?], steps: self.steps })
    }
}

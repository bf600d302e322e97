//! The [`Learner`] on evsharp's own back ends.

mod initial;
mod muon;
mod objective;
mod program;
mod update;

use std::sync::Arc;

use evsharp::{Compiled, Config, EngineError, Parameters, Placement, Result, Samples, driver::Device};
use evsharp_core::{Executor, Graph, Stage, passes};
pub use initial::initial_parameters;
use objective::{Feed, INSTANTS, Pass, Picture};
use program::Program;

use crate::learner::{Course, Example, Learner, Losses, Progress, Sizes, Step};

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
    let compile = |graph| config.compile_on(gpu, &graph, teacher.unwrap_or(&Parameters::new()));
    Ok(Box::new(build(course, start, compile)?))
}

/// For timing: the executor of a course with `batch` in its inputs. `compile` is handed the graph after the passes.
pub fn loaded_executor(
    course: &Course,
    start: &Progress,
    batch: &[Example],
    compile: impl FnOnce(Graph) -> Result<Compiled>,
) -> Result<Box<dyn Executor>> {
    let mut engine = build(course, start, compile)?;
    engine.step(batch, 0.0, Sizes::default())?;
    Ok(engine.executor)
}

fn build(course: &Course, start: &Progress, compile: impl FnOnce(Graph) -> Result<Compiled>) -> Result<Engine> {
    let (graph, program) = Program::new(course)?;
    let Compiled { mut executor, placement } = compile(passes::optimise(graph))?;
    let [first, second] = &start.moments;
    for (state, values) in program.update.states.into_iter().zip([&start.parameters, first, second]) {
        let is_fresh = values.is_empty() && state != program.learned.state();
        let flat = if is_fresh { vec![0.0; program.learned.count()] } else { program.learned.flatten(values)? };
        executor.write(state, (&flat).into())?;
    }
    Ok(Engine { executor, placement, program, steps: start.steps, images: Vec::new(), stages: Vec::new() })
}

struct Engine {
    executor: Box<dyn Executor>,
    placement: Placement,
    program: Program,
    steps: u64,
    /// One batch of them.
    images: Vec<f32>,
    /// Those that give the gradient of the batch that was last loaded.
    stages: Vec<Stage>,
}

fn write_events(executor: &mut dyn Executor, feed: &Feed, batch: &[Example]) -> Result<()> {
    let samples = feed.passes.iter().flat_map(|pass| batch.iter().map(move |example| (pass, example)));
    for (sample, (pass, example)) in samples.enumerate() {
        let (exposure, target) = match pass {
            Pass::Sharpen => (example.exposure, example.target),
            Pass::Instant(index) => (example.large_exposure, example.instant(*index, INSTANTS)),
            Pass::Seam => (example.exposure, example.other_exposure().1),
            Pass::OtherSeam => example.other_exposure(),
            Pass::Shorten => (example.large_exposure, example.exposure),
            Pass::SharpenLarge => (example.large_exposure, example.target),
        };
        executor.write_events(feed.events, sample, &example.events, exposure)?;
        executor.set_target(feed.events, sample, target)?;
    }
    Ok(())
}

impl Learner for Engine {
    fn load(&mut self, batch: &[Example], sizes: Sizes) -> Result<()> {
        let Self { executor, program, images, stages, .. } = self;
        stages.clear();
        let lesson = program.lessons.get(sizes.crop).ok_or(EngineError::Handle("crop"))?;
        if batch.len() != lesson.batch {
            return Err(EngineError::Unsupported(format!(
                "a batch of {} in a course for {}",
                batch.len(),
                lesson.batch
            ))
            .into());
        }
        // Largest first: tensors share one staging area, so the third to be written waits for the step under way.
        lesson.feeds.iter().try_for_each(|feed| write_events(&mut **executor, feed, batch))?;
        for &(picture, tensor) in &lesson.pictures {
            images.clear();
            batch.iter().for_each(|example| {
                images.extend(match picture {
                    Picture::Blur => &example.blur,
                    Picture::OtherBlur => &example.other_blur,
                    Picture::LargeBlur => &example.large_blur,
                    Picture::Sharp => &example.sharp,
                })
            });
            executor.write(tensor, Samples::F32(images))?;
        }
        for (feed, input) in lesson.feeds.iter().filter_map(|feed| Some((feed, feed.thresholds?))) {
            let thresholds = Vec::from_iter(batch.iter().map(|example| example.threshold));
            executor.write(input, Samples::F32(&thresholds.repeat(feed.passes.len())))?;
        }
        if let Some(input) = lesson.emphasis {
            executor.write(input, Samples::F32(&Vec::from_iter(batch.iter().map(Example::emphasis))))?;
        }

        let small = lesson.small_stages.get(sizes.small_frame);
        if small.is_none() && !lesson.small_stages.is_empty() {
            return Err(EngineError::Handle("small frame").into());
        }
        stages.extend([&lesson.main_stage].into_iter().chain(small));
        Ok(())
    }

    fn start(&mut self, rate: f32) -> Result<()> {
        if self.stages.is_empty() {
            return Err(EngineError::Handle("batch").into());
        }
        Ok(self.program.update.run(&mut *self.executor, &self.stages, rate, self.steps + 1)?)
    }

    fn finish(&mut self) -> Result<Step> {
        let mut report = [f32::NAN; 8];
        let skipped = match self.executor.read(self.program.update.report, report[..].as_mut().into()) {
            Err(EngineError::NotFinite) => true,
            outcome => outcome.map(|()| false)?,
        };
        self.steps += u64::from(!skipped);
        let [brightness, structure, temporal, spatial, supervised, reblur, seam, square] = report;
        Ok(Step {
            losses: Losses { brightness, structure, temporal, spatial, supervised, reblur, seam },
            gradient_norm: square.sqrt(),
            skipped,
        })
    }

    fn placement(&self) -> Placement {
        self.placement.clone()
    }

    fn progress(&mut self) -> Result<Progress> {
        let mut flat = vec![0.0; self.program.learned.count()];
        let [parameters, first, second] =
            self.program.update.states.map(|state| {
                self.executor.read(state, (&mut flat).into()).map(|()| self.program.learned.unflatten(&flat))
            });
        Ok(Progress { parameters: parameters?, moments: [first?, second?], steps: self.steps })
    }
}

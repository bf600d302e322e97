//! The loop: phase after phase, step after step.

use std::{fs, mem::take, sync::atomic::Ordering, thread, time::Instant};

use super::{
    Phase, Plan, Surroundings,
    checkpoint::{Checkpoint, Tally},
    folder::{Folder, PREVIEWS},
    log::Log,
    preview, start,
};
use crate::{
    Error, Result,
    data::{Batches, Source},
    error::InFile,
    learner::{Course, Example, Learner, Losses, Progress, Step},
};

/// Skipping leaves the network as it was, so this many failures in a row are its fault and not the batches'.
const MOST_SKIPS_IN_A_ROW: u64 = 50;
const PREVIEWS_IN_A_RUN: u64 = 20;
/// A preview costs about as much as a few steps.
const LEAST_STEPS_BETWEEN_PREVIEWS: u64 = 100;

/// Something for the user to see.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// The run follows this plan, and has taken so many of its steps.
    Started(&'a Plan, u64),
    /// A step was taken, or skipped.
    Stepped(&'a Report),
    /// A phase ended, and hands on the student of one of its epochs.
    Kept {
        /// From 1, and 0 for stage 1.
        cycle: u64,
        /// The epoch, from 1.
        epoch: u64,
        /// How many the phase had.
        epochs: u64,
    },
    /// A doubt about the data, or a failure that the run outlives.
    Warning(&'a str),
}

/// What one step did.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// Its number in the run, from 1.
    pub step: u64,
    /// 1 or 2.
    pub stage: u64,
    /// From 1, and 0 in stage 1.
    pub cycle: u64,
    /// Within the stage or the cycle, from 1.
    pub epoch: u64,
    /// The learning rate.
    pub rate: f32,
    /// The weighted sum of the losses.
    pub loss: f32,
    /// Each loss, before weighting.
    pub losses: Losses,
    /// Before clipping.
    pub gradient_norm: f32,
    /// Whether it changed nothing, since it was not finite.
    pub skipped: bool,
}

/// How a run ended, with all saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The steps taken since it first began.
    pub steps: u64,
    /// Those of them that were skipped.
    pub skipped: u64,
    /// Whether that was all of them.
    pub finished: bool,
}

struct Trainer<'a> {
    folder: &'a Folder,
    surroundings: Surroundings<'a>,
    batches: Batches<'a>,
    /// Its tally is always current, but its student only once copied from the learner.
    state: Checkpoint,
    log: Log,
    /// Every preview shows the same examples.
    shown: Vec<Example>,
    saved_at: Instant,
}

pub(super) fn train(
    folder: &Folder,
    state: Checkpoint,
    source: &dyn Source,
    surroundings: Surroundings<'_>,
) -> Result<Outcome> {
    let (record, plan) = (&state.record, state.record.plan.clone());
    let batches = start::batches(source, &record.settings, &plan, record.network);
    // Unusable data shows here, while the folder is still free for another try.
    let shown = batches.get(0)?.examples;
    if record.tally.steps == 0 {
        folder.write_checkpoint(&state)?;
        folder.clear_previews();
    }
    let description = serde_json::json!({ "settings": record.settings, "plan": plan, "data": record.data });
    folder.write("run.json", format!("{description:#}\n").as_bytes())?;
    (surroundings.notify)(Notice::Started(&plan, record.tally.steps));

    let log = Log::open(&folder.path, record.tally.log_bytes)?;
    let mut trainer = Trainer { folder, surroundings, batches, state, log, shown, saved_at: Instant::now() };
    for phase in plan.phases() {
        if phase.steps.contains(&trainer.state.record.tally.steps) && !trainer.is_told_to_stop() {
            trainer.run_phase(&phase)?;
        }
    }
    trainer.save()?;
    let Tally { steps, skipped, .. } = trainer.state.record.tally;
    let finished = steps == plan.steps();
    if finished {
        match trainer.preview() {
            Err(Error::Engine(evsharp::Error::Engine(evsharp_core::Error::NotFinite))) => {
                return Err(Error::DivergedAtEnd { skipped, steps });
            }
            Err(error) => trainer.warn_of_preview(&error),
            Ok(()) => {}
        }
    }
    Ok(Outcome { steps, skipped, finished })
}

impl Trainer<'_> {
    /// Runs what is left of a phase, unless it is told to stop. Either way the state is then current.
    fn run_phase(&mut self, phase: &Phase) -> Result<()> {
        let Checkpoint { record, progress, teacher, .. } = &mut self.state;
        let course = record.plan.course(&record.settings, record.network, phase, self.batches.crops());
        let steps = record.tally.steps..phase.steps.end;
        if steps == phase.steps && course.needs_teacher() {
            teacher.clone_from(&progress.parameters);
        }
        let mut learner = (self.surroundings.compile)(&course, progress, course.needs_teacher().then_some(teacher))?;
        thread::scope(|scope| {
            let mut batches = self.batches.ahead(scope, steps);
            let mut load = |learner: &mut dyn Learner| {
                batches.next().map(|batch| batch.and_then(|batch| Ok(learner.load(&batch.examples, batch.sizes)?)))
            };
            let mut loaded = load(&mut *learner);
            while let Some(outcome) = loaded {
                outcome.inspect_err(|_| {
                    if let Err(error) = self.save_from(&mut *learner) {
                        self.warn(&format!("the run could not be saved: {error}"));
                    }
                })?;
                let record = &self.state.record;
                let rate = record.plan.rate(&record.settings, phase, record.tally.steps);
                learner.start(rate)?;
                loaded = load(&mut *learner);
                self.count(learner.finish()?, rate, &course, phase)?;
                let tally = &self.state.record.tally;
                if tally.skipped_in_a_row >= MOST_SKIPS_IN_A_ROW {
                    return Err(Error::Diverged { count: tally.skipped_in_a_row, step: tally.steps });
                }
                let taken = tally.steps;
                if taken.is_multiple_of(self.state.record.plan.epoch_steps) {
                    self.end_epoch(&mut *learner)?;
                }
                if taken == phase.steps.end {
                    return self.end_phase(&mut *learner, phase);
                }
                if self.is_told_to_stop() {
                    break;
                }
                if self.saved_at.elapsed() >= self.surroundings.checkpoint_interval {
                    self.save_from(&mut *learner)?;
                }
            }
            self.state.progress = learner.progress()?;
            Ok(())
        })
    }

    fn count(&mut self, step: Step, rate: f32, course: &Course, phase: &Phase) -> Result<()> {
        let (Step { losses, gradient_norm, skipped }, record) = (step, &mut self.state.record);
        let tally = &mut record.tally;
        let epoch = record.plan.epoch(phase, tally.steps);
        let loss = losses.weighted_by(course.weights);

        tally.steps += 1;
        tally.skipped += u64::from(skipped);
        tally.skipped_in_a_row = if skipped { tally.skipped_in_a_row + 1 } else { 0 };
        if !skipped {
            // JSON has no infinity.
            tally.epoch_loss = ((tally.epoch_loss.0 + loss).min(f32::MAX), tally.epoch_loss.1 + 1);
        }
        let (step, stage, cycle) = (tally.steps, phase.stage(), phase.cycle);
        let report = Report { step, stage, cycle, epoch: epoch + 1, rate, loss, losses, gradient_norm, skipped };
        self.log.step(&report)?;
        self.batches.source.take_warnings().iter().for_each(|warning| self.warn(warning));
        (self.surroundings.notify)(Notice::Stepped(&report));
        Ok(())
    }

    fn end_epoch(&mut self, learner: &mut dyn Learner) -> Result<()> {
        let Checkpoint { record, best, .. } = &mut self.state;
        let (plan, tally) = (&record.plan, &mut record.tally);
        if let (sum, count @ 1..) = take(&mut tally.epoch_loss) {
            let mean = sum / count as f32;
            self.log.epoch(tally.steps, mean)?;
            if plan.keeps_best && tally.best_loss.is_none_or(|lowest| mean < lowest) {
                (tally.best_loss, *best) = (Some(mean), learner.progress()?.parameters);
                tally.best_step = Some(tally.steps);
            }
        }
        let interval = (plan.steps() / PREVIEWS_IN_A_RUN).max(LEAST_STEPS_BETWEEN_PREVIEWS);
        // The last preview shows the weights that are kept.
        if tally.steps.is_multiple_of(interval.next_multiple_of(plan.epoch_steps)) && tally.steps < plan.steps() {
            self.state.progress = learner.progress()?;
            self.preview().unwrap_or_else(|error| self.warn_of_preview(&error));
        }
        Ok(())
    }

    /// Leaves what the next phase starts from: the kept epoch's student, with fresh moments.
    fn end_phase(&mut self, learner: &mut dyn Learner, phase: &Phase) -> Result<()> {
        let Checkpoint { record, progress, teacher, best } = &mut self.state;
        let (parameters, step) = match record.tally.best_loss.take() {
            Some(_) => (take(best), record.tally.best_step.take()),
            None => (learner.progress()?.parameters, Some(phase.steps.end)),
        };
        if let Some(step) = step {
            let [epoch, epochs] = [step, phase.steps.end].map(|end| record.plan.epoch(phase, end));
            (self.surroundings.notify)(Notice::Kept { cycle: phase.cycle, epoch, epochs });
        }
        *progress = Progress { parameters, ..Progress::default() };
        teacher.clear();
        if phase.stage() == 1 && phase.steps.end < record.plan.steps() {
            self.folder.write("stage1.safetensors", &self.state.weights()?.to_safetensors()?)?;
            // Stage 2 needs more memory, and may fail to start.
            self.save()?;
        }
        Ok(())
    }

    fn preview(&mut self) -> Result<()> {
        let (step, folder) = (self.state.record.tally.steps, self.folder.path.join(PREVIEWS));
        let image =
            preview::draw(self.state.weights()?, &self.shown, &self.batches.crops()[0], self.surroundings.threads)?;
        let path = folder.join(format!("{step:07}.png"));
        fs::create_dir_all(&folder).in_file(&folder)?;
        image.write_png(&path)?;
        self.log.preview(step, image.size, &path)
    }

    fn warn_of_preview(&self, error: &Error) {
        self.warn(&format!("there is no preview of step {}: {error}", self.state.record.tally.steps));
    }

    fn save_from(&mut self, learner: &mut dyn Learner) -> Result<()> {
        self.state.progress = learner.progress()?;
        self.save()
    }

    /// The checkpoint comes after the logs, so it never counts on bytes that are not there.
    fn save(&mut self) -> Result<()> {
        self.state.record.tally.log_bytes = self.log.settle()?;
        self.folder.write_checkpoint(&self.state)?;
        self.folder.write("weights.safetensors", &self.state.weights()?.to_safetensors()?)?;
        self.saved_at = Instant::now();
        Ok(())
    }

    fn warn(&self, warning: &str) {
        (self.surroundings.notify)(Notice::Warning(warning));
    }

    fn is_told_to_stop(&self) -> bool {
        self.surroundings.stop.load(Ordering::Relaxed)
    }
}

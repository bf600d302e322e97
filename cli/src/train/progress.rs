//! How training goes: a bar on a terminal, and a line now and then anywhere else.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use evsharp_train::run::{Notice, Plan, Report};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::report;

const LOSS_NAMES: [&str; 7] = ["BC", "SC", "TG", "SG", "supervised", "RB", "SM"];
/// The losses that are shown are means over about this many steps.
const SMOOTHING_STEPS: u64 = 50;
const BETWEEN_LINES: Duration = Duration::from_secs(15);
/// Later ones are in the log, and counted at the end.
const MOST_SKIPS_SHOWN: u64 = 10;
/// About how much longer a step takes in stage 2, until one has been timed.
const SECOND_STAGE_COST: f64 = 1.5;

pub struct Progress {
    bar: ProgressBar,
    batch_size: usize,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// The steps at which the stages end.
    ends: [u64; 2],
    stage: Option<Stage>,
    last_line: Option<Instant>,
    skips: u64,
}

/// What has been seen of the current stage.
struct Stage {
    number: u64,
    first: (u64, Instant),
    losses: [f32; 7],
}

impl Progress {
    pub fn new(batch_size: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}\n{wide_msg}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, batch_size, state: RefCell::default() }
    }

    pub fn show(&self, notice: Notice<'_>) {
        let state = &mut *self.state.borrow_mut();
        match notice {
            Notice::Started(plan, taken) => {
                state.ends = [plan.first_epochs * plan.epoch_steps, plan.steps()];
                self.remark("note", &describe(plan, self.batch_size, taken));
                self.bar.set_length(plan.steps());
            }
            Notice::Kept { cycle, epoch, epochs } => {
                let why = if epoch == epochs { "the last" } else { "which had the lowest loss" };
                self.remark("note", &format!("{} keeps epoch {epoch} of {epochs}, {why}", phase_name(cycle)));
            }
            Notice::Warning(warning) => self.remark("warning", warning),
            Notice::Stepped(Report { skipped: true, step, .. }) => {
                state.skips += 1;
                if state.skips <= MOST_SKIPS_SHOWN {
                    self.remark("warning", &format!("step {step} was not finite, and was skipped"));
                }
            }
            Notice::Stepped(report) => {
                let Some(status) = state.status(report, self.batch_size) else { return };
                if self.bar.is_hidden() && state.last_line.is_none_or(|time| time.elapsed() >= BETWEEN_LINES) {
                    report::remark(&format!("step {} of {}", report.step, state.ends[1]), &status);
                    state.last_line = Some(Instant::now());
                }
                self.bar.set_position(report.step);
                self.bar.set_message(status);
            }
        }
    }

    fn remark(&self, kind: &str, text: &str) {
        self.bar.suspend(|| report::remark(kind, text));
    }
}

impl State {
    /// There is none after a stage's first step, which only starts the clock.
    fn status(&mut self, report: &Report, batch_size: usize) -> Option<String> {
        let (Report { step, stage: number, cycle, epoch, .. }, losses) = (*report, report.losses.to_array());
        let Some(stage) = self.stage.as_mut().filter(|stage| stage.number == number) else {
            self.stage = Some(Stage { number, first: (step, Instant::now()), losses });
            return None;
        };
        let seen = step - stage.first.0;
        for (mean, loss) in stage.losses.iter_mut().zip(losses) {
            *mean += (loss - *mean) / (seen + 1).min(SMOOTHING_STEPS) as f32;
        }
        let seconds = stage.first.1.elapsed().as_secs_f64() / seen as f64;
        let steps_left = match number {
            1 => (self.ends[0] - step) as f64 + (self.ends[1] - self.ends[0]) as f64 * SECOND_STAGE_COST,
            _ => (self.ends[1] - step) as f64,
        };
        let left = HumanDuration(Duration::try_from_secs_f64(seconds * steps_left).unwrap_or_default());
        let phase = phase_name(cycle);
        let used = LOSS_NAMES.iter().zip(stage.losses).filter(|(_, loss)| *loss != 0.0);
        let losses = Vec::from_iter(used.map(|(name, loss)| format!("{name} {loss:.4}"))).join(" ");
        Some(format!("{phase}, epoch {epoch}, {losses}, {:.1} samples/s, {left:#} left", batch_size as f64 / seconds))
    }
}

fn phase_name(cycle: u64) -> String {
    if cycle == 0 { "stage 1".into() } else { format!("cycle {cycle}") }
}

fn describe(plan: &Plan, batch_size: usize, taken: u64) -> String {
    let stages = [
        (plan.first_epochs > 0).then(|| format!("stage 1 for {} epochs", plan.first_epochs)),
        (plan.cycles > 0).then(|| format!("stage 2 for {} x {} epochs", plan.cycles, plan.cycle_epochs)),
    ];
    let stages = Vec::from_iter(stages.into_iter().flatten()).join(" and ");
    let resumed = if taken > 0 { format!("; resuming after step {taken}") } else { String::new() };
    format!("{stages}, of {} steps on {batch_size} crops of {}{resumed}", plan.epoch_steps, plan.crop().frame)
}

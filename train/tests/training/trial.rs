//! A run with the pretender, and what it was seen to do.

use std::{
    cell::RefCell,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use evsharp::{San, Weights};
use evsharp_train::{
    Result,
    data::Source,
    run::{Notice, Outcome, Run, Surroundings},
};
use serde_json::{Value, json};

use crate::{
    Copies, overrides,
    pretender::{Pretender, marks, zeros},
    square, still,
};

/// Stage 1 for three epochs and two cycles of two, at two steps an epoch.
pub struct Trial {
    pub settings: Value,
    pub weights: Option<Weights>,
    pub pairs: usize,
    pub loss: fn(f32, i64) -> f32,
    pub resume: bool,
    pub stop_after: u64,
    /// A larger batch fails to compile.
    pub largest_batch: usize,
    /// For each learner: the steps behind its student, its teacher and its optimiser.
    pub learners: RefCell<Vec<(f32, Option<f32>, u64)>>,
    /// The epoch that each phase kept.
    pub kept: RefCell<Vec<u64>>,
    pub warnings: RefCell<Vec<String>>,
}

impl Default for Trial {
    fn default() -> Self {
        let settings = json!({
            "batch_size": 1, "roi_size": [8, 8],
            "first_stage_epoch": 3, "second_stage_cycle": 2, "second_stage_epoch": 2
        });
        let loss = |_, time| if time % 5 == 0 { f32::NAN } else { time as f32 / 7.0 };
        Self {
            settings,
            weights: None,
            pairs: 2,
            loss,
            resume: true,
            stop_after: 0,
            largest_batch: usize::MAX,
            learners: RefCell::default(),
            kept: RefCell::default(),
            warnings: RefCell::default(),
        }
    }
}

impl Trial {
    /// The same schedule on enough pairs for epochs to compare.
    pub fn large() -> Self {
        Self { pairs: 300, ..Self::default() }.with(json!({ "batch_size": 150 }))
    }

    pub fn with(mut self, changes: Value) -> Self {
        self.settings.as_object_mut().unwrap().extend(overrides(changes));
        self
    }

    pub fn run(&self, folder: &Path) -> Result<Outcome> {
        self.run_on(&Copies::new(still(square(32), square(16)), self.pairs), folder)
    }

    pub fn run_on(&self, source: &dyn Source, folder: &Path) -> Result<Outcome> {
        let stop = AtomicBool::new(false);
        let surroundings = Surroundings {
            compile: &|course, start, teacher| {
                if course.crops[0].batch > self.largest_batch {
                    return Err(evsharp_core::Error::OutOfMemory { bytes: course.crops[0].batch }.into());
                }
                let teacher = teacher.map(marks);
                self.learners.borrow_mut().push((marks(&start.parameters)[0], teacher.map(|t| t[0]), start.steps));
                Ok(Box::new(Pretender {
                    progress: start.clone(),
                    teacher,
                    loss: self.loss,
                    loaded: None,
                    started: None,
                }))
            },
            initialise: &zeros,
            threads: 1,
            checkpoint_interval: Duration::MAX,
            stop: &stop,
            notify: &|notice| match notice {
                Notice::Stepped(report) => stop.store(report.step == self.stop_after, Ordering::Relaxed),
                Notice::Kept { epoch, .. } => self.kept.borrow_mut().push(epoch),
                Notice::Warning(warning) => self.warnings.borrow_mut().push(warning.into()),
                Notice::Started(..) => {}
            },
        };
        let run = Run::open(folder, &overrides(self.settings.clone()), self.weights.clone(), self.resume)?;
        run.train(source, surroundings)
    }
}

pub fn steps_behind(file: impl AsRef<Path>) -> f32 {
    marks(Weights::load(file).unwrap().parameters())[0]
}

pub fn zero_weights() -> Weights {
    Weights::new(San::RELEASED, zeros(San::RELEASED, Default::default(), 0).unwrap()).unwrap()
}

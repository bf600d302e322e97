//! A training run: its settings and schedule, the loop, and the folder that it fills. `docs/training.md` is the manual.

mod checkpoint;
mod config;
mod fit;
mod folder;
mod log;
mod losses;
mod measure;
mod plan;
mod preview;
mod settings;
mod start;
mod tensorboard;
mod trainer;

pub use config::ConfigFile;
pub use fit::{Cost, fit};
pub use plan::{Phase, Plan};
pub use settings::{Overrides, Scheduler, Settings};
pub use start::{Compile, Run, Surroundings};
pub use trainer::{Notice, Outcome, Report};

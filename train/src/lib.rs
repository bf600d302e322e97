//! Training SAN, and what judges and feeds it: image metrics and simulated scenes.

pub mod data;
pub mod engine;
mod error;
pub mod learner;
pub mod metrics;
mod rehearsal;
pub mod run;
pub mod scene;
pub mod sheet;
pub mod simulator;
pub mod tune;

pub use error::{Error, Result};

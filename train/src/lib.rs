//! Training SAN, and what judges and feeds it: image metrics and simulated scenes.

pub mod data;
pub mod engine;
mod error;
pub mod learner;
pub mod metrics;
pub mod run;
pub mod scene;
pub mod simulator;

pub use error::{Error, Result};

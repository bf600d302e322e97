//! What judges and feeds evsharp's methods: image metrics and simulated scenes.

pub mod data;
mod error;
pub mod learner;
pub mod metrics;
pub mod run;
pub mod scene;
pub mod simulator;

pub use error::{Error, Result};

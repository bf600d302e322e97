//! What judges and feeds evsharp's methods: image metrics and simulated scenes.

pub mod engine;
pub mod learner;
pub mod metrics;
pub mod scene;
pub mod simulator;

//! What judges and feeds evsharp's methods: image metrics and simulated scenes.

pub mod metrics;
pub mod scene;

//! Gradients, losses and Adam.

mod engine;
mod golden;
mod rules;

//! Gradients, losses and Adam.

mod engine;
mod general;
mod golden;
mod rules;

//! Runs `Nvidia` on the stand-in. No GPU takes part.

#![cfg(target_os = "linux")]

mod allocation;
mod child;
mod failures;
mod keeping;
mod kernels;
mod ordering;
mod resources;
mod starting;

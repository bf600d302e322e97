//! The deblurring methods of evsharp, as plain functions that build graphs. `no_std`, with an allocator.

#![no_std]

extern crate alloc;

mod colour;
pub mod edi;
mod pipeline;
mod pyramid;
pub mod san;

pub use colour::ChannelOrder;
pub use pipeline::{Camera, Pipeline};

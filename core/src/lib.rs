//! The tensor layer of evsharp.

#![no_std]

extern crate alloc;

mod event;
mod parameters;
mod samples;
mod shape;

pub use event::{Event, Span};
pub use parameters::{Parameter, Parameters};
pub use samples::{Colour, Samples, SamplesMut};
pub use shape::{Shape, Size};

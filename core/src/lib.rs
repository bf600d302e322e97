//! The tensor layer of evsharp: `no_std`, with an allocator.
//!
//! A model builds a [`Graph`] from the closed set in [`ops`]. The [`passes`] fuse it, and a [`Backend`] compiles it
//! into an [`Executor`] that owns one arena and allocates nothing more. [`cpu::Cpu`] is the back end for processors.
//!
//! ```
//! use evsharp_core::{Backend, Graph, Parameters, Shape, Size, Stage, cpu::Cpu, ops::Unary};
//!
//! let mut graph = Graph::new();
//! let x = graph.input(Shape::new(1, Size::new(2, 1), 1))?;
//! let y = graph.apply(Unary::Relu, &[x])?;
//! graph.keep(y);
//!
//! let mut executor = Cpu::new().compile(&graph, &Parameters::new())?;
//! executor.write(x, [-1.0f32, 2.0][..].into())?;
//! executor.run(Stage::FIRST)?;
//! let mut result = vec![0.0f32; 2];
//! executor.read(y, (&mut result).into())?;
//! assert_eq!(result, [0.0, 2.0]);
//! # Ok::<(), evsharp_core::Error>(())
//! ```

#![no_std]

extern crate alloc;

mod backend;
pub mod cpu;
mod error;
mod event;
mod gradient;
mod graph;
mod learned;
pub mod ops;
mod parameters;
pub mod passes;
mod plan;
mod samples;
mod shape;

pub use backend::{Backend, Executor};
pub use error::{Error, Result};
pub use event::{Event, Span};
pub use graph::{Graph, Node, Role, Stage, Stream, Tensor};
pub use learned::Learned;
pub use parameters::{Parameter, Parameters};
pub use plan::Plan;
pub use samples::{Colour, Samples, SamplesMut};
pub use shape::{Shape, Size};

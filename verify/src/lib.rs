//! Checks any back end of evsharp against naive f64 references and against the GEM authors' outputs.
//!
//! ```
//! use evsharp_core::cpu::Cpu;
//! use evsharp_verify::{Rounding, Subject, cases, check_property};
//!
//! let subject = Subject::new("my back end", Cpu::new(), Rounding::SUMS);
//! check_property(&[subject], cases::resample(), 8)?;
//! # Ok::<(), String>(())
//! ```

mod case;
pub mod cases;
pub mod golden;
pub mod graphs;
mod harness;
pub mod interpreter;
pub mod pipeline;
pub mod reference;
pub mod seeded;
pub mod suite;

pub use case::{Case, Exposure, Values};
pub use harness::{Draws, Failure, Subject, check, check_property, measure, relative_error};
pub use reference::Rounding;

//! The CUDA back end of evsharp: hand-written kernels, embedded as PTX. Building needs no CUDA, and running only the
//! driver.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use evsharp_core::{Backend, Graph, Parameters};
//! use evsharp_cuda::{Cuda, Nvidia, Precision};
//!
//! let cuda = Cuda::new(Arc::new(Nvidia::new(0)?), Precision::F16)?;
//! let executor = cuda.compile(&Graph::new(), &Parameters::new())?;
//! # Ok::<(), evsharp_core::Error>(())
//! ```

mod backend;
mod branches;
mod call;
mod ceilings;
pub mod driver;
mod events;
mod executor;
mod homes;
mod interface;
mod layout;
mod memory;
mod nvidia;
mod ops;
mod pack;
mod ptx;
mod transfer;
mod variants;

pub use backend::{Cuda, Precision};
pub use ceilings::Ceilings;
#[doc(hidden)]
pub use interface::header;
pub use nvidia::Nvidia;
pub use variants::Variant;

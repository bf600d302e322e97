//! The CUDA back end of evsharp.

pub mod driver;
mod interface;
mod variants;

#[doc(hidden)]
pub use interface::header;

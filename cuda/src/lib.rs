//! The CUDA back end of evsharp.

pub mod driver;

//! The workloads that the benchmarks share.

mod kernels;
mod workload;

pub use kernels::{Kernel, Kernels};
pub use workload::Workload;

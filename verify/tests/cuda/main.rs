//! The CUDA back end, with its own launch code and shipped PTX, in the interpreter.

mod executor;
mod faults;
mod kernels;
mod learning;
mod network;
mod pipeline;
mod spy;

use std::sync::Arc;

use evsharp_cuda::{Cuda, Precision};
use evsharp_verify::interpreter::Interpreter;

fn cuda(precision: Precision) -> Cuda {
    Cuda::new(Arc::new(Interpreter::ampere()), precision).unwrap()
}

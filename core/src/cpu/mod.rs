//! The back end for processors.
//!
//! Every kernel computes one rectangular window of its output at a time, in scratch space that stays in cache. Threads
//! claim windows until none is left. No sum crosses a window, so results are the same bits at any thread count.
//! Ops that do sum over all pixels, such as the gradients of filters, are cut into tasks by their shapes alone.

pub mod ceilings;
mod convolver;
mod events;
mod executor;
mod inputs;
mod jobs;
mod kernels;
mod matrix;
mod memory;
mod outer;
mod patch;
mod prefetch;
mod prepare;
mod simd;
mod threads;
mod window;

use alloc::{boxed::Box, sync::Arc};

pub use convolver::Algorithm;
pub use memory::Region;
pub use simd::{InstructionSet, Precision};
pub use threads::Threads;

use crate::{Backend, Executor, Graph, Parameters, Result, Size};

/// Compiles graphs for this processor.
#[derive(Clone)]
pub struct Cpu {
    instruction_set: InstructionSet,
    precision: Precision,
    threads: Arc<dyn Threads>,
    allocate: fn(usize) -> Option<Region>,
    algorithm: Option<Algorithm>,
    largest_window: Size,
    poison: bool,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// The fastest instruction set that the processor has, in f32 and on the calling thread.
    pub fn new() -> Self {
        Self {
            instruction_set: InstructionSet::fastest(),
            precision: Precision::F32,
            threads: Arc::new(threads::Serial),
            allocate: memory::from_heap,
            algorithm: None,
            largest_window: Size::new(Graph::MAX_SIDE, Graph::MAX_SIDE),
            poison: false,
        }
    }

    /// Uses another instruction set. Compiling fails if the processor lacks it.
    pub fn instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set, ..self }
    }

    /// Rounds the operands of products. Compiling fails if the instruction set [lacks](InstructionSet::has) the precision.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Spreads each op over `threads`.
    pub fn threads(self, threads: Arc<dyn Threads>) -> Self {
        Self { threads, ..self }
    }

    /// Takes each executor's arena from `allocate`, which is given a number of bytes, and not from the heap.
    pub fn arena(self, allocate: fn(usize) -> Option<Region>) -> Self {
        Self { allocate, ..self }
    }

    /// Forces an algorithm on every convolution that it can compute. The others are computed directly.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// For tests: cuts outputs into windows no larger than this, so that small cases have many.
    pub fn largest_window(self, Size { width, height }: Size) -> Self {
        Self { largest_window: Size::new(width.max(1), height.max(1)), ..self }
    }

    /// For tests: fills each output, the padding after it and all scratch space with NaN before each op, so that a
    /// value read before it is written shows in the result. Running panics if an op writes to the padding.
    pub fn poisoned(self) -> Self {
        Self { poison: true, ..self }
    }
}

impl Backend for Cpu {
    fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        Ok(Box::new(executor::CpuExecutor::new(self.clone(), graph, parameters)?))
    }
}

//! The host's side of `kernels/scatter.cuh`.

use evsharp_core::{Shape, Tensor};

use crate::{
    Precision,
    call::Call,
    driver::{Launch, Mode},
    interface::SettleArguments,
    layout::planar_bytes,
    memory::{Memory, Place},
    ptx::Learning,
};

/// The bytes of the sums for a tensor.
pub fn bytes(shape: Shape) -> usize {
    planar_bytes(shape, Precision::F32)
}

/// Stores the sums as `output`.
pub fn settle(memory: &Memory, modules: &Learning, sums: &Place, output: Tensor) -> Launch {
    let rows = memory.layout.graph.shape(output).height;
    let mut call = Call::new(memory, modules.scatter, "settle").pointwise(output, rows);
    let arguments = SettleArguments { sums: call.place(sums, Mode::Read), output: call.output(output) };
    call.launch(arguments)
}

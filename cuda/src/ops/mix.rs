use evsharp_core::ops::Mix;

use super::{Setup, Step};
use crate::{call::Call, interface::MixArguments};

pub fn prepare(op: &Mix, setup: &Setup<'_>) -> Step {
    let (ptx, node, rows, offset) = (setup.cuda.modules.mix, setup.node.clone(), setup.output().height, op.offset);
    let matrix =
        std::array::from_fn(|at| op.matrix.get(at / 3).and_then(|row| row.get(at % 3)).copied().unwrap_or(0.0));
    Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, "mix").pointwise(node.output, rows);
        let (input, output) = (call.input(node.inputs[0]), call.output(node.output));
        vec![call.launch(MixArguments { input, output, matrix, offset })]
    })
}

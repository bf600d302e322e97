use evsharp_core::ops::{Edi, Interval};

use super::{Setup, Step};
use crate::{
    call::Call,
    interface::{BLOCK_THREADS, EdiArguments},
    ptx,
};

pub fn prepare(op: Edi, setup: &Setup<'_>) -> Step {
    let (node, pixels, batch) = (setup.node.clone(), setup.output().size().area(), setup.output().batch);
    Box::new(move |memory| {
        let mut call = Call::new(memory, ptx::EDI, "edi").grid([pixels.div_ceil(BLOCK_THREADS), 1, batch]);
        let arguments = EdiArguments {
            output: call.output(node.output).data,
            thresholds: call.input(node.inputs[0]).data,
            grouped: memory.streams[op.stream.index()].read_by(&mut call),
            pixels: pixels as u32,
            over_target: (op.over == Interval::Target).into(),
        };
        vec![call.launch(arguments)]
    })
}

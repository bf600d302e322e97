use evsharp_core::ops::Eger;

use super::{Setup, Step};
use crate::{
    call::Call,
    interface::{EGER_PLANES, EgerArguments, RUN_PIXELS},
    layout::planes,
};

pub fn prepare(op: Eger, setup: &Setup<'_>) -> Step {
    let (ptx, output, shape) = (setup.cuda.modules.eger, setup.node.output, setup.output());
    let grid = [shape.size().area().div_ceil(RUN_PIXELS), planes(shape.channels).div_ceil(EGER_PLANES), shape.batch];
    Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, "eger").grid(grid);
        let (grouped, output) = (memory.streams[op.stream.index()].read_by(&mut call), call.output(output));
        vec![call.launch(EgerArguments { output, grouped, bins: op.bins as u64 })]
    })
}

use evsharp_core::ops::{Measure, Reduce};

use super::{Setup, Step};
use crate::{
    call::Call,
    driver::Mode,
    interface::{BLOCK_THREADS, REDUCE_TURNS, ReduceArguments},
    ptx,
};

pub fn prepare(op: Reduce, setup: Setup<'_>) -> Step {
    let (node, count) = (setup.node.clone(), setup.input(0).elements());
    let blocks = |count: usize| count.div_ceil(REDUCE_TURNS * BLOCK_THREADS);
    // Each round reads the sums of the one before.
    let partial = setup.blueprint.scratch([blocks(count), blocks(blocks(count))].map(|sums| sums * size_of::<f32>()));
    Box::new(move |memory| {
        let (mut launches, mut values, mut count) = (Vec::new(), memory.tensor(node.inputs[0]), count);
        loop {
            let (round, is_last) = (launches.len(), blocks(count) == 1);
            let sums = if is_last { memory.tensor(node.output) } else { memory.at(&partial[round % 2]) };
            let mut call = Call::new(memory, ptx::REDUCE, "reduce").grid([blocks(count), 1, 1]);
            let arguments = ReduceArguments {
                values: call.access(values, Mode::Read),
                sums: call.access(sums.clone(), Mode::Write),
                count: count as u64,
                squares: (round == 0 && op.measure == Measure::Square).into(),
                scale: if is_last { op.scale } else { 1.0 },
            };
            launches.push(call.launch(arguments));
            if is_last {
                return launches;
            }
            (values, count) = (sums, blocks(count));
        }
    })
}

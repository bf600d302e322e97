use evsharp_core::ops::Eger;

use super::{Setup, Step};
use crate::{
    call::Call,
    driver::Mode,
    events::Sample,
    interface::{EGER_PLANES, EgerArguments, RUN_PIXELS},
    layout::planes,
};

pub fn prepare(op: Eger, setup: &Setup<'_>) -> Step {
    let (ptx, output, shape) = (setup.cuda.modules.eger, setup.node.output, setup.output());
    let grid = [shape.size().area().div_ceil(RUN_PIXELS), planes(shape.channels).div_ceil(EGER_PLANES), 1];
    Box::new(move |memory| {
        let launch = |(index, sample): (usize, &Sample)| {
            let mut call = Call::new(memory, ptx, "eger").grid(grid);
            let ([events, segments, timing], output) =
                (sample.read_by(&mut call), call.sample(output, index, Mode::Write));
            call.launch(EgerArguments { output, events, segments, timing, bins: op.bins as u64 })
        };
        memory.streams[op.stream.index()].iter().enumerate().map(launch).collect()
    })
}

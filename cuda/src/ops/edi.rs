use evsharp_core::ops::{Edi, Interval};

use super::{Setup, Step};
use crate::{call::Call, driver::Mode, events::Sample, interface::EdiArguments, ptx};

pub fn prepare(op: Edi, setup: &Setup<'_>) -> Step {
    let (node, pixels) = (setup.node.clone(), setup.output().size().area());
    Box::new(move |memory| {
        let launch = |(index, sample): (usize, &Sample)| {
            let mut call = Call::new(memory, ptx::EDI, "edi").threads(pixels);
            let [events, segments, timing] = sample.read_by(&mut call);
            let output = call.sample(node.output, index, Mode::Write).data;
            let threshold = call.sample(node.inputs[0], index, Mode::Read).data;
            let over_target = (op.over == Interval::Target).into();
            call.launch(EdiArguments {
                output,
                threshold,
                events,
                segments,
                timing,
                pixels: pixels as u32,
                over_target,
            })
        };
        memory.streams[op.stream.index()].iter().enumerate().map(launch).collect()
    })
}

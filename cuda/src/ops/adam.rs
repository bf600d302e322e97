use evsharp_core::ops::Adam;

use super::{Setup, Step};
use crate::{call::Call, driver::Mode, interface::AdamArguments, ptx};

pub fn prepare(op: Adam, setup: &Setup<'_>) -> Step {
    let (node, count) = (setup.node.clone(), setup.output().elements());
    Box::new(move |memory| {
        let mut call = Call::new(memory, ptx::ADAM, "adam").threads(count);
        let [gradient, square, schedule] = [0, 1, 2].map(|index| call.input(node.inputs[index]).data);
        let [parameters, first, second] = [node.output, node.more_outputs[0], node.more_outputs[1]]
            .map(|state| call.access(memory.tensor(state), Mode::Update));
        vec![call.launch(AdamArguments {
            gradient,
            square,
            schedule,
            parameters,
            first,
            second,
            count: count as u64,
            kept: Adam::BETAS.map(|beta| beta as f32),
            gained: Adam::BETAS.map(|beta| (1.0 - beta) as f32),
            clip: op.clip,
            decay: op.decay,
            epsilon: Adam::EPSILON,
            smallest_moment: Adam::SMALLEST_MOMENT,
        })]
    })
}

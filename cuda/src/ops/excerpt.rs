use evsharp_core::ops::Excerpt;

use super::{Setup, Step};
use crate::transfer::{clear, copy};

/// Its tensors are all plain, or else all planar and moved in whole samples. Either way it copies bytes.
pub fn prepare(op: Excerpt, setup: &Setup<'_>) -> Step {
    let (node, layout) = (setup.node.clone(), setup.layout);
    let (values, bytes) = match layout.is_planar(node.output) {
        true => (op.shape.elements() / op.shape.batch, layout.sample_bytes(node.output)),
        false => (1, size_of::<f32>()),
    };
    Box::new(move |memory| {
        let output = memory.tensor(node.output);
        let first = i128::from(output.start) + op.start as i128 / -(values as i128) * bytes as i128;
        let within = |address: i128| address.clamp(output.start.into(), output.end.into()) as u64;
        let (mut launches, mut next) = (Vec::new(), first);
        for input in node.inputs.iter().map(|&input| memory.tensor(input)) {
            let start = next;
            next += i128::from(input.end - input.start);
            let to = within(start)..within(next);
            if !to.is_empty() {
                launches.push(copy(memory, input.start + (i128::from(to.start) - start) as u64, to));
            }
        }
        let around = [output.start..within(first), within(next)..output.end];
        launches.extend(around.into_iter().filter(|zeros| !zeros.is_empty()).map(|zeros| clear(memory, zeros)));
        launches
    })
}

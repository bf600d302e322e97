use evsharp_core::{
    Result, Shape,
    ops::{Filter, Implicit},
};

use super::{Setup, Step, conv_gradient::FilterGradient, implicit::Sampler, scatter};
use crate::{
    Variant,
    call::Call,
    driver::Mode,
    interface::{BLOCK_THREADS, ImplicitGradientArguments},
    layout::planar_bytes,
    transfer::clear,
    variants::ImplicitGradientVariant,
};

pub fn prepare(op: &Implicit, mut setup: Setup<'_>) -> Result<Step> {
    let (cuda, node, modules) = (setup.cuda, setup.node.clone(), setup.cuda.learning()?);
    let (coarse, fine, hidden, cell) = (setup.input(0), setup.input(1), op.layers.len() - 1, op.cell());
    let variant = setup.choose(&ImplicitGradientVariant::ALL, |variant| variant.planes)?;
    let there_and_back = op.layers[..hidden].iter().cloned().chain(op.layers.iter().rev().map(Filter::transposed));
    let sampler = Sampler::new(op, &mut setup, variant.planes, &Vec::from_iter(there_and_back))?;

    // `kernels/implicit_gradient.cu` explains the tape.
    let rows = Shape { width: 16, height: fine.size().area().div_ceil(4), ..fine };
    let (geometry_rows, bytes) =
        (rows.with_channels(op.geometry.inputs()), |shape| planar_bytes(shape, cuda.precision));
    let (slot_bytes, quad_bytes) = (bytes(rows), 4 * cuda.precision.bytes());
    let [of_coarse, of_fine, tape, geometry, blend] = setup.blueprint.scratch([
        scatter::bytes(coarse),
        scatter::bytes(fine),
        (2 * hidden + 1) * slot_bytes,
        bytes(geometry_rows),
        bytes(fine),
    ]);
    let slot = |index: usize| tape.part(index * slot_bytes..(index + 1) * slot_bytes);

    // Each filter's inputs, and its gradients, which for the last are the node's own.
    let hidden_layers = (0..hidden).map(|layer| (rows, slot(layer), Some(slot(2 * hidden - layer - 1))));
    let operands = [(rows, geometry.clone(), Some(slot(2 * hidden)))].into_iter().chain(hidden_layers);
    let filters = node.op.filters().into_iter().zip(operands.chain([(fine, blend.clone(), None)]));
    let filters = filters.map(|(filter, (pixels, inputs, gradients))| {
        let bytes = (filter.matrix().elements() * size_of::<f32>()) as u64;
        Ok((FilterGradient::new(cuda, filter, pixels)?, inputs, gradients, bytes))
    });
    let filters = filters.collect::<Result<Vec<_>>>()?;

    Ok(Box::new(move |memory| {
        let mut call = Call::new(memory, modules.implicit_gradient, Variant::from(variant)).grid([
            rows.height.div_ceil(BLOCK_THREADS / 32),
            1,
            fine.batch,
        ]);
        let output = call.planar(fine, memory.at(&blend), Mode::Write);
        let arguments = ImplicitGradientArguments {
            forward: sampler.arguments(&mut call, &node, output),
            gradient: call.input(node.inputs[2]),
            of_coarse: call.place(&of_coarse, Mode::Update),
            of_fine: call.place(&of_fine, Mode::Update),
            tape: call.planar(rows, memory.at(&tape), Mode::Write),
            slot_quads: (slot_bytes / quad_bytes) as u64,
            geometry: call.planar(geometry_rows, memory.at(&geometry), Mode::Write),
            cell,
        };
        let matrices = memory.tensor(node.more_outputs[1]);
        let mut launches = vec![
            clear(memory, memory.at(&of_coarse)),
            clear(memory, memory.at(&of_fine)),
            call.launch(arguments),
            scatter::settle(memory, modules, &of_coarse, node.output),
            scatter::settle(memory, modules, &of_fine, node.more_outputs[0]),
            clear(memory, matrices.clone()),
        ];
        let mut start = matrices.start;
        for (filter, inputs, gradients, bytes) in &filters {
            let gradients = gradients.as_ref().map_or_else(|| memory.tensor(node.inputs[2]), |slot| memory.at(slot));
            launches.push(filter.launch(memory, [memory.at(inputs), gradients], start..start + bytes));
            start += bytes;
        }
        launches
    }))
}

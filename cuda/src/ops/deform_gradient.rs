use evsharp_core::{Result, ops::DeformGradient};

use super::{Setup, Step, deform::pack, outer::Parts, scatter};
use crate::{
    Variant,
    call::Call,
    driver::Mode,
    interface::{BLOCK_THREADS, DeformGradientArguments},
    transfer::clear,
    variants::DeformGradientVariant,
};

const WARPS: usize = BLOCK_THREADS / 32;

pub fn prepare(op: &DeformGradient, mut setup: Setup<'_>) -> Result<Step> {
    let (cuda, node, shape, modules) = (setup.cuda, setup.node.clone(), setup.input(0), setup.cuda.learning()?);
    let (groups, runs) = (op.filter.taps().div_ceil(4), shape.size().area().div_ceil(16));
    // Each part gathers for itself, and that is what takes the time.
    let parts = |variant: DeformGradientVariant| Parts::new(&op.filter, variant.tiles, groups);
    let variant = setup.choose(&DeformGradientVariant::ALL, |variant| parts(variant).count())?;
    let parts = parts(variant);
    let grid = parts.grid(cuda, variant.resident_blocks(), (shape.batch * runs).div_ceil(WARPS));

    let transposed = pack(&mut setup, &op.filter.transposed(), 2)?;
    let [sums] = setup.blueprint.scratch([scatter::bytes(shape)]);
    Ok(Box::new(move |memory| {
        let operands = |call: &mut Call<'_>| DeformGradientArguments {
            input: call.input(node.inputs[0]),
            field: call.input(node.inputs[1]).data,
            gradient: call.input(node.inputs[2]),
            runs: (shape.batch * runs) as u64,
            ..DeformGradientArguments::default()
        };
        let mut data = Call::new(memory, modules.deform_gradient, "deform_gradient_data").grid([
            groups * runs.div_ceil(WARPS),
            1,
            shape.batch,
        ]);
        let of_data = DeformGradientArguments {
            weights: data.constant(&transposed.weights),
            of_input: data.place(&sums, Mode::Update),
            of_field: data.output(node.more_outputs[0]),
            matrix: parts.shape(),
            ..operands(&mut data)
        };
        let matrix = memory.tensor(node.more_outputs[1]);
        let mut filter = Call::new(memory, modules.deform_gradient, Variant::from(variant)).grid(grid);
        let of_filter =
            DeformGradientArguments { matrix: parts.arguments(&mut filter, matrix.clone()), ..operands(&mut filter) };
        vec![
            clear(memory, memory.at(&sums)),
            data.launch(of_data),
            scatter::settle(memory, modules, &sums, node.output),
            clear(memory, matrix),
            filter.launch(of_filter),
        ]
    }))
}

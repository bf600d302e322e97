use evsharp_core::{
    Result,
    ops::{Conv, Unary},
};

use super::{
    Setup, Step,
    convolve::{Tiling, grid, grid_clocks, parts},
    map::function,
};
use crate::{
    Variant,
    call::Call,
    interface::{ConvArguments, Convolution, WINDOW_COLUMNS},
    layout::doubles,
    pack::in_quads,
    variants::ConvVariant,
};

pub fn prepare(op: &Conv, mut setup: Setup<'_>) -> Result<Step> {
    let (cuda, node, output) = (setup.cuda, setup.node.clone(), setup.output());
    let finishes_in_registers =
        setup.layout.is_planar(node.output) && matches!(op.activation, None | Some(Unary::Relu | Unary::Clamp(..)));
    let tiling = |variant| Tiling::new(variant, cuda.precision, &op.filter);
    let variant = setup.choose(&ConvVariant::ALL, |variant| {
        grid_clocks(cuda, grid(variant, output), tiling(variant).clocks(), tiling(variant).steps())
    })?;
    let sums_bytes = variant.height() * WINDOW_COLUMNS * 8 * variant.tiles * size_of::<f32>();
    let shared_bytes = tiling(variant).shared_bytes().max(if finishes_in_registers { 0 } else { sums_bytes });

    let packed = tiling(variant).pack(&mut setup, &op.filter, parts(variant, output), in_quads)?;
    let (ptx, activation, doubles) = (cuda.modules.conv, function(op.activation), doubles(op).into());
    Ok(Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, Variant::from(variant))
            .grid(grid(variant, output))
            .block(variant.warps, shared_bytes);
        let arguments = ConvArguments {
            input: call.input(node.inputs[0]),
            skip: node.inputs.get(1).map(|&skip| call.input(skip)).unwrap_or_default(),
            output: call.output(node.output),
            conv: Convolution { doubles, ..packed.arguments(&mut call) },
            activation,
            parts: parts(variant, output) as u32,
            finishes_in_registers: finishes_in_registers.into(),
        };
        vec![call.launch(arguments)]
    }))
}

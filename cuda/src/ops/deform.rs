use evsharp_core::{
    Result,
    ops::{Deform, Filter},
};

use super::{
    Setup, Step,
    convolve::{Tiling, grid, grid_clocks, parts},
};
use crate::{
    Variant,
    call::Call,
    interface::{DeformArguments, PLANE_CHANNELS},
    layout::planes,
    pack::{Matrix, Operand, Packed, Packer, in_quads},
    variants::{ConvVariant, DeformVariant},
};

pub fn prepare(op: &Deform, mut setup: Setup<'_>) -> Result<Step> {
    let (cuda, node, output) = (setup.cuda, setup.node.clone(), setup.output());
    let (side, taps) = (op.filter.side(), op.filter.taps());
    let passes = |variant: DeformVariant| taps.div_ceil(4 * variant.slots);
    let tiling = |variant: DeformVariant, field| Tiling::new(variant.field(), cuda.precision, field);
    let variant = setup.choose(&DeformVariant::ALL, |variant| {
        let (field, ConvVariant { tiles, rows, warps, .. }) =
            (op.field.as_ref().map(|field| tiling(variant, field)), variant.window);
        // A row's eight gathers take about three lines of L1 each, and a tile of weights two.
        let gathers = taps * planes(op.filter.inputs());
        let gather_clocks = warps * (if variant.staged { 16 } else { 24 } * rows + 2 * tiles);
        let clocks = passes(variant) * field.map_or(0, Tiling::clocks) + gathers * gather_clocks;
        let steps = passes(variant) * field.map_or(0, Tiling::steps) + gathers;
        grid_clocks(cuda, grid(variant.window, output), clocks, steps)
    })?;

    let (window, columns) = (variant.window, |tile, column| field_channel(variant, taps, tile, column));
    let field = op
        .field
        .as_ref()
        .map(|field| tiling(variant, field).pack(&mut setup, field, passes(variant), columns))
        .transpose()?;
    let packed = pack(&mut setup, &op.filter, window.tiles)?;
    let staged = variant.staged.then(|| pack_staged(&mut setup, &op.filter, window.tiles)).transpose()?;
    let places =
        (0..taps.next_multiple_of(4)).map(|tap| [tap % side, tap / side].map(|at| at as f32 - (side / 2) as f32));
    let (places, ptx) = (setup.blueprint.constant(&Vec::from_iter(places)), cuda.modules.deform);
    Ok(Box::new(move |memory| {
        let field_bytes = field.as_ref().map_or(0, |field| field.tiling.shared_bytes());
        let shared_bytes = field_bytes + variant.staged_bytes();
        let mut call =
            Call::new(memory, ptx, Variant::from(variant)).grid(grid(window, output)).block(window.warps, shared_bytes);
        let arguments = DeformArguments {
            input: call.input(node.inputs[0]),
            output: call.output(node.output),
            field: node.inputs.get(1).map_or(0, |&field| call.input(field).data),
            field_conv: field.as_ref().map(|field| field.arguments(&mut call)).unwrap_or_default(),
            weights: call.constant(&packed.weights),
            biases: call.constant(&packed.biases),
            places: call.constant(&places),
            staged_weights: staged.as_ref().map_or(0, |staged| call.constant(&staged.weights)),
            surroundings: field_bytes as u64,
            side: side as u32,
            parts: parts(window, output) as u32,
        };
        vec![call.launch(arguments)]
    }))
}

/// The channel of the field in each column, such that a lane's sums are dy, dx and the mask of its own taps.
fn field_channel(variant: DeformVariant, taps: usize, tile: usize, column: usize) -> usize {
    let tiles = variant.field().tiles;
    let (pass, value) = (tile / tiles, 2 * (tile % tiles) + column % 2);
    let (slot, which) = (value / 3, value % 3);
    let tap = 4 * (pass * variant.slots + slot) + column / 2;
    match which {
        _ if slot >= variant.slots || tap >= taps => usize::MAX,
        0 | 1 => 2 * tap + which,
        _ => 2 * taps + tap,
    }
}

/// By parts of `tiles` tiles, then by taps, then by chunks.
pub fn pack(setup: &mut Setup<'_>, filter: &Filter, tiles: usize) -> Result<Packed> {
    let precision = setup.cuda.precision;
    let (matrix, mut packer) =
        (Matrix::new(filter, setup.parameters, in_quads)?, Packer::new(precision, Operand::Registers));
    let chunks = Packer::chunks(precision, filter.inputs().next_multiple_of(PLANE_CHANNELS));
    for tiles in (0..filter.outputs().div_ceil(8 * tiles)).map(|part| part * tiles..(part + 1) * tiles) {
        packer.biases(&matrix, tiles.clone());
        (0..filter.taps() * chunks).for_each(|step| packer.tiles(&matrix, tiles.clone(), step % chunks, step / chunks));
    }
    packer.finish(setup)
}

/// By parts, then by four taps, then by quads: each of four lanes has its own tap, and odd ones have the halves swapped.
fn pack_staged(setup: &mut Setup<'_>, filter: &Filter, tiles: usize) -> Result<Packed> {
    let (matrix, mut packer) =
        (Matrix::new(filter, setup.parameters, in_quads)?, Packer::new(setup.cuda.precision, Operand::Registers));
    for tiles in (0..filter.outputs().div_ceil(8 * tiles)).map(|part| part * tiles..(part + 1) * tiles) {
        for step in 0..filter.taps().next_multiple_of(4) {
            packer.tiles_of(&matrix, tiles.clone(), 0, |input| {
                let (lane, quad) = (input / 4, step % 4);
                (4 * (quad ^ (2 * (lane % 2))) + input % 4, step - quad + lane)
            });
        }
    }
    packer.finish(setup)
}

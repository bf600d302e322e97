use evsharp_core::{
    Result,
    ops::{Implicit, Scale},
};

use super::{Setup, Step};
use crate::{
    Variant,
    call::Call,
    interface::{BLOCK_THREADS, ImplicitArguments, Neighbour, PLANE_CHANNELS},
    pack::{Matrix, Operand, Packer, in_quads},
    variants::ImplicitVariant,
};

pub fn prepare(op: &Implicit, setup: Setup<'_>) -> Result<Step> {
    let (cuda, node, fine) = (setup.cuda, setup.node.clone(), setup.output());
    let coarse = setup.layout.graph.shape(node.inputs[0]);
    let variant = setup.choose(&ImplicitVariant::ALL, |variant| variant.planes)?;
    let width = variant.planes * PLANE_CHANNELS;

    let mut packer = Packer::new(cuda.precision, Operand::Registers);
    for layer in &op.layers {
        let matrix = Matrix::new(layer, setup.parameters, in_quads)?;
        packer.biases(&matrix, 0..width / 8);
        (0..Packer::chunks(cuda.precision, width)).for_each(|chunk| packer.tiles(&matrix, 0..width / 8, chunk, 0));
    }
    let packed = packer.finish(setup.blueprint);

    let (values, mut geometry) =
        (op.geometry.values(setup.parameters)?, vec![[[0.0; PLANE_CHANNELS]; 3]; variant.planes]);
    for channel in 0..fine.channels {
        for (term, value) in geometry[channel / PLANE_CHANNELS].iter_mut().zip(op.geometry_terms(values, channel)) {
            term[channel % PLANE_CHANNELS] = value;
        }
    }
    let geometry = setup.blueprint.constant(&geometry);
    let rows = setup.blueprint.constant(&neighbours(op.rows, fine.height, coarse.height));
    let columns = setup.blueprint.constant(&neighbours(op.columns, fine.width, coarse.width));

    let (ptx, hidden_layers) = (cuda.modules.implicit, op.layers.len() as u32 - 1);
    let blocks = fine.size().area().div_ceil(BLOCK_THREADS / 32 * variant.pixels());
    Ok(Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, Variant::from(variant)).grid([blocks, 1, fine.batch]);
        let arguments = ImplicitArguments {
            coarse: call.input(node.inputs[0]),
            fine: call.input(node.inputs[1]),
            output: call.output(node.output),
            rows: call.constant(&rows),
            columns: call.constant(&columns),
            geometry: call.constant(&geometry),
            weights: call.constant(&packed.weights),
            biases: call.constant(&packed.biases),
            hidden_layers,
            area_floor: Implicit::AREA_FLOOR as f32,
        };
        vec![call.launch(arguments)]
    }))
}

fn neighbours(scale: Scale, fine_length: usize, coarse_length: usize) -> Vec<[Neighbour; 2]> {
    let both = |index| {
        let sides = scale.neighbours(index, fine_length, coarse_length);
        [0, 1].map(|side| Neighbour {
            coarse: sides[side].coarse as u32,
            fine: sides[side].fine as u32,
            offset: sides[side].offset,
            opposite: sides[1 - side].offset.abs(),
        })
    };
    (0..fine_length).map(both).collect()
}

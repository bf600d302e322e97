use evsharp_core::{
    Node, Result,
    ops::{Filter, Implicit, Scale},
};

use super::{Setup, Step};
use crate::{
    Variant,
    call::Call,
    interface::{BLOCK_THREADS, ImplicitArguments, Neighbour, PLANE_CHANNELS, Term, View},
    memory::Place,
    pack::{Matrix, Number, Numbers, Operand, Packed, Packer, in_quads},
    variants::ImplicitVariant,
};

pub fn prepare(op: &Implicit, mut setup: Setup<'_>) -> Result<Step> {
    let (ptx, node, fine) = (setup.cuda.modules.implicit, setup.node.clone(), setup.output());
    let variant = setup.choose(&ImplicitVariant::ALL, |variant| variant.planes)?;
    let sampler = Sampler::new(op, &mut setup, variant.planes, &op.layers)?;
    let blocks = fine.size().area().div_ceil(BLOCK_THREADS / 32 * variant.pixels());
    Ok(Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, Variant::from(variant)).grid([blocks, 1, fine.batch]);
        let output = call.output(node.output);
        let arguments = sampler.arguments(&mut call, &node, output);
        vec![call.launch(arguments)]
    }))
}

/// What the sampler and its gradient share: the host's side of `kernels/sampler.cuh`.
pub struct Sampler {
    packed: Packed,
    geometry: Place,
    rows: Place,
    columns: Place,
    hidden_layers: u32,
}

impl Sampler {
    /// `layers` are those that the kernel takes, in its order.
    pub fn new(op: &Implicit, setup: &mut Setup<'_>, planes: usize, layers: &[Filter]) -> Result<Self> {
        let (precision, width, coarse, fine) =
            (setup.cuda.precision, planes * PLANE_CHANNELS, setup.input(0), setup.input(1));
        let mut packer = Packer::new(precision, Operand::Registers);
        for layer in layers {
            let matrix = Matrix::new(layer, setup.parameters, in_quads)?;
            packer.biases(&matrix, 0..width / 8);
            (0..Packer::chunks(precision, width)).for_each(|chunk| packer.tiles(&matrix, 0..width / 8, chunk, 0));
        }
        Ok(Self {
            packed: packer.finish(setup)?,
            geometry: geometry(op, setup, planes)?,
            rows: setup.blueprint.constant(&neighbours(op.rows, fine.height, coarse.height)),
            columns: setup.blueprint.constant(&neighbours(op.columns, fine.width, coarse.width)),
            hidden_layers: op.layers.len() as u32 - 1,
        })
    }

    pub fn arguments(&self, call: &mut Call<'_>, node: &Node, output: View) -> ImplicitArguments {
        ImplicitArguments {
            coarse: call.input(node.inputs[0]),
            fine: call.input(node.inputs[1]),
            output,
            rows: call.constant(&self.rows),
            columns: call.constant(&self.columns),
            geometry: call.constant(&self.geometry),
            weights: call.constant(&self.packed.weights),
            biases: call.constant(&self.packed.biases),
            hidden_layers: self.hidden_layers,
            area_floor: Implicit::AREA_FLOOR as f32,
        }
    }
}

fn geometry(op: &Implicit, setup: &mut Setup<'_>, planes: usize) -> Result<Place> {
    fn by_plane<T: Copy>(op: &Implicit, planes: usize, zero: T, terms: impl Fn(usize) -> [T; 3]) -> Vec<T> {
        let term = |at: usize| {
            let channel = at / (3 * PLANE_CHANNELS) * PLANE_CHANNELS + at % PLANE_CHANNELS;
            if channel < op.geometry.outputs() { terms(channel)[at / PLANE_CHANNELS % 3] } else { zero }
        };
        (0..planes * 3 * PLANE_CHANNELS).map(term).collect()
    }
    Ok(match Numbers::new(&op.geometry, setup.parameters)? {
        Numbers::Fixed(values) => {
            setup.blueprint.constant(&by_plane(op, planes, 0.0, |channel| op.geometry_terms(values, channel)))
        }
        numbers @ Numbers::Learned { state, .. } => {
            let [cell_y, cell_x] = op.cell();
            let terms = |channel| {
                let [dy, dx, height, width] = [0, 1, 2, 3].map(|input| numbers.weight(channel, input, 0));
                let positions = [numbers.bias(channel), height, width].map(Number::position);
                [Term { positions, factors: [1.0, cell_y, cell_x] }, dy.term(), dx.term()]
            };
            setup.homes.terms(state, &by_plane(op, planes, Number::ZERO.term(), terms))
        }
    })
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

//! Packs weights into the tiles of `kernels/matrix.cuh`.

use std::ops::Range;

use evsharp_core::{
    Parameters, Result,
    ops::{Filter, FilterValues},
};
use half::{bf16, f16};

use crate::{
    Precision,
    interface::{CHUNK_BYTES, PLANE_CHANNELS},
    memory::{Blueprint, Place},
};

/// Where a product's pixels come from, which decides the channels that each lane has.
#[derive(Clone, Copy)]
pub enum Operand {
    Patch,
    Registers,
}

/// The output channel of each column, such that two tiles give a lane four neighbouring channels.
pub fn in_quads(tile: usize, column: usize) -> usize {
    PLANE_CHANNELS * (tile / 2) + 4 * (column / 2) + 2 * (tile % 2) + column % 2
}

/// A layer, with the output channel of each tile and column. Channels that it does not have are zero.
pub struct Matrix<'a, Columns> {
    filter: &'a Filter,
    values: FilterValues<'a>,
    columns: Columns,
}

impl<'a, Columns: Fn(usize, usize) -> usize> Matrix<'a, Columns> {
    pub fn new(filter: &'a Filter, parameters: &'a Parameters, columns: Columns) -> Result<Self> {
        Ok(Self { filter, values: filter.values(parameters)?, columns })
    }

    fn outputs(&self, tile: usize) -> [Option<usize>; 8] {
        std::array::from_fn(|column| {
            Some((self.columns)(tile, column)).filter(|&output| output < self.filter.outputs())
        })
    }
}

/// Tiles and biases, in the order in which a kernel takes them.
pub struct Packer {
    precision: Precision,
    operand: Operand,
    weights: Vec<u8>,
    biases: Vec<f32>,
}

/// Where they lie.
pub struct Packed {
    pub weights: Place,
    pub biases: Place,
}

impl Packer {
    pub fn new(precision: Precision, operand: Operand) -> Self {
        Self { precision, operand, weights: Vec::new(), biases: Vec::new() }
    }

    /// The number of chunks that hold so many channels.
    pub fn chunks(precision: Precision, channels: usize) -> usize {
        (channels * precision.bytes()).div_ceil(CHUNK_BYTES)
    }

    pub fn biases(&mut self, matrix: &Matrix<'_, impl Fn(usize, usize) -> usize>, tiles: Range<usize>) {
        let outputs = tiles.flat_map(|tile| matrix.outputs(tile));
        self.biases.extend(outputs.map(|output| output.map_or(0.0, |output| matrix.values.bias(output))));
    }

    pub fn tiles(
        &mut self,
        matrix: &Matrix<'_, impl Fn(usize, usize) -> usize>,
        tiles: Range<usize>,
        chunk: usize,
        tap: usize,
    ) {
        for outputs in tiles.map(|tile| matrix.outputs(tile)) {
            // Each half of a plane gives each quad of lanes two channels.
            let pair = |column: usize, plane: usize, half: usize, quad: usize| {
                let first = match self.operand {
                    Operand::Patch => 8 * half + 2 * quad,
                    Operand::Registers => 4 * quad + 2 * half,
                };
                [0, 1].map(|second| match (outputs[column], PLANE_CHANNELS * plane + first + second) {
                    (Some(output), input) if input < matrix.filter.inputs() => matrix.values.weight(output, input, tap),
                    _ => 0.0,
                })
            };
            let halves = (0..64).flat_map(|at| pair(at / 8, chunk, at % 2, at / 2 % 4));
            let singles = (0..32).flat_map(|at| pair(at % 8, chunk / 2, chunk % 2, at / 8));
            match self.precision {
                Precision::F32 => singles.for_each(|weight| self.weights.extend(weight.to_le_bytes())),
                Precision::F16 => halves.for_each(|weight| self.weights.extend(f16::from_f32(weight).to_le_bytes())),
                Precision::Bf16 => halves.for_each(|weight| self.weights.extend(bf16::from_f32(weight).to_le_bytes())),
            }
        }
    }

    pub fn finish(self, blueprint: &mut Blueprint) -> Packed {
        Packed { weights: blueprint.constant(&self.weights), biases: blueprint.constant(&self.biases) }
    }
}

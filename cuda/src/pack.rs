//! Packs weights into the tiles of `kernels/matrix.cuh`.

use std::{collections::BTreeSet, ops::Range};

use evsharp_core::{
    Error, Parameters, Result, Tensor,
    ops::{Filter, FilterValues, Positions},
};
use half::{bf16, f16};

use crate::{
    Precision,
    interface::{CHUNK_BYTES, NOWHERE, PLANE_CHANNELS, Term},
    memory::Place,
    ops::Setup,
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

/// A weight or a bias.
#[derive(Clone, Copy)]
pub enum Number {
    Fixed(f32),
    /// Its position in a state.
    Learned(u32),
}

impl Number {
    pub const ZERO: Self = Self::Fixed(0.0);

    fn value(self) -> f32 {
        if let Self::Fixed(value) = self { value } else { 0.0 }
    }

    pub fn position(self) -> u32 {
        if let Self::Learned(position) = self { position } else { NOWHERE as u32 }
    }

    /// A learned number as it is, in f32.
    pub fn term(self) -> Term {
        Term { positions: [self, Self::ZERO, Self::ZERO].map(Self::position), factors: [1.0, 0.0, 0.0] }
    }
}

/// Where a filter's numbers come from.
#[derive(Clone, Copy)]
pub enum Numbers<'a> {
    Fixed(FilterValues<'a>),
    Learned { state: Tensor, first: usize, positions: Positions },
}

impl<'a> Numbers<'a> {
    pub fn new(filter: &Filter, parameters: &'a Parameters) -> Result<Self> {
        match filter.home() {
            None => Ok(Self::Fixed(filter.values(parameters)?)),
            Some((_, place)) if place.end > NOWHERE => Err(Error::Unsupported("learning 2^32 numbers on a GPU".into())),
            Some((state, place)) => Ok(Self::Learned { state, first: place.start, positions: filter.positions() }),
        }
    }

    pub fn weight(&self, output: usize, input: usize, tap: usize) -> Number {
        match self {
            Self::Fixed(values) => Number::Fixed(values.weight(output, input, tap)),
            Self::Learned { first, positions, .. } => {
                Number::Learned((first + positions.weight(output, input, tap)) as u32)
            }
        }
    }

    pub fn bias(&self, output: usize) -> Number {
        match self {
            Self::Fixed(values) => Number::Fixed(values.bias(output)),
            Self::Learned { first, positions, .. } => {
                positions.bias(output).map_or(Number::ZERO, |at| Number::Learned((first + at) as u32))
            }
        }
    }
}

/// A layer, with the output channel of each tile and column. Channels that it does not have are zero.
pub struct Matrix<'a, Columns> {
    filter: &'a Filter,
    numbers: Numbers<'a>,
    columns: Columns,
}

impl<'a, Columns: Fn(usize, usize) -> usize> Matrix<'a, Columns> {
    pub fn new(filter: &'a Filter, parameters: &'a Parameters, columns: Columns) -> Result<Self> {
        Ok(Self { filter, numbers: Numbers::new(filter, parameters)?, columns })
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
    weights: Vec<Number>,
    biases: Vec<Number>,
    /// The states that hold the layers. Fixed ones have none.
    homes: BTreeSet<Option<Tensor>>,
}

/// Where they lie.
pub struct Packed {
    pub weights: Place,
    pub biases: Place,
}

impl Packer {
    pub fn new(precision: Precision, operand: Operand) -> Self {
        Self { precision, operand, weights: Vec::new(), biases: Vec::new(), homes: BTreeSet::new() }
    }

    /// The number of chunks that hold so many channels.
    pub fn chunks(precision: Precision, channels: usize) -> usize {
        (channels * precision.bytes()).div_ceil(CHUNK_BYTES)
    }

    pub fn biases(&mut self, matrix: &Matrix<'_, impl Fn(usize, usize) -> usize>, tiles: Range<usize>) {
        let outputs = tiles.flat_map(|tile| matrix.outputs(tile));
        self.biases.extend(outputs.map(|output| output.map_or(Number::ZERO, |output| matrix.numbers.bias(output))));
    }

    pub fn tiles(
        &mut self,
        matrix: &Matrix<'_, impl Fn(usize, usize) -> usize>,
        tiles: Range<usize>,
        chunk: usize,
        tap: usize,
    ) {
        self.tiles_of(matrix, tiles, chunk, |input| (input, tap));
    }

    /// `source` gives the input channel and the tap that take the place of each of a chunk's channels.
    pub fn tiles_of(
        &mut self,
        matrix: &Matrix<'_, impl Fn(usize, usize) -> usize>,
        tiles: Range<usize>,
        chunk: usize,
        source: impl Fn(usize) -> (usize, usize),
    ) {
        self.homes.insert(matrix.filter.home().map(|(state, _)| state));
        for outputs in tiles.map(|tile| matrix.outputs(tile)) {
            // Each half of a plane gives each quad of lanes two channels.
            let pair = |column: usize, plane: usize, half: usize, quad: usize| {
                let first = match self.operand {
                    Operand::Patch => 8 * half + 2 * quad,
                    Operand::Registers => 4 * quad + 2 * half,
                };
                [0, 1].map(|second| match (outputs[column], source(PLANE_CHANNELS * plane + first + second)) {
                    (Some(output), (input, tap)) if input < matrix.filter.inputs() && tap < matrix.filter.taps() => {
                        matrix.numbers.weight(output, input, tap)
                    }
                    _ => Number::ZERO,
                })
            };
            let halves = (0..64).flat_map(|at| pair(at / 8, chunk, at % 2, at / 2 % 4));
            let singles = (0..32).flat_map(|at| pair(at % 8, chunk / 2, chunk % 2, at / 8));
            match self.precision {
                Precision::F32 => self.weights.extend(singles),
                Precision::F16 | Precision::Bf16 => self.weights.extend(halves),
            }
        }
    }

    /// Fixed numbers become constants. Learned ones are packed on the device, by their positions.
    pub fn finish(self, setup: &mut Setup<'_>) -> Result<Packed> {
        fn all<T>(numbers: &[Number], convert: impl Fn(Number) -> T) -> Vec<T> {
            numbers.iter().copied().map(convert).collect()
        }
        match Vec::from_iter(self.homes)[..] {
            [None] => {
                let weights = match self.precision {
                    Precision::F32 => setup.blueprint.constant(&all(&self.weights, Number::value)),
                    Precision::F16 => {
                        setup.blueprint.constant(&all(&self.weights, |weight| f16::from_f32(weight.value())))
                    }
                    Precision::Bf16 => {
                        setup.blueprint.constant(&all(&self.weights, |weight| bf16::from_f32(weight.value())))
                    }
                };
                Ok(Packed { weights, biases: setup.blueprint.constant(&all(&self.biases, Number::value)) })
            }
            [Some(state)] => Ok(Packed {
                weights: setup.homes.weights(state, &all(&self.weights, Number::position), self.precision),
                biases: setup.homes.terms(state, &all(&self.biases, Number::term)),
            }),
            _ => Err(Error::Unsupported("a sampler on a GPU, with layers that are not learned together,".into())),
        }
    }
}

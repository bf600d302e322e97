//! The ways to convolve, and the choice between them.

use super::direct::Direct;
use crate::{
    Size,
    cpu::prepare::Setup,
    cpu::simd::{LANES, Operand, Simd, blocks_for},
    ops::{Conv, Filter, Op},
};

/// How a dense convolution, or the gradient of its filter, is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Every product of the definition. It takes any filter.
    Direct,
    /// Winograd's method on 6x6 tiles, for 3x3 and 5x5 filters.
    Winograd6,
    /// Winograd's method on 8x8 tiles, for 3x3, 5x5 and 7x7 filters.
    Winograd8,
    /// Winograd's method on 10x10 tiles, for 5x5 and 7x7 filters.
    Winograd10,
}

impl Algorithm {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Direct, Self::Winograd6, Self::Winograd8, Self::Winograd10];

    /// The side of the tile of outputs that is computed together, if the algorithm takes a filter of this side.
    pub fn tile(self, side: usize) -> Option<usize> {
        match (self, side) {
            (Self::Direct, _) => Some(1),
            (Self::Winograd6, 3 | 5) => Some(7 - side),
            (Self::Winograd8, 3 | 5 | 7) => Some(9 - side),
            (Self::Winograd10, 5 | 7) => Some(11 - side),
            _ => None,
        }
    }

    /// The side of the tiles of the forced algorithm or else of the cheapest. It is 1 for the direct one.
    pub(in crate::cpu) fn tile_for<S: Simd>(filter: &Filter, size: Size, setup: &Setup<'_>) -> usize {
        // The rounding of the largest tiles flips more ReLUs, and each flip changes a whole term of the gradient.
        let gates = matches!(setup.op, Op::Conv(Conv { activation: Some(_), .. })) && filter.home().is_some();
        let candidates = &Self::ALL[..Self::ALL.len() - usize::from(gates && S::Operand::PACKED == 1)];
        let algorithm = setup.cpu.algorithm.unwrap_or_else(|| Self::choose::<S>(candidates, filter, size));
        algorithm.tile(filter.side()).unwrap_or(1)
    }

    /// The cheapest for a shape. The thread count has no say, since the algorithms round differently.
    fn choose<S: Simd>(candidates: &[Self], filter: &Filter, size: Size) -> Self {
        let (side, input_blocks, output_blocks) =
            (filter.side(), blocks_for(filter.inputs()), blocks_for(filter.outputs()));
        let cost = |algorithm: &Self| {
            let tile = algorithm.tile(side)? as u64;
            let tiles = (size.width as u64).div_ceil(tile) * (size.height as u64).div_ceil(tile);
            let (points, stack) = ((tile + side as u64 - 1).pow(2), Direct::stack(filter) as u64);
            // Runs that are not full gain nothing from bf16.
            let words = filter.inputs() / if tile > 1 || filter.inputs() < LANES { 1 } else { S::Operand::PACKED };
            let products = if tile > 1 { points * stack } else { points + (stack - 1) * side as u64 };
            let weights = products * (words * output_blocks) as u64 / stack;
            let transforms = if tile > 1 { TRANSFORM_COST * points * (input_blocks + output_blocks) as u64 } else { 0 };
            Some(tiles * (weights + transforms) + FETCH_COST * weights)
        };
        candidates.iter().copied().min_by_key(|algorithm| cost(algorithm).unwrap_or(u64::MAX)).unwrap_or(Self::Direct)
    }
}

/// Of transforming one block, in vector multiply-adds.
const TRANSFORM_COST: u64 = 8;

/// Of fetching one block of weights from memory, in vector multiply-adds.
const FETCH_COST: u64 = 24;

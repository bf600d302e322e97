//! Convolution by Winograd's method, which needs 3 to 9 times fewer multiplications than the definition.
//!
//! The window is cut into tiles of M x M outputs, each of which reads N x N inputs. Every tile is transformed to N x N
//! points; at each point, one matrix product over the channels serves all tiles; and the products are transformed back.

use alloc::{vec, vec::Vec};

use super::{
    Outlet, Weights,
    tiles::{Pixels, RING, with_tile},
    transforms,
};
use crate::{
    Size,
    cpu::{
        matrix::{Matrix, Product, Run, padded_rows, runs},
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for},
    },
};

pub struct Winograd {
    /// N.
    points: usize,
    /// M.
    tile: usize,
    /// One for each point.
    matrices: Vec<Matrix>,
    bias: Vec<Block>,
    runs: Vec<Run>,
    /// Rows of the matrix products: a window's tiles, padded.
    rows: usize,
}

impl Winograd {
    pub fn new<S: Simd<Operand = Block>>(weights: &Weights<'_>, tile: usize, tiles: Size) -> Self {
        let (side, channels, blocks) =
            (weights.filter.side(), weights.filter.inputs(), blocks_for(weights.filter.outputs()));
        let (points, rows) = (tile + side - 1, padded_rows(tiles.area()));
        let runs = Vec::from_iter(runs(channels, 0, rows));
        let mut matrices = vec![Matrix::new::<S>(&runs, blocks, |_, _| Block::ZERO, |_| Block::ZERO); points * points];
        transform_filter(weights, points, &mut matrices);
        let bias = (0..blocks).map(|block| weights.bias(block)).collect();
        Self { points, tile, matrices, bias, runs, rows }
    }

    pub fn bytes(&self) -> usize {
        self.matrices.iter().map(Matrix::bytes).sum()
    }

    /// Blocks from one point to the next, before and after the products. Odd, so that points use all cache sets.
    fn pitches(&self) -> [usize; 2] {
        [self.runs.len(), self.bias.len()].map(|blocks| (blocks * self.rows) | 1)
    }

    /// Where the inputs start in the buffer that they share with the products, and its size.
    ///
    /// Each point's products overwrite the inputs of the points before it, whose cache lines are still at hand.
    fn overlay(&self) -> (usize, usize) {
        let ([input_pitch, product_pitch], points) = (self.pitches(), self.matrices.len());
        let start = product_pitch + (points - 1) * product_pitch.saturating_sub(input_pitch);
        (start, start + points * input_pitch)
    }

    pub fn scratch(&self) -> usize {
        self.overlay().1 + RING * self.points
    }

    #[inline(always)]
    pub fn apply<S: Simd<Operand = Block>>(
        &self,
        simd: S,
        pixels: &Pixels<'_>,
        tiles: Size,
        outlet: &mut Outlet<'_, '_>,
        ahead: [Rows; 3],
        scratch: &mut [Block],
    ) {
        let ([input_pitch, product_pitch], (inputs_start, length)) = (self.pitches(), self.overlay());
        let (buffer, ring) = scratch.split_at_mut(length);
        with_tile!(self.points, self.tile, |N, M| {
            for y in 0..tiles.height {
                for b in 0..self.runs.len() {
                    let to = (&mut buffer[inputs_start + b * self.rows + y * tiles.width..], input_pitch);
                    pixels.transform::<S, N, M>(simd, (y, b), tiles.width, to, ring);
                }
            }
        });
        let mut prefetch = Prefetch::new(ahead, self.matrices.len());
        for (point, matrix) in self.matrices.iter().enumerate() {
            prefetch.step(simd);
            let (products, inputs) = buffer.split_at_mut(inputs_start + point * input_pitch);
            let product = Product::planar(&mut products[point * product_pitch..], self.rows);
            matrix.apply(simd, inputs, &self.runs, tiles.area(), product);
        }
        with_tile!(self.points, self.tile, |N, M| {
            simd.enter(
                #[inline(always)]
                || {
                    for y in 0..tiles.height {
                        let mut band = outlet.band::<M>(y);
                        for (b, bias) in self.bias.iter().enumerate() {
                            let from = (&buffer[b * self.rows + y * tiles.width..], product_pitch);
                            band.restore::<S, N>(simd, from, (tiles.width, b), bias);
                        }
                    }
                },
            )
        });
    }
}

/// Writes the filter at each point to that point's matrix. It is summed in f64 and rounded once.
fn transform_filter(weights: &Weights<'_>, points: usize, matrices: &mut [Matrix]) {
    type Wide = [f64; LANES];
    let (side, blocks) = (weights.filter.side(), blocks_for(weights.filter.outputs()));
    let factors: Vec<_> =
        (0..points * side).map(|at| transforms::filter_weight(points, at / side, side, at % side)).collect();
    // Transforms each row and writes it as a column, so doing it twice transforms both axes.
    let transform_rows = |from: &[Wide], to: &mut [Wide]| {
        let sums =
            factors.chunks_exact(side).flat_map(|factors| from.chunks_exact(side).map(move |row| (factors, row)));
        for (to, (factors, row)) in to.iter_mut().zip(sums) {
            *to = row
                .iter()
                .zip(factors)
                .fold([0.0; LANES], |sum, (tap, factor)| core::array::from_fn(|lane| sum[lane] + factor * tap[lane]));
        }
    };
    let [mut taps, mut half, mut whole] =
        [side * side, points * side, points * points].map(|count| vec![[0.0; LANES]; count]);
    for at in 0..weights.filter.inputs() * blocks {
        for (tap, wide) in taps.iter_mut().enumerate() {
            *wide = weights.tap(at % blocks, at / blocks, tap).0.map(f64::from);
        }
        transform_rows(&taps, &mut half);
        transform_rows(&half, &mut whole);
        for (matrix, wide) in matrices.iter_mut().zip(&whole) {
            *matrix.weights_mut(at % blocks, at / blocks) = Block(wide.map(|value| value as f32));
        }
    }
}

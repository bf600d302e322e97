//! Convolution by Winograd's method, which needs 3 to 6 times fewer multiplications than the definition.
//!
//! The window is cut into tiles of M x M outputs, each of which reads N x N inputs. Every tile is transformed to N x N
//! points; at each point, one matrix product over the channels serves all tiles; and the products are transformed back.

use alloc::{vec, vec::Vec};

use super::{Layout, Tile, Weights, transforms};
use crate::{
    Size,
    cpu::{
        matrix::{Matrix, Product, Run, padded_rows, runs},
        memory::take,
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for},
    },
    ops::Filter,
};

/// The blocks that a window's transformed tiles may take: half of a small second-level cache.
const CACHE_BLOCKS: usize = 8192;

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
    /// The tiles in a window, out of the image's `grid`, with which `workers` finish soonest.
    pub fn window(filter: &Filter, tile: usize, grid: Size, workers: usize) -> Size {
        let points = (tile + filter.side() - 1).pow(2);
        let most = (CACHE_BLOCKS / (points * blocks_for(filter.inputs().max(filter.outputs())))).clamp(24, 48);
        let cost = |tiles: &Size| {
            let windows = grid.width.div_ceil(tiles.width) * grid.height.div_ceil(tiles.height);
            // In quarters of a tile: its products, its share of the halo, and a fetch of the weights.
            windows.div_ceil(workers) * (4 * padded_rows(tiles.area()) + tiles.width + 4 * tiles.height + 16)
        };
        let widths = 1..=grid.width.min(most);
        let candidates = widths.flat_map(|width| (1..=grid.height.min(most / width)).map(move |h| Size::new(width, h)));
        candidates.min_by_key(cost).expect("the grid has a tile")
    }

    pub fn new<S: Simd>(weights: &Weights<'_>, tile: usize, tiles: Size) -> Self {
        let (side, channels, blocks) =
            (weights.filter.side(), weights.filter.inputs(), blocks_for(weights.filter.outputs()));
        let (points, rows) = (tile + side - 1, padded_rows(tiles.area()));
        let transformed = transform_filter(weights, points);
        let matrices = transformed.chunks_exact(channels * blocks).map(|point| {
            Matrix::from_blocks::<S>(channels, blocks, |block, input| point[input * blocks + block], |_| Block::ZERO)
        });
        let bias = (0..blocks).map(|block| weights.bias(block)).collect();
        Self { points, tile, matrices: matrices.collect(), bias, runs: runs(channels, 0, rows).collect(), rows }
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

    pub fn scratch(&self, layout: Layout) -> usize {
        self.overlay().1 + self.points * layout.pitch
    }

    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        (patch, layout): (&[Block], Layout),
        tiles: Size,
        tile: &mut Tile<'_>,
        ahead: [Rows; 3],
        scratch: &mut [Block],
    ) {
        match (self.points, self.tile) {
            (6, 2) => self.convolve::<S, 6, 2>(simd, (patch, layout), tiles, tile, ahead, scratch),
            (6, _) => self.convolve::<S, 6, 4>(simd, (patch, layout), tiles, tile, ahead, scratch),
            (_, 2) => self.convolve::<S, 8, 2>(simd, (patch, layout), tiles, tile, ahead, scratch),
            (_, 4) => self.convolve::<S, 8, 4>(simd, (patch, layout), tiles, tile, ahead, scratch),
            _ => self.convolve::<S, 8, 6>(simd, (patch, layout), tiles, tile, ahead, scratch),
        }
    }

    #[inline(always)]
    fn convolve<S: Simd, const N: usize, const M: usize>(
        &self,
        simd: S,
        (patch, layout): (&[Block], Layout),
        tiles: Size,
        tile: &mut Tile<'_>,
        ahead: [Rows; 3],
        mut scratch: &mut [Block],
    ) {
        let [input_pitch, product_pitch] = self.pitches();
        let (inputs_start, length) = self.overlay();
        let buffer = take(&mut scratch, length);
        for b in 0..self.runs.len() {
            for y in 0..tiles.height {
                let band = &patch[b * layout.plane + y * M * layout.pitch..];
                let to = &mut buffer[inputs_start + b * self.rows + y * tiles.width..];
                simd.enter(
                    #[inline(always)]
                    || transform_band::<S, N, M>(simd, (band, layout.pitch), tiles.width, (to, input_pitch), scratch),
                );
            }
        }
        let mut prefetch = Prefetch::new(ahead, N * N);
        for (point, matrix) in self.matrices.iter().enumerate() {
            prefetch.step(simd);
            let (products, inputs) = buffer.split_at_mut(inputs_start + point * input_pitch);
            let product = Product::planar(&mut products[point * product_pitch..], self.rows);
            matrix.apply(simd, inputs, &self.runs, tiles.area(), product);
        }
        for (b, bias) in self.bias.iter().enumerate() {
            for y in 0..tiles.height {
                let from = &buffer[b * self.rows + y * tiles.width..];
                let to = Tile { blocks: &mut tile.blocks[y * M * tile.pitch + b..], ..*tile };
                simd.enter(
                    #[inline(always)]
                    || restore_band::<S, N, M>(simd, (from, product_pitch), tiles.width, bias, to),
                );
            }
        }
    }
}

/// Transforms a row of `count` tiles. Neighbours overlap, so each column is transformed once for all of them.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant bounds unroll")]
fn transform_band<S: Simd, const N: usize, const M: usize>(
    simd: S,
    (band, band_pitch): (&[Block], usize),
    count: usize,
    (to, point_pitch): (&mut [Block], usize),
    scratch: &mut [Block],
) {
    let columns = &mut scratch.as_chunks_mut::<N>().0[..count * M + N - M];
    let mut vectors = [simd.zero(); N];
    for (x, column) in columns.iter_mut().enumerate() {
        for i in 0..N {
            vectors[i] = simd.load(&band[i * band_pitch + x]);
        }
        let values = transforms::input(simd, vectors);
        for i in 0..N {
            column[i] = simd.block(values[i]);
        }
    }
    for i in 0..N {
        for x in 0..count {
            let columns = &columns[x * M..][..N];
            for j in 0..N {
                vectors[j] = simd.load(&columns[j][i]);
            }
            let values = transforms::input(simd, vectors);
            for j in 0..N {
                to[(i * N + j) * point_pitch + x] = simd.block(values[j]);
            }
        }
    }
}

/// Transforms one block of the products of a row of `count` tiles back, and adds the bias.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant bounds unroll")]
fn restore_band<S: Simd, const N: usize, const M: usize>(
    simd: S,
    (from, point_pitch): (&[Block], usize),
    count: usize,
    bias: &Block,
    to: Tile<'_>,
) {
    let mut vectors = [simd.zero(); N];
    let mut rows = [[simd.zero(); M]; N];
    for x in 0..count {
        for i in 0..N {
            for j in 0..N {
                vectors[j] = simd.load(&from[(i * N + j) * point_pitch + x]);
            }
            rows[i] = transforms::output(simd, vectors);
        }
        for j in 0..M {
            for i in 0..N {
                vectors[i] = rows[i][j];
            }
            let column: [_; M] = transforms::output(simd, vectors);
            for i in 0..M {
                to.blocks[i * to.pitch + (x * M + j) * to.pixel_blocks] =
                    simd.block(simd.add(column[i], simd.load(bias)));
            }
        }
    }
}

/// The filter at the points, by point, input channel and output block. It is summed in f64 and rounded once.
fn transform_filter(weights: &Weights<'_>, points: usize) -> Vec<Block> {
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
    let point_pitch = weights.filter.inputs() * blocks;
    let mut transformed = vec![Block::ZERO; points * points * point_pitch];
    let [mut taps, mut half, mut whole] =
        [side * side, points * side, points * points].map(|count| vec![[0.0; LANES]; count]);
    for at in 0..point_pitch {
        for (tap, wide) in taps.iter_mut().enumerate() {
            *wide = weights.tap(at % blocks, at / blocks, tap).0.map(f64::from);
        }
        transform_rows(&taps, &mut half);
        transform_rows(&half, &mut whole);
        for (point, wide) in whole.iter().enumerate() {
            transformed[point * point_pitch + at] = Block(wide.map(|value| value as f32));
        }
    }
    transformed
}

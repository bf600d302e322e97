//! The matrix product at the heart of every learned op.
//!
//! Rows are pixels (or Winograd tiles, or sampler corners). One row's values lie in *runs* of up to 16, one block each,
//! and the next row's blocks follow directly. A run is then a tap and a block of channels, so a convolution needs no
//! im2col, and every address in the inner loop is a constant away from one pointer.
//!
//! The kernel keeps a tile of rows by output blocks in registers. For each input value it loads that value's weights,
//! broadcasts the value for each row, and multiplies and adds.

use alloc::vec::Vec;

use super::simd::{Block, LANES, Simd, blocks_for, math};

/// Products are computed for a multiple of this many rows. Operands must have room for the extra ones.
const ROW_STEP: usize = 6;

/// `rows`, with the extra ones that a product may touch.
pub const fn padded_rows(rows: usize) -> usize {
    rows.next_multiple_of(ROW_STEP)
}

/// Where the first row keeps `depth` consecutive input values.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    block: usize,
    depth: usize,
}

/// The runs of `channels` values whose blocks start at `first` and lie `pitch` apart.
pub fn runs(channels: usize, first: usize, pitch: usize) -> impl Iterator<Item = Run> {
    (0..blocks_for(channels)).map(move |b| Run { block: first + b * pitch, depth: (channels - b * LANES).min(LANES) })
}

/// Where a product goes: block `b` of row `r` is `blocks[r * row_pitch + b * block_pitch]`.
pub struct Product<'a> {
    pub blocks: &'a mut [Block],
    pub row_pitch: usize,
    pub block_pitch: usize,
    /// Whether a ReLU is applied on the way.
    pub rectify: bool,
}

impl<'a> Product<'a> {
    /// Each row's blocks together, as a tensor has them.
    #[inline(always)]
    pub fn interleaved(blocks: &'a mut [Block], row_pitch: usize) -> Self {
        Self { blocks, row_pitch, block_pitch: 1, rectify: false }
    }

    /// Each block's rows together, as another product reads them.
    #[inline(always)]
    pub fn planar(blocks: &'a mut [Block], block_pitch: usize) -> Self {
        Self { blocks, row_pitch: 1, block_pitch, rectify: false }
    }
}

/// Weights and a bias, packed in panels of as many output blocks as the registers hold.
pub struct Matrix {
    /// Each panel is its bias, then its weights for each input value.
    panels: Vec<Block>,
    depth: usize,
    output_blocks: usize,
    panel_width: usize,
}

impl Matrix {
    /// Packs `weight(output, input)`, with the inputs in the order of the runs that it will be applied to.
    pub fn new<S: Simd>(
        depth: usize,
        outputs: usize,
        weight: impl Fn(usize, usize) -> f32,
        bias: impl Fn(usize) -> f32,
    ) -> Self {
        Self::from_blocks::<S>(
            depth,
            blocks_for(outputs),
            |block, input| Block::gather(block, outputs, |output| weight(output, input)),
            |block| Block::gather(block, outputs, &bias),
        )
    }

    /// As [`Self::new`], with a block of outputs at a time.
    pub fn from_blocks<S: Simd>(
        depth: usize,
        output_blocks: usize,
        weight: impl Fn(usize, usize) -> Block,
        bias: impl Fn(usize) -> Block,
    ) -> Self {
        let widest = if S::REGISTERS >= 32 { 4 } else { 1 };
        let panel_width = output_blocks.div_ceil(output_blocks.div_ceil(widest));
        let mut panels = Vec::with_capacity((depth + 1) * output_blocks);
        for first in (0..output_blocks).step_by(panel_width) {
            let blocks = first..(first + panel_width).min(output_blocks);
            panels.extend(blocks.clone().map(&bias));
            for input in 0..depth {
                panels.extend(blocks.clone().map(|block| weight(block, input)));
            }
        }
        Self { panels, depth, output_blocks, panel_width }
    }

    pub fn output_blocks(&self) -> usize {
        self.output_blocks
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.panels[..])
    }

    /// Multiplies `rows` rows of `input`, and the extra ones of [`padded_rows`].
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, input: &[Block], runs: &[Run], rows: usize, product: Product<'_>) {
        let rows = padded_rows(rows);
        for (index, panel) in self.panels.chunks((self.depth + 1) * self.panel_width).enumerate() {
            let first = index * self.panel_width;
            let blocks = &mut product.blocks[first * product.block_pitch..];
            let mut pass = Pass { panel, input, runs, product: Product { blocks, ..product } };
            match (S::REGISTERS, (self.output_blocks - first).min(self.panel_width)) {
                (32.., 4) => pass.run::<S, 6, 4>(simd, 0, rows),
                (32.., 3) => pass.run::<S, 6, 3>(simd, 0, rows),
                (32.., 2) => pass.run::<S, 6, 2>(simd, 0, rows),
                (32.., _) => {
                    // Six sums are too few to hide the latency of a multiply-add.
                    let tall = rows / 12 * 12;
                    pass.run::<S, 12, 1>(simd, 0, tall);
                    pass.run::<S, 6, 1>(simd, tall, rows);
                }
                (8.., _) => pass.run::<S, 6, 1>(simd, 0, rows),
                _ => pass.run::<S, 2, 1>(simd, 0, rows),
            }
        }
    }
}

/// One panel's part of a product.
struct Pass<'a> {
    panel: &'a [Block],
    input: &'a [Block],
    runs: &'a [Run],
    product: Product<'a>,
}

impl Pass<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, simd: S, start: usize, end: usize) {
        if start < end {
            simd.enter(
                #[inline(always)]
                || {
                    for row in (start..end).step_by(ROWS) {
                        self.tile::<S, ROWS, WIDTH>(simd, row);
                    }
                },
            );
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
    fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, simd: S, first_row: usize) {
        let (bias, mut weights) = self.panel.as_chunks::<WIDTH>().0.split_first().expect("a panel has a bias");
        let mut sums = [[simd.zero(); WIDTH]; ROWS];
        for row in 0..ROWS {
            for column in 0..WIDTH {
                sums[row][column] = simd.load(&bias[column]);
            }
        }
        for run in self.runs {
            let values = &self.input[run.block + first_row..][..ROWS];
            let run_weights;
            (run_weights, weights) = weights.split_at(run.depth);
            // The same call twice, so that full runs get a loop of known length.
            match run_weights.first_chunk::<LANES>() {
                Some(full) => accumulate(simd, values, full, &mut sums),
                None => accumulate(simd, values, run_weights, &mut sums),
            }
        }
        let Product { ref mut blocks, row_pitch, block_pitch, rectify } = self.product;
        if rectify {
            for row in 0..ROWS {
                for column in 0..WIDTH {
                    sums[row][column] = math::relu(simd, sums[row][column]);
                }
            }
        }
        for row in 0..ROWS {
            for column in 0..WIDTH {
                blocks[(first_row + row) * row_pitch + column * block_pitch] = simd.block(sums[row][column]);
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
fn accumulate<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    values: &[Block],
    weights: &[[Block; WIDTH]],
    sums: &mut [[S::Vector; WIDTH]; ROWS],
) {
    for (lane, weights) in (0..LANES).zip(weights) {
        for row in 0..ROWS {
            let value = simd.splat(values[row].0[lane]);
            for column in 0..WIDTH {
                sums[row][column] = simd.mul_add(value, simd.load(&weights[column]), sums[row][column]);
            }
        }
    }
}

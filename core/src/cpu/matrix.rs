//! The matrix product at the heart of every learned op.
//!
//! Rows are pixels (or Winograd tiles, or sampler corners). One row's values lie in *runs* of up to 16, one operand each,
//! and the next row's operands follow directly. A run is then a tap and a block of channels, so a convolution needs no
//! im2col, and every address in the inner loop is a constant away from one pointer.
//!
//! The kernel keeps a tile of rows by output blocks in registers. For each word of input values it loads their weights,
//! broadcasts the word for each row, and multiplies and adds.

use alloc::vec::Vec;

use super::simd::{Block, LANES, Operand, Simd, blocks_for, math};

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

/// What becomes of sums as they are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Nothing,
    Rectify,
    /// After the ReLU, they become the operands of another product.
    RectifyToOperands,
}

/// Where a product goes: block `b` of row `r` is `blocks[r * row_pitch + b * block_pitch]`.
pub struct Product<'a> {
    pub blocks: &'a mut [Block],
    pub row_pitch: usize,
    pub block_pitch: usize,
    pub finish: Finish,
}

impl<'a> Product<'a> {
    /// Each row's blocks together, as a tensor has them.
    #[inline(always)]
    pub fn interleaved(blocks: &'a mut [Block], row_pitch: usize) -> Self {
        Self { blocks, row_pitch, block_pitch: 1, finish: Finish::Nothing }
    }

    /// Each block's rows together, as another product reads them.
    #[inline(always)]
    pub fn planar(blocks: &'a mut [Block], block_pitch: usize) -> Self {
        Self { blocks, row_pitch: 1, block_pitch, finish: Finish::Nothing }
    }
}

/// Weights and a bias, packed in panels of as many output blocks as the registers hold.
#[derive(Clone)]
pub struct Matrix {
    /// Each panel is its bias, then its weights for each word of inputs.
    panels: Vec<Block>,
    words: usize,
    output_blocks: usize,
    panel_width: usize,
}

impl Matrix {
    /// Packs `weight(block, input)`, with the inputs in the order of the runs that it will be applied to.
    pub fn new<S: Simd>(
        runs: &[Run],
        output_blocks: usize,
        weight: impl Fn(usize, usize) -> Block,
        bias: impl Fn(usize) -> Block,
    ) -> Self {
        let (widest, packed) = (if S::REGISTERS >= 32 { 4 } else { 1 }, S::Operand::PACKED);
        let panel_width = output_blocks.div_ceil(output_blocks.div_ceil(widest));
        let words = runs.iter().map(|run| run.depth.div_ceil(packed)).sum();
        let mut panels = Vec::with_capacity((words + 1) * output_blocks);
        for first in (0..output_blocks).step_by(panel_width) {
            let (blocks, mut end) = (first..(first + panel_width).min(output_blocks), 0);
            panels.extend(blocks.clone().map(&bias));
            for run in runs {
                end += run.depth;
                for input in (end - run.depth..end).step_by(packed) {
                    let part = |block, at| if input + at < end { weight(block, input + at) } else { Block::ZERO };
                    panels.extend(blocks.clone().map(|block| S::Operand::pack(|at| part(block, at))));
                }
            }
        }
        Self { panels, words, output_blocks, panel_width }
    }

    /// The weights of one block of outputs for one word of inputs.
    #[inline]
    pub fn weights_mut(&mut self, block: usize, word: usize) -> &mut Block {
        let first = block - block % self.panel_width;
        let width = self.panel_width.min(self.output_blocks - first);
        &mut self.panels[first * (self.words + 1) + (word + 1) * width + block - first]
    }

    pub fn output_blocks(&self) -> usize {
        self.output_blocks
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.panels[..])
    }

    /// Multiplies `rows` rows of `input`, and the extra ones of [`padded_rows`].
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, input: &[S::Operand], runs: &[Run], rows: usize, product: Product<'_>) {
        let (mut panels, mut first) = (&self.panels[..], 0);
        let mut pass = Pass { panel: &[], first: 0, input, runs, product, end: padded_rows(rows) };
        while first < self.output_blocks {
            let width = self.panel_width.min(self.output_blocks - first);
            (pass.panel, panels) = panels.split_at((self.words + 1) * width);
            (pass.first, first) = (first * pass.product.block_pitch, first + width);
            // Taller tiles come first, since six sums are too few to hide the latency of a multiply-add.
            if const { S::REGISTERS >= 32 } {
                match width {
                    4 => pass.run::<6, 4>(simd, 0),
                    3 => pass.run::<6, 3>(simd, 0),
                    2 => {
                        let row = pass.run::<12, 2>(simd, 0);
                        pass.run::<6, 2>(simd, row)
                    }
                    _ => {
                        let row = pass.run::<24, 1>(simd, 0);
                        let row = pass.run::<12, 1>(simd, row);
                        pass.run::<6, 1>(simd, row)
                    }
                };
            } else if const { S::REGISTERS >= 8 } {
                pass.run::<6, 1>(simd, 0);
            } else {
                pass.run::<2, 1>(simd, 0);
            }
        }
    }
}

/// One panel's part of a product.
struct Pass<'a, S: Simd> {
    panel: &'a [Block],
    /// Where the panel's first block goes.
    first: usize,
    input: &'a [S::Operand],
    runs: &'a [Run],
    product: Product<'a>,
    /// The row after the last.
    end: usize,
}

#[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
impl<S: Simd> Pass<'_, S> {
    /// Computes as many tiles as fit from row `start` on, and gives the row after them.
    #[inline(always)]
    fn run<const ROWS: usize, const WIDTH: usize>(&mut self, simd: S, start: usize) -> usize {
        let tiles = (self.end - start) / ROWS;
        if tiles > 0 {
            simd.enter(
                #[inline(always)]
                || {
                    for tile in 0..tiles {
                        self.tile::<ROWS, WIDTH>(simd, start + tile * ROWS);
                    }
                },
            );
        }
        start + tiles * ROWS
    }

    #[inline(always)]
    fn tile<const ROWS: usize, const WIDTH: usize>(&mut self, simd: S, first_row: usize) {
        let (bias, mut weights) = self.panel.as_chunks::<WIDTH>().0.split_first().expect("a panel has a bias");
        let (mut sums, packed) = ([[simd.zero(); WIDTH]; ROWS], S::Operand::PACKED);
        for row in 0..ROWS {
            for column in 0..WIDTH {
                sums[row][column] = simd.load(&bias[column]);
            }
        }
        for run in self.runs {
            let (values, words) = (&self.input[run.block + first_row..][..ROWS], run.depth / packed);
            for (word, weights) in (0..LANES / packed).zip(&weights[..words]) {
                accumulate(simd, values, (word, u32::MAX), weights, &mut sums);
            }
            if run.depth % packed != 0 {
                // The other half of the word is no value, and may be NaN.
                accumulate(simd, values, (words % (LANES / packed), 0xffff), &weights[words], &mut sums);
            }
            weights = &weights[run.depth.div_ceil(packed)..];
        }
        let Product { ref mut blocks, row_pitch, block_pitch, finish } = self.product;
        if finish != Finish::Nothing {
            for row in 0..ROWS {
                for column in 0..WIDTH {
                    sums[row][column] = math::relu(simd, sums[row][column]);
                }
            }
        }
        let first = self.first + first_row * row_pitch;
        if packed > 1 && finish == Finish::RectifyToOperands {
            let operands = &mut S::operands_mut(blocks)[first..];
            for column in 0..WIDTH {
                let operands = operands[column * block_pitch..][..ROWS].as_chunks_mut().0;
                for row in 0..ROWS / 2 {
                    operands[row] = simd.operands([sums[2 * row][column], sums[2 * row + 1][column]]);
                }
            }
        } else if row_pitch == 1 {
            for column in 0..WIDTH {
                let blocks = &mut blocks[first + column * block_pitch..][..ROWS];
                for row in 0..ROWS {
                    blocks[row] = simd.block(sums[row][column]);
                }
            }
        } else {
            for row in 0..ROWS {
                let blocks = &mut blocks[first + row * row_pitch..][..WIDTH];
                for column in 0..WIDTH {
                    blocks[column] = simd.block(sums[row][column]);
                }
            }
        }
    }
}

/// Adds the products of one word of each row, of which only the bits of `mask` count.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
fn accumulate<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    values: &[S::Operand],
    (word, mask): (usize, u32),
    weights: &[Block; WIDTH],
    sums: &mut [[S::Vector; WIDTH]; ROWS],
) {
    for row in 0..ROWS {
        let value = simd.splat(f32::from_bits(values[row].words()[word].to_bits() & mask));
        for column in 0..WIDTH {
            sums[row][column] = simd.dot_add(simd.load(&weights[column]), value, sums[row][column]);
        }
    }
}

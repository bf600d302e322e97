//! The product at the heart of every filter's gradient: `sums[input][output] += x[pixel][input] * dy[pixel][output]`.
//!
//! A tile of inputs by output blocks stays in registers over all pixels. For each pixel it loads the blocks of `dy`, and
//! broadcasts each input.

use super::simd::{Block, LANES, Simd, blocks_for};
use crate::Size;

/// Pixels in scratch space: block `b` of the one at `y`, `x` is `blocks[b * plane + y * pitch + x]`.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub blocks: &'a [Block],
    pub pitch: usize,
    pub plane: usize,
    pub channels: usize,
}

impl<'a> Planes<'a> {
    /// One row of pixels.
    pub fn row(blocks: &'a [Block], plane: usize, channels: usize) -> Self {
        Self { blocks, pitch: 0, plane, channels }
    }

    #[inline(always)]
    fn line(&self, block: usize, y: usize, width: usize) -> &'a [Block] {
        &self.blocks[block * self.plane + y * self.pitch..][..width]
    }
}

/// Adds the products of `size` pixels to `sums`, which has a row of whole blocks for each channel of `x`.
#[inline(always)]
pub fn add_products<S: Simd>(simd: S, x: Planes<'_>, dy: Planes<'_>, size: Size, sums: &mut [Block]) {
    let (outputs, widest) = (blocks_for(dy.channels), if S::REGISTERS >= 32 { 3 } else { 1 });
    let (mut pass, width) = (Pass { x, dy, size, sums }, outputs.div_ceil(outputs.div_ceil(widest)));
    for first in (0..outputs).step_by(width) {
        match (S::REGISTERS, width.min(outputs - first)) {
            (32.., 3) => pass.run::<S, 8, 3>(simd, first),
            (32.., 2) => pass.run::<S, 8, 2>(simd, first),
            (32.., _) if x.channels > 4 => pass.run::<S, 16, 1>(simd, first),
            (8.., _) => pass.run::<S, 4, 1>(simd, first),
            _ => pass.run::<S, 2, 1>(simd, first),
        }
    }
}

/// Adds `size` pixels to one row of sums: the gradient of a bias.
#[inline(always)]
pub fn add_pixels<S: Simd>(simd: S, dy: Planes<'_>, size: Size, sums: &mut [Block]) {
    for (b, sum) in sums[..blocks_for(dy.channels)].iter_mut().enumerate() {
        let mut total = simd.zero();
        for y in 0..size.height {
            for block in dy.line(b, y, size.width) {
                total = simd.add(total, simd.load(block));
            }
        }
        *sum = simd.block(simd.add(simd.load(sum), total));
    }
}

struct Pass<'a> {
    x: Planes<'a>,
    dy: Planes<'a>,
    size: Size,
    sums: &'a mut [Block],
}

impl Pass<'_> {
    #[inline(always)]
    fn run<S: Simd, const INPUTS: usize, const WIDTH: usize>(&mut self, simd: S, first_output: usize) {
        simd.enter(
            #[inline(always)]
            || {
                for first_input in (0..self.x.channels).step_by(INPUTS) {
                    self.tile::<S, INPUTS, WIDTH>(simd, first_input, first_output);
                }
            },
        );
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
    fn tile<S: Simd, const INPUTS: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        first_input: usize,
        first_output: usize,
    ) {
        let Size { width, height } = self.size;
        let mut sums = [[simd.zero(); WIDTH]; INPUTS];
        for y in 0..height {
            let pixels = self.x.line(first_input / LANES, y, width);
            let gradients: [_; WIDTH] = core::array::from_fn(|column| self.dy.line(first_output + column, y, width));
            for x in 0..width {
                let values = &pixels[x].0.as_chunks::<INPUTS>().0[first_input % LANES / INPUTS];
                for input in 0..INPUTS {
                    for column in 0..WIDTH {
                        sums[input][column] = simd.mul_add(
                            simd.splat(values[input]),
                            simd.load(&gradients[column][x]),
                            sums[input][column],
                        );
                    }
                }
            }
        }
        let pitch = blocks_for(self.dy.channels);
        for input in 0..INPUTS {
            if first_input + input < self.x.channels {
                let row = &mut self.sums[(first_input + input) * pitch + first_output..][..WIDTH];
                for column in 0..WIDTH {
                    row[column] = simd.block(simd.add(simd.load(&row[column]), sums[input][column]));
                }
            }
        }
    }
}

//! The product at the heart of every filter's gradient: `sums[input][output] += x[pixel][input] * dy[pixel][output]`.
//!
//! A tile of inputs by output blocks stays in registers over all pixels. For each pixel it loads the blocks of `dy`, and
//! broadcasts each input. In bf16 a word holds two neighbouring pixels.

use super::simd::{Block, LANES, Operand, Simd, blocks_for};
use crate::Size;

/// Pixels in scratch space: block `b` of the one at `y`, `x` is `blocks[b * plane + y * pitch + x]`.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub blocks: &'a [Block],
    pub pitch: usize,
    pub plane: usize,
    pub channels: usize,
    pub size: Size,
}

impl<'a> Planes<'a> {
    /// One row of pixels.
    #[inline(always)]
    pub fn row(blocks: &'a [Block], plane: usize, channels: usize, width: usize) -> Self {
        Self { blocks, pitch: 0, plane, channels, size: Size::new(width, 1) }
    }

    /// As many pixels, from `y`, `x` on.
    #[inline(always)]
    pub fn shifted(self, y: usize, x: usize) -> Self {
        Self { blocks: &self.blocks[y * self.pitch + x..], ..self }
    }

    #[inline(always)]
    fn line(&self, block: usize, y: usize) -> &'a [Block] {
        &self.blocks[block * self.plane + y * self.pitch..][..self.size.width]
    }

    /// One row as the input of a matrix product, with the same distance between planes. Rounding takes `spare`.
    #[inline(always)]
    pub fn operands<S: Simd>(self, simd: S, spare: &'a mut [Block]) -> &'a [S::Operand] {
        if S::Operand::PACKED == 1 {
            return bytemuck::cast_slice(self.blocks);
        }
        let operands = S::operands_mut(spare);
        for b in 0..blocks_for(self.channels) {
            for (operand, block) in operands[b * self.plane..].iter_mut().zip(self.line(b, 0)) {
                *operand = simd.operand(simd.load(block));
            }
        }
        operands
    }
}

/// Pixels in words, as a product reads them.
#[derive(Clone, Copy)]
pub struct Factor<'a, S>(S, Planes<'a>);

impl<'a, S: Simd> Factor<'a, S> {
    /// Pairing them takes `spare`, which needs no more room than they have.
    #[inline(always)]
    pub fn new(simd: S, pixels: Planes<'a>, spare: &'a mut [Block]) -> Self {
        if S::Operand::PACKED == 1 {
            return Self(simd, pixels);
        }
        let size = Size::new(pixels.size.width.div_ceil(2), pixels.size.height);
        for b in 0..blocks_for(pixels.channels) {
            for y in 0..size.height {
                let ((pairs, odd), words) =
                    (pixels.line(b, y).as_chunks(), &mut spare[b * size.area() + y * size.width..]);
                for (word, [first, second]) in words.iter_mut().zip(pairs) {
                    *word = simd.block(simd.pair(simd.load(first), simd.load(second)));
                }
                if let [last] = odd {
                    words[pairs.len()] = simd.block(simd.pair(simd.load(last), simd.zero()));
                }
            }
        }
        Self(simd, Planes { blocks: spare, pitch: size.width, plane: size.area(), channels: pixels.channels, size })
    }

    /// Adds the pixels to one row of sums: the gradient of a bias.
    #[inline(always)]
    pub fn add_pixels(self, sums: &mut [Block]) {
        let Self(simd, dy) = self;
        let ones = simd.pair(simd.splat(1.0), simd.splat(1.0));
        for (b, sum) in sums[..blocks_for(dy.channels)].iter_mut().enumerate() {
            let mut total = simd.zero();
            for y in 0..dy.size.height {
                for block in dy.line(b, y) {
                    total = simd.add(total, simd.dot_add(ones, simd.load(block), simd.splat(-0.0)));
                }
            }
            *sum = simd.block(simd.add(simd.load(sum), total));
        }
    }
}

/// Adds the products of all pixels to `sums`, which has a row of whole blocks for each channel of `x`.
#[inline(always)]
pub fn add_products<S: Simd>(Factor(simd, x): Factor<'_, S>, Factor(_, dy): Factor<'_, S>, sums: &mut [Block]) {
    let (outputs, widest) = (blocks_for(dy.channels), if S::REGISTERS >= 32 { 3 } else { 1 });
    let (mut pass, width) = (Pass { x, dy, sums }, outputs.div_ceil(outputs.div_ceil(widest)));
    for first in (0..outputs).step_by(width) {
        if const { S::REGISTERS >= 32 } {
            match width.min(outputs - first) {
                3 => pass.run::<S, 8, 3>(simd, first),
                2 => pass.run::<S, 8, 2>(simd, first),
                _ if x.channels > 4 => pass.run::<S, 16, 1>(simd, first),
                _ => pass.run::<S, 4, 1>(simd, first),
            }
        } else if const { S::REGISTERS >= 8 } {
            pass.run::<S, 4, 1>(simd, first);
        } else {
            pass.run::<S, 2, 1>(simd, first);
        }
    }
}

struct Pass<'a> {
    x: Planes<'a>,
    dy: Planes<'a>,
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
        let Size { width, height } = self.x.size;
        let mut sums = [[simd.zero(); WIDTH]; INPUTS];
        for y in 0..height {
            let pixels = self.x.line(first_input / LANES, y);
            let gradients: [_; WIDTH] = core::array::from_fn(|column| &self.dy.line(first_output + column, y)[..width]);
            for x in 0..width {
                let values = &pixels[x].0.as_chunks::<INPUTS>().0[first_input % LANES / INPUTS];
                for input in 0..INPUTS {
                    for column in 0..WIDTH {
                        sums[input][column] = simd.dot_add(
                            simd.load(&gradients[column][x]),
                            simd.splat(values[input]),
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

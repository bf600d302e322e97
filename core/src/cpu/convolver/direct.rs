//! Convolution as one matrix product for each row of the window, whose runs are the taps' places in the patch.

use alloc::vec::Vec;

use super::{Layout, Tile, Weights};
use crate::{
    Size,
    cpu::{
        matrix::{Matrix, Product, Run, runs},
        simd::{Block, Simd, blocks_for},
    },
};

pub struct Direct {
    matrix: Matrix,
    runs: Vec<Run>,
}

impl Direct {
    pub fn window(image: Size) -> Size {
        Size::new(image.width.min(48), image.height.min(4))
    }

    pub fn new<S: Simd>(weights: &Weights<'_>, Layout { pitch, plane }: Layout) -> Self {
        let (side, taps, channels) = (weights.filter.side(), weights.filter.taps(), weights.filter.inputs());
        let weight = |block, input| weights.tap(block, input % channels, input / channels);
        Self {
            matrix: Matrix::from_blocks::<S>(taps * channels, blocks_for(weights.filter.outputs()), weight, |b| {
                weights.bias(b)
            }),
            runs: (0..taps).flat_map(|tap| runs(channels, tap / side * pitch + tap % side, plane)).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.matrix.bytes()
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, patch: &[Block], layout: Layout, size: Size, tile: &mut Tile<'_>) {
        for y in 0..size.height {
            let product = Product::interleaved(&mut tile.blocks[y * tile.pitch..], tile.pixel_blocks);
            self.matrix.apply(simd, &patch[y * layout.pitch..], &self.runs, size.width, product);
        }
    }
}

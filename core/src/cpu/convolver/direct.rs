//! Convolution as one matrix product for each row of the window, whose runs are the taps' places in the patch.

use alloc::vec::Vec;

use super::{Tile, Weights};
use crate::{
    Size,
    cpu::{
        matrix::{Matrix, Product, Run, runs},
        patch::Patch,
        prefetch::{Prefetch, Rows},
        simd::{Simd, blocks_for},
    },
};

pub struct Direct {
    matrix: Matrix,
    runs: Vec<Run>,
}

impl Direct {
    pub fn window(side: usize, image: Size) -> Size {
        // Rows are worth grouping only for the halo that they share.
        Size::new(image.width.min(96), image.height.min(side))
    }

    pub fn new<S: Simd>(weights: &Weights<'_>, Patch { pitch, plane, .. }: Patch) -> Self {
        let (side, taps, channels) = (weights.filter.side(), weights.filter.taps(), weights.filter.inputs());
        let weight = |block, input| weights.tap(block, input % channels, input / channels);
        let runs = Vec::from_iter((0..taps).flat_map(|tap| runs(channels, tap / side * pitch + tap % side, plane)));
        Self {
            matrix: Matrix::new::<S>(&runs, blocks_for(weights.filter.outputs()), weight, |b| weights.bias(b)),
            runs,
        }
    }

    pub fn bytes(&self) -> usize {
        self.matrix.bytes()
    }

    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        patch: &[S::Operand],
        layout: Patch,
        size: Size,
        tile: &mut Tile<'_>,
        ahead: [Rows; 3],
    ) {
        let mut prefetch = Prefetch::new(ahead, size.height);
        for y in 0..size.height {
            prefetch.step(simd);
            let product = Product::interleaved(&mut tile.blocks[y * tile.pitch..], tile.pixel_blocks);
            self.matrix.apply(simd, &patch[y * layout.pitch..], &self.runs, size.width, product);
        }
    }
}

//! Convolution as one matrix product for each row of the window, whose runs are the taps' places in the patch.
//!
//! A filter with few outputs would leave most lanes empty. Its vectors hold a *stack* of rows, as one taller filter.

use alloc::vec::Vec;

use super::{Tile, Weights};
use crate::{
    Size,
    cpu::{
        matrix::{Matrix, Product, Run, runs},
        patch::Patch,
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for},
    },
    ops::Filter,
};

/// Pixels between one step of prefetching and the next.
const STRIDE: usize = 24;

pub struct Direct {
    matrix: Matrix,
    runs: Vec<Run>,
    outputs: usize,
    pub stack: usize,
}

impl Direct {
    /// The rows that are computed together.
    pub fn stack(filter: &Filter) -> usize {
        if filter.side() > 1 { (LANES / filter.outputs()).clamp(1, 8) } else { 1 }
    }

    pub fn window(filter: &Filter, image: Size) -> Size {
        // Rows are worth grouping only for the halo that they share.
        Size::new(image.width.min(96), image.height.min(filter.side()).next_multiple_of(Self::stack(filter)))
    }

    pub fn new<S: Simd>(weights: &Weights<'_>, Patch { pitch, plane, .. }: Patch) -> Self {
        let filter = weights.filter;
        let (side, channels, outputs, stack) = (filter.side(), filter.inputs(), filter.outputs(), Self::stack(filter));
        // Lane `row * outputs + output` takes what `of_row` gives for that output.
        let stacked = |of_row: &dyn Fn(usize) -> Block| match stack {
            1 => of_row(0),
            _ => Block::gather(0, stack * outputs, |lane| of_row(lane / outputs).0[lane % outputs]),
        };
        let weight = |block, input: usize| {
            stacked(&|row| match (input / channels).checked_sub(row * side) {
                Some(tap) if tap < filter.taps() => weights.tap(block, input % channels, tap),
                _ => Block::ZERO,
            })
        };
        let taps = 0..(side + stack - 1) * side;
        let runs = Vec::from_iter(taps.flat_map(|tap| runs(channels, tap / side * pitch + tap % side, plane)));
        let matrix = Matrix::new::<S>(&runs, blocks_for(outputs), weight, |b| stacked(&|_| weights.bias(b)));
        Self { matrix, runs, outputs, stack }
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
        let mut prefetch = Prefetch::new(ahead, size.height.div_ceil(self.stack) * size.width.div_ceil(STRIDE));
        for y in (0..size.height).step_by(self.stack) {
            let rows = &mut tile.blocks[y * tile.pitch..];
            for x in (0..size.width).step_by(STRIDE) {
                prefetch.step(simd);
                let product = Product::interleaved(&mut rows[x * tile.pixel_blocks..], tile.pixel_blocks);
                self.matrix.apply(
                    simd,
                    &patch[y * layout.pitch + x..],
                    &self.runs,
                    STRIDE.min(size.width - x),
                    product,
                );
            }
            for row in 1..self.stack {
                let (first, rest) = rows.split_at_mut(row * tile.pitch);
                // A whole vector of the last pixel might reach beyond the first row.
                let (values, last) = (&bytemuck::cast_slice(first)[row * self.outputs..], first[size.width - 1]);
                for (x, block) in rest[..size.width - 1].iter_mut().enumerate() {
                    *block = simd.block(simd.load_at(values, x * LANES));
                }
                rest[size.width - 1].0[..self.outputs].copy_from_slice(&last.0[row * self.outputs..][..self.outputs]);
            }
        }
    }
}

//! The four corners that the sampler blends for each pixel.

use alloc::vec::Vec;
use core::{array, ops::Range};

use crate::{
    cpu::{
        matrix::padded_rows,
        simd::{Block, LANES, Simd, blocks_for, math},
    },
    ops::{Implicit, Scale},
};

/// Pixels that go through the layers together.
pub const WIDTH: usize = 24;

/// Vectors that hold a value for each of them.
const VECTORS: usize = blocks_for(WIDTH);

/// Blocks between one block of channels and the next. Odd, so that they fall in different cache sets.
pub const PITCH: usize = padded_rows(4 * WIDTH) + 1;

const NEGLIGIBLE_WEIGHT: f32 = f32::EPSILON / 16.0;

/// Along one axis and on one side: what each output index reads, and how far away that is.
pub struct Side {
    pub coarse: Vec<usize>,
    pub fine: Vec<usize>,
    /// With zeros after the last, so that vectors can be loaded anywhere.
    pub offsets: Vec<f32>,
}

impl Side {
    pub fn both(scale: Scale, fine_length: usize, coarse_length: usize) -> [Self; 2] {
        [0, 1].map(|side| {
            let all = (0..fine_length).map(|index| scale.neighbours(index, fine_length, coarse_length)[side]);
            Self {
                offsets: all.clone().map(|neighbour| neighbour.offset).chain([0.0; VECTORS * LANES]).collect(),
                coarse: all.clone().map(|neighbour| neighbour.coarse).collect(),
                fine: all.map(|neighbour| neighbour.fine).collect(),
            }
        })
    }
}

/// One corner of some neighbouring pixels.
pub struct Corner {
    pub row_side: usize,
    pub column_side: usize,
    /// For each pixel of the window's row.
    pub weights: [[f32; LANES]; VECTORS],
    /// The pixels, from the window's left edge, for which the corner matters.
    pub pixels: Range<usize>,
}

impl Corner {
    pub fn all() -> [Self; 4] {
        array::from_fn(|c| Self { row_side: c / 2, column_side: c % 2, weights: Default::default(), pixels: 0..0 })
    }

    /// Weighs the corners of `columns` of row `y`.
    #[inline(always)]
    pub fn weigh<S: Simd>(
        simd: S,
        [down, across]: [&[Side; 2]; 2],
        y: usize,
        columns: &Range<usize>,
        corners: &mut [Corner; 4],
    ) {
        let floor = simd.splat(Implicit::AREA_FLOOR as f32);
        let [up, down] = [down[0].offsets[y].abs(), down[1].offsets[y].abs()];
        let mut matter = [0; 4];
        for v in 0..VECTORS {
            let left = math::abs(simd, simd.load_at(&across[0].offsets, columns.start + v * LANES));
            let right = math::abs(simd, simd.load_at(&across[1].offsets, columns.start + v * LANES));
            let (up, down) = (simd.splat(up), simd.splat(down));
            let opposite_areas = [
                simd.mul_add(down, right, floor),
                simd.mul_add(down, left, floor),
                simd.mul_add(up, right, floor),
                simd.mul_add(up, left, floor),
            ];
            let [a, b, c, d] = opposite_areas;
            let scale = simd.div(simd.splat(1.0), simd.add(simd.add(a, b), simd.add(c, d)));
            for ((corner, area), matter) in corners.iter_mut().zip(&opposite_areas).zip(&mut matter) {
                corner.weights[v] = simd.block(simd.mul(*area, scale)).0;
                *matter |= simd.above(simd.mul(*area, scale), NEGLIGIBLE_WEIGHT) << (v * LANES);
            }
        }
        for (corner, matter) in corners.iter_mut().zip(matter) {
            let matter: u32 = matter & ((1 << columns.len()) - 1);
            corner.pixels =
                matter.checked_ilog2().map_or(0..0, |last| matter.trailing_zeros() as usize..last as usize + 1);
        }
    }

    /// Sets each pixel's row of `blend` to the weighted sum of its corners' rows of `activations`.
    #[inline(always)]
    pub fn blend<S: Simd>(simd: S, corners: &[Self; 4], activations: &[Block], blend: &mut [S::Operand]) {
        for (mut activations, blend) in activations.chunks_exact(PITCH).zip(blend.chunks_exact_mut(PITCH)) {
            let mut sums = [simd.zero(); WIDTH];
            for Corner { weights, pixels, .. } in corners {
                let rows = activations.split_off(..pixels.len()).expect("the corners have rows");
                // A known length keeps the sums in registers.
                if let Some(rows) = rows.first_chunk::<WIDTH>() {
                    for x in 0..WIDTH {
                        sums[x] = simd.mul_add(simd.splat(weights.as_flattened()[x]), simd.load(&rows[x]), sums[x]);
                    }
                } else if !rows.is_empty() {
                    for (x, sum) in sums.iter_mut().enumerate() {
                        if let Some(row) = rows.get(x.wrapping_sub(pixels.start)) {
                            *sum = simd.mul_add(simd.splat(weights.as_flattened()[x]), simd.load(row), *sum);
                        }
                    }
                }
            }
            for (pair, sums) in blend[..WIDTH].as_chunks_mut().0.iter_mut().zip(sums.as_chunks().0) {
                *pair = simd.operands(*sums);
            }
        }
    }
}

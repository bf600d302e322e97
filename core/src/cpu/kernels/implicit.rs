//! The implicit sampler.
//!
//! For one row of a window, the corners of all its pixels become the rows of a matrix that goes through the hidden
//! layers in cache. The last layer is linear and the corners' weights sum to one, so it runs once, after the blend.
//! Corners whose weight is below f32's resolution are left out: at ratio 1, that is three in four.

use alloc::vec::Vec;
use core::{array, ops::Range};

use super::{Footprint, Inputs, Kernel, Setup, store_row};
use crate::{
    Result, Size,
    cpu::{
        matrix::{Matrix, Product, Run, padded_rows, runs},
        memory::{View, take},
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for, math},
        window::{Area, Window},
    },
    ops::{Filter, Implicit, Scale},
};

/// Pixels in a window's row.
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
    fn both(scale: Scale, fine_length: usize, coarse_length: usize) -> [Self; 2] {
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

    /// Sets each pixel's row of `blend` to the weighted sum of its corners' rows of `activations`.
    #[inline(always)]
    pub fn blend<S: Simd>(simd: S, corners: &[Self; 4], activations: &[Block], blend: &mut [Block]) {
        for (activations, blend) in activations.chunks_exact(PITCH).zip(blend.chunks_exact_mut(PITCH)) {
            blend[..WIDTH].fill(Block::ZERO);
            let mut start = 0;
            for Corner { weights, pixels, .. } in corners {
                let terms = weights.as_flattened()[pixels.clone()].iter().zip(&activations[start..]);
                for (sum, (&weight, value)) in blend[pixels.clone()].iter_mut().zip(terms) {
                    *sum = simd.block(simd.mul_add(simd.splat(weight), simd.load(value), simd.load(sum)));
                }
                start += pixels.len();
            }
        }
    }
}

pub struct ImplicitKernel {
    pub rows: [Side; 2],
    pub columns: [Side; 2],
    /// For each block: the weights of dy and dx, and the bias with the cell's terms.
    geometry: Vec<[Block; 3]>,
    pub hidden: Vec<Matrix>,
    last: Matrix,
    pub runs: Vec<Run>,
}

impl ImplicitKernel {
    pub fn new<S: Simd>(op: &Implicit, setup: &Setup<'_>) -> Result<Self> {
        let (coarse, fine, channels) = (setup.inputs[0], setup.inputs[1], setup.inputs[1].channels);
        let mut hidden = op.layers.iter().map(|layer| Self::pack::<S>(layer, setup)).collect::<Result<Vec<_>>>()?;
        let last = hidden.pop().expect("the op has a layer");

        let values = setup.values(&op.geometry)?;
        let geometry = (0..blocks_for(channels))
            .map(|b| [1, 2, 0].map(|term| Block::gather(b, channels, |o| op.geometry_terms(values, o)[term])));
        Ok(Self {
            rows: Side::both(op.rows, fine.height, coarse.height),
            columns: Side::both(op.columns, fine.width, coarse.width),
            geometry: geometry.collect(),
            hidden,
            last,
            runs: runs(channels, 0, PITCH).collect(),
        })
    }

    pub fn pack<S: Simd>(layer: &Filter, setup: &Setup<'_>) -> Result<Matrix> {
        let values = setup.values(layer)?;
        Ok(Matrix::new::<S>(layer.inputs(), layer.outputs(), |o, i| values.weight(o, i, 0), |o| values.bias(o)))
    }

    /// Finds the corners of some pixels of row `y`, writes their first activations as rows, and gives their number.
    #[inline(always)]
    pub fn first_layers<S: Simd>(
        &self,
        simd: S,
        views: [View<'_>; 2],
        y: usize,
        columns: &Range<usize>,
        corners: &mut [Corner; 4],
        first: &mut [Block],
    ) -> usize {
        self.corners(simd, y, columns, corners);
        let mut count = 0;
        for corner in corners {
            self.first_layer(simd, views, (y, columns.start), corner, &mut first[count..]);
            count += corner.pixels.len();
        }
        count
    }

    #[inline(always)]
    fn corners<S: Simd>(&self, simd: S, y: usize, columns: &Range<usize>, corners: &mut [Corner; 4]) {
        let floor = simd.splat(Implicit::AREA_FLOOR as f32);
        let [up, down] = [self.rows[0].offsets[y].abs(), self.rows[1].offsets[y].abs()];
        for v in 0..VECTORS {
            let left = math::abs(simd, simd.load_at(&self.columns[0].offsets, columns.start + v * LANES));
            let right = math::abs(simd, simd.load_at(&self.columns[1].offsets, columns.start + v * LANES));
            let (up, down) = (simd.splat(up), simd.splat(down));
            let opposite_areas = [
                simd.mul_add(down, right, floor),
                simd.mul_add(down, left, floor),
                simd.mul_add(up, right, floor),
                simd.mul_add(up, left, floor),
            ];
            let [a, b, c, d] = opposite_areas;
            let scale = simd.div(simd.splat(1.0), simd.add(simd.add(a, b), simd.add(c, d)));
            for (corner, area) in corners.iter_mut().zip(&opposite_areas) {
                corner.weights[v] = simd.block(simd.mul(*area, scale)).0;
            }
        }
        for Corner { weights, pixels, .. } in corners {
            let (weights, matters) =
                (&weights.as_flattened()[..columns.len()], |weight: &f32| *weight > NEGLIGIBLE_WEIGHT);
            *pixels = match weights.iter().position(matters) {
                Some(first) => first..weights.iter().rposition(matters).unwrap_or(first) + 1,
                None => 0..0,
            };
        }
    }

    /// Writes the first layer's activations for a corner of some pixels, one pixel to a row of `first`.
    #[inline(always)]
    fn first_layer<S: Simd>(
        &self,
        simd: S,
        [coarse, fine]: [View<'_>; 2],
        at: (usize, usize),
        corner: &Corner,
        first: &mut [Block],
    ) {
        let (y, pixels) = (at.0, at.1 + corner.pixels.start..at.1 + corner.pixels.end);
        let (rows, columns) = (&self.rows[corner.row_side], &self.columns[corner.column_side]);
        let (coarse_row, fine_row) = (coarse.from(rows.coarse[y], 0), fine.from(rows.fine[y], 0));
        let sources =
            columns.coarse[pixels.clone()].iter().zip(&columns.fine[pixels.clone()]).zip(&columns.offsets[pixels]);
        for (b, [per_dy, per_dx, constant]) in self.geometry.iter().enumerate() {
            let base = simd.mul_add(simd.splat(rows.offsets[y]), simd.load(per_dy), simd.load(constant));
            for (block, ((&j, &k), &dx)) in first[b * PITCH..].iter_mut().zip(sources.clone()) {
                let features = simd.add(
                    simd.load_at(coarse_row, j * coarse.channels + b * LANES),
                    simd.load_at(fine_row, k * fine.channels + b * LANES),
                );
                let geometry = simd.mul_add(simd.splat(dx), simd.load(per_dx), base);
                *block = simd.block(math::relu(simd, simd.add(features, geometry)));
            }
        }
    }
}

impl Kernel for ImplicitKernel {
    fn footprint(&self) -> Footprint {
        let packed_bytes = self.hidden.iter().chain([&self.last]).map(Matrix::bytes).sum();
        Footprint { window: Size::new(WIDTH, 1), scratch: 2 * self.geometry.len() * PITCH, packed_bytes }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (views, area, blocks) =
            ([inputs.view(0, window), inputs.view(1, window)], window.area(), self.geometry.len());
        let (mut current, mut next) = (take(&mut scratch, blocks * PITCH), take(&mut scratch, blocks * PITCH));
        let mut corners = Corner::all();
        for y in area.rows {
            // The next window's lower corners and its output are the only memory that is not in cache yet.
            let (fine, lower) = (views[1], self.rows[1].fine[y]);
            let read = Area { rows: lower..lower + 1, columns: area.columns.clone() };
            let mut prefetch = Prefetch::new(
                [fine.rows(&read).shifted(2), window.rows().shifted(1), Rows::NONE],
                1 + self.hidden.len(),
            );
            prefetch.step(simd);
            let count = self.first_layers(simd, views, y, &area.columns, &mut corners, current);
            for layer in &self.hidden {
                prefetch.step(simd);
                layer.apply(
                    simd,
                    current,
                    &self.runs,
                    count,
                    Product { rectify: true, ..Product::planar(next, PITCH) },
                );
                (current, next) = (next, current);
            }
            Corner::blend(simd, &corners, current, next);
            self.last.apply(simd, next, &self.runs, area.columns.len(), Product::interleaved(current, blocks));
            store_row(simd, current, window, y, None, None);
        }
    }
}

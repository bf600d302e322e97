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
        matrix::{Finish, Matrix, Product, Run, padded_rows, runs},
        memory::{View, take},
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for, math},
        window::Window,
    },
    ops::{Filter, Implicit, Scale},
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
        let (runs, outputs) = (Vec::from_iter(runs(layer.inputs(), 0, PITCH)), layer.outputs());
        let weight = |block, input| Block::gather(block, outputs, |output| values.weight(output, input, 0));
        let bias = |block| Block::gather(block, outputs, |output| values.bias(output));
        Ok(Matrix::new::<S>(&runs, blocks_for(outputs), weight, bias))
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
        first: &mut [S::Operand],
    ) -> usize {
        self.corners(simd, y, columns, corners);
        let mut count = 0;
        for corner in corners.iter().filter(|corner| !corner.pixels.is_empty()) {
            self.first_layer(simd, views, (y, columns.start), corner, &mut first[count..]);
            count += corner.pixels.len();
        }
        count
    }

    #[inline(always)]
    fn corners<S: Simd>(&self, simd: S, y: usize, columns: &Range<usize>, corners: &mut [Corner; 4]) {
        let floor = simd.splat(Implicit::AREA_FLOOR as f32);
        let [up, down] = [self.rows[0].offsets[y].abs(), self.rows[1].offsets[y].abs()];
        let mut matter = [0; 4];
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

    /// Writes the first layer's activations for a corner of some pixels, one pixel to a row of `first`.
    #[inline(always)]
    fn first_layer<S: Simd>(
        &self,
        simd: S,
        [coarse, fine]: [View<'_>; 2],
        at: (usize, usize),
        corner: &Corner,
        first: &mut [S::Operand],
    ) {
        let (y, pixels) = (at.0, at.1 + corner.pixels.start..at.1 + corner.pixels.end);
        let (rows, columns) = (&self.rows[corner.row_side], &self.columns[corner.column_side]);
        let (coarse_row, fine_row) = (coarse.from(rows.coarse[y], 0), fine.from(rows.fine[y], 0));
        let sources =
            columns.coarse[pixels.clone()].iter().zip(&columns.fine[pixels.clone()]).zip(&columns.offsets[pixels]);
        for (b, [per_dy, per_dx, constant]) in self.geometry.iter().enumerate() {
            let base = simd.mul_add(simd.splat(rows.offsets[y]), simd.load(per_dy), simd.load(constant));
            for (block, ((&j, &k), &dx)) in first[b * PITCH..].iter_mut().zip(sources.clone()) {
                // The next pixels' fine features are the only input that may not be in cache yet.
                simd.prefetch(fine_row.as_ptr().wrapping_add((k + WIDTH) * fine.channels + b * LANES));
                let features = simd.add(
                    simd.load_at(coarse_row, j * coarse.channels + b * LANES),
                    simd.load_at(fine_row, k * fine.channels + b * LANES),
                );
                let geometry = simd.mul_add(simd.splat(dx), simd.load(per_dx), base);
                *block = simd.operand(math::relu(simd, simd.add(features, geometry)));
            }
        }
    }
}

impl Kernel for ImplicitKernel {
    fn footprint(&self) -> Footprint {
        let packed_bytes = self.hidden.iter().chain([&self.last]).map(Matrix::bytes).sum();
        Footprint { packed_bytes, ..Footprint::new(Size::new(4 * WIDTH, 1), 2 * self.geometry.len() * PITCH) }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (views, area, blocks) =
            ([inputs.view(0, window), inputs.view(1, window)], window.area(), self.geometry.len());
        let (mut current, mut next) = (take(&mut scratch, blocks * PITCH), take(&mut scratch, blocks * PITCH));
        let (mut corners, y, fine) = (Corner::all(), area.rows.start, views[1]);
        for left in area.columns.clone().step_by(WIDTH) {
            let columns = left..area.columns.end.min(left + WIDTH);
            let length = columns.len() * fine.channels;
            let written = Rows {
                start: window.rows().start.wrapping_add((left - area.columns.start) * fine.channels),
                length,
                ..window.rows()
            };
            let mut prefetch = Prefetch::new([written.shifted(1), Rows::NONE, Rows::NONE], self.hidden.len().max(1));
            // What is blended stays in f32.
            let count = simd.enter(
                #[inline(always)]
                || match self.hidden.len() {
                    0 => self.first_layers(simd.single(), views, y, &columns, &mut corners, current),
                    _ => self.first_layers(simd, views, y, &columns, &mut corners, S::operands_mut(current)),
                },
            );
            for (index, layer) in self.hidden.iter().enumerate() {
                prefetch.step(simd);
                let finish = if index + 1 < self.hidden.len() { Finish::RectifyToOperands } else { Finish::Rectify };
                let product = Product { finish, ..Product::planar(next, PITCH) };
                layer.apply(simd, S::operands_mut(current), &self.runs, count, product);
                (current, next) = (next, current);
            }
            let blend = S::operands_mut(next);
            simd.enter(
                #[inline(always)]
                || Corner::blend(simd, &corners, current, blend),
            );
            self.last.apply(simd, blend, &self.runs, columns.len(), Product::interleaved(current, blocks));
            let row =
                &mut window.row(y)[(left - area.columns.start) * fine.channels..][..columns.len() * fine.channels];
            store_row(simd, current, (row, fine.channels), None, None);
        }
    }
}

//! The implicit sampler.
//!
//! For one row of a window, the corners of all its pixels become the rows of a matrix that goes through the hidden
//! layers in cache. The last layer is linear and the corners' weights sum to one, so it runs once, after the blend.
//! Corners whose weight is below f32's resolution are left out: at ratio 1, that is three in four.

use alloc::vec::Vec;
use core::ops::Range;

use super::{
    Footprint, Inputs, Kernel, Setup,
    corners::{Corner, PITCH, Side, WIDTH},
    store_row,
};
use crate::{
    Result, Size,
    cpu::{
        matrix::{Finish, Matrix, Product, Run, runs},
        memory::{View, take},
        prefetch::{Prefetch, Rows},
        simd::{Block, LANES, Simd, blocks_for, math},
        window::Window,
    },
    ops::{Filter, Implicit},
};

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
        Corner::weigh(simd, [&self.rows, &self.columns], y, columns, corners);
        let mut count = 0;
        for corner in corners.iter().filter(|corner| !corner.pixels.is_empty()) {
            self.first_layer(simd, views, (y, columns.start), corner, &mut first[count..]);
            count += corner.pixels.len();
        }
        count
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

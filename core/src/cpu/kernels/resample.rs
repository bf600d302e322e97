//! Separable resampling, one output row at a time: first down the image into a line, then along that line.

use core::ops::Range;

use super::{Footprint, Inputs, Kernel, Setup};
use crate::{
    Shape, Size,
    cpu::{
        memory::{View, take},
        simd::{Block, LANES, Simd, blocks_for},
        window::{Area, Window},
    },
    ops::{Resample, Taps},
};

/// The part that the kernel shares with convolutions that resample their input.
pub struct Resampler {
    op: Resample,
    input: Shape,
}

impl Resampler {
    pub fn new(op: &Resample, input: Shape) -> Self {
        Self { op: op.clone(), input }
    }

    pub fn scratch(&self) -> usize {
        blocks_for(self.input.width * self.input.channels) + 1
    }

    /// The part of the input that `area` of the output reads.
    pub fn source(&self, area: &Area) -> Area {
        Area { rows: read_by(&self.op.rows, &area.rows), columns: read_by(&self.op.columns, &area.columns) }
    }

    /// Computes `columns` of output row `y`, and gives `store` each column and block in rising order.
    #[inline(always)]
    pub fn row<S: Simd>(
        &self,
        simd: S,
        input: View<'_>,
        (y, columns): (usize, Range<usize>),
        line: &mut [Block],
        mut store: impl FnMut(usize, usize, S::Vector),
    ) {
        let (channels, pitch) = (input.channels, input.size.width * input.channels);
        let Range { start: left, end: right } = read_by(&self.op.columns, &columns);
        let (top, weights) = self.op.rows.of(y);
        let values = input.from(top, left);
        for (b, block) in line[..blocks_for((right - left) * channels)].iter_mut().enumerate() {
            *block = simd.block(weighted_sum(simd, weights, &values[b * LANES..], pitch));
        }
        let line: &[f32] = bytemuck::cast_slice(line);
        for (column, x) in columns.enumerate() {
            let (first, weights) = self.op.columns.of(x);
            for b in 0..blocks_for(channels) {
                store(column, b, weighted_sum(simd, weights, &line[(first - left) * channels + b * LANES..], channels));
            }
        }
    }
}

fn read_by(taps: &Taps, outputs: &Range<usize>) -> Range<usize> {
    let (last, weights) = taps.of(outputs.end - 1);
    taps.of(outputs.start).0..last + weights.len()
}

/// The sum of the vectors that lie `pitch` apart, each times its weight.
#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, weights: &[f32], values: &[f32], pitch: usize) -> S::Vector {
    #[inline(always)]
    fn sum<S: Simd>(simd: S, weights: &[f32], values: &[f32], pitch: usize) -> S::Vector {
        let mut sum = simd.zero();
        for (tap, &weight) in weights.iter().enumerate() {
            sum = simd.mul_add(simd.splat(weight), simd.load_at(values, tap * pitch), sum);
        }
        sum
    }
    // Pooling and bicubic interpolation get loops of known length, which unroll.
    match weights.len() {
        2 => sum(simd, &weights[..2], values, pitch),
        4 => sum(simd, &weights[..4], values, pitch),
        _ => sum(simd, weights, values, pitch),
    }
}

pub struct ResampleKernel {
    resampler: Resampler,
    output: Shape,
}

impl ResampleKernel {
    pub fn new(op: &Resample, setup: &Setup<'_>) -> Self {
        Self { resampler: Resampler::new(op, setup.inputs[0]), output: setup.output }
    }

    /// A single channel would fill one lane in 16. So the lanes hold 16 rows, and values are transposed in and out.
    #[inline(always)]
    fn single_channel<S: Simd>(&self, simd: S, input: View<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (Resample { rows, columns }, area) = (&self.resampler.op, window.area());
        let read = read_by(columns, &area.columns);
        let (lines, results) = (take(&mut scratch, read.len()), take(&mut scratch, area.columns.len()));
        for (lane, y) in (0..LANES).zip(area.rows.clone()) {
            let (top, weights) = rows.of(y);
            for (b, lines) in lines.chunks_mut(LANES).enumerate() {
                let sums = weighted_sum(simd, weights, input.from(top, read.start + b * LANES), input.size.width);
                lines.iter_mut().zip(&simd.block(sums).0).for_each(|(line, sum)| line.0[lane] = *sum);
            }
        }
        for (result, x) in results.iter_mut().zip(area.columns) {
            let (first, weights) = columns.of(x);
            *result =
                simd.block(weighted_sum(simd, weights, bytemuck::cast_slice(&lines[first - read.start..]), LANES));
        }
        for (lane, y) in (0..LANES).zip(area.rows) {
            window.row(y).iter_mut().zip(&*results).for_each(|(value, result)| *value = result.0[lane]);
        }
    }
}

impl Kernel for ResampleKernel {
    fn footprint(&self) -> Footprint {
        const WINDOW: Size = Size::new(256, LANES);
        match self.output.channels {
            1 => Footprint { window: WINDOW, scratch: self.resampler.input.width + WINDOW.width, packed_bytes: 0 },
            _ => Footprint::rows(self.output, self.resampler.scratch()),
        }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, scratch: &mut [Block]) {
        let (input, area) = (inputs.view(0, window), window.area());
        if input.channels == 1 {
            return self.single_channel(simd, input, window, scratch);
        }
        for y in area.rows {
            let row = window.row(y);
            self.resampler.row(
                simd,
                input,
                (y, area.columns.clone()),
                scratch,
                #[inline(always)]
                |x, b, vector| simd.store_at(row, x * input.channels + b * LANES, vector),
            );
        }
    }
}

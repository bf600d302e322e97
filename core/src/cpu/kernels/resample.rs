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
        store: impl FnMut(usize, usize, S::Vector),
    ) {
        // Pooling and bicubic interpolation get loops of known length, which unroll.
        match (self.op.rows.of(0).1.len(), self.op.columns.of(0).1.len()) {
            (2, 2) => self.row_with::<S, 2>(simd, input, (y, columns), line, store),
            (4, 4) => self.row_with::<S, 4>(simd, input, (y, columns), line, store),
            _ => self.row_with::<S, 0>(simd, input, (y, columns), line, store),
        }
    }

    /// `TAPS` is zero if their number is not known.
    #[inline(always)]
    fn row_with<S: Simd, const TAPS: usize>(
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
        let (down, weights) = (Strided::<TAPS>::new(input.from(top, left), pitch), Weights::new(simd, weights));
        for (b, block) in line[..blocks_for((right - left) * channels)].iter_mut().enumerate() {
            *block = simd.block(down.sum(simd, &weights, b * LANES));
        }
        let across = Strided::<TAPS>::new(bytemuck::cast_slice(line), channels);
        for (column, (first, weights)) in self.op.columns.of_each(columns).enumerate() {
            let weights = Weights::new(simd, weights);
            for b in 0..blocks_for(channels) {
                store(column, b, across.sum(simd, &weights, (first - left) * channels + b * LANES));
            }
        }
    }
}

/// The weights of one output, and the first `TAPS` of them as vectors.
struct Weights<'a, S: Simd, const TAPS: usize>(&'a [f32], [S::Vector; TAPS]);

impl<'a, S: Simd, const TAPS: usize> Weights<'a, S, TAPS> {
    #[inline(always)]
    fn new(simd: S, weights: &'a [f32]) -> Self {
        let mut vectors = [simd.zero(); TAPS];
        for (vector, &weight) in vectors.iter_mut().zip(&weights[..TAPS]) {
            *vector = simd.splat(weight);
        }
        Self(weights, vectors)
    }
}

/// Values whose taps lie `pitch` apart.
struct Strided<'a, const TAPS: usize> {
    values: &'a [f32],
    pitch: usize,
    /// From each tap on. One length lets a single bounds check serve all.
    taps: [&'a [f32]; TAPS],
}

impl<'a, const TAPS: usize> Strided<'a, TAPS> {
    #[inline(always)]
    fn new(values: &'a [f32], pitch: usize) -> Self {
        let (mut taps, length) = ([values; TAPS], values.len() - TAPS.saturating_sub(1) * pitch);
        for (index, tap) in taps.iter_mut().enumerate() {
            *tap = &values[index * pitch..][..length];
        }
        Self { values, pitch, taps }
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, Weights(all, vectors): &Weights<'_, S, TAPS>, at: usize) -> S::Vector {
        if TAPS == 0 {
            return weighted_sum(simd, all, &self.values[at..], self.pitch);
        }
        let mut sum = simd.zero();
        for (tap, weight) in self.taps.iter().zip(vectors) {
            sum = simd.mul_add(*weight, simd.load_at(tap, at), sum);
        }
        sum
    }
}

fn read_by(taps: &Taps, outputs: &Range<usize>) -> Range<usize> {
    let (last, weights) = taps.of(outputs.end - 1);
    taps.of(outputs.start).0..last + weights.len()
}

/// The sum of the vectors that lie `pitch` apart, each times its weight.
#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, weights: &[f32], values: &[f32], pitch: usize) -> S::Vector {
    let mut sum = simd.zero();
    for (tap, &weight) in weights.iter().enumerate() {
        sum = simd.mul_add(simd.splat(weight), simd.load_at(values, tap * pitch), sum);
    }
    sum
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
            1 => Footprint::new(WINDOW, self.resampler.input.width + WINDOW.width),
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

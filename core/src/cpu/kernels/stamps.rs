//! A filter on events as *stamps*: for each channel, what one event adds around its pixel.

use alloc::vec::Vec;
use core::ops::Range;

use super::eger::{PARTS, Term};
use crate::{
    cpu::simd::{Block, Precision, Simd, blocks_for, math::ROUNDER},
    ops::{Filter, FilterValues},
};

/// Blocks of a row that stay in registers while all of a pixel's channels are added: a 7x7 filter's, with 16 outputs.
pub const STRIP: usize = 7;

/// A filter's numbers, rounded as they are used.
///
/// In bf16, an output's are multiples of the power of two that leaves its largest 12 bits. Sums of thousands of them are
/// then exact, and so do not depend on earlier targets. Otherwise their last bit would, and later roundings would magnify that.
pub struct Numbers<'a> {
    filter: &'a Filter,
    values: FilterValues<'a>,
    /// For each output, in bf16.
    steps: Vec<f32>,
}

impl<'a> Numbers<'a> {
    pub fn new(filter: &'a Filter, values: FilterValues<'a>, precision: Precision) -> Self {
        let step = |output| {
            let weights = (0..filter.inputs() * filter.taps())
                .map(|at| values.weight(output, at / filter.taps(), at % filter.taps()));
            let largest = weights.fold(values.bias(output).abs(), |largest, weight| largest.max(weight.abs()));
            libm::ldexpf(1.0, libm::frexpf(largest).1 - 12).max(f32::MIN_POSITIVE)
        };
        Self {
            filter,
            values,
            steps: (0..filter.outputs()).filter(|_| precision == Precision::Bf16).map(step).collect(),
        }
    }

    fn rounded(&self, output: usize, value: f32) -> f32 {
        self.steps.get(output).map_or(value, |step| (value / step + ROUNDER - ROUNDER) * step)
    }

    fn weight(&self, output: usize, channel: usize, tap: usize) -> f32 {
        self.rounded(output, self.values.weight(output, channel, tap))
    }

    pub fn bias(&self) -> Vec<Block> {
        let (outputs, bias) = (self.filter.outputs(), |output| self.rounded(output, self.values.bias(output)));
        (0..blocks_for(outputs)).map(|b| Block::gather(b, outputs, bias)).collect()
    }

    pub fn stamps(&self) -> Stamps {
        Stamps::new(self.filter, |output, channel, tap| self.weight(output, channel, tap))
    }

    /// The stamps for the channels of [`Terms::since`](super::eger::Terms::since).
    pub fn differences(&self) -> Stamps {
        let later =
            |channel: usize, parts: usize| channel - channel % (2 * PARTS) + (channel + 2 * parts) % (2 * PARTS);
        Stamps::new(self.filter, |output, channel, tap| {
            self.weight(output, later(channel, 1), tap) - self.weight(output, later(channel, 2), tap)
        })
    }
}

pub struct Stamps {
    side: usize,
    /// Of each pixel.
    blocks: usize,
    /// By strip, then by channel and mirrored row. A row has its mirrored columns' blocks, then zeros up to a whole strip.
    strips: Vec<Vec<[Block; STRIP]>>,
}

impl Stamps {
    fn new(filter: &Filter, weight: impl Fn(usize, usize, usize) -> f32) -> Self {
        let (side, outputs, blocks) = (filter.side(), filter.outputs(), blocks_for(filter.outputs()));
        let block = |row: usize, at: usize| {
            let tap = |column: usize| filter.taps() - 1 - (row % side * side + column);
            let outputs = if at < side * blocks { outputs } else { 0 };
            Block::gather(at % blocks, outputs, |output| weight(output, row / side, tap(at / blocks)))
        };
        let strip = |first: usize| {
            (0..filter.inputs() * side).map(|row| core::array::from_fn(|at| block(row, first + at))).collect()
        };
        Self { side, blocks, strips: (0..side * blocks).step_by(STRIP).map(strip).collect() }
    }

    pub fn bytes(&self) -> usize {
        self.strips.iter().map(|strip| size_of_val(&strip[..])).sum()
    }

    /// Adds `rows` of the stamps of some terms to rows of `sums` that lie `pitch` apart, as many at once as the registers hold.
    #[inline(always)]
    pub fn add<S: Simd>(&self, simd: S, terms: &[Term], rows: Range<usize>, sums: &mut [Block], pitch: usize) {
        for (strip, stamps) in self.strips.iter().enumerate() {
            let mut row = rows.start;
            while row < rows.end {
                let (stamps, sums) = (&stamps[row..], (&mut sums[(row - rows.start) * pitch + strip * STRIP..], pitch));
                row += match rows.end - row {
                    4.. if const { S::REGISTERS >= 32 } => self.add_rows::<S, 4>(simd, terms, stamps, sums),
                    3 if const { S::REGISTERS >= 32 } => self.add_rows::<S, 3>(simd, terms, stamps, sums),
                    _ => self.add_rows::<S, 1>(simd, terms, stamps, sums),
                };
            }
        }
    }

    /// Adds one strip of `ROWS` rows, and gives their number.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll, and keep the sums in registers")]
    fn add_rows<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        mut terms: &[Term],
        stamps: &[[Block; STRIP]],
        (sums, pitch): (&mut [Block], usize),
    ) -> usize {
        while let Some(&Term { column, .. }) = terms.first() {
            let (sums, mut vectors) = (&mut sums[column as usize * self.blocks..], [[simd.zero(); STRIP]; ROWS]);
            for row in 0..ROWS {
                for (vector, sum) in vectors[row].iter_mut().zip(&sums[row * pitch..][..STRIP]) {
                    *vector = simd.load(sum);
                }
            }
            while let Some(term) = terms.split_off_first() {
                let stamp = &stamps[term.channel as usize * self.side..][..ROWS];
                for row in 0..ROWS {
                    for (vector, weight) in vectors[row].iter_mut().zip(&stamp[row]) {
                        *vector = simd.mul_add(simd.splat(term.count), simd.load(weight), *vector);
                    }
                }
                if terms.first().is_some_and(|next| next.column != column) {
                    break;
                }
            }
            for row in 0..ROWS {
                for (vector, sum) in vectors[row].iter().zip(&mut sums[row * pitch..][..STRIP]) {
                    *sum = simd.block(*vector);
                }
            }
        }
        ROWS
    }
}

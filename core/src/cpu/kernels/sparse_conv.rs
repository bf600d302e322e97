//! Convolution straight from events, by adding the mirrored filter of each event's channel around its pixel.
//!
//! A pixel has a few events and 96 channels, so this does a small fraction of a dense convolution's work. Events that
//! share a channel are added together. Each window keeps its sums, and when the target moves, only the events that it
//! has passed are added: with the difference between the filters of their old and new channels.

use alloc::vec::Vec;

use super::{
    Footprint, Inputs, Kernel, Setup,
    conv::Epilogue,
    eger::{PARTS, Term, Terms},
};
use crate::{
    Result, Size,
    cpu::{
        convolver::Tile,
        simd::{Block, Precision, Simd, blocks_for, math::ROUNDER},
        window::Window,
    },
    ops::{Conv, Eger, Filter, FilterValues},
};

const WINDOW: Size = Size::new(32, 32);

/// Blocks that stay in registers while all of a pixel's channels are added: one row of a 7x7 filter with 16 outputs.
const STRIP: usize = 7;

/// After this many moves the sums are computed anew, so that their rounding does not pile up.
const MOST_MOVES: u64 = 32;

/// What a window's kept sums stand for. It starts as zeros, which no exposure's serial number is.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Label {
    serial: u64,
    target: [u64; 2],
    moves: u64,
}

pub struct SparseConv {
    eger: Eger,
    side: usize,
    /// By strip of a row, input channel and mirrored row. A row has its mirrored columns' blocks, then zeros up to a whole strip.
    stamps: Vec<[Block; STRIP]>,
    /// The same for the channels of [`Terms::since`]. A filter that is being learned has none, and keeps no sums.
    differences: Vec<[Block; STRIP]>,
    row_strips: usize,
    bias: Vec<Block>,
    epilogue: Epilogue,
}

/// In bf16, an output's weights and bias are rounded to multiples of this: the power of two that leaves the largest 12 bits.
///
/// Sums of thousands of them are then exact, and so do not depend on earlier targets. Otherwise their last bit would, and
/// the roundings that follow would make that visible.
fn step(filter: &Filter, values: FilterValues<'_>, output: usize) -> f32 {
    let weights =
        (0..filter.inputs()).flat_map(|input| (0..filter.taps()).map(move |tap| values.weight(output, input, tap)));
    let largest = weights.fold(values.bias(output).abs(), |largest, weight| largest.max(weight.abs()));
    libm::ldexpf(1.0, libm::frexpf(largest).1 - 12).max(f32::MIN_POSITIVE)
}

impl SparseConv {
    pub fn new(conv: &Conv, eger: Eger, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&conv.filter, setup.values(&conv.filter)?);
        let (side, outputs, blocks) = (filter.side(), filter.outputs(), blocks_for(filter.outputs()));
        let steps = Vec::from_iter((0..outputs).map(|output| step(filter, values, output)));
        let rounded = |output: usize, value: f32| match setup.cpu.precision {
            Precision::F32 => value,
            Precision::Bf16 => (value / steps[output] + ROUNDER - ROUNDER) * steps[output],
        };
        let weight = |output, channel, tap| rounded(output, values.weight(output, channel, tap));
        let row_strips = (side * blocks).div_ceil(STRIP);
        let pack = |weight: &dyn Fn(usize, usize, usize) -> f32| {
            let strip = |index: usize| {
                let (strip, row) = (index / (filter.inputs() * side), index % (filter.inputs() * side));
                core::array::from_fn(|block| match strip * STRIP + block {
                    at if at < side * blocks => {
                        let tap = filter.taps() - 1 - (row % side * side + at / blocks);
                        Block::gather(at % blocks, outputs, |output| weight(output, row / side, tap))
                    }
                    _ => Block::ZERO,
                })
            };
            Vec::from_iter((0..row_strips * filter.inputs() * side).map(strip))
        };
        let stamps = pack(&weight);
        let later =
            |channel: usize, parts: usize| channel - channel % (2 * PARTS) + (channel + 2 * parts) % (2 * PARTS);
        let difference =
            |output, channel, tap| weight(output, later(channel, 1), tap) - weight(output, later(channel, 2), tap);
        let differences = if filter.home().is_none() { pack(&difference) } else { Vec::new() };
        let bias =
            (0..blocks).map(|b| Block::gather(b, outputs, |output| rounded(output, values.bias(output)))).collect();
        Ok(Self { eger, side, stamps, differences, row_strips, bias, epilogue: Epilogue::of(conv) })
    }

    /// Blocks in a row of sums. It has margins that take whole strips from the pixels beside the window.
    fn pitch(&self) -> usize {
        (WINDOW.width + 2 * (self.side - 1) + STRIP) * self.bias.len()
    }

    /// Adds `rows` rows of the stamps of some terms.
    #[inline(always)]
    fn stamp<S: Simd>(&self, simd: S, terms: &[Term], stamps: &[[Block; STRIP]], rows: usize, sums: &mut [Block]) {
        let (Some(first), Some(last)) = (terms.first(), terms.last()) else { return };
        let (pitch, blocks, side) = (self.pitch(), self.bias.len(), self.side);
        // Keeping a pixel's sums in registers pays only if there are terms enough to make up for the branches.
        let is_dense = terms.len() > 6 * (last.column - first.column + 1) as usize;
        for strip in 0..self.row_strips {
            let (stamps, sums) = (&stamps[strip * self.stamps.len() / self.row_strips..], &mut sums[strip * STRIP..]);
            if is_dense {
                for row in 0..rows {
                    for terms in terms.chunk_by(|a, b| a.column == b.column) {
                        let each = terms.iter().map(|term| (term.count, &stamps[term.channel as usize * side + row]));
                        add(simd, each, &mut sums[row * pitch + terms[0].column as usize * blocks..]);
                    }
                }
            } else {
                for term in terms {
                    let mut at = term.column as usize * blocks;
                    for stamp in &stamps[term.channel as usize * side..][..rows] {
                        add(simd, [(term.count, stamp)].into_iter(), &mut sums[at..at + STRIP]);
                        at += pitch;
                    }
                }
            }
        }
    }
}

/// Adds some strips, each times its count, to the first of `sums`.
#[inline(always)]
fn add<'a, S: Simd>(simd: S, strips: impl Iterator<Item = (f32, &'a [Block; STRIP])>, sums: &mut [Block]) {
    let (mut vectors, sums) = ([simd.zero(); STRIP], &mut sums[..STRIP]);
    for (vector, sum) in vectors.iter_mut().zip(&*sums) {
        *vector = simd.load(sum);
    }
    for (count, strip) in strips {
        for (vector, weight) in vectors.iter_mut().zip(strip) {
            *vector = simd.mul_add(simd.splat(count), simd.load(weight), *vector);
        }
    }
    for (vector, sum) in vectors.iter().zip(sums) {
        *sum = simd.block(*vector);
    }
}

impl Kernel for SparseConv {
    fn footprint(&self) -> Footprint {
        Footprint {
            kept: if self.differences.is_empty() { 0 } else { 1 + WINDOW.area() * self.bias.len() },
            packed_bytes: size_of_val(&self.stamps[..]) + size_of_val(&self.differences[..]),
            ..Footprint::new(WINDOW, WINDOW.height * self.pitch())
        }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, sums: &mut [Block]) {
        let (events, area) = (inputs.events(self.eger.stream, window.sample()), window.area());
        let (reach, blocks, pitch) = (self.side / 2, self.bias.len(), self.pitch());
        let (margin, length) = (2 * reach * blocks, area.columns.len() * blocks);
        let mut now = Label { serial: events.serial(), target: events.target().into(), moves: 0 };
        let mut kept = window
            .kept()
            .split_first_mut()
            .map(|(label, sums)| (&mut bytemuck::cast_mut::<_, [Label; 2]>(label)[0], sums));
        let mut since = None;
        for (b, bias) in self.bias.iter().enumerate() {
            sums[b..].iter_mut().step_by(blocks).for_each(|sum| *sum = simd.block(simd.load(bias)));
        }
        if let Some((label, kept)) = &kept {
            let moves = label.moves + u64::from(label.target != now.target);
            if label.serial == now.serial && moves <= MOST_MOVES {
                (since, now.moves) = (Some(label.target.into()), moves);
                for (sums, kept) in sums.chunks_exact_mut(pitch).zip(kept.chunks_exact(length)) {
                    sums[margin..][..length].copy_from_slice(kept);
                }
            }
        }

        let stamps = if since.is_some() { &self.differences } else { &self.stamps };
        let mut terms = Terms::since(self.eger, events, since);
        let sources = area.grown(reach, Size::new(reach, reach), events.sensor());
        for y in sources.rows {
            let targets = y.saturating_sub(reach).max(area.rows.start)..(y + reach + 1).min(area.rows.end);
            let stamps = &stamps[targets.start + reach - y..];
            let first = (targets.start - area.rows.start) * pitch
                + (sources.columns.start + reach - area.columns.start) * blocks;
            terms.of_row(
                y,
                sources.columns.clone(),
                #[inline(always)]
                |terms| {
                    simd.enter(
                        #[inline(always)]
                        || self.stamp(simd, terms, stamps, targets.len(), &mut sums[first..]),
                    )
                },
            );
        }

        if let Some((label, kept)) = &mut kept {
            **label = now;
            for (sums, kept) in sums.chunks_exact(pitch).zip(kept.chunks_exact_mut(length)) {
                kept.copy_from_slice(&sums[margin..][..length]);
            }
        }
        self.epilogue.store(simd, Tile { blocks: &mut sums[margin..], pitch, pixel_blocks: blocks }, inputs, window);
    }
}

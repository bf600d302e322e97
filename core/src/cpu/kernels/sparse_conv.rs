//! Convolution straight from events, by adding the mirrored filter of each event's channel around its pixel.
//!
//! A pixel has a few events and 96 channels, so this does a small fraction of a dense convolution's work. Events that
//! share a channel are added together, so it never does more.

use alloc::vec::Vec;

use super::{Footprint, Inputs, Kernel, Setup, conv::Epilogue, eger};
use crate::{
    Result, Size,
    cpu::{
        convolver::Tile,
        memory::take,
        simd::{Block, Simd, blocks_for},
        window::Window,
    },
    ops::{Conv, Eger},
};

const WINDOW: Size = Size::new(64, 16);

/// Blocks that stay in registers while all of a pixel's channels are added: one row of a 7x7 filter with 16 outputs.
const STRIP: usize = 7;

/// A non-zero channel of a pixel.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Term {
    /// The index of the channel's first strip.
    stamp: u32,
    count: f32,
}

pub struct SparseConv {
    eger: Eger,
    channels: usize,
    side: usize,
    /// By input channel and mirrored row. A row has its mirrored columns' blocks, then zeros up to a whole strip.
    stamps: Vec<[Block; STRIP]>,
    row_strips: usize,
    bias: Vec<Block>,
    epilogue: Epilogue,
}

impl SparseConv {
    pub fn new(conv: &Conv, eger: Eger, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&conv.filter, setup.values(&conv.filter)?);
        let (channels, side, outputs) = (filter.inputs(), filter.side(), filter.outputs());
        let blocks = blocks_for(outputs);
        let row_strips = (side * blocks).div_ceil(STRIP);
        let mut stamps = alloc::vec![[Block::ZERO; STRIP]; channels * side * row_strips];
        for (row, strips) in stamps.chunks_exact_mut(row_strips).enumerate() {
            for (at, block) in strips.as_flattened_mut()[..side * blocks].iter_mut().enumerate() {
                let tap = filter.taps() - 1 - (row % side * side + at / blocks);
                *block = Block::gather(at % blocks, outputs, |output| values.weight(output, row / side, tap));
            }
        }
        let bias = (0..blocks).map(|b| Block::gather(b, outputs, |output| values.bias(output))).collect();
        Ok(Self { eger, channels, side, stamps, row_strips, bias, epilogue: Epilogue::of(conv) })
    }

    /// Blocks in a row of sums. It has margins that take whole strips from the pixels beside the window.
    fn pitch(&self) -> usize {
        (WINDOW.width + 2 * (self.side - 1) + STRIP) * self.bias.len()
    }

    /// The sizes of the sums and of one pixel's terms.
    fn buffers(&self) -> [usize; 2] {
        [WINDOW.height * self.pitch(), (self.channels * size_of::<Term>()).div_ceil(size_of::<Block>())]
    }

    /// Adds strip `strip` of each term's stamp to `sums`.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, terms: &[Term], strip: usize, sums: &mut [Block; STRIP]) {
        let mut vectors = [simd.zero(); STRIP];
        for (vector, sum) in vectors.iter_mut().zip(&*sums) {
            *vector = simd.load(sum);
        }
        for term in terms {
            for (vector, weight) in vectors.iter_mut().zip(&self.stamps[term.stamp as usize + strip]) {
                *vector = simd.mul_add(simd.splat(term.count), simd.load(weight), *vector);
            }
        }
        for (vector, sum) in vectors.iter().zip(sums) {
            *sum = simd.block(*vector);
        }
    }
}

impl Kernel for SparseConv {
    fn footprint(&self) -> Footprint {
        Footprint { window: WINDOW, scratch: self.buffers().iter().sum(), packed_bytes: size_of_val(&self.stamps[..]) }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (events, area) = (inputs.events(self.eger.stream, window.sample()), window.area());
        let (reach, blocks, pitch) = (self.side / 2, self.bias.len(), self.pitch());
        let [sums, terms] = self.buffers().map(|count| take(&mut scratch, count));
        let terms: &mut [Term] = bytemuck::cast_slice_mut(terms);
        for (sum, bias) in sums.iter_mut().zip(self.bias.iter().cycle()) {
            *sum = *bias;
        }
        let sources = area.grown(reach, Size::new(reach, reach), events.sensor());
        for y in sources.rows {
            let targets = y.saturating_sub(reach).max(area.rows.start)..(y + reach + 1).min(area.rows.end);
            for x in sources.columns.clone() {
                let mut found = 0;
                for (channel, count) in eger::counts(self.eger, events, y, x) {
                    terms[found] = Term { stamp: (channel * self.side * self.row_strips) as u32, count };
                    found += 1;
                }
                if found == 0 {
                    continue;
                }
                for target in targets.clone() {
                    let row =
                        &mut sums[(target - area.rows.start) * pitch + (x + reach - area.columns.start) * blocks..];
                    for (strip, sums) in row[..self.row_strips * STRIP].as_chunks_mut().0.iter_mut().enumerate() {
                        self.add(simd, &terms[..found], (target + reach - y) * self.row_strips + strip, sums);
                    }
                }
            }
        }
        let tile = Tile { blocks: &mut sums[2 * reach * blocks..], pitch, pixel_blocks: blocks };
        self.epilogue.store(simd, tile, inputs, window);
    }
}

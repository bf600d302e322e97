//! Convolution straight from events, by adding the mirrored filter of each event's channel around its pixel.
//!
//! A pixel has a few events and 96 channels, so this does a small fraction of a dense convolution's work. Events that
//! share a channel are added together. Each window keeps its sums, and when the target moves, only the events that it
//! has passed are added: with the difference between the filters of their old and new channels.

use alloc::vec::Vec;

use super::{
    Footprint, Inputs, Kernel, Setup,
    conv::Epilogue,
    eger::Terms,
    stamps::{Numbers, STRIP, Stamps},
};
use crate::{
    Result, Size,
    cpu::{
        convolver::Tile,
        simd::{Block, Simd},
        window::Window,
    },
    ops::{Conv, Eger},
};

const WINDOW: Size = Size::new(32, 32);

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
    stamps: Stamps,
    /// A filter that is being learned has none, and keeps no sums.
    differences: Option<Stamps>,
    bias: Vec<Block>,
    epilogue: Epilogue,
}

impl SparseConv {
    pub fn new(conv: &Conv, eger: Eger, setup: &Setup<'_>) -> Result<Self> {
        let numbers = Numbers::new(&conv.filter, setup.values(&conv.filter)?, setup.cpu.precision);
        Ok(Self {
            eger,
            side: conv.filter.side(),
            stamps: numbers.stamps(),
            differences: conv.filter.home().is_none().then(|| numbers.differences()),
            bias: numbers.bias(),
            epilogue: Epilogue::of(conv),
        })
    }

    /// Blocks in a row of sums. It has margins that take whole strips from the pixels beside the window.
    fn pitch(&self) -> usize {
        (WINDOW.width + 2 * (self.side - 1) + STRIP) * self.bias.len()
    }
}

impl Kernel for SparseConv {
    fn footprint(&self) -> Footprint {
        Footprint {
            kept: if self.differences.is_none() { 0 } else { 1 + WINDOW.area() * self.bias.len() },
            packed_bytes: self.stamps.bytes() + self.differences.as_ref().map_or(0, Stamps::bytes),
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

        let stamps = since.and(self.differences.as_ref()).unwrap_or(&self.stamps);
        let mut terms = Terms::since(self.eger, events, since);
        let sources = area.grown(reach, Size::new(reach, reach), events.sensor());
        for y in sources.rows {
            let targets = y.saturating_sub(reach).max(area.rows.start)..(y + reach + 1).min(area.rows.end);
            let rows = targets.start + reach - y..targets.end + reach - y;
            let first = (targets.start - area.rows.start) * pitch
                + (sources.columns.start + reach - area.columns.start) * blocks;
            terms.of_row(
                y,
                sources.columns.clone(),
                #[inline(always)]
                |terms| {
                    simd.enter(
                        #[inline(always)]
                        || stamps.add(simd, terms, rows.clone(), &mut sums[first..], pitch),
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

//! Convolution: of a dense tensor through a [`Convolver`], and of raw events by scattering the filter.

use alloc::vec::Vec;

use super::{Footprint, Inputs, Kernel, Setup, eger, map, resample::Resampler, store_row};
use crate::{
    Result, Size,
    cpu::{
        convolver::{Convolver, Tile},
        memory::take,
        simd::{Block, LANES, Simd, blocks_for},
        window::Window,
    },
    ops::{Conv, Eger, Source, Unary},
};

/// What happens to the sums on their way to the output.
struct Epilogue {
    activation: Option<Unary>,
    skip: bool,
}

impl Epilogue {
    fn of(conv: &Conv) -> Self {
        Self { activation: conv.activation, skip: conv.skip }
    }

    #[inline(always)]
    fn store<S: Simd>(&self, simd: S, mut tile: Tile<'_>, inputs: &Inputs<'_>, window: &mut Window<'_>) {
        let (area, channels) = (window.area(), window.channels());
        let skip = self.skip.then(|| inputs.last_view(window));
        for (row, y) in area.rows.enumerate() {
            let pixels = tile.row(row, area.columns.len());
            if let Some(activation) = self.activation {
                map::activate(simd, activation, pixels);
            }
            if let Some(skip) = skip {
                let values = skip.from(y, area.columns.start);
                for (x, pixel) in pixels.chunks_exact_mut(blocks_for(channels)).enumerate() {
                    for (b, sum) in pixel.iter_mut().enumerate() {
                        *sum = simd.block(simd.add(simd.load(sum), simd.load_at(values, x * channels + b * LANES)));
                    }
                }
            }
            store_row(simd, pixels, window, y);
        }
    }
}

pub struct DenseConv {
    convolver: Convolver,
    resampler: Option<Resampler>,
    epilogue: Epilogue,
}

impl DenseConv {
    pub fn new<S: Simd>(conv: &Conv, setup: &Setup<'_>) -> Result<Self> {
        let resampler = match &conv.source {
            Source::Resampled(resample) => Some(Resampler::new(resample, setup.inputs[0])),
            _ => None,
        };
        Ok(Self { convolver: Convolver::new::<S>(&conv.filter, setup)?, resampler, epilogue: Epilogue::of(conv) })
    }
}

impl Kernel for DenseConv {
    fn footprint(&self) -> Footprint {
        let footprint = self.convolver.footprint();
        Footprint { scratch: footprint.scratch + self.resampler.as_ref().map_or(0, Resampler::scratch), ..footprint }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let resampler = self.resampler.as_ref().map(|resampler| (resampler, take(&mut scratch, resampler.scratch())));
        let tile = self.convolver.apply(simd, inputs.view(0, window), resampler, &window.area(), scratch);
        self.epilogue.store(simd, tile, inputs, window);
    }
}

/// Adds the mirrored filter of each event's channel around its pixel.
///
/// A pixel has a few events and 96 channels, so this does a small fraction of a dense convolution's work. Events that
/// share a channel are added together, so it never does more.
pub struct SparseConv {
    eger: Eger,
    side: usize,
    /// By input channel, mirrored row, mirrored column and output block.
    stamps: Vec<Block>,
    bias: Vec<Block>,
    epilogue: Epilogue,
}

impl SparseConv {
    const WINDOW: Size = Size::new(64, 16);

    pub fn new(conv: &Conv, eger: Eger, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&conv.filter, conv.filter.values(setup.parameters)?);
        let (outputs, blocks) = (filter.outputs(), blocks_for(filter.outputs()));
        let mut stamps = Vec::with_capacity(filter.inputs() * filter.taps() * blocks);
        for input in 0..filter.inputs() {
            for tap in (0..filter.taps()).rev() {
                stamps
                    .extend((0..blocks).map(|b| Block::gather(b, outputs, |output| values.kernel(output, input)[tap])));
            }
        }
        let bias = (0..blocks).map(|b| Block::gather(b, outputs, |output| values.bias(output))).collect();
        Ok(Self { eger, side: filter.side(), stamps, bias, epilogue: Epilogue::of(conv) })
    }

    /// The sums have a margin that takes whole stamps from the pixels around the window.
    fn sums(&self) -> Size {
        let margins = 2 * (self.side - 1);
        Size::new(Self::WINDOW.width + margins, Self::WINDOW.height + margins)
    }
}

impl Kernel for SparseConv {
    fn footprint(&self) -> Footprint {
        let scratch = self.sums().area() * self.bias.len();
        Footprint { window: Self::WINDOW, scratch, packed_bytes: size_of_val(&self.stamps[..]) }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, sums: &mut [Block]) {
        let (events, area) = (inputs.events(self.eger.stream, window), window.area());
        let (side, reach, blocks) = (self.side, self.side / 2, self.bias.len());
        let (pitch, stamp_pitch) = (self.sums().width * blocks, side * blocks);
        for (sum, bias) in sums.iter_mut().zip(self.bias.iter().cycle()) {
            *sum = *bias;
        }
        let sources = area.grown(reach, Size::new(reach, reach), events.sensor());
        for y in sources.rows {
            // Stamp row `r` lands on row `y + r - reach`. Only those inside the window are added.
            let top = y + reach - area.rows.start;
            let rows = (2 * reach).saturating_sub(top)..side.min(area.rows.end + reach - y);
            for x in sources.columns.clone() {
                let corner = top * pitch + (x + reach - area.columns.start) * blocks;
                for (channel, count) in eger::counts(self.eger, events, y, x) {
                    let count = simd.splat(count);
                    for row in rows.clone() {
                        let stamp = &self.stamps[(channel * side + row) * stamp_pitch..][..stamp_pitch];
                        for (sum, weight) in sums[corner + row * pitch..].iter_mut().zip(stamp) {
                            *sum = simd.block(simd.mul_add(count, simd.load(weight), simd.load(sum)));
                        }
                    }
                }
            }
        }
        let tile = Tile { blocks: &mut sums[2 * reach * (pitch + blocks)..], pitch, pixel_blocks: blocks };
        self.epilogue.store(simd, tile, inputs, window);
    }
}

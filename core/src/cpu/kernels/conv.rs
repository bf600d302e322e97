//! Convolution of a dense tensor, through a [`Convolver`].

use super::{Footprint, Inputs, Kernel, Setup, resample::Resampler, store_row};
use crate::{
    Result,
    cpu::{
        convolver::{Convolver, Stored, Tile},
        memory::{View, take},
        prefetch::Rows,
        simd::{Block, LANES, Simd},
        window::Window,
    },
    ops::{Conv, Source, Unary},
};

/// What happens to the sums on their way to the output.
pub struct Epilogue {
    activation: Option<Unary>,
    skip: bool,
}

impl Epilogue {
    pub fn of(conv: &Conv) -> Self {
        Self { activation: conv.activation, skip: conv.skip }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&self, simd: S, tile: Tile<'_>, inputs: &Inputs<'_>, window: &mut Window<'_>) {
        let (area, channels, skip) = (window.area(), window.channels(), self.skip(inputs, window));
        for (row, y) in area.rows.enumerate() {
            let skip = skip.map(|skip| skip.from(y, area.columns.start));
            store_row(simd, &mut tile.blocks[row * tile.pitch..], (window.row(y), channels), self.activation, skip);
        }
    }

    fn skip<'a>(&self, inputs: &Inputs<'a>, window: &Window<'_>) -> Option<View<'a>> {
        self.skip.then(|| inputs.last_view(window))
    }
}

pub struct DenseConv {
    convolver: Convolver,
    reach: usize,
    resampler: Option<Resampler>,
    epilogue: Epilogue,
}

impl DenseConv {
    pub fn new<S: Simd>(conv: &Conv, setup: &Setup<'_>) -> Result<Self> {
        let resampler = match &conv.source {
            Source::Resampled(resample) => Some(Resampler::new(resample, setup.inputs[0])),
            _ => None,
        };
        Ok(Self {
            convolver: Convolver::new::<S>(&conv.filter, setup)?,
            reach: conv.filter.side() / 2,
            resampler,
            epilogue: Epilogue::of(conv),
        })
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
        let (area, skip) = (window.area(), self.epilogue.skip(inputs, window));
        let next = window.next_source(self.reach).map_or(Rows::NONE, |next| {
            inputs
                .view(0, window)
                .rows(&self.resampler.as_ref().map_or(next.clone(), |resampler| resampler.source(&next)))
        });
        let ahead = [window.rows(), skip.map_or(Rows::NONE, |skip| skip.rows(&area)), next];
        let (input, rectify) = (inputs.view(0, window), self.epilogue.activation == Some(Unary::Relu));
        let is_simple = window.channels().is_multiple_of(LANES) && (rectify || self.epilogue.activation.is_none());
        let stored = is_simple.then_some(Stored { window, rectify, skip });
        if let Some(tile) = self.convolver.apply(simd, input, resampler, (&area, stored), ahead, scratch) {
            self.epilogue.store(simd, tile, inputs, window);
        }
    }
}

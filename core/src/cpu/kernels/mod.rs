//! The kernels that compute windows, and what they have in common.

pub mod conv;
pub mod corners;
pub mod deform;
pub mod edi;
pub mod eger;
pub mod field;
mod gather;
pub mod implicit;
pub mod map;
pub mod mix;
pub mod resample;
pub mod sparse_conv;
mod stamps;

use super::{
    inputs::Inputs,
    prepare::Setup,
    simd::{Block, LANES, Simd, blocks_for},
    window::Window,
};
use crate::{Shape, Size, ops::Unary};

/// What a kernel needs from the executor.
#[derive(Clone, Copy)]
pub struct Footprint {
    /// The largest window that it computes at once.
    pub window: Size,
    /// Blocks of scratch space for each thread.
    pub scratch: usize,
    /// Blocks that each window keeps from one run to the next. They start as zeros.
    pub kept: usize,
    /// The size of its packed parameters.
    pub packed_bytes: usize,
}

impl Footprint {
    pub fn new(window: Size, scratch: usize) -> Self {
        Self { window, scratch, kept: 0, packed_bytes: 0 }
    }

    /// For kernels with little to do per pixel: whole rows, enough of them to be worth a thread's while.
    fn rows(output: Shape, scratch: usize) -> Self {
        let rows = 16_384_usize.div_ceil(output.width * output.channels);
        Self::new(Size::new(output.width, rows), scratch)
    }
}

/// An op, prepared for its shapes and parameters.
pub trait Kernel: Send + Sync + 'static {
    fn footprint(&self) -> Footprint;

    /// Overwrites `window`. It may not rely on what `scratch` holds.
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, scratch: &mut [Block]);
}

/// A [`Kernel`] with its instruction set.
pub trait Step: Send + Sync {
    fn footprint(&self) -> Footprint;

    fn compute(&self, inputs: &Inputs<'_>, window: &mut Window<'_>, scratch: &mut [Block]);
}

impl<S: Simd, K: Kernel> Step for (S, K) {
    fn footprint(&self) -> Footprint {
        self.1.footprint()
    }

    fn compute(&self, inputs: &Inputs<'_>, window: &mut Window<'_>, scratch: &mut [Block]) {
        let (simd, kernel) = self;
        simd.enter(
            #[inline(always)]
            || kernel.compute(*simd, inputs, window, scratch),
        );
    }
}

/// Stores `activation(pixels) + skip` in a row of a window. `pixels` has whole blocks for each pixel, and is spoilt.
#[inline(always)]
fn store_row<S: Simd>(
    simd: S,
    pixels: &mut [Block],
    (row, channels): (&mut [f32], usize),
    activation: Option<Unary>,
    skip: Option<&[f32]>,
) {
    if !channels.is_multiple_of(LANES) {
        // Closing the gaps first keeps the activation from working on empty lanes.
        let (values, blocks) = (bytemuck::cast_slice_mut(pixels), blocks_for(channels));
        for x in 1..row.len() / channels {
            for b in 0..blocks {
                let (from, to) = ((x * blocks + b) * LANES, x * channels + b * LANES);
                let vector = simd.load_at(values, from);
                values[to..][..LANES].copy_from_slice(&simd.block(vector).0);
            }
        }
    }
    let pixels = &pixels[..blocks_for(row.len())];
    // The common epilogues get loops with no branches.
    match (activation, skip) {
        (None, None) => store_values(simd, pixels, row, None, None),
        (Some(Unary::Relu), None) => store_values(simd, pixels, row, Some(Unary::Relu), None),
        (Some(Unary::Relu), Some(skip)) => store_values(simd, pixels, row, Some(Unary::Relu), Some(skip)),
        _ => store_values(simd, pixels, row, activation, skip),
    }
}

#[inline(always)]
fn store_values<S: Simd>(simd: S, values: &[Block], row: &mut [f32], activation: Option<Unary>, skip: Option<&[f32]>) {
    let (whole, rest) = row.as_chunks_mut();
    for (b, (to, block)) in whole.iter_mut().zip(values).enumerate() {
        *to = simd.block(finish(simd, block, activation, skip.map(|skip| &skip[b * LANES..]))).0;
    }
    if let Some(block) = values.get(whole.len()) {
        simd.store_at(rest, 0, finish(simd, block, activation, skip.map(|skip| &skip[whole.len() * LANES..])));
    }
}

#[inline(always)]
fn finish<S: Simd>(simd: S, sums: &Block, activation: Option<Unary>, skip: Option<&[f32]>) -> S::Vector {
    let mut vector = simd.load(sums);
    if let Some(function) = activation {
        vector = map::unary(simd, function, vector);
    }
    if let Some(skip) = skip {
        vector = simd.add(vector, simd.load_at(skip, 0));
    }
    vector
}

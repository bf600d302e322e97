//! One kernel for each op, and what they have in common.

mod conv;
mod deform;
mod edi;
mod eger;
mod implicit;
mod map;
mod mix;
pub mod resample;
mod sparse_conv;

use alloc::{boxed::Box, vec::Vec};

use super::{
    Cpu,
    events::PixelEvents,
    memory::View,
    simd::{Block, LANES, Simd, WithSimd, blocks_for},
    window::Window,
};
use crate::{
    Graph, Node, Parameters, Plan, Result, Shape, Size, Stream,
    ops::{Conv, Op, Source, Unary},
};

/// What a kernel needs from the executor.
#[derive(Clone, Copy)]
pub struct Footprint {
    /// The largest window that it computes at once.
    pub window: Size,
    /// Blocks of scratch space for each thread.
    pub scratch: usize,
    /// The size of its packed parameters.
    pub packed_bytes: usize,
}

impl Footprint {
    /// For kernels with little to do per pixel: whole rows, enough of them to be worth a thread's while.
    fn rows(output: Shape, scratch: usize) -> Self {
        let rows = 16_384_usize.div_ceil(output.width * output.channels);
        Self { window: Size::new(output.width, rows), scratch, packed_bytes: 0 }
    }
}

/// An op, prepared for its shapes and parameters.
trait Kernel: Send + Sync + 'static {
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

/// Everything that a node may read: the arena on both sides of its output, and the events.
pub struct Inputs<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    pub node: &'a Node,
    pub below: &'a [Block],
    pub above: &'a [Block],
    pub streams: &'a [Vec<PixelEvents>],
}

impl<'a> Inputs<'a> {
    /// The sample of input `index` that belongs to `window`.
    fn view(&self, index: usize, window: &Window<'_>) -> View<'a> {
        let tensor = self.node.inputs[index];
        let (place, output) = (self.plan.place(tensor), self.plan.place(self.node.output));
        let blocks = match place.start.checked_sub(output.end) {
            Some(start) => &self.above[start..][..place.len()],
            None => &self.below[place],
        };
        View::new(blocks, self.graph.shape(tensor), window.sample())
    }

    fn last_view(&self, window: &Window<'_>) -> View<'a> {
        self.view(self.node.inputs.len() - 1, window)
    }

    fn events(&self, stream: Stream, window: &Window<'_>) -> &'a PixelEvents {
        &self.streams[stream.index()][window.sample()]
    }
}

/// What a kernel is prepared from.
pub struct Setup<'a> {
    pub cpu: &'a Cpu,
    pub parameters: &'a Parameters,
    pub inputs: Vec<Shape>,
    pub output: Shape,
}

/// Prepares a kernel for each node of a graph.
pub struct Prepare<'a> {
    pub cpu: &'a Cpu,
    pub graph: &'a Graph,
    pub parameters: &'a Parameters,
}

impl WithSimd for Prepare<'_> {
    type Output = Result<Vec<Box<dyn Step>>>;

    fn with<S: Simd>(self, simd: S) -> Self::Output {
        let Self { cpu, graph, parameters } = self;
        let prepare = |node: &Node| -> Result<Box<dyn Step>> {
            let setup =
                &Setup { cpu, parameters, inputs: graph.shapes(&node.inputs), output: graph.shape(node.output) };
            Ok(match &node.op {
                Op::Conv(op @ Conv { source: Source::Eger(eger), .. }) => {
                    Box::new((simd, sparse_conv::SparseConv::new(op, *eger, setup)?))
                }
                Op::Conv(op) => Box::new((simd, conv::DenseConv::new::<S>(op, setup)?)),
                Op::Deform(op) => Box::new((simd, deform::DeformKernel::new::<S>(op, setup)?)),
                Op::Edi(op) => Box::new((simd, edi::EdiKernel(*op))),
                Op::Eger(op) => Box::new((simd, eger::EgerKernel(*op, setup.output))),
                Op::Implicit(op) => Box::new((simd, implicit::ImplicitKernel::new::<S>(op, setup)?)),
                Op::Map(op) => Box::new((simd, map::MapKernel(*op, setup.output))),
                Op::Mix(op) => Box::new((simd, mix::MixKernel(op.clone(), setup.output))),
                Op::Resample(op) => Box::new((simd, resample::ResampleKernel::new(op, setup))),
            })
        };
        graph.nodes().iter().map(prepare).collect()
    }
}

/// Stores `activation(pixels) + skip` as one row of a window. `pixels` has whole blocks for each pixel, and is spoilt.
#[inline(always)]
fn store_row<S: Simd>(
    simd: S,
    pixels: &mut [Block],
    window: &mut Window<'_>,
    y: usize,
    activation: Option<Unary>,
    skip: Option<&[f32]>,
) {
    let (channels, width) = (window.channels(), window.area().columns.len());
    if !channels.is_multiple_of(LANES) {
        // Closing the gaps first keeps the activation from working on empty lanes.
        let (values, blocks) = (bytemuck::cast_slice_mut(pixels), blocks_for(channels));
        for x in 0..width {
            for b in 0..blocks {
                let vector = simd.load_at(values, (x * blocks + b) * LANES);
                simd.store_at(values, x * channels + b * LANES, vector);
            }
        }
    }
    let row = window.row(y);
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
    for (b, block) in values.iter().enumerate() {
        let mut vector = simd.load(block);
        if let Some(function) = activation {
            vector = map::unary(simd, function, vector);
        }
        if let Some(skip) = skip {
            vector = simd.add(vector, simd.load_at(skip, b * LANES));
        }
        simd.store_at(row, b * LANES, vector);
    }
}

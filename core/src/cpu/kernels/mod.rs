//! One kernel for each op, and what they have in common.

mod conv;
mod deform;
mod edi;
mod eger;
mod implicit;
mod map;
mod mix;
pub mod resample;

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
    ops::{Conv, Op, Source},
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
                    Box::new((simd, conv::SparseConv::new(op, *eger, setup)?))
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

/// Stores one row of a window from `pixels`, which has whole blocks for each pixel.
#[inline(always)]
fn store_row<S: Simd>(simd: S, pixels: &[Block], window: &mut Window<'_>, y: usize) {
    let (channels, width) = (window.channels(), window.area().columns.len());
    let (row, blocks) = (window.row(y), blocks_for(channels));
    if channels == blocks * LANES {
        for (to, from) in row.as_chunks_mut().0.iter_mut().zip(pixels) {
            *to = from.0;
        }
    } else {
        for (x, pixel) in pixels.chunks_exact(blocks).take(width).enumerate() {
            for (b, block) in pixel.iter().enumerate() {
                simd.store_at(row, x * channels + b * LANES, simd.load(block));
            }
        }
    }
}

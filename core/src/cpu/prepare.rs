//! Chooses each node's kernel, and packs its filters.

use alloc::{boxed::Box, format, vec::Vec};

use super::{
    Algorithm, Cpu,
    jobs::{self, Job},
    kernels::{self, Step},
    simd::{Block, Simd, WithSimd},
    threads::spread,
};
use crate::{
    Error, Graph, Node, Parameters, Plan, Result, Shape,
    ops::{Conv, ConvGradient, Filter, FilterValues, Op, Source},
};

/// A prepared node.
pub enum Work {
    Windows(Box<dyn Step>),
    Tasks(Box<dyn Job>),
}

impl Work {
    /// In blocks.
    pub fn scratch(&self, threads: usize) -> usize {
        match self {
            Self::Windows(step) => threads * step.footprint().scratch,
            Self::Tasks(job) => job.division().scratch_of_all(),
        }
    }

    pub fn packed_bytes(&self) -> usize {
        if let Self::Windows(step) = self { step.footprint().packed_bytes } else { 0 }
    }
}

/// Where filters that are being learned have their numbers.
#[derive(Clone, Copy)]
pub enum Homes<'a> {
    /// Before there is an arena, when only sizes matter.
    Zeros(&'a [f32]),
    Arena(&'a Plan, &'a [Block]),
}

/// What a kernel is prepared from.
pub struct Setup<'a> {
    pub cpu: &'a Cpu,
    pub inputs: Vec<Shape>,
    pub output: Shape,
    pub op: &'a Op,
    parameters: &'a Parameters,
    homes: Homes<'a>,
}

impl<'a> Setup<'a> {
    pub fn values(&self, filter: &Filter) -> Result<FilterValues<'a>> {
        Ok(match (filter.home(), self.homes) {
            (None, _) => filter.values(self.parameters)?,
            (Some(_), Homes::Zeros(zeros)) => filter.values_in(zeros),
            (Some((state, place)), Homes::Arena(plan, arena)) => {
                filter.values_in(&bytemuck::cast_slice(&arena[plan.place(state)])[place])
            }
        })
    }
}

/// Prepares the `chosen` nodes that have no `work` yet, on all threads, and gives their indices.
pub fn prepare_all(
    cpu: &Cpu,
    graph: &Graph,
    chosen: impl Fn(&Node) -> bool,
    parameters: &Parameters,
    homes: Homes<'_>,
    work: &mut [Option<Work>],
) -> Result<Vec<usize>> {
    let waiting = (0..work.len()).filter(|&index| chosen(&graph.nodes()[index]) && work[index].is_none());
    let mut prepared = Vec::from_iter(waiting.map(|index| (index, None)));
    spread(&*cpu.threads, &mut prepared, &|(index, slot)| {
        *slot = Some(prepare(cpu, graph, &graph.nodes()[*index], parameters, homes))
    });
    prepared.into_iter().map(|(index, slot)| slot.transpose().map(|slot| work[index] = slot).map(|()| index)).collect()
}

pub fn prepare(cpu: &Cpu, graph: &Graph, node: &Node, parameters: &Parameters, homes: Homes<'_>) -> Result<Work> {
    let setup = Setup {
        cpu,
        inputs: graph.shapes(&node.inputs),
        output: graph.shape(node.output),
        op: &node.op,
        parameters,
        homes,
    };
    let Cpu { instruction_set, precision, .. } = cpu;
    let lacking = || Error::Unsupported(format!("{instruction_set:?} in {precision:?}"));
    instruction_set.dispatch(*precision, &setup).ok_or_else(lacking)?
}

impl WithSimd for &Setup<'_> {
    type Output = Result<Work>;

    fn with<S: Simd>(self, simd: S) -> Result<Work> {
        // Kernels with no product in bf16 are compiled once for both precisions.
        macro_rules! work {
            ($kind:ident, $kernel:expr) => {
                work!($kind, simd.single(), $kernel)
            };
            ($kind:ident, $simd:expr, $kernel:expr) => {
                Work::$kind(Box::new(($simd, $kernel)))
            };
        }
        Ok(match self.op {
            Op::Adam(op) => work!(Tasks, jobs::adam::AdamJob(*op, self.output.elements())),
            Op::Conv(op @ Conv { source: Source::Eger(eger), .. }) => {
                work!(Windows, kernels::sparse_conv::SparseConv::new(op, *eger, self)?)
            }
            Op::Conv(op) => work!(Windows, simd, kernels::conv::DenseConv::new::<S>(op, self)?),
            Op::ConvGradient(op @ ConvGradient { events: Some(eger), .. }) => {
                work!(Tasks, jobs::sparse_conv_gradient::SparseConvGradient::new(op, *eger, self))
            }
            Op::ConvGradient(op) => match Algorithm::tile_for::<S::Single>(&op.filter, self.inputs[0].size(), self) {
                1 => work!(Tasks, simd, jobs::conv_gradient::DenseConvGradient::new(op, self)),
                tile => work!(Tasks, jobs::winograd_gradient::WinogradGradient::new(&op.filter, tile, self)),
            },
            Op::Deform(op) => work!(Windows, simd, kernels::deform::DeformKernel::new::<S>(op, self)?),
            Op::DeformGradient(op) => work!(Tasks, simd, jobs::deform_gradient::DeformGradientJob::new::<S>(op, self)?),
            Op::Edi(op) => work!(Windows, kernels::edi::EdiKernel(*op)),
            Op::Eger(op) => work!(Windows, kernels::eger::EgerKernel(*op, self.output)),
            Op::Excerpt(op) => work!(Tasks, jobs::excerpt::ExcerptJob::new(*op, self)),
            Op::Implicit(op) => work!(Windows, simd, kernels::implicit::ImplicitKernel::new::<S>(op, self)?),
            Op::ImplicitGradient(op) => {
                work!(Tasks, simd, jobs::implicit_gradient::ImplicitGradientJob::new::<S>(&op.0, self)?)
            }
            Op::Map(op) => {
                work!(Windows, kernels::map::MapKernel(*op, self.output, self.inputs.last() != Some(&self.output)))
            }
            Op::Mix(op) => work!(Windows, kernels::mix::MixKernel(op.clone(), self.output)),
            Op::Reduce(op) => work!(Tasks, jobs::reduce::ReduceJob(*op, self.inputs[0].elements())),
            Op::Resample(op) => work!(Windows, kernels::resample::ResampleKernel::new(op, self)),
        })
    }
}

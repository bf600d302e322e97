//! For each op: its choice of kernel, its constants and its launches.

mod adam;
mod conv;
mod conv_gradient;
mod convolve;
mod deform;
mod deform_gradient;
mod edi;
mod eger;
mod excerpt;
mod implicit;
mod implicit_gradient;
mod map;
mod mix;
mod outer;
mod reduce;
mod resample;
mod scatter;

use convolve::Tiling;
use evsharp_core::{
    Error, Node, Parameters, Result, Shape,
    ops::{Deform, Filter, ImplicitGradient, Op},
};

use crate::{
    Cuda, Precision, Variant,
    driver::Launch,
    homes::Homes,
    layout::{Layout, doubles, planes},
    memory::{Blueprint, Memory},
    variants::{ConvVariant, Kind},
};

/// Gives a node's launches, once addresses are known. They change when the room for events grows.
pub type Step = Box<dyn Fn(&Memory) -> Vec<Launch> + Send>;

impl Cuda {
    /// Whether a variant is built for this GPU and precision, if its op is.
    pub fn has(&self, variant: Variant) -> bool {
        !variant.is_staged() || self.precision != Precision::F32 && self.device.gpu().capability >= 80
    }

    /// Whether a variant can compute an op on this GPU.
    pub fn computes(&self, variant: Variant, op: &Op) -> bool {
        let convolves = |variant: ConvVariant, filter: &Filter, more_bytes: usize| {
            filter.side().is_multiple_of(variant.taps)
                && Tiling::new(variant, self.precision, filter).shared_bytes() + more_bytes
                    <= self.device.gpu().shared_bytes
        };
        match (variant.0, op) {
            (Kind::Conv(variant), Op::Conv(conv)) => {
                convolves(variant, &conv.filter, 0) && (variant.taps == 3 || !doubles(conv))
            }
            (Kind::Deform(variant), Op::Deform(Deform { filter, field: Some(field) })) => {
                let suits = match variant.staged {
                    true => {
                        self.has(variant.into()) && planes(filter.inputs()) == 1 && filter.side() == variant.window.taps
                    }
                    false => variant.is_general() || filter.taps() <= 4 * variant.slots,
                };
                !variant.loads_field() && suits && convolves(variant.field(), field, variant.staged_bytes())
            }
            (Kind::Deform(variant), Op::Deform(_)) => variant.loads_field(),
            (Kind::Implicit(variant), Op::Implicit(implicit)) => planes(implicit.geometry.outputs()) <= variant.planes,
            (Kind::ConvGradient(variant), Op::ConvGradient(op)) => self.learns() && variant.suits(&op.filter),
            (Kind::DeformGradient(_), Op::DeformGradient(_)) => self.learns(),
            (Kind::ImplicitGradient(variant), Op::ImplicitGradient(ImplicitGradient(implicit))) => {
                self.learns() && planes(implicit.geometry.outputs()) <= variant.planes
            }
            _ => false,
        }
    }

    /// The forced variant if it is among them, or else the one that should take the fewest clocks.
    fn best<V: Copy + Into<Variant>>(
        &self,
        variants: impl Iterator<Item = V>,
        clocks: impl Fn(V) -> usize,
    ) -> Option<V> {
        variants.min_by_key(|&variant| (self.variant != Some(variant.into()), clocks(variant)))
    }
}

/// What a node is prepared from.
pub struct Setup<'a> {
    pub cuda: &'a Cuda,
    pub layout: &'a Layout,
    pub parameters: &'a Parameters,
    pub node: &'a Node,
    pub blueprint: &'a mut Blueprint,
    pub homes: &'a mut Homes,
}

impl Setup<'_> {
    pub fn prepare(self) -> Result<Step> {
        match &self.node.op {
            Op::Adam(op) => Ok(adam::prepare(*op, &self)),
            Op::Conv(op) => conv::prepare(op, self),
            Op::ConvGradient(op) => conv_gradient::prepare(op, &self),
            Op::Deform(op) => deform::prepare(op, self),
            Op::DeformGradient(op) => deform_gradient::prepare(op, self),
            Op::Edi(op) => Ok(edi::prepare(*op, &self)),
            Op::Eger(op) => Ok(eger::prepare(*op, &self)),
            Op::Excerpt(op) => Ok(excerpt::prepare(*op, &self)),
            Op::Implicit(op) => implicit::prepare(op, self),
            Op::ImplicitGradient(ImplicitGradient(op)) => implicit_gradient::prepare(op, self),
            Op::Map(op) => Ok(map::prepare(*op, &self)),
            Op::Mix(op) => Ok(mix::prepare(op, &self)),
            Op::Reduce(op) => Ok(reduce::prepare(*op, self)),
            Op::Resample(op) => Ok(resample::prepare(op, self)),
        }
    }

    fn input(&self, index: usize) -> Shape {
        self.layout.graph.shape(self.node.inputs[index])
    }

    fn output(&self) -> Shape {
        self.layout.graph.shape(self.node.output)
    }

    /// The best variant that suits the node.
    fn choose<V: Copy + Into<Variant>>(&self, variants: &[V], clocks: impl Fn(V) -> usize) -> Result<V> {
        let suitable = variants.iter().copied().filter(|&variant| self.cuda.computes(variant.into(), &self.node.op));
        self.cuda.best(suitable, clocks).ok_or_else(|| {
            let layers = self.node.op.filters().into_iter().map(|filter| format!("{:?}", filter.tensors()[0].1));
            let (op, gpu) = (self.node.op.name(), &self.cuda.device.gpu().name);
            Error::Unsupported(format!("{op} with weights of shape {} on {gpu}", Vec::from_iter(layers).join(", ")))
        })
    }
}

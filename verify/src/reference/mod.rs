//! Each op's definition as naive loops in f64, sharing no indexing with the kernels.
//!
//! Every value is a [`Ball`], whose error bound is derived from the sums of absolute products that led to it. A fused
//! op is the composition of its parts.

mod adam;
mod ball;
mod conv;
mod conv_gradient;
mod deform;
mod deform_gradient;
mod edi;
mod eger;
mod excerpt;
mod implicit;
mod implicit_gradient;
mod layer;
mod map;
mod mix;
mod reduce;
mod resample;
mod rounding;
mod sums;

use std::collections::BTreeMap;

pub use ball::Ball;
use evsharp_core::{
    Node, Role, Shape, Stream, Tensor,
    ops::{Binary, Conv, Filter, Map, Op, Source},
};
use layer::Layer;
pub use rounding::Rounding;
use sums::Sums;

use crate::Case;

/// A tensor of balls.
#[derive(Clone, Debug)]
pub struct Array {
    /// Its shape.
    pub shape: Shape,
    /// Its values, in NHWC order.
    pub values: Vec<Ball>,
}

impl Array {
    fn from_fn(shape: Shape, value: impl FnMut([usize; 4]) -> Ball) -> Self {
        Self { shape, values: indices(shape).map(value).collect() }
    }

    fn map(&self, function: impl Fn(Ball) -> Ball) -> Self {
        Self { shape: self.shape, values: self.values.iter().copied().map(function).collect() }
    }

    /// One pixel's channels; none outside the image.
    fn pixel(&self, sample: usize, y: i64, x: i64) -> &[Ball] {
        let Shape { height, width, channels, .. } = self.shape;
        if !(0..height as i64).contains(&y) || !(0..width as i64).contains(&x) {
            return &[];
        }
        &self.values[((sample * height + y as usize) * width + x as usize) * channels..][..channels]
    }

    fn at(&self, [sample, y, x, channel]: [usize; 4]) -> Ball {
        self.pixel(sample, y as i64, x as i64)[channel]
    }
}

/// Every sample, row, column and channel of a shape, in order.
pub fn indices(shape: Shape) -> impl Iterator<Item = [usize; 4]> {
    let Shape { height, width, channels, .. } = shape;
    (0..shape.elements()).map(move |at| {
        [at / channels / width / height, at / channels / width % height, at / channels % width, at % channels]
    })
}

/// The outputs of a case.
///
/// # Panics
/// If the case lacks a parameter, an input or an exposure.
pub fn evaluate(case: &Case, rounding: Rounding) -> Vec<Array> {
    let exact = |values: &[f32]| values.iter().copied().map(Ball::exact).collect();
    let mut arrays: BTreeMap<_, _> = case
        .inputs
        .iter()
        .map(|(&tensor, values)| (tensor, Array { shape: case.graph.shape(tensor), values: exact(values) }))
        .collect();
    let mut stages = case.schedule();
    // A second run differs only through state.
    if !case.graph.tensors().any(|tensor| case.graph.role(tensor) == Role::State) {
        stages.dedup();
    }
    for node in stages.iter().flat_map(|&stage| case.graph.nodes().iter().filter(move |node| node.stage == stage)) {
        for (tensor, output) in node.outputs().zip(Context { case, rounding, arrays: &arrays }.run(node)) {
            assert_eq!(output.shape, case.graph.shape(tensor));
            arrays.insert(tensor, output);
        }
    }
    case.outputs().map(|tensor| arrays[&tensor].clone()).collect()
}

#[derive(Clone, Copy)]
struct Context<'a> {
    case: &'a Case,
    rounding: Rounding,
    arrays: &'a BTreeMap<Tensor, Array>,
}

impl<'a> Context<'a> {
    fn layer(self, filter: &Filter) -> Layer {
        let Some((state, place)) = filter.home() else {
            return Layer::new(
                filter,
                filter.values(&self.case.parameters).expect("the case has its parameters"),
                self.rounding,
            );
        };
        let matrix: Vec<_> = self.arrays[&state].values[place].iter().map(|ball| ball.value as f32).collect();
        Layer::new(filter, filter.values_in(&matrix), self.rounding)
    }

    /// The features that a learned layer multiplies.
    fn operand(self, features: &Array) -> Array {
        features.map(|ball| self.rounding.stored(ball))
    }

    /// Features that are read for anything else.
    fn features(self, features: &Array) -> Array {
        self.with(self.rounding.of_tensors()).operand(features)
    }

    fn with(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// A tensor that a back end may keep at its own precision or in f32.
    fn maybe_stored(self, tensor: &Array) -> Array {
        tensor.map(|ball| self.rounding.of_tensors().maybe_stored(ball))
    }

    fn exposures(self, stream: Stream) -> &'a [crate::Exposure] {
        &self.case.exposures[stream.index()]
    }

    fn run(self, node: &Node) -> Vec<Array> {
        let inputs: Vec<_> = node.inputs.iter().map(|input| &self.arrays[input]).collect();
        let (stored, three) = (|index: usize| self.maybe_stored(inputs[index]), || [inputs[0], inputs[1], inputs[2]]);
        let result = match &node.op {
            Op::Adam(op) => {
                let states =
                    [node.output, node.more_outputs[0], node.more_outputs[1]].map(|state| &self.arrays[&state]);
                return adam::adam(*op, three(), states);
            }
            Op::ConvGradient(op) => {
                let source = op.events.map_or_else(|| inputs[0].clone(), |op| eger::eger(self, op));
                let context = if op.events.is_some() { self.with(self.rounding.of_tensors()) } else { self };
                return vec![conv_gradient::conv_gradient(context, &op.filter, &source, inputs[inputs.len() - 1])];
            }
            Op::DeformGradient(op) => return deform_gradient::deform_gradient(self, &op.filter, three()),
            Op::ImplicitGradient(op) => return implicit_gradient::implicit_gradient(self, &op.0, three()),
            Op::Reduce(op) => return vec![reduce::reduce(*op, inputs[0])],
            Op::Excerpt(op) => excerpt::excerpt(*op, &inputs),
            Op::Conv(Conv { filter, source, activation, skip }) => {
                let mut result = match source {
                    Source::Tensor => conv::conv(self, filter, inputs[0]),
                    Source::Resampled(op) => conv::conv(self, filter, &resample::resample(op, &stored(0))),
                    Source::Eger(op) => conv::sparse_conv(self, filter, &eger::eger(self, *op)),
                };
                if let Some(function) = activation {
                    result = map::map(Map::Unary(*function), &[&result]);
                }
                if *skip {
                    map::map(Map::Binary(Binary::Add), &[&result, &self.features(inputs[inputs.len() - 1])])
                } else {
                    result
                }
            }
            Op::Deform(op) => match &op.field {
                Some(field) => deform::deform(self, &op.filter, inputs[0], &conv::conv(self, field, inputs[0])),
                None => deform::deform(self, &op.filter, inputs[0], inputs[1]),
            },
            Op::Edi(op) => return vec![edi::edi(self, *op, inputs[0])],
            Op::Eger(op) => eger::eger(self, *op),
            Op::Implicit(op) => implicit::implicit(self, op, inputs[0], inputs[1]),
            Op::Map(op) => map::map(*op, &[&stored(0), &stored(inputs.len() - 1)]),
            Op::Mix(op) => mix::mix(op, &stored(0)),
            Op::Resample(op) => resample::resample(op, &stored(0)),
        };
        vec![self.maybe_stored(&result)]
    }
}

/// The offsets from the centre of a square with `reach` pixels on each side, row by row.
fn square(reach: usize) -> impl Iterator<Item = (i64, i64)> {
    let offsets = -(reach as i64)..=reach as i64;
    offsets.clone().flat_map(move |dy| offsets.clone().map(move |dx| (dy, dx)))
}

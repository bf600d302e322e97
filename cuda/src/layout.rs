//! Rewrites a graph into nodes that are one kernel each, and chooses each tensor's layout.
//!
//! A tensor is *planar*, at the back end's precision, if only learned layers come to read it. All else is *plain* f32:
//! whatever the caller touches, offsets, the output head and EDI. `kernels/view.cuh` defines the two.

use evsharp_core::{
    Error, Graph, Node, Result, Role, Tensor,
    ops::{Conv, Op, Source, Unary},
};

use crate::{Precision, interface::PLANE_CHANNELS};

const COPY: Unary = Unary::Clamp(f32::NEG_INFINITY, f32::INFINITY);

/// The most blocks along a grid's second and third axes, which hold planes and samples.
const GRID_LIMIT: usize = u16::MAX as usize;

pub struct Layout {
    /// The tensors of the original keep their handles.
    pub graph: Graph,
    pub precision: Precision,
    planar: Vec<bool>,
}

impl Layout {
    pub fn new(graph: &Graph, precision: Precision, all_planar: bool) -> Result<Self> {
        let mut graph = graph.clone();
        split_sources(&mut graph)?;
        let mut shapes = graph.tensors().map(|tensor| graph.shape(tensor));
        if let Some(shape) = shapes.find(|shape| shape.batch.max(planes(shape.channels)) > GRID_LIMIT) {
            return Err(Error::Unsupported(format!("a tensor of shape {shape} on a GPU")));
        }
        let mut layout = Self { planar: choose(&graph, all_planar), graph, precision };
        for index in (0..layout.graph.nodes().len()).rev() {
            layout.convert_around(index, all_planar)?;
        }
        Ok(layout)
    }

    pub fn is_planar(&self, tensor: Tensor) -> bool {
        self.planar[tensor.index()]
    }

    /// The bytes of each sample.
    pub fn sample_bytes(&self, tensor: Tensor) -> usize {
        let shape = self.graph.shape(tensor);
        let planar = planes(shape.channels) * PLANE_CHANNELS * self.precision.bytes();
        shape.size().area() * if self.is_planar(tensor) { planar } else { shape.channels * size_of::<f32>() }
    }

    /// Copies where node `index` cannot take the layouts of its tensors.
    fn convert_around(&mut self, mut index: usize, all_planar: bool) -> Result<()> {
        let Node { op, mut inputs, output, .. } = self.graph.nodes()[index].clone();
        for (position, input) in inputs.iter_mut().enumerate() {
            if reads_only_planar(&op, position, all_planar) && !self.is_planar(*input) {
                *input = self.insert_planar(index, COPY.into(), &[*input])?;
                index += 1;
            }
        }
        if writes_only_planar(&op, all_planar) && !self.is_planar(output) {
            let result = self.insert_planar(index, op, &inputs)?;
            return self.graph.replace(index + 1, COPY, &[result]);
        }
        self.graph.replace(index, op, &inputs)
    }

    fn insert_planar(&mut self, index: usize, op: Op, inputs: &[Tensor]) -> Result<Tensor> {
        self.planar.push(true);
        self.graph.insert(index, op, inputs)
    }
}

pub fn planes(channels: usize) -> usize {
    channels.div_ceil(PLANE_CHANNELS)
}

/// A conv copies its patches asynchronously, which takes a tensor that exists.
fn split_sources(graph: &mut Graph) -> Result<()> {
    for index in (0..graph.nodes().len()).rev() {
        let Node { op: Op::Conv(conv), inputs, .. } = graph.nodes()[index].clone() else { continue };
        let source: Op = match &conv.source {
            Source::Tensor => continue,
            Source::Resampled(resample) => resample.clone().into(),
            Source::Eger(eger) => (*eger).into(),
        };
        let (inputs, skip) = inputs.split_at(inputs.len() - usize::from(conv.skip));
        let source = graph.insert(index, source, inputs)?;
        graph.replace(index + 1, Conv { source: Source::Tensor, ..conv }, &[&[source], skip].concat())?;
    }
    Ok(())
}

/// Backwards, since a resampling or a map wants its inputs in the layout of its output.
fn choose(graph: &Graph, all_planar: bool) -> Vec<bool> {
    let mut planar: Vec<_> = graph.tensors().map(|tensor| graph.role(tensor) == Role::Internal).collect();
    for Node { op, inputs, output, .. } in graph.nodes().iter().rev() {
        planar[output.index()] &= !matches!(op, Op::Edi(_));
        let follows_output = matches!(op, Op::Map(_) | Op::Resample(_)) && planar[output.index()];
        for (position, input) in inputs.iter().enumerate() {
            planar[input.index()] &= follows_output || reads_only_planar(op, position, all_planar);
        }
    }
    planar
}

fn reads_only_planar(op: &Op, position: usize, all_planar: bool) -> bool {
    match op {
        Op::Conv(_) | Op::Implicit(_) => true,
        Op::Deform(_) => position == 0,
        Op::Map(_) | Op::Mix(_) | Op::Resample(_) => all_planar,
        _ => false,
    }
}

fn writes_only_planar(op: &Op, all_planar: bool) -> bool {
    match op {
        Op::Deform(_) | Op::Eger(_) | Op::Implicit(_) => true,
        Op::Conv(_) | Op::Map(_) | Op::Mix(_) | Op::Resample(_) => all_planar,
        _ => false,
    }
}

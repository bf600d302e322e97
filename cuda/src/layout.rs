//! Rewrites a graph into nodes that the kernels can take, and chooses each tensor's layout.
//!
//! A tensor is *planar*, at the back end's precision, if only learned layers come to read it. All else is *plain* f32:
//! whatever the caller touches, offsets, the output head, losses, filters' gradients and EDI.
//! `kernels/view.cuh` defines the two.

use evsharp_core::{
    Error, Graph, Node, Result, Role, Shape, Tensor,
    ops::{Conv, ConvGradient, Op, Resample, Source, Taps, Unary},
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
        let mut layout = Self { planar: choose(&graph, all_planar), graph, precision };
        for index in (0..layout.graph.nodes().len()).rev() {
            layout.convert_around(index, all_planar)?;
        }
        layout.graph.nodes().iter().try_for_each(|node| layout.check_grid(node))?;
        Ok(layout)
    }

    fn check_grid(&self, node: &Node) -> Result<()> {
        if self.is_flat(node) || matches!(node.op, Op::Adam(_) | Op::Excerpt(_) | Op::Reduce(_)) {
            return Ok(());
        }
        let mut shapes = node.inputs.iter().copied().chain(node.outputs()).map(|tensor| self.graph.shape(tensor));
        let too_large = shapes.find(|shape| shape.batch.max(planes(shape.channels)) > GRID_LIMIT);
        too_large.map_or(Ok(()), |shape| Err(Error::Unsupported(format!("a tensor of shape {shape} on a GPU"))))
    }

    /// Whether a node maps plain tensors of one pixel, such as the gradient of all parameters.
    pub fn is_flat(&self, node: &Node) -> bool {
        let count = self.graph.shape(node.output).channels;
        let is_flat = |tensor| !self.is_planar(tensor) && self.graph.shape(tensor) == Shape::flat(count);
        matches!(node.op, Op::Map(_))
            && u32::try_from(count).is_ok()
            && node.inputs.iter().copied().chain([node.output]).all(is_flat)
    }

    pub fn is_planar(&self, tensor: Tensor) -> bool {
        self.planar[tensor.index()]
    }

    /// The bytes of each sample.
    pub fn sample_bytes(&self, tensor: Tensor) -> usize {
        let shape = Shape { batch: 1, ..self.graph.shape(tensor) };
        if self.is_planar(tensor) { planar_bytes(shape, self.precision) } else { shape.elements() * size_of::<f32>() }
    }

    /// Copies where node `index` cannot take the layouts of its tensors.
    fn convert_around(&mut self, mut index: usize, all_planar: bool) -> Result<()> {
        let node = self.graph.nodes()[index].clone();
        let wants = Wants::of(&self.graph, &node, all_planar);
        let Node { op, mut inputs, output, .. } = node;
        // Unlike a map, a copy of bytes cannot change their layout.
        let copies_planar = matches!(op, Op::Excerpt(_)) && self.is_planar(output);
        for (position, input) in inputs.iter_mut().enumerate() {
            if (copies_planar || wants.input(position) == Want::Planar) && !self.is_planar(*input) {
                *input = self.insert_planar(index, COPY.into(), &[*input])?;
                index += 1;
            }
        }
        if wants.output(0) == Want::Planar && !self.is_planar(output) {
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

pub fn planar_bytes(shape: Shape, precision: Precision) -> usize {
    shape.with_channels(planes(shape.channels) * PLANE_CHANNELS).elements() * precision.bytes()
}

/// Whether a conv's source is the one that `kernels/doubling.cuh` computes.
pub fn doubles(conv: &Conv) -> bool {
    let Source::Resampled(Resample { rows, columns }) = &conv.source else { return false };
    conv.filter.side() == 3
        && [rows, columns].iter().all(|&taps| *taps == Taps::cubic(taps.inputs(), taps.outputs(), 0.5))
}

/// Other than that, a conv and its gradient copy their patches asynchronously, which takes a tensor that exists.
fn split_sources(graph: &mut Graph) -> Result<()> {
    let mut index = 0;
    while let Some(Node { op, inputs, stage, .. }) = graph.nodes().get(index).cloned() {
        let (source, rest, taken): (Op, Op, _) = match op {
            Op::Conv(ref conv @ Conv { source: Source::Resampled(ref resample), .. }) if !doubles(conv) => {
                (resample.clone().into(), of_tensor(op), 1)
            }
            Op::Conv(Conv { source: Source::Eger(eger), .. })
            | Op::ConvGradient(ConvGradient { events: Some(eger), .. }) => (eger.into(), of_tensor(op), 0),
            _ => {
                index += 1;
                continue;
            }
        };
        // A stage's events stay the same, so the backward pass can read the forward pass's EGER.
        let is_same = |node: &&Node| {
            taken == 0 && node.op == source && node.stage == stage && graph.role(node.output) == Role::Internal
        };
        let source = match graph.nodes()[..index].iter().find(is_same) {
            Some(earlier) => earlier.output,
            None => {
                index += 1;
                graph.insert(index - 1, source, &inputs[..taken])?
            }
        };
        graph.replace(index, rest, &[&[source], &inputs[taken..]].concat())?;
    }
    Ok(())
}

fn of_tensor(op: Op) -> Op {
    match op {
        Op::Conv(conv) => Conv { source: Source::Tensor, ..conv }.into(),
        Op::ConvGradient(gradient) => ConvGradient { events: None, ..gradient }.into(),
        other => other,
    }
}

/// Backwards, since some nodes want their inputs in the layout of their output.
fn choose(graph: &Graph, all_planar: bool) -> Vec<bool> {
    let mut planar: Vec<_> = graph.tensors().map(|tensor| graph.role(tensor) == Role::Internal).collect();
    for node in graph.nodes().iter().rev() {
        let wants = Wants::of(graph, node, all_planar);
        for (position, output) in node.outputs().enumerate() {
            planar[output.index()] &= wants.output(position) != Want::Plain;
        }
        for (position, input) in node.inputs.iter().enumerate() {
            planar[input.index()] &= match wants.input(position) {
                Want::Either => planar[node.output.index()],
                want => want == Want::Planar,
            };
        }
    }
    planar
}

#[derive(Clone, Copy, PartialEq)]
enum Want {
    Plain,
    Planar,
    /// An input then follows the node's output.
    Either,
}

/// The layouts that a node needs of its inputs and outputs. The last of each serves for all that follow.
struct Wants(&'static [Want], &'static [Want]);

impl Wants {
    fn of(graph: &Graph, node: &Node, all_planar: bool) -> Self {
        use Want::{Either, Plain, Planar};
        let shape = graph.shape(node.output);
        // Images, the head and their gradients have so few channels that they take less room in f32.
        let has_features = shape.channels > 4;
        let moves_samples = |start: isize| {
            let is_alike = |other: &Shape| Shape { batch: shape.batch, ..*other } == shape;
            graph.shapes(&node.inputs).iter().all(is_alike)
                && start.unsigned_abs().is_multiple_of(shape.elements() / shape.batch)
        };
        match &node.op {
            Op::Excerpt(excerpt) if !moves_samples(excerpt.start) => Self(&[Plain], &[Plain]),
            Op::Conv(_) | Op::Excerpt(_) | Op::Map(_) | Op::Mix(_) | Op::Resample(_) if all_planar => {
                Self(&[Planar], &[Planar])
            }
            Op::Excerpt(_) | Op::Map(_) | Op::Resample(_) if has_features => Self(&[Either], &[Either]),
            Op::Map(_) | Op::Mix(_) | Op::Resample(_) => Self(&[Plain], &[Either]),
            Op::Adam(_) | Op::Edi(_) | Op::Excerpt(_) | Op::Reduce(_) => Self(&[Plain], &[Plain]),
            Op::Conv(_) => Self(&[Planar], &[Either]),
            Op::ConvGradient(_) => Self(&[Planar], &[Plain]),
            Op::Deform(_) => Self(&[Planar, Plain], &[Planar]),
            Op::DeformGradient(_) => Self(&[Planar, Plain, Planar], &[Either, Either, Plain]),
            Op::Eger(_) | Op::Implicit(_) => Self(&[Planar], &[Planar]),
            Op::ImplicitGradient(_) => Self(&[Planar], &[Either, Either, Plain]),
        }
    }

    fn input(&self, position: usize) -> Want {
        self.0[position.min(self.0.len() - 1)]
    }

    fn output(&self, position: usize) -> Want {
        self.1[position.min(self.1.len() - 1)]
    }
}

//! The static graph that models build and back ends run.

use alloc::{format, vec::Vec};

use crate::{
    Error, Result, Shape, Size,
    ops::{Filter, Op},
};

/// A tensor of one [`Graph`]. It stays valid through the passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tensor(usize);

impl Tensor {
    /// The tensor's position among its graph's.
    pub const fn index(self) -> usize {
        self.0
    }
}

/// An input of raw events: for each sample, the events of one exposure and a target within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    index: usize,
    shape: Shape,
}

impl Stream {
    /// The stream's position among its graph's.
    pub const fn index(self) -> usize {
        self.index
    }

    /// The shape of a tensor with one value for each sample and sensor pixel.
    pub const fn shape(self) -> Shape {
        self.shape
    }
}

/// A part of a graph that runs on its own, any number of times. What later stages read of it persists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stage {
    whole: usize,
    /// 0, unless [`Graph::take_apart`] has made it.
    part: usize,
}

impl Stage {
    /// The stage that a new graph starts with.
    pub const FIRST: Self = Self { whole: 0, part: 0 };

    /// The stage that this is a [part](Graph::take_apart) of, or else itself.
    pub const fn whole(self) -> Self {
        Self { part: 0, ..self }
    }
}

/// Who, besides the graph's nodes, touches a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The caller writes it.
    Input,
    /// Nobody. Passes may remove it.
    Internal,
    /// The caller reads it.
    Output,
    /// The caller reads and writes it, and so do nodes. It carries values from one run to the next.
    State,
}

/// One application of an op.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// The operands, in the order that the op documents.
    pub inputs: Vec<Tensor>,
    /// The result, which the op overwrites.
    pub output: Tensor,
    /// The results after the first, for the few ops that have several.
    pub more_outputs: Vec<Tensor>,
    /// When it runs.
    pub stage: Stage,
}

impl Node {
    /// All its results.
    pub fn outputs(&self) -> impl Iterator<Item = Tensor> + Clone {
        core::iter::once(self.output).chain(self.more_outputs.iter().copied())
    }
}

/// Nodes in an order in which they can run, with every shape checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    tensors: Vec<(Shape, Role)>,
    streams: Vec<Stream>,
    pub(crate) nodes: Vec<Node>,
    stage: Stage,
}

impl Graph {
    /// The longest side of a tensor. Pixel coordinates, and the number of pixels, then fit in 16 and 32 bits.
    pub const MAX_SIDE: usize = u16::MAX as usize;

    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tensor that the caller writes.
    pub fn input(&mut self, shape: Shape) -> Result<Tensor> {
        self.add_tensor(shape, Role::Input)
    }

    /// Adds a tensor that nodes may overwrite, such as a recurrent network's memory. The caller gives it its first values.
    pub fn state(&mut self, shape: Shape) -> Result<Tensor> {
        self.add_tensor(shape, Role::State)
    }

    /// Adds an input of raw events.
    pub fn stream(&mut self, batch: usize, sensor: Size) -> Result<Stream> {
        let stream = Stream { index: self.streams.len(), shape: check_extent(Shape::new(batch, sensor, 1))? };
        self.streams.push(stream);
        Ok(stream)
    }

    /// Adds a node to the current stage and gives its result, or the first of several.
    pub fn apply(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        Ok(self.apply_all(op, inputs)?[0])
    }

    /// The same, and gives all its results.
    pub fn apply_all(&mut self, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (op, shapes) = (op.into(), self.shapes(inputs));
        if op.updates() {
            return Err(Error::Operands { op: op.name(), needs: "states to update".into(), shapes });
        }
        let outputs = op.output_shapes(&shapes)?.into_iter().map(|shape| self.add_tensor(shape, Role::Internal));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        self.push(op, inputs, &outputs);
        Ok(outputs)
    }

    /// Adds a node that overwrites `state`, which may not be one of its own inputs. Later nodes see the new values.
    pub fn assign(&mut self, state: Tensor, op: impl Into<Op>, inputs: &[Tensor]) -> Result<()> {
        self.assign_all(&[state], op, inputs)
    }

    /// The same for an op with several results.
    pub fn assign_all(&mut self, states: &[Tensor], op: impl Into<Op>, inputs: &[Tensor]) -> Result<()> {
        let (op, shapes) = (op.into(), self.shapes(inputs));
        let outputs = op.output_shapes(&shapes)?;
        let is_free = |(index, state): (usize, &Tensor)| {
            self.role(*state) == Role::State && !inputs.contains(state) && !states[..index].contains(state)
        };
        if self.shapes(states) != outputs || !states.iter().enumerate().all(is_free) {
            let needs = format!("separate states of the shapes {outputs:?} to write to");
            return Err(Error::Operands { op: op.name(), needs, shapes });
        }
        self.push(op, inputs, states);
        Ok(())
    }

    fn push(&mut self, op: Op, inputs: &[Tensor], outputs: &[Tensor]) {
        let (output, more_outputs) = (outputs[0], outputs[1..].to_vec());
        self.nodes.push(Node { op, inputs: inputs.to_vec(), output, more_outputs, stage: self.stage });
    }

    /// For back ends, which pack a stage's filters as it starts: fails unless every home is a part of a state that
    /// its own stage leaves alone.
    pub fn check_homes(&self) -> Result<()> {
        for node in &self.nodes {
            for (state, place) in node.op.filters().into_iter().filter_map(Filter::home) {
                let holds =
                    matches!(self.tensors.get(state.0), Some((shape, Role::State)) if place.end <= shape.elements());
                if !holds
                    || self
                        .nodes
                        .iter()
                        .any(|other| other.stage == node.stage && other.outputs().any(|output| output == state))
                {
                    return Err(Error::Unsupported(
                        "a filter outside a state, or in one that its own stage changes,".into(),
                    ));
                }
            }
        }
        Ok(())
    }

    /// For back ends: adds a node before node `index`, in the same stage, and gives its result.
    pub fn insert(&mut self, index: usize, op: impl Into<Op>, inputs: &[Tensor]) -> Result<Tensor> {
        let output = self.apply(op, inputs)?;
        self.nodes[index..].rotate_right(1);
        self.nodes[index].stage = self.nodes.get(index + 1).map_or(self.stage, |next| next.stage);
        Ok(output)
    }

    /// For back ends: has node `index` compute its result in another way.
    pub fn replace(&mut self, index: usize, op: impl Into<Op>, inputs: &[Tensor]) -> Result<()> {
        let (op, shapes) = (op.into(), self.shapes(inputs));
        let outputs = self.shapes(&Vec::from_iter(self.nodes[index].outputs()));
        if op.output_shapes(&shapes)? != outputs {
            return Err(Error::Operands { op: op.name(), needs: format!("to give the shapes {outputs:?}"), shapes });
        }
        (self.nodes[index].op, self.nodes[index].inputs) = (op, inputs.to_vec());
        Ok(())
    }

    /// For back ends: fails unless the caller may write `count` values to `tensor`.
    pub fn check_write(&self, tensor: Tensor, count: usize) -> Result<()> {
        self.check_transfer(tensor, &[Role::Input, Role::State], count)
    }

    /// For back ends: fails unless the caller may read `count` values from `tensor`.
    pub fn check_read(&self, tensor: Tensor, count: usize) -> Result<()> {
        self.check_transfer(tensor, &[Role::Input, Role::Output, Role::State], count)
    }

    fn check_transfer(&self, tensor: Tensor, roles: &[Role], count: usize) -> Result<()> {
        let known = self.tensors.get(tensor.0).filter(|(_, role)| roles.contains(role));
        let &(expected, _) = known.ok_or(Error::Handle("input, output or state"))?;
        if count == expected.elements() { Ok(()) } else { Err(Error::Length { found: count, expected }) }
    }

    /// Lets the caller read a result.
    pub fn keep(&mut self, tensor: Tensor) {
        if self.role(tensor) == Role::Internal {
            self.tensors[tensor.0].1 = Role::Output;
        }
    }

    /// Puts the nodes that follow into a new stage.
    pub fn next_stage(&mut self) -> Stage {
        self.stage.whole += 1;
        self.stage
    }

    /// For timing, after the passes: gives each node a stage of its own, and leaves the former stages empty.
    ///
    /// Tensors are still overlaid as they were, so a stage's parts must run in order. Each may run several times.
    pub fn take_apart(mut self) -> Self {
        self.nodes.iter_mut().enumerate().for_each(|(index, node)| node.stage.part = index + 1);
        self
    }

    /// A tensor's shape.
    pub fn shape(&self, tensor: Tensor) -> Shape {
        self.tensors[tensor.0].0
    }

    /// Several tensors' shapes.
    pub fn shapes(&self, tensors: &[Tensor]) -> Vec<Shape> {
        tensors.iter().map(|&tensor| self.shape(tensor)).collect()
    }

    /// A tensor's role.
    pub fn role(&self, tensor: Tensor) -> Role {
        self.tensors[tensor.0].1
    }

    /// Every tensor, including those that passes have made unused.
    pub fn tensors(&self) -> impl Iterator<Item = Tensor> + use<> {
        (0..self.tensors.len()).map(Tensor)
    }

    /// The event inputs.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// The nodes, in running order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Every use of a learned layer.
    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.nodes.iter().flat_map(|node| node.op.filters())
    }

    fn add_tensor(&mut self, shape: Shape, role: Role) -> Result<Tensor> {
        self.tensors.push((check_extent(shape)?, role));
        Ok(Tensor(self.tensors.len() - 1))
    }
}

fn check_extent(shape: Shape) -> Result<Shape> {
    let axes = [shape.batch, shape.height, shape.width, shape.channels];
    let bytes = axes.into_iter().try_fold(size_of::<f32>(), usize::checked_mul);
    let fits = bytes.is_some_and(|bytes| bytes > 0 && isize::try_from(bytes).is_ok());
    if fits && shape.width.max(shape.height) <= Graph::MAX_SIDE { Ok(shape) } else { Err(Error::Extent(shape)) }
}

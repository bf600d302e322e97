//! Everything that a node may read: the arena around its outputs, and the events.

use alloc::vec::Vec;
use core::{array, ops::Range};

use super::{events::PixelEvents, memory::View, simd::Block, window::Window};
use crate::{Graph, Node, Plan, Shape, Stream};

/// The most outputs that an op has.
pub const OUTPUTS: usize = 3;

pub struct Inputs<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    node: &'a Node,
    /// The parts of the arena between the outputs, each with where it starts.
    parts: [(usize, &'a [Block]); OUTPUTS + 1],
    streams: &'a [Vec<PixelEvents>],
}

impl<'a> Inputs<'a> {
    /// Splits the arena into the node's outputs, empty for those that it lacks, and the rest.
    pub fn around_outputs(
        graph: &'a Graph,
        plan: &'a Plan,
        node: &'a Node,
        mut arena: &'a mut [Block],
        streams: &'a [Vec<PixelEvents>],
    ) -> (Self, [&'a mut [Block]; OUTPUTS]) {
        let mut places = node.outputs().map(|output| plan.place(output));
        let mut places: [(usize, Range<usize>); OUTPUTS] =
            array::from_fn(|index| (index, places.next().unwrap_or(plan.size()..plan.size())));
        places.sort_unstable_by_key(|(_, place)| place.start);
        let (mut parts, mut outputs) = ([(0, &[][..]); OUTPUTS + 1], array::from_fn(|_| &mut [][..]));
        let mut start = 0;
        for (part, (index, place)) in parts.iter_mut().zip(places) {
            let (before, rest) = arena.split_at_mut(place.start - start);
            (outputs[index], arena) = rest.split_at_mut(place.len());
            (*part, start) = ((start, &*before), place.end);
        }
        parts[OUTPUTS] = (start, arena);
        (Self { graph, plan, node, parts, streams }, outputs)
    }

    pub fn count(&self) -> usize {
        self.node.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        1 + self.node.more_outputs.len()
    }

    pub fn output_shape(&self, index: usize) -> Shape {
        self.graph.shape(self.node.outputs().nth(index).expect("the op has that output"))
    }

    fn blocks(&self, index: usize) -> &'a [Block] {
        let place = self.plan.place(self.node.inputs[index]);
        let (start, part) =
            self.parts.iter().rfind(|(start, _)| *start <= place.start).expect("the first part starts at zero");
        &part[place.start - start..][..place.len()]
    }

    /// All values of input `index`, and then at least a vector of meaningless ones.
    pub fn values(&self, index: usize) -> &'a [f32] {
        bytemuck::cast_slice(self.blocks(index))
    }

    pub fn sample(&self, index: usize, sample: usize) -> View<'a> {
        View::new(self.blocks(index), self.graph.shape(self.node.inputs[index]), sample)
    }

    /// The sample of input `index` that belongs to `window`.
    pub fn view(&self, index: usize, window: &Window<'_>) -> View<'a> {
        self.sample(index, window.sample())
    }

    pub fn last_view(&self, window: &Window<'_>) -> View<'a> {
        self.view(self.count() - 1, window)
    }

    pub fn events(&self, stream: Stream, sample: usize) -> &'a PixelEvents {
        &self.streams[stream.index()][sample]
    }
}

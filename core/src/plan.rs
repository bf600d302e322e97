//! Places a graph's tensors in one arena, reusing the space of those that are dead.

use alloc::{vec, vec::Vec};
use core::{cmp::Reverse, ops::Range, ops::RangeInclusive};

use crate::{Error, Graph, Result, Role, Shape, Tensor};

/// Where each tensor lies in the arena, in a unit that the back end chooses.
#[derive(Clone, Debug)]
pub struct Plan {
    places: Vec<Range<usize>>,
    size: usize,
}

/// The nodes during which a tensor must hold its values.
type Lifetime = RangeInclusive<usize>;

/// Stages run in any order, so whatever outlives its own stage is never overlaid.
const PERSISTENT: Lifetime = 0..=usize::MAX;

impl Plan {
    /// Plans `graph`. `units` gives the space that a tensor takes, with any padding.
    pub fn new(graph: &Graph, units: impl Fn(Shape) -> usize) -> Result<Self> {
        Self::by_tensor(graph, |tensor| units(graph.shape(tensor)))
    }

    /// The same, for a back end that stores some tensors differently from others of their shape.
    pub fn by_tensor(graph: &Graph, units: impl Fn(Tensor) -> usize) -> Result<Self> {
        Self::keeping_apart(graph, units, |_, _| false)
    }

    /// The same, but tensors that `apart` names never share space, even if one is dead before the other is written.
    pub fn keeping_apart(
        graph: &Graph,
        units: impl Fn(Tensor) -> usize,
        apart: impl Fn(Tensor, Tensor) -> bool,
    ) -> Result<Self> {
        let mut waiting: Vec<_> =
            graph.tensors().filter_map(|tensor| Some((tensor, units(tensor), lifetime(graph, tensor)?))).collect();
        // Largest first, each in the lowest gap: small tensors then fill what the large ones leave.
        waiting.sort_by_key(|(_, length, lifetime)| (*lifetime != PERSISTENT, Reverse(*length)));

        let mut places = vec![0..0; graph.tensors().count()];
        let mut placed: Vec<(Range<usize>, Tensor, Lifetime)> = Vec::new();
        for (tensor, length, lifetime) in waiting {
            let mut start = 0;
            for (place, holder, other) in &placed {
                let coexist = other.start() <= lifetime.end() && lifetime.start() <= other.end();
                if (coexist || apart(tensor, *holder)) && place.start.saturating_sub(start) < length {
                    start = start.max(place.end);
                }
            }
            let place = start..start.checked_add(length).ok_or(Error::OutOfMemory { bytes: usize::MAX })?;
            places[tensor.index()] = place.clone();
            placed.insert(placed.partition_point(|(other, ..)| other.start < start), (place, tensor, lifetime));
        }
        Ok(Self { size: places.iter().map(|place| place.end).max().unwrap_or(0), places })
    }

    /// A tensor's place. It is empty if nothing uses the tensor.
    pub fn place(&self, tensor: Tensor) -> Range<usize> {
        self.places[tensor.index()].clone()
    }

    /// The size of the arena.
    pub fn size(&self) -> usize {
        self.size
    }
}

fn lifetime(graph: &Graph, tensor: Tensor) -> Option<Lifetime> {
    if graph.role(tensor) != Role::Internal {
        return Some(PERSISTENT);
    }
    let nodes = graph.nodes();
    let first = nodes.iter().position(|node| node.outputs().any(|output| output == tensor))?;
    let last = nodes.iter().rposition(|node| node.inputs.contains(&tensor)).unwrap_or(first);
    Some(if nodes[first].stage.whole() == nodes[last].stage.whole() { first..=last } else { PERSISTENT })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Size, ops::Unary};

    fn chain(graph: &mut Graph, mut x: Tensor, length: usize) -> Tensor {
        for _ in 0..length {
            x = graph.apply(Unary::Relu, &[x]).unwrap();
        }
        x
    }

    #[test]
    fn a_chain_alternates_between_two_places() {
        let mut graph = Graph::new();
        let input = graph.input(Shape::new(1, Size::new(10, 1), 1)).unwrap();
        let output = chain(&mut graph, input, 9);
        graph.keep(output);
        assert_eq!(Plan::new(&graph, Shape::elements).unwrap().size(), 40);
    }

    #[test]
    fn what_a_later_stage_reads_is_never_overlaid() {
        let mut graph = Graph::new();
        let input = graph.input(Shape::new(1, Size::new(10, 1), 1)).unwrap();
        let state = chain(&mut graph, input, 3);
        graph.next_stage();
        chain(&mut graph, state, 4);
        let plan = Plan::new(&graph, Shape::elements).unwrap();
        assert_eq!(graph.tensors().filter(|&tensor| plan.place(tensor) == plan.place(state)).count(), 1);
        assert_eq!(plan.size(), 40);
    }
}

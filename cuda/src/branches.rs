//! Places tensors so that a graph's branches can run side by side.
//!
//! Launches are ordered by the memory that they touch. So where one branch reuses another's space, it must wait, and
//! the many small launches at low resolutions would each have the GPU to themselves.

use evsharp_core::{Graph, Plan, Result, Tensor};

use crate::{layout::Layout, memory::ALIGNMENT};

/// The memory that this may cost. A graph that needs more has launches that fill a GPU by themselves.
const MOST_EXTRA_BYTES: usize = 1 << 30;

/// The plans to try in turn. The last takes the least memory.
pub fn plans(layout: &Layout) -> Result<Vec<Plan>> {
    let (graph, order) = (&layout.graph, Order::new(&layout.graph));
    let bytes = |tensor| (graph.shape(tensor).batch * layout.sample_bytes(tensor)).next_multiple_of(ALIGNMENT);
    let tight = Plan::by_tensor(graph, bytes)?;
    let roomy = Plan::keeping_apart(graph, bytes, |a, b| !order.is_dead_before(a, b) && !order.is_dead_before(b, a))?;
    Ok(match roomy.size().saturating_sub(tight.size()) {
        0 => vec![roomy],
        1..=MOST_EXTRA_BYTES => vec![roomy, tight],
        _ => vec![tight],
    })
}

/// What must run before what, whichever memory is used.
struct Order {
    /// For each node, whether each earlier one must be done before it starts.
    follows: Vec<Vec<bool>>,
    /// For each tensor, the nodes that write or read it, in order.
    users: Vec<Vec<usize>>,
}

impl Order {
    fn new(graph: &Graph) -> Self {
        let (mut follows, mut users) = (Vec::<Vec<bool>>::new(), vec![Vec::new(); graph.tensors().count()]);
        let mut writers = vec![None; users.len()];
        for (index, node) in graph.nodes().iter().enumerate() {
            let mut before = Vec::from_iter(graph.nodes()[..index].iter().map(|other| other.stage != node.stage));
            for writer in node.inputs.iter().filter_map(|input| writers[input.index()]) {
                let inherited: &Vec<bool> = &follows[writer];
                before.iter_mut().zip(inherited.iter().chain([&true])).for_each(|(own, other)| *own |= other);
            }
            follows.push(before);
            node.outputs().for_each(|output| writers[output.index()] = Some(index));
            node.inputs.iter().copied().chain(node.outputs()).for_each(|tensor| users[tensor.index()].push(index));
        }
        Self { follows, users }
    }

    fn is_dead_before(&self, old: Tensor, new: Tensor) -> bool {
        let Some(&writer) = self.users[new.index()].first() else { return true };
        self.users[old.index()].iter().all(|&user| self.follows[writer].get(user) == Some(&true))
    }
}

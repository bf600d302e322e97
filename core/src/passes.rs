//! Rewrites of a graph that leave its outputs the same.

use alloc::{vec, vec::Vec};

use crate::{
    Graph, Node, Role,
    ops::{Binary, Conv, Deform, Map, Op, Source},
};

/// One rewrite. Each is a pure function, and none needs another to have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Drops the nodes that no output or state depends on.
    Prune,
    /// Computes a deformable conv's offsets and mask window by window, so that they never reach memory.
    FuseField,
    /// Feeds a conv straight from raw events, or from a tensor that it resamples on the way in.
    FuseSource,
    /// Applies an activation, then adds a skip connection, as a conv stores its result.
    FuseEpilogue,
}

impl Pass {
    /// Every pass, in the order that fuses most.
    pub const ALL: [Self; 4] = [Self::Prune, Self::FuseField, Self::FuseSource, Self::FuseEpilogue];

    /// Applies the pass.
    pub fn apply(self, graph: Graph) -> Graph {
        match self {
            Self::Prune => prune(graph),
            Self::FuseField => fuse(graph, field_into_deform),
            Self::FuseSource => fuse(graph, source_into_conv),
            Self::FuseEpilogue => fuse(graph, map_into_conv),
        }
    }
}

/// Applies every pass.
pub fn optimise(graph: Graph) -> Graph {
    Pass::ALL.into_iter().fold(graph, |graph, pass| pass.apply(graph))
}

fn prune(mut graph: Graph) -> Graph {
    let mut needed: Vec<bool> = graph.tensors().map(|tensor| graph.role(tensor) != Role::Internal).collect();
    for node in graph.nodes.iter().rev() {
        if node.outputs().any(|output| needed[output.index()]) {
            node.inputs.iter().for_each(|input| needed[input.index()] = true);
        }
    }
    graph.nodes.retain(|node| node.outputs().any(|output| needed[output.index()]));
    graph
}

/// Merges each node into its only reader, where `rule` gives a node that does the work of both.
fn fuse(mut graph: Graph, rule: fn(&Graph, &Node, &Node) -> Option<Node>) -> Graph {
    let mut index = 0;
    while let Some(producer) = graph.nodes.get(index) {
        let merged = only_reader(&graph, index).and_then(|at| Some((at, rule(&graph, producer, &graph.nodes[at])?)));
        match merged {
            Some((at, node)) => {
                graph.nodes[at] = node;
                graph.nodes.remove(index);
            }
            None => index += 1,
        }
    }
    graph
}

/// The one node that reads node `index`, if the work of that node can wait until then.
fn only_reader(graph: &Graph, index: usize) -> Option<usize> {
    let producer = &graph.nodes[index];
    let mut reads = graph.nodes.iter().enumerate().flat_map(|(at, node)| {
        node.inputs.iter().filter(|&&input| input == producer.output).map(move |_| (at, node.stage))
    });
    let (at, stage) = reads.next()?;
    let private = reads.next().is_none() && graph.role(producer.output) == Role::Internal;
    let keeps_inputs =
        || graph.nodes[index..=at].iter().all(|node| node.outputs().all(|output| !producer.inputs.contains(&output)));
    (private && stage == producer.stage && keeps_inputs()).then_some(at)
}

fn field_into_deform(_: &Graph, producer: &Node, reader: &Node) -> Option<Node> {
    let (Op::Conv(conv), Op::Deform(deform)) = (&producer.op, &reader.op) else { return None };
    let plain = *conv == Conv::new(conv.filter.clone());
    (plain && reader.inputs == [producer.inputs[0], producer.output]).then(|| Node {
        op: Deform { field: Some(conv.filter.clone()), ..deform.clone() }.into(),
        inputs: producer.inputs.clone(),
        ..reader.clone()
    })
}

fn source_into_conv(_: &Graph, producer: &Node, reader: &Node) -> Option<Node> {
    let Op::Conv(conv @ Conv { source: Source::Tensor, .. }) = &reader.op else { return None };
    let source = match &producer.op {
        Op::Eger(eger) => Source::Eger(*eger),
        Op::Resample(resample) => Source::Resampled(resample.clone()),
        _ => return None,
    };
    (reader.inputs[0] == producer.output).then(|| Node {
        op: Conv { source, ..conv.clone() }.into(),
        inputs: [&producer.inputs, &reader.inputs[1..]].concat(),
        ..reader.clone()
    })
}

fn map_into_conv(graph: &Graph, producer: &Node, reader: &Node) -> Option<Node> {
    let Op::Conv(conv @ Conv { skip: false, .. }) = &producer.op else { return None };
    let (conv, extra) = match (&reader.op, &reader.inputs[..]) {
        (Op::Map(Map::Unary(unary)), _) if conv.activation.is_none() => {
            (Conv { activation: Some(*unary), ..conv.clone() }, vec![])
        }
        (Op::Map(Map::Binary(Binary::Add)), &[a, b]) if graph.shape(a) == graph.shape(b) => {
            (Conv { skip: true, ..conv.clone() }, vec![if a == producer.output { b } else { a }])
        }
        _ => return None,
    };
    Some(Node { op: conv.into(), inputs: [&producer.inputs[..], &extra].concat(), ..reader.clone() })
}

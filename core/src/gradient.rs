//! Reverse-mode differentiation, from graph to graph. It comes before the passes, so it knows only plain ops.

use alloc::{collections::BTreeMap, format, vec, vec::Vec};

use crate::{
    Error, Graph, Learned, Node, Result, Shape, Tensor,
    ops::{
        Binary, Conv, ConvGradient, Deform, DeformGradient, Excerpt, Filter, ImplicitGradient, Map, Measure, Mix, Op,
        Reduce, Resample, Unary,
    },
};

impl Learned {
    /// Adds the nodes that give the gradient of a weighted sum of losses, laid out like the state.
    ///
    /// Each loss is the result of a [`Reduce`]. An op on the way that has no rule is an error.
    pub fn gradient(&self, graph: &mut Graph, losses: &[(Tensor, f32)]) -> Result<Tensor> {
        let nodes = graph.nodes().to_vec();
        let mut varies = vec![false; graph.tensors().count()];
        for node in &nodes {
            let learns = node.op.filters().into_iter().any(|filter| self.holds(filter));
            let value = learns || node.inputs.iter().any(|input| varies[input.index()]);
            node.outputs().for_each(|output| varies[output.index()] = value);
        }
        let mut tape =
            Tape { graph, learned: self, nodes: &nodes, varies, tensors: BTreeMap::new(), filters: BTreeMap::new() };
        for &(loss, weight) in losses {
            tape.seed(loss, weight)?;
        }
        for node in nodes.iter().rev() {
            if let Some(gradient) = node.outputs().find_map(|output| tape.tensors.remove(&output)) {
                tape.follow(node, gradient)?;
            }
        }
        let reached = |filter: Filter| {
            let gradient = filter.home().and_then(|(_, place)| tape.filters.get(&place.start).copied());
            gradient.ok_or_else(|| {
                Error::Unsupported(format!("learning `{}`, which no loss depends on,", filter.tensors()[0].0))
            })
        };
        let matrices = self.filters().map(reached).collect::<Result<Vec<_>>>()?;
        graph.apply(Excerpt::all(graph.shape(self.state())), &matrices)
    }

    fn holds(&self, filter: &Filter) -> bool {
        filter.home().is_some_and(|(state, _)| state == self.state())
    }
}

struct Tape<'a> {
    graph: &'a mut Graph,
    learned: &'a Learned,
    nodes: &'a [Node],
    /// Whether each tensor depends on what is learned.
    varies: Vec<bool>,
    /// The gradients so far.
    tensors: BTreeMap<Tensor, Tensor>,
    /// By where the filter's matrix starts.
    filters: BTreeMap<usize, Tensor>,
}

impl<'a> Tape<'a> {
    fn producer(&self, tensor: Tensor) -> Option<&'a Node> {
        self.nodes.iter().rfind(|node| node.output == tensor)
    }

    fn seed(&mut self, loss: Tensor, weight: f32) -> Result<()> {
        let Some(Node { op: Op::Reduce(Reduce { measure, scale }), inputs, .. }) = self.producer(loss) else {
            return Err(Error::Unsupported("a loss that is not a Reduce".into()));
        };
        let slope = match measure {
            Measure::Magnitude => Unary::Sign(weight * scale),
            Measure::Square => Unary::Scale(2.0 * weight * scale),
        };
        self.send(inputs[0], |graph| graph.apply(slope, inputs))
    }

    /// Adds to a tensor's gradient, if it needs one.
    fn send(&mut self, tensor: Tensor, gradient: impl FnOnce(&mut Graph) -> Result<Tensor>) -> Result<()> {
        if self.varies[tensor.index()] {
            let gradient = gradient(self.graph)?;
            add(self.graph, &mut self.tensors, tensor, gradient)?;
        }
        Ok(())
    }

    fn send_to_filter(&mut self, filter: &Filter, gradient: impl FnOnce(&mut Graph) -> Result<Tensor>) -> Result<()> {
        if let Some((_, place)) = filter.home().filter(|_| self.learned.holds(filter)) {
            let gradient = gradient(self.graph)?;
            add(self.graph, &mut self.filters, place.start, gradient)?;
        }
        Ok(())
    }

    /// Passes the gradient of a node's result on to what it read.
    fn follow(&mut self, node: &Node, dy: Tensor) -> Result<()> {
        let (inputs, y) = (&node.inputs[..], node.output);
        match (&node.op, inputs) {
            (Op::Conv(conv @ Conv { filter, .. }), &[x])
                if *conv == Conv::new(filter.clone()) && !filter.is_transposed() =>
            {
                let (events, inputs) = match self.producer(x) {
                    Some(&Node { op: Op::Eger(eger), .. }) => (Some(eger), vec![dy]),
                    // An enlargement is cheap to repeat and large to keep. Its first copy can then fuse into the conv.
                    Some(Node { op: op @ Op::Resample(_), inputs, .. })
                        if self.graph.shape(inputs[0]).elements() < self.graph.shape(x).elements() =>
                    {
                        (None, vec![self.graph.apply(op.clone(), inputs)?, dy])
                    }
                    _ => (None, vec![x, dy]),
                };
                self.send_to_filter(filter, |graph| {
                    graph.apply(ConvGradient { filter: filter.clone(), events }, &inputs)
                })?;
                self.send(x, |graph| graph.apply(Conv::new(filter.transposed()), &[dy]))
            }
            (Op::Deform(Deform { filter, field: None }), &[x, field]) => {
                let all = self.graph.apply_all(DeformGradient { filter: filter.clone() }, &[x, field, dy])?;
                self.send(x, |_| Ok(all[0]))?;
                self.send(field, |_| Ok(all[1]))?;
                self.send_to_filter(filter, |_| Ok(all[2]))
            }
            (Op::Implicit(op), &[coarse, fine]) => {
                let all = self.graph.apply_all(ImplicitGradient(op.clone()), &[coarse, fine, dy])?;
                self.send(coarse, |_| Ok(all[0]))?;
                self.send(fine, |_| Ok(all[1]))?;
                let filters = node.op.filters();
                let starts =
                    Excerpt::all(Shape::flat(1)).positions(filters.iter().map(|filter| filter.matrix().elements()));
                filters.iter().zip(starts).try_for_each(|(filter, start)| {
                    self.send_to_filter(filter, |graph| {
                        graph.apply(Excerpt { start, shape: filter.matrix() }, &[all[2]])
                    })
                })
            }
            (Op::Resample(Resample { rows, columns }), &[x]) => self.send(x, |graph| {
                graph.apply(Resample { rows: rows.transposed(), columns: columns.transposed() }, &[dy])
            }),
            (Op::Mix(Mix { matrix, .. }), &[x]) => {
                let matrix = (0..matrix[0].len()).map(|input| matrix.iter().map(|row| row[input]).collect()).collect();
                self.send(x, |graph| graph.apply(Mix { matrix, offset: 0.0 }, &[dy]))
            }
            (Op::Excerpt(excerpt), _) => {
                let shapes = self.graph.shapes(inputs);
                let starts = excerpt.positions(shapes.iter().map(|shape| shape.elements()));
                let mut each = inputs.iter().zip(&shapes).zip(starts);
                each.try_for_each(|((&x, &shape), start)| {
                    self.send(x, |graph| graph.apply(Excerpt { start, shape }, &[dy]))
                })
            }
            // Gating by the result lets the ReLU fuse into the conv before it.
            (Op::Map(Map::Unary(Unary::Relu)), &[x]) => self.send(x, |graph| graph.apply(Binary::POSITIVE, &[dy, y])),
            (&Op::Map(Map::Unary(Unary::Clamp(low, high))), &[x]) => {
                self.send(x, |graph| graph.apply(Binary::Gate(low, high), &[dy, x]))
            }
            (&Op::Map(Map::Unary(scale @ Unary::Scale(_))), &[x]) => self.send(x, |graph| graph.apply(scale, &[dy])),
            (Op::Map(Map::Unary(Unary::Softplus)), &[x]) => self.send(x, |graph| {
                let slope = graph.apply(Unary::Sigmoid, &[x])?;
                graph.apply(Binary::Multiply, &[dy, slope])
            }),
            (&Op::Map(Map::Binary(function)), &[a, b])
                if self.graph.shape(a) == self.graph.shape(b) || !self.varies[b.index()] =>
            {
                self.follow_binary(function, [a, b, y], dy)
            }
            _ => Err(no_rule(&node.op)),
        }
    }

    fn follow_binary(&mut self, function: Binary, [a, b, y]: [Tensor; 3], dy: Tensor) -> Result<()> {
        let da = |graph: &mut Graph| match function {
            Binary::Add | Binary::Subtract => Ok(dy),
            Binary::Multiply | Binary::Divide | Binary::Gate(..) => graph.apply(function, &[dy, b]),
        };
        self.send(a, da)?;
        self.send(b, |graph| match function {
            Binary::Add => Ok(dy),
            Binary::Subtract => graph.apply(Unary::Scale(-1.0), &[dy]),
            Binary::Multiply => graph.apply(Binary::Multiply, &[dy, a]),
            Binary::Divide => {
                let quotient = da(graph)?;
                let product = graph.apply(Binary::Multiply, &[quotient, y])?;
                graph.apply(Unary::Scale(-1.0), &[product])
            }
            Binary::Gate(..) => Err(no_rule(&function.into())),
        })
    }
}

fn add<K: Ord>(graph: &mut Graph, gradients: &mut BTreeMap<K, Tensor>, key: K, mut gradient: Tensor) -> Result<()> {
    if let Some(&earlier) = gradients.get(&key) {
        gradient = graph.apply(Binary::Add, &[earlier, gradient])?;
    }
    gradients.insert(key, gradient);
    Ok(())
}

fn no_rule(op: &Op) -> Error {
    Error::Unsupported(match op {
        Op::Map(map) => format!("the gradient of {map:?}"),
        _ => format!("the gradient of this {}", op.name()),
    })
}

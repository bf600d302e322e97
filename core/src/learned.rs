//! The parameters that an optimiser changes, together in one state.

use alloc::{vec, vec::Vec};

use crate::{Graph, Parameter, Parameters, Result, Shape, Tensor, ops::Filter};

/// Some filters, each with a home in one flat state. Gradients and moments have the same layout.
#[derive(Clone, Debug)]
pub struct Learned {
    state: Tensor,
    /// Each as a model names it, and where its matrix starts.
    filters: Vec<(Filter, usize)>,
    length: usize,
}

impl Learned {
    /// Adds a state to `graph` that has room for each of `filters` once.
    pub fn new<'a>(graph: &mut Graph, filters: impl IntoIterator<Item = &'a Filter>) -> Result<Self> {
        let (mut placed, mut length): (Vec<(Filter, usize)>, _) = (Vec::new(), 0);
        for filter in filters {
            if placed.iter().all(|(known, _)| known != filter) {
                placed.push((filter.clone(), length));
                length += filter.matrix().elements();
            }
        }
        Ok(Self { state: graph.state(Shape::flat(length))?, filters: placed, length })
    }

    /// The state.
    pub fn state(&self) -> Tensor {
        self.state
    }

    /// The number of its values.
    pub fn count(&self) -> usize {
        self.length
    }

    /// The filters, at home and in their order there.
    pub fn filters(&self) -> impl Iterator<Item = Filter> {
        self.filters.iter().map(|(filter, offset)| filter.at_home(self.state, *offset))
    }

    /// Has the nodes from `first` on read these filters from the state. Earlier ones, such as a teacher's, do not.
    pub fn bind(&self, graph: &mut Graph, first: usize) {
        for filter in graph.nodes[first..].iter_mut().flat_map(|node| node.op.filters_mut()) {
            let is_this = |known: &Filter| known == filter || known.transposed() == *filter;
            if let Some((_, offset)) = self.filters.iter().find(|(known, _)| is_this(known)) {
                *filter = filter.at_home(self.state, *offset);
            }
        }
    }

    /// The state's values for `parameters`.
    pub fn flatten(&self, parameters: &Parameters) -> Result<Vec<f32>> {
        let mut flat = vec![0.0; self.length];
        for (filter, offset) in &self.filters {
            let [weight, bias] = filter.tensors().map(|(name, shape)| Parameter::find(parameters, &name, shape));
            let tensors = [weight?, bias?];
            each_number(filter, |tensor, named, at| flat[offset + at] = tensors[tensor][named]);
        }
        Ok(flat)
    }

    /// The parameters for a state's values.
    ///
    /// # Panics
    /// If there are too few.
    pub fn unflatten(&self, flat: &[f32]) -> Parameters {
        let mut parameters = Parameters::new();
        for (filter, offset) in &self.filters {
            let mut tensors = filter.tensors().map(|(name, shape)| {
                let zeros = || Parameter { shape: shape.to_vec(), values: vec![0.0; shape.iter().product()] };
                let parameter = parameters.remove(&name).unwrap_or_else(zeros);
                (name, parameter)
            });
            each_number(filter, |tensor, named, at| tensors[tensor].1.values[named] = flat[offset + at]);
            parameters.extend(tensors);
        }
        parameters
    }
}

/// Visits each number's tensor (0 for the weight and 1 for the bias), its index there, and its index in the matrix.
fn each_number(filter: &Filter, mut visit: impl FnMut(usize, usize, usize)) {
    let (named, matrix) = (filter.named_positions(), filter.positions());
    for output in 0..filter.outputs() {
        for input in 0..filter.inputs() {
            (0..filter.taps())
                .for_each(|tap| visit(0, named.weight(output, input, tap), matrix.weight(output, input, tap)));
        }
        if let (Some(named), Some(at)) = (named.bias(output), matrix.bias(output)) {
            visit(1, named, at);
        }
    }
}

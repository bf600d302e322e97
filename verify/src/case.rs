//! A graph with everything needed to run it.

use std::{collections::BTreeMap, fmt};

use evsharp_core::{Backend, Event, Executor, Graph, Parameters, Result, Role, Span, Stage, Tensor};

use crate::seeded;

/// The kind of numbers that a case is filled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// Any within a range.
    Real,
    /// Small integers, which linear ops must get exactly right. Rounding bounds could hide a dropped tap.
    Integers,
}

/// One sample of a stream.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    /// In any order, and not only those within the span.
    pub events: Vec<Event>,
    /// When the shutter was open.
    pub span: Span,
    /// The latent frame's instant or span.
    pub target: Span,
}

/// A graph with its parameters, inputs and events.
#[derive(Clone)]
pub struct Case {
    /// The graph. Its outputs are what is compared.
    pub graph: Graph,
    /// Its parameters.
    pub parameters: Parameters,
    /// The values of its inputs, and the first values of its states.
    pub inputs: BTreeMap<Tensor, Vec<f32>>,
    /// By stream, then by sample.
    pub exposures: Vec<Vec<Exposure>>,
}

impl Case {
    /// Fills the parameters from a seed, and the inputs with values between -2 and 2. It has no events yet.
    pub fn seeded(graph: Graph, seed: u32, values: Values) -> Self {
        let draw = |name: &str, count| -> Vec<f32> {
            let scale = |u: f64| if values == Values::Real { 4.0 * u - 2.0 } else { (5.0 * u).floor() - 2.0 };
            seeded::uniform(seed.into(), name).take(count).map(|u| scale(u) as f32).collect()
        };
        let mut parameters = seeded::parameters(seed.into(), &graph);
        if values == Values::Integers {
            parameters.iter_mut().for_each(|(name, parameter)| parameter.values = draw(name, parameter.values.len()));
        }
        let inputs = graph.tensors().filter(|&tensor| matches!(graph.role(tensor), Role::Input | Role::State));
        let inputs =
            inputs.map(|tensor| (tensor, draw(&format!("{tensor:?}"), graph.shape(tensor).elements()))).collect();
        Self { graph, parameters, inputs, exposures: Vec::new() }
    }

    /// The tensors that are compared.
    pub fn outputs(&self) -> impl Iterator<Item = Tensor> {
        self.graph.tensors().filter(|&tensor| matches!(self.graph.role(tensor), Role::Output | Role::State))
    }

    /// The stages as they are run. The last runs twice, since it may spoil nothing that it reads but its states.
    /// If filters are being learned, all run twice, since the first must then see what a later one has changed.
    pub fn schedule(&self) -> Vec<Stage> {
        let mut stages: Vec<_> = self.graph.nodes().iter().map(|node| node.stage).collect();
        stages.dedup();
        let learns = self.graph.filters().any(|filter| filter.home().is_some());
        stages.extend_from_within(if learns { 0 } else { stages.len().saturating_sub(1) }..);
        stages
    }

    /// Compiles the graph, runs it, and gives its outputs.
    pub fn run(&self, backend: &dyn Backend) -> Result<Vec<Vec<f32>>> {
        let mut executor = backend.compile(&self.graph, &self.parameters)?;
        self.write_to(&mut *executor)?;
        self.schedule().into_iter().try_for_each(|stage| executor.run(stage))?;
        let read = |tensor| {
            let mut values = vec![0.0; self.graph.shape(tensor).elements()];
            executor.read(tensor, (&mut values).into()).map(|()| values)
        };
        self.outputs().map(read).collect()
    }

    /// Gives an executor of the graph its inputs and events.
    pub fn write_to(&self, executor: &mut dyn Executor) -> Result<()> {
        for (&tensor, values) in &self.inputs {
            executor.write(tensor, values.into())?;
        }
        for (&stream, samples) in self.graph.streams().iter().zip(&self.exposures) {
            for (sample, exposure) in samples.iter().enumerate() {
                executor.write_events(stream, sample, &exposure.events, exposure.span)?;
                executor.set_target(stream, sample, exposure.target)?;
            }
        }
        Ok(())
    }
}

/// Leaves out the values, which would bury the shapes in a failure's report.
impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for node in self.graph.nodes() {
            writeln!(f, "{:?} of {:?}", node.op, self.graph.shapes(&node.inputs))?;
        }
        for Exposure { events, span, target } in self.exposures.iter().flatten() {
            writeln!(f, "{} events, exposure {span}, target {target}", events.len())?;
        }
        Ok(())
    }
}

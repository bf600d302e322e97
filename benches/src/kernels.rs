//! A pipeline's nodes one at a time, each on the values that it gets in a real run.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use evsharp::{Config, Parameters, Result};
use evsharp_core::{
    Executor, Graph, Node, Role, Stage,
    ops::{Conv, Filter, Op, Source},
    passes,
};
use evsharp_models::Pipeline;

use crate::Workload;

/// One node. On a GPU, a conv that resamples its input or reads raw events is two launches.
pub struct Kernel {
    /// The op, its layer and its output shape.
    pub name: String,
    /// The last learned layer that it applies.
    pub layer: Option<String>,
    /// Whether it runs once for each blurry frame, and not for each latent one.
    pub per_frame: bool,
    /// Its floating-point operations by the op's definition, whatever the algorithm saves. A multiply-add is two.
    pub operations: u64,
    /// Runs it alone.
    pub stage: Stage,
}

impl Kernel {
    /// The time of `runs` runs back to back. So the caches are warm, a GPU's L2 too, and on a GPU each run includes the
    /// launch of a graph.
    pub fn time(&self, executor: &mut dyn Executor, runs: u64) -> Result<Duration> {
        executor.finish()?;
        let start = Instant::now();
        (0..runs).try_for_each(|_| executor.run(self.stage))?;
        executor.finish()?;
        Ok(start.elapsed())
    }
}

/// An executor in which every node is a stage of its own.
pub struct Kernels {
    /// The executor, which has run every node once.
    pub executor: Box<dyn Executor>,
    /// The nodes, in order.
    pub kernels: Vec<Kernel>,
}

impl Kernels {
    /// Fuses `pipeline` as a deblurrer does, then takes it apart.
    pub fn new(workload: &Workload, config: Config, pipeline: Pipeline, parameters: &Parameters) -> Result<Self> {
        let fused = passes::optimise(pipeline.graph);
        let (mut graph, mut tensors, mut kernels) = (Graph::new(), BTreeMap::new(), Vec::new());
        let events = graph.stream(1, workload.camera.sensor)?;
        for tensor in fused.tensors().filter(|&tensor| fused.role(tensor) == Role::Input) {
            tensors.insert(tensor, graph.input(fused.shape(tensor))?);
        }
        for (index, node) in fused.nodes().iter().enumerate() {
            let (stage, inputs) = (graph.next_stage(), Vec::from_iter(node.inputs.iter().map(|input| tensors[input])));
            tensors.insert(node.output, graph.apply(node.op.clone(), &inputs)?);
            let layer = node.op.filters().last().map(|filter| filter.tensors()[0].0.replace(".weight", ""));
            let prefix = layer.as_ref().map(|layer| format!("{layer}.")).unwrap_or_default();
            let name = format!("{index:02} {} {prefix}{}", node.op.name(), fused.shape(node.output));
            let operations = operations(&fused, node, workload.events.len());
            kernels.push(Kernel { name, layer, per_frame: node.stage == pipeline.expose, operations, stage });
        }

        let mut executor = config.compile(&graph, parameters)?;
        let threshold = pipeline.threshold.map(|threshold| tensors[&threshold]);
        workload.load(&mut *executor, tensors[&pipeline.frame], threshold, events)?;
        kernels.iter().try_for_each(|kernel| executor.run(kernel.stage))?;
        Ok(Self { executor, kernels })
    }
}

fn operations(graph: &Graph, node: &Node, events: usize) -> u64 {
    let output = graph.shape(node.output);
    let per_pixel = |filter: &Filter| 2 * filter.taps() * filter.inputs() * filter.outputs();
    let layers = output.size().area() * node.op.filters().into_iter().map(per_pixel).sum::<usize>();
    (match &node.op {
        Op::Conv(Conv { source: Source::Eger(_), filter, .. }) => events * per_pixel(filter) / filter.inputs(),
        Op::Conv(_) => layers,
        Op::Deform(deform) => layers + output.size().area() * 8 * deform.filter.taps() * deform.filter.inputs(),
        Op::Implicit(_) => 4 * layers,
        Op::Edi(_) | Op::Eger(_) => 2 * events,
        Op::Map(_) => output.elements(),
        Op::Mix(mix) => 2 * output.elements() * mix.matrix[0].len(),
        Op::Resample(resample) => {
            2 * output.elements() * (resample.rows.of(0).1.len() + resample.columns.of(0).1.len())
        }
        op => unreachable!("no pipeline has {}", op.name()),
    }) as u64
}

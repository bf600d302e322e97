//! Runs prepared kernels over the arena.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::{
    Cpu,
    events::PixelEvents,
    inputs::Inputs,
    jobs,
    kernels::Step,
    memory::{Arena, tensor_blocks},
    prepare::{Homes, Work, prepare, prepare_all},
    simd::{Block, LANES},
    threads::fork,
    window::Windows,
};
use crate::{
    Error, Event, Executor, Graph, Node, Parameters, Plan, Result, Samples, SamplesMut, Size, Span, Stage, Stream,
    Tensor,
};

pub const POISON: Block = Block([f32::NAN; LANES]);

pub struct CpuExecutor {
    cpu: Cpu,
    graph: Graph,
    plan: Plan,
    /// One for each node. A node whose filters are being learned has one only while its stage runs.
    work: Vec<Option<Work>>,
    /// What such nodes also read, if anything.
    parameters: Parameters,
    packed_bytes: usize,
    /// For each node, where its windows keep what they need in the next run.
    kept: Vec<Range<usize>>,
    /// The plan's tensors, then what windows keep, then scratch space.
    arena: Arena,
    /// By stream, then by sample.
    streams: Vec<Vec<PixelEvents>>,
}

fn learns(node: &Node) -> bool {
    node.op.filters().iter().any(|filter| filter.home().is_some())
}

impl CpuExecutor {
    pub fn new(cpu: Cpu, graph: &Graph, parameters: &Parameters) -> Result<Self> {
        graph.check_homes()?;
        let zeros = vec![0.0; graph.filters().filter_map(|filter| Some(filter.home()?.1.len())).max().unwrap_or(0)];
        let mut work = Vec::from_iter(graph.nodes().iter().map(|_| None));
        prepare_all(&cpu, graph, |node| !learns(node), parameters, Homes::Zeros(&zeros), &mut work)?;
        let packed_bytes = work.iter().flatten().map(Work::packed_bytes).sum();
        let (mut scratch, mut kept, mut all_kept) = (0, Vec::new(), 0_usize);
        for (node, work) in graph.nodes().iter().zip(&work) {
            let prepared = match work {
                Some(prepared) => prepared,
                None => &prepare(&cpu, graph, node, parameters, Homes::Zeros(&zeros))?,
            };
            scratch = prepared.scratch(cpu.threads.count().max(1)).max(scratch);
            let (start, shape) = (all_kept, graph.shape(node.output));
            if let Work::Windows(step) = prepared {
                let windows = shape.batch * Windows::grid(shape, window_size(&cpu, &**step)).area();
                all_kept = all_kept.saturating_add(windows.saturating_mul(step.footprint().kept));
            }
            kept.push(start..all_kept);
        }
        let fixed = graph.nodes().iter().filter(|node| learns(node)).flat_map(|node| node.op.filters());
        let names = fixed.filter(|filter| filter.home().is_none()).flat_map(|filter| filter.tensors());
        let parameters = names.filter_map(|(name, _)| Some((name.clone(), parameters.get(&name)?.clone()))).collect();

        let plan = Plan::new(graph, tensor_blocks)?;
        let mut arena = Arena::new(plan.size().saturating_add(all_kept).saturating_add(scratch), cpu.allocate)?;
        if cpu.poison {
            arena.blocks().fill(POISON);
            arena.blocks()[plan.size()..][..all_kept].fill(Block::ZERO);
        }
        let samples =
            |stream: &Stream| (0..stream.shape().batch).map(|_| PixelEvents::new(stream.shape().size())).collect();
        let streams = graph.streams().iter().map(samples).collect::<Result<_>>()?;
        Ok(Self { cpu, graph: graph.clone(), plan, work, parameters, packed_bytes, kept, arena, streams })
    }

    fn values(&mut self, tensor: Tensor) -> &mut [f32] {
        let count = self.graph.shape(tensor).elements();
        &mut bytemuck::cast_slice_mut(&mut self.arena.blocks()[self.plan.place(tensor)])[..count]
    }

    fn events(&mut self, stream: Stream, sample: usize) -> Result<&mut PixelEvents> {
        let samples = self.streams.get_mut(stream.index());
        samples.and_then(|samples| samples.get_mut(sample)).ok_or(Error::Handle("stream or sample"))
    }

    /// Packs the present values of the filters that a stage is learning. It gives the nodes that it has prepared.
    fn pack_learned(&mut self, stage: Stage) -> Result<Vec<usize>> {
        let Self { cpu, graph, plan, work, parameters, arena, .. } = self;
        prepare_all(cpu, graph, |node| node.stage == stage, parameters, Homes::Arena(plan, arena.blocks()), work)
    }

    fn run_node(&mut self, index: usize) {
        let Self { cpu, graph, plan, work, kept, arena, streams, .. } = self;
        let (node, (tensors, scratch)) = (&graph.nodes()[index], arena.blocks().split_at_mut(plan.size()));
        let (all_kept, scratch) = scratch.split_at_mut(kept.last().map_or(0, |last| last.end));
        let (inputs, mut outputs) = Inputs::around_outputs(graph, plan, node, tensors, streams);
        if cpu.poison && !node.op.updates() {
            outputs.iter_mut().for_each(|output| output.fill(POISON));
        }
        let mut counts = node.outputs().map(|output| graph.shape(output).elements());
        let [first, second, third] =
            outputs.map(|output| bytemuck::cast_slice_mut::<_, f32>(output).split_at_mut(counts.next().unwrap_or(0)));
        match work[index].as_ref().expect("the stage has been packed") {
            Work::Windows(step) => {
                run_windows(cpu, &**step, &inputs, first.0, &mut all_kept[kept[index].clone()], scratch)
            }
            Work::Tasks(job) => jobs::run(cpu, &**job, &inputs, [first.0, second.0, third.0], scratch),
        }
        let untouched = || [first.1, second.1, third.1].into_iter().flatten().all(|value| value.is_nan());
        assert!(!cpu.poison || untouched(), "{} overran", node.op.name());
    }
}

fn window_size(cpu: &Cpu, step: &dyn Step) -> Size {
    let (window, largest) = (step.footprint().window, cpu.largest_window);
    Size::new(window.width.min(largest.width), window.height.min(largest.height))
}

fn run_windows(
    cpu: &Cpu,
    step: &dyn Step,
    inputs: &Inputs<'_>,
    values: &mut [f32],
    kept: &mut [Block],
    scratch: &mut [Block],
) {
    let (shape, size, threads) = (inputs.output_shape(0), window_size(cpu, step), cpu.threads.count().max(1));
    let workers = threads.min(shape.batch * Windows::grid(shape, size).area());
    // A worker has the same scratch space in every op, which then stays in its own cache.
    let (windows, share) = (Windows::new(values, kept, shape, size, workers), scratch.len() / threads);
    fork(&*cpu.threads, 0..workers, &mut scratch[..workers * share], &|worker, scratch| {
        let scratch = &mut scratch[..step.footprint().scratch];
        windows.drain(worker, |window| {
            if cpu.poison {
                scratch.fill(POISON);
            }
            step.compute(inputs, window, scratch);
        });
    });
}

impl Executor for CpuExecutor {
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        self.graph.check_write(tensor, values.count())?;
        values.copy_to(self.values(tensor));
        Ok(())
    }

    fn reserve_events(&mut self, stream: Stream, count: usize) -> Result<()> {
        (0..stream.shape().batch).try_for_each(|sample| self.events(stream, sample)?.reserve(count))
    }

    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> Result<usize> {
        self.events(stream, sample)?.fill(events, exposure)
    }

    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> Result<()> {
        self.events(stream, sample)?.set_target(target)
    }

    fn run(&mut self, stage: Stage) -> Result<()> {
        let packed = self.pack_learned(stage)?;
        for index in 0..self.work.len() {
            if self.graph.nodes()[index].stage == stage {
                self.run_node(index);
            }
        }
        packed.into_iter().for_each(|index| self.work[index] = None);
        Ok(())
    }

    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> Result<()> {
        self.graph.check_read(tensor, values.count())?;
        let floats = self.values(tensor);
        if !Samples::F32(floats).is_finite() {
            return Err(Error::NotFinite);
        }
        values.copy_from(floats);
        Ok(())
    }

    fn memory(&self) -> usize {
        self.arena.bytes() + self.packed_bytes + self.streams.iter().flatten().map(PixelEvents::bytes).sum::<usize>()
    }
}

//! Runs prepared kernels over the arena.

use alloc::{boxed::Box, vec::Vec};

use super::{
    Cpu,
    events::PixelEvents,
    kernels::{Inputs, Step},
    memory::{Arena, tensor_blocks},
    simd::{Block, LANES},
    threads::fork,
    window::Windows,
};
use crate::{Error, Event, Executor, Graph, Plan, Result, Samples, SamplesMut, Size, Span, Stage, Stream, Tensor};

const POISON: Block = Block([f32::NAN; LANES]);

pub struct CpuExecutor {
    cpu: Cpu,
    graph: Graph,
    plan: Plan,
    /// One for each node.
    steps: Vec<Box<dyn Step>>,
    /// The plan's tensors, then each thread's scratch space.
    arena: Arena,
    /// By stream, then by sample.
    streams: Vec<Vec<PixelEvents>>,
}

impl CpuExecutor {
    pub fn new(cpu: Cpu, graph: &Graph, steps: Vec<Box<dyn Step>>) -> Result<Self> {
        let plan = Plan::new(graph, tensor_blocks)?;
        let scratch = steps.iter().map(|step| step.footprint().scratch).max().unwrap_or(0);
        let mut arena = Arena::new(plan.size().saturating_add(scratch * cpu.threads.count().max(1)), cpu.allocate)?;
        if cpu.poison {
            arena.blocks().fill(POISON);
        }
        let samples =
            |stream: &Stream| (0..stream.shape().batch).map(|_| PixelEvents::new(stream.shape().size())).collect();
        let streams = graph.streams().iter().map(samples).collect::<Result<_>>()?;
        Ok(Self { cpu, graph: graph.clone(), plan, steps, arena, streams })
    }

    fn values(&mut self, tensor: Tensor) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.arena.blocks()[self.plan.place(tensor)])
            [..self.graph.shape(tensor).elements()]
    }

    fn events(&mut self, stream: Stream, sample: usize) -> Result<&mut PixelEvents> {
        let samples = self.streams.get_mut(stream.index());
        samples.and_then(|samples| samples.get_mut(sample)).ok_or(Error::Handle("stream or sample"))
    }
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
        let Self { cpu, graph, plan, steps, arena, streams } = self;
        let (tensors, scratch) = arena.blocks().split_at_mut(plan.size());
        for (node, step) in graph.nodes().iter().zip(steps).filter(|(node, _)| node.stage == stage) {
            let (place, shape, footprint) = (plan.place(node.output), graph.shape(node.output), step.footprint());
            let (below, rest) = tensors.split_at_mut(place.start);
            let (output, above) = rest.split_at_mut(place.len());
            if cpu.poison {
                output.fill(POISON);
            }
            let (values, padding) = bytemuck::cast_slice_mut::<_, f32>(output).split_at_mut(shape.elements());

            let inputs = Inputs { graph, plan, node, below, above, streams };
            let (wanted, largest) = (footprint.window, cpu.largest_window);
            let windows = Windows::new(
                values,
                shape,
                Size::new(wanted.width.min(largest.width), wanted.height.min(largest.height)),
            );
            let workers = cpu.threads.count().clamp(1, windows.count());
            fork(&*cpu.threads, workers, &mut scratch[..workers * footprint.scratch], &|scratch| {
                windows.drain(workers, |window| {
                    if cpu.poison {
                        scratch.fill(POISON);
                    }
                    step.compute(&inputs, window, scratch);
                });
            });
            assert!(!cpu.poison || padding.iter().all(|value| value.is_nan()), "{} overran", node.op.name());
        }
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
        let packed = self.steps.iter().map(|step| step.footprint().packed_bytes);
        self.arena.bytes() + packed.chain(self.streams.iter().flatten().map(PixelEvents::bytes)).sum::<usize>()
    }
}

//! A compiled graph: one arena, and a recording of each stage.

use std::ops::Range;

use evsharp_core::{
    Error, Event, Executor, Graph, Parameters, Result, Role, Samples, SamplesMut, Span, Stage, Stream, Tensor, ops::Op,
};

use crate::{
    Cuda, branches,
    driver::{Driver, Launch, Recording},
    events::{Feed, Places},
    homes::{Homes, Packing},
    layout::Layout,
    memory::{Blueprint, Memory},
    ops::{Setup, Step},
    transfer::{Staging, Transfers, clear},
};

/// Enough to fill a multiprocessor.
const EVENT_THREADS_PER_MULTIPROCESSOR: usize = 1024;

pub struct CudaExecutor {
    driver: Box<dyn Driver>,
    memory: Memory,
    arena_bytes: usize,
    event_threads: usize,
    /// One for each node.
    steps: Vec<Step>,
    packings: Vec<Packing>,
    transfers: Transfers,
    /// None only while a failure has kept them from being made anew.
    recordings: Option<Recordings>,
}

/// All that depends on where the events lie.
struct Recordings {
    stages: Vec<(Stage, Recording)>,
    /// By stream.
    groupings: Vec<Recording>,
}

impl CudaExecutor {
    pub fn new(cuda: &Cuda, graph: &Graph, parameters: &Parameters) -> Result<Self> {
        graph.check_homes()?;
        let (layout, mut blueprint) = (Layout::new(graph, cuda.precision, cuda.all_planar)?, Blueprint::default());
        let mut homes = Homes::default();
        let prepare = |node| {
            Setup { cuda, layout: &layout, parameters, node, blueprint: &mut blueprint, homes: &mut homes }.prepare()
        };
        let steps = layout.graph.nodes().iter().map(prepare).collect::<Result<_>>()?;
        let (packings, areas) = (homes.finish(cuda, &mut blueprint)?, blueprint.reserve_areas()?);

        let staging = Staging::new(graph, &mut blueprint)?;
        let places = graph.streams().iter().map(|&stream| Ok((stream, Places::new(stream.shape(), &mut blueprint)?)));
        let places = places.collect::<Result<Vec<_>>>()?;

        let mut driver = cuda.device.open()?;
        let mut plans = branches::plans(&layout)?;
        let (plan, tensors, arena, arena_bytes) = loop {
            let (plan, start) = (plans.remove(0), blueprint.bytes);
            let tensors = blueprint.reserve(plan.size())?;
            match driver.allocate(blueprint.bytes, &blueprint.constants) {
                Err(Error::OutOfMemory { .. }) if !plans.is_empty() => blueprint.bytes = start,
                arena => break (plan, tensors, arena?, blueprint.bytes),
            }
        };
        let mut memory = Memory { layout, plan, arena, areas, tensors, streams: Vec::new() };
        for (stream, places) in places {
            let sorted = graph.nodes().iter().any(|node| matches!(node.op, Op::Edi(edi) if edi.stream == stream));
            let timings = memory.at(places.timings());
            memory.streams.push(Feed::new(&mut *driver, sorted, places, timings)?);
        }

        // As on the CPU, what has not been written is zero.
        let visible = graph.tensors().filter(|&tensor| graph.role(tensor) != Role::Internal);
        let clearing = driver.record(&Vec::from_iter(visible.map(|tensor| clear(&memory, memory.tensor(tensor)))))?;
        driver.replay(clearing)?;

        let transfers = Transfers::new(&staging, &memory, &mut *driver)?;
        let event_threads = cuda.device.gpu().multiprocessors as usize * EVENT_THREADS_PER_MULTIPROCESSOR;
        let mut executor =
            Self { driver, memory, arena_bytes, event_threads, steps, packings, transfers, recordings: None };
        executor.recordings()?;
        Ok(executor)
    }

    /// Makes the recordings if there are none.
    fn recordings(&mut self) -> Result<&Recordings> {
        let recordings = self.recordings.take().map_or_else(|| self.record(), Ok)?;
        Ok(self.recordings.insert(recordings))
    }

    fn record(&mut self) -> Result<Recordings> {
        let Self { driver, memory, steps, packings, event_threads, .. } = self;
        let (mut stages, mut steps) = (Vec::new(), steps.iter());
        for nodes in memory.layout.graph.nodes().chunk_by(|a, b| a.stage == b.stage) {
            let packings = packings.iter().filter(|packing| packing.serves(nodes));
            let mut launches: Vec<Launch> = packings.map(|packing| packing.launch(memory)).collect();
            launches.extend(steps.by_ref().take(nodes.len()).flat_map(|step| step(memory)));
            stages.push((nodes[0].stage, driver.record(&launches)?));
        }
        let groupings = memory.streams.iter().map(|feed| driver.record(&feed.grouping(memory, *event_threads)));
        Ok(Recordings { stages, groupings: groupings.collect::<Result<_>>()? })
    }

    /// Events and targets wait until now, so that a batch's take one upload and one grouping.
    fn flush(&mut self) -> Result<()> {
        for index in 0..self.memory.streams.len() {
            let grouping = self.recordings()?.groupings[index];
            self.memory.streams[index].flush(&mut *self.driver, grouping)?;
        }
        Ok(())
    }

    fn stage(&mut self, stage: Stage) -> Result<Option<Recording>> {
        self.flush()?;
        Ok(self.recordings()?.stages.iter().find(|(known, _)| *known == stage).map(|&(_, recording)| recording))
    }

    fn feed(&mut self, stream: Stream, last_sample: usize) -> Result<(&mut Feed, &mut dyn Driver)> {
        let feed = self.memory.streams.get_mut(stream.index()).filter(|feed| last_sample < feed.samples());
        Ok((feed.ok_or(Error::Handle("stream or sample"))?, &mut *self.driver))
    }

    fn grow(&mut self, stream: Stream, capacity: usize, shared: bool) -> Result<()> {
        if let Some(Recordings { stages, groupings }) = self.recordings.take() {
            let stages = stages.into_iter().map(|(_, recording)| recording);
            stages.chain(groupings).try_for_each(|recording| self.driver.forget(recording))?;
        }
        let (feed, driver) = self.feed(stream, 0)?;
        feed.grow(driver, capacity, shared)
    }
}

impl Executor for CudaExecutor {
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        self.memory.layout.graph.check_write(tensor, values.count())?;
        self.transfers.write(&mut *self.driver, tensor, values)
    }

    fn reserve_events(&mut self, stream: Stream, count: usize) -> Result<()> {
        let (feed, _) = self.feed(stream, 0)?;
        if count > feed.capacity() {
            let shared = feed.is_shared();
            self.grow(stream, count, shared)?;
        }
        self.recordings().map(drop)
    }

    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> Result<usize> {
        self.share_events(stream, sample..sample.saturating_add(1), events, exposure)
    }

    fn share_events(
        &mut self,
        stream: Stream,
        samples: Range<usize>,
        events: &[Event],
        exposure: Span,
    ) -> Result<usize> {
        let last = samples.clone().next_back().ok_or(Error::Handle("stream or sample"))?;
        let (feed, driver) = self.feed(stream, last)?;
        let (capacity, shared) = match feed.is_too_narrow_for(&samples) {
            true => (feed.capacity(), false),
            false => match feed.fill(driver, samples.clone(), events, exposure)? {
                count if count <= feed.capacity() => return Ok(count),
                count => (count.saturating_mul(2), samples.len() == feed.samples()),
            },
        };
        self.grow(stream, capacity, shared)?;
        self.share_events(stream, samples, events, exposure)
    }

    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> Result<()> {
        self.feed(stream, sample)?.0.set_target(sample, target)
    }

    fn run(&mut self, stage: Stage) -> Result<()> {
        self.stage(stage)?.map_or(Ok(()), |recording| self.driver.replay(recording))
    }

    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> Result<()> {
        self.memory.layout.graph.check_read(tensor, values.count())?;
        self.transfers.read(&mut *self.driver, tensor, values, None)
    }

    fn read_then_run(&mut self, tensor: Tensor, values: SamplesMut<'_>, next: Stage) -> Result<()> {
        self.memory.layout.graph.check_read(tensor, values.count())?;
        let next = self.stage(next)?;
        self.transfers.read(&mut *self.driver, tensor, values, next)
    }

    fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.driver.finish()
    }

    fn memory(&self) -> usize {
        self.arena_bytes + self.memory.streams.iter().map(Feed::bytes).sum::<usize>()
    }
}

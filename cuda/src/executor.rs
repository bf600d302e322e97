//! A compiled graph: one arena, and a recording of each stage.

use evsharp_core::{
    Error, Event, Executor, Graph, Parameters, Plan, Result, Role, Samples, SamplesMut, Span, Stage, Stream, Tensor,
    ops::Op,
};

use crate::{
    Cuda,
    driver::{Driver, Launch, Recording},
    events::{Places, Sample},
    homes::{Homes, Packing},
    layout::Layout,
    memory::{ALIGNMENT, Blueprint, Memory},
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
    /// By stream, then by sample.
    groupings: Vec<Vec<Recording>>,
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

        let plan = Plan::by_tensor(&layout.graph, |tensor| {
            (layout.graph.shape(tensor).batch * layout.sample_bytes(tensor)).next_multiple_of(ALIGNMENT)
        })?;
        let (tensors, staging) = (blueprint.reserve(plan.size())?, Staging::new(graph, &mut blueprint)?);
        let samples = graph.streams().iter().flat_map(|&stream| std::iter::repeat_n(stream, stream.shape().batch));
        let places = samples.map(|stream| Ok((stream, Places::new(stream.shape().size(), &mut blueprint)?)));
        let places = places.collect::<Result<Vec<_>>>()?;

        let mut driver = cuda.device.open()?;
        let arena = driver.allocate(blueprint.bytes, &blueprint.constants)?;
        let streams = graph.streams().iter().map(|_| Vec::new()).collect();
        let mut memory = Memory { layout, plan, arena, areas, tensors, streams };
        for (stream, places) in places {
            let sorted = graph.nodes().iter().any(|node| matches!(node.op, Op::Edi(edi) if edi.stream == stream));
            let timing = memory.at(places.timing());
            memory.streams[stream.index()].push(Sample::new(
                &mut *driver,
                stream.shape().size(),
                sorted,
                places,
                timing,
            )?);
        }

        // As on the CPU, what has not been written is zero.
        let visible = graph.tensors().filter(|&tensor| graph.role(tensor) != Role::Internal);
        let clearing = driver.record(&Vec::from_iter(visible.map(|tensor| clear(&memory, memory.tensor(tensor)))))?;
        driver.replay(clearing)?;

        let transfers = Transfers::new(&staging, &memory, &mut *driver)?;
        let event_threads = cuda.device.gpu().multiprocessors as usize * EVENT_THREADS_PER_MULTIPROCESSOR;
        let mut executor = Self {
            driver,
            memory,
            arena_bytes: blueprint.bytes,
            event_threads,
            steps,
            packings,
            transfers,
            recordings: None,
        };
        executor.recordings()?;
        Ok(executor)
    }

    /// Makes the recordings if there are none, and then has the events grouped where those expect them.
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
        let mut group = |sample: &Sample| {
            let grouping = driver.record(&sample.grouping(memory, *event_threads))?;
            sample.send(&mut **driver)?;
            driver.replay(grouping).map(|()| grouping)
        };
        let groupings = memory.streams.iter().map(|samples| samples.iter().map(&mut group).collect());
        Ok(Recordings { stages, groupings: groupings.collect::<Result<_>>()? })
    }

    fn stage(&mut self, stage: Stage) -> Result<Option<Recording>> {
        Ok(self.recordings()?.stages.iter().find(|(known, _)| *known == stage).map(|&(_, recording)| recording))
    }

    fn sample(&mut self, stream: Stream, sample: usize) -> Result<(&mut Sample, &mut dyn Driver)> {
        let sample = self.memory.streams.get_mut(stream.index()).and_then(|samples| samples.get_mut(sample));
        Ok((sample.ok_or(Error::Handle("stream or sample"))?, &mut *self.driver))
    }

    /// Gives whether the room had to grow.
    fn make_room(&mut self, stream: Stream, index: usize, needed: usize, wanted: usize) -> Result<bool> {
        if needed <= self.sample(stream, index)?.0.capacity() {
            return Ok(false);
        }
        if let Some(Recordings { stages, groupings }) = self.recordings.take() {
            let stages = stages.into_iter().map(|(_, recording)| recording);
            stages.chain(groupings.concat()).try_for_each(|recording| self.driver.forget(recording))?;
        }
        let (sample, driver) = self.sample(stream, index)?;
        sample.grow(driver, wanted).map(|()| true)
    }

    fn fill(&mut self, stream: Stream, index: usize, events: &[Event], exposure: Span) -> Result<usize> {
        let (sample, driver) = self.sample(stream, index)?;
        let count = sample.fill(driver, events, exposure)?;
        if self.make_room(stream, index, count, count.saturating_mul(2))? {
            return self.fill(stream, index, events, exposure);
        }
        Ok(count)
    }
}

impl Executor for CudaExecutor {
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        self.memory.layout.graph.check_write(tensor, values.count())?;
        self.transfers.write(&mut *self.driver, tensor, values)
    }

    fn reserve_events(&mut self, stream: Stream, count: usize) -> Result<()> {
        (0..stream.shape().batch).try_for_each(|index| self.make_room(stream, index, count, count).map(drop))?;
        self.recordings().map(drop)
    }

    fn write_events(&mut self, stream: Stream, index: usize, events: &[Event], exposure: Span) -> Result<usize> {
        self.sample(stream, index)?;
        // After an error the sample holds no events, and the device must agree.
        let count = self.fill(stream, index, events, exposure);
        if let Some(Recordings { groupings, .. }) = &self.recordings {
            self.memory.streams[stream.index()][index].send(&mut *self.driver)?;
            self.driver.replay(groupings[stream.index()][index])?;
        }
        count.and_then(|count| self.recordings().map(|_| count))
    }

    fn set_target(&mut self, stream: Stream, index: usize, target: Span) -> Result<()> {
        let (sample, driver) = self.sample(stream, index)?;
        sample.set_target(driver, target)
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
        self.driver.finish()
    }

    fn memory(&self) -> usize {
        self.arena_bytes + self.memory.streams.iter().flatten().map(Sample::bytes).sum::<usize>()
    }
}

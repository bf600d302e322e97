//! Runs the CPU back end in a rayon pool.
//!
//! `ThreadPool::install` allocates now and then, as its queue grows in blocks. So one job lives in the pool for good,
//! and the executor is passed to it and back for each stage. Forks from inside the pool do not allocate.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};

use evsharp_core::{
    Backend, Event, Executor, Graph, Parameters, Result as EngineResult, Samples, SamplesMut, Span, Stage, Stream,
    Tensor,
    cpu::{Cpu, Threads},
};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

pub struct Pool(ThreadPool);

impl Pool {
    /// Starts `threads` threads, or one for each core if that is zero.
    pub fn new(threads: usize) -> Result<Self> {
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("evsharp-{index}"));
        builder.build().map(Self).map_err(|error| Error::Threads(error.to_string()))
    }

    pub fn compile(self, cpu: Cpu, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        let cpu = cpu.threads(Arc::new(Rayon(self.0.current_num_threads())));
        let executor = self.0.install(|| cpu.compile(graph, parameters))?;
        // A thread's first job sets up its own state, which should not happen in the middle of a recording.
        self.0.broadcast(|_| rayon::yield_now());

        let desk = Arc::new(Desk { state: Mutex::new(State { executor, turn: Turn::Idle }), changed: Condvar::new() });
        let (resident, (running, stopped)) = (Arc::clone(&desk), mpsc::channel());
        self.0.spawn(move || {
            resident.serve();
            drop(resident);
            drop(running);
        });
        Ok(Box::new(Pooled { desk, stopped, _pool: self }))
    }
}

/// The pool that the calling thread belongs to, and its size.
struct Rayon(usize);

impl Threads for Rayon {
    fn count(&self) -> usize {
        self.0
    }

    fn join(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        rayon::join(first, second);
    }
}

enum Turn {
    Idle,
    Run(Stage),
    Done(std::thread::Result<EngineResult<()>>),
    Close,
}

struct State {
    executor: Box<dyn Executor>,
    turn: Turn,
}

/// Where the caller and the resident job meet.
struct Desk {
    state: Mutex<State>,
    changed: Condvar,
}

impl Desk {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass(&self, turn: Turn) {
        self.lock().turn = turn;
        self.changed.notify_all();
    }

    fn wait_for(&self, wanted: fn(&Turn) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.lock(), |state| !wanted(&state.turn)).unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        loop {
            let mut state = self.wait_for(|turn| matches!(turn, Turn::Run(_) | Turn::Close));
            let Turn::Run(stage) = state.turn else { return };
            // A panic goes on in the caller, as it would without a pool.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| state.executor.run(stage)));
            drop(state);
            self.pass(Turn::Done(outcome));
        }
    }
}

struct Pooled {
    desk: Arc<Desk>,
    /// Hangs up once the resident job has let go of the desk.
    stopped: mpsc::Receiver<()>,
    _pool: Pool,
}

impl Drop for Pooled {
    fn drop(&mut self) {
        self.desk.pass(Turn::Close);
        // The arena is then freed here, and not at some later moment in the pool.
        let _ = self.stopped.recv();
    }
}

impl Executor for Pooled {
    fn run(&mut self, stage: Stage) -> EngineResult<()> {
        self.desk.pass(Turn::Run(stage));
        let turn = std::mem::replace(&mut self.desk.wait_for(|turn| matches!(turn, Turn::Done(_))).turn, Turn::Idle);
        let Turn::Done(outcome) = turn else { unreachable!("the wait ends on `Done`") };
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> EngineResult<()> {
        self.desk.lock().executor.write(tensor, values)
    }

    fn reserve_events(&mut self, stream: Stream, count: usize) -> EngineResult<()> {
        self.desk.lock().executor.reserve_events(stream, count)
    }

    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> EngineResult<usize> {
        self.desk.lock().executor.write_events(stream, sample, events, exposure)
    }

    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> EngineResult<()> {
        self.desk.lock().executor.set_target(stream, sample, target)
    }

    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> EngineResult<()> {
        self.desk.lock().executor.read(tensor, values)
    }

    fn memory(&self) -> usize {
        self.desk.lock().executor.memory()
    }
}

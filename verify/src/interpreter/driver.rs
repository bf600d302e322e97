//! The driver: it keeps the handles, and does each piece of work as it is asked for.

use std::{collections::HashMap, ops::Range, sync::Arc};

use evsharp_core::{Error, Result};
use evsharp_cuda::driver::{Driver, Launch, Mirror, Recording};

use super::{
    Counters, Interpreter,
    block::Block,
    fault::{Fault, Problem},
    kernel::{Kernel, Position, place},
    limits, lock,
    memory::{Heap, Memory, zeroed},
    registers::LANES,
};

pub struct Synchronous {
    interpreter: Interpreter,
    heap: Heap,
    recordings: HashMap<usize, Vec<(Launch, Arc<Kernel>)>>,
    mirrors: HashMap<usize, Pinned>,
    /// How many handles have been given out.
    handles: usize,
}

struct Pinned {
    device: Range<u64>,
    /// Words, for their alignment.
    words: Vec<u64>,
}

impl Pinned {
    fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..(self.device.end - self.device.start) as usize]
    }
}

impl Synchronous {
    pub fn new(interpreter: Interpreter) -> Self {
        Self { interpreter, heap: Heap::default(), recordings: HashMap::new(), mirrors: HashMap::new(), handles: 0 }
    }

    fn prepare(&self, launch: &Launch) -> std::result::Result<Arc<Kernel>, String> {
        let (name, gpu) = (&launch.kernel, &self.interpreter.gpu);
        let kernel = lock(&self.interpreter.kernels).get(launch.ptx, name, gpu.capability)?;
        if let Some(limit) = limits::broken(launch, &kernel, gpu) {
            return Err(format!("limit: {limit}, in the kernel {name}"));
        }
        // An empty range touches nothing, so it may be anywhere: absent operands have null pointers.
        let mut ranges = launch.accesses.iter().map(|access| &access.bytes).filter(|bytes| bytes.start != bytes.end);
        match ranges.find(|bytes| self.heap.find(bytes).is_none()) {
            Some(bytes) => Err(format!("out of bounds: the kernel {name} declares {bytes:x?}, which is not allocated")),
            None => Ok(kernel),
        }
    }

    /// Gives `copy` the heap, and the device address and the host memory of a mirror's first `bytes` bytes.
    fn transfer(
        &mut self,
        mirror: Mirror,
        bytes: usize,
        copy: impl FnOnce(&mut Heap, u64, &mut [u8]) -> std::result::Result<(), String>,
    ) -> Result<()> {
        let pinned = self.mirrors.get_mut(&mirror.0).ok_or_else(|| stale(&self.interpreter, mirror))?;
        let (address, host) = (pinned.device.start, pinned.bytes());
        let length = host.len();
        let host = host.get_mut(..bytes);
        let host = host.ok_or_else(|| format!("out of bounds: a transfer of {bytes} bytes with a mirror of {length}"));
        host.and_then(|host| copy(&mut self.heap, address, host)).map_err(|cause| self.interpreter.error(cause))
    }
}

impl Driver for Synchronous {
    fn allocate(&mut self, bytes: usize, contents: &[u8]) -> Result<u64> {
        if contents.len() > bytes {
            let cause = format!("out of bounds: {} bytes of contents for an allocation of {bytes}", contents.len());
            return Err(self.interpreter.error(cause));
        }
        let address = self.heap.allocate(bytes).ok_or(Error::OutOfMemory { bytes })?;
        self.heap.write(address, contents);
        Ok(address)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        let freed = self.heap.free(address);
        let freed = freed.ok_or_else(|| self.interpreter.error(format!("no allocation starts at {address:#x}")))?;
        let touches = |range: &Range<u64>| freed.start <= range.start && range.end <= freed.end;
        let uses = |launch: &Launch| launch.accesses.iter().any(|access| touches(&access.bytes));
        self.mirrors.retain(|_, pinned| !touches(&pinned.device));
        self.recordings.retain(|_, launches| !launches.iter().any(|(launch, _)| uses(launch)));
        Ok(())
    }

    fn record(&mut self, launches: &[Launch]) -> Result<Recording> {
        let prepared = launches.iter().map(|launch| {
            self.prepare(launch).map(|kernel| (launch.clone(), kernel)).map_err(|cause| self.interpreter.error(cause))
        });
        let prepared = prepared.collect::<Result<_>>()?;
        self.handles += 1;
        self.recordings.insert(self.handles, prepared);
        Ok(Recording(self.handles))
    }

    fn forget(&mut self, recording: Recording) -> Result<()> {
        self.recordings.remove(&recording.0);
        Ok(())
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let launches = self.recordings.get(&recording.0).ok_or_else(|| stale(&self.interpreter, recording))?;
        launches.iter().try_for_each(|(launch, kernel)| run(&self.interpreter, &mut self.heap, launch, kernel))
    }

    fn mirror(&mut self, device: Range<u64>) -> Result<Mirror> {
        if self.heap.find(&device).is_none() {
            return Err(self
                .interpreter
                .error(format!("out of bounds: a mirror of {device:x?}, which is not allocated")));
        }
        let bytes = (device.end - device.start) as usize;
        let words = zeroed(bytes.div_ceil(8)).ok_or(Error::OutOfMemory { bytes })?;
        self.handles += 1;
        self.mirrors.insert(self.handles, Pinned { device, words });
        Ok(Mirror(self.handles))
    }

    fn host(&mut self, mirror: Mirror) -> Result<&mut [u8]> {
        self.mirrors.get_mut(&mirror.0).map(Pinned::bytes).ok_or_else(|| stale(&self.interpreter, mirror))
    }

    fn upload(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        self.transfer(mirror, bytes, |heap, address, host| {
            heap.write(address, host);
            Ok(())
        })
    }

    fn download(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        self.transfer(mirror, bytes, |heap, address, host| {
            heap.read(address, host)
                .map_err(|byte| format!("uninitialised: byte {byte} of a download from {address:#x}"))
        })
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

fn stale(interpreter: &Interpreter, handle: impl std::fmt::Debug) -> Error {
    interpreter.error(format!("{handle:?} is stale, or was never given out"))
}

/// Runs the blocks of a launch one after another.
fn run(interpreter: &Interpreter, heap: &mut Heap, launch: &Launch, kernel: &Kernel) -> Result<()> {
    let counting = lock(&interpreter.counters).is_some();
    let declared_bytes = launch.accesses.iter().map(|access| access.bytes.end.saturating_sub(access.bytes.start)).sum();
    let counters = counting.then(|| Counters { kernel: launch.kernel.clone(), declared_bytes, ..Counters::default() });
    let mut memory = Memory::new(heap, launch, &kernel.layout, counters);
    let (block_size, grid_size, dynamic_shared_bytes) = (launch.block, launch.grid, launch.shared_bytes as u32);
    let mut position = Position { block: [0; 3], block_size, grid_size, dynamic_shared_bytes };
    let mut block = Block::new(kernel, &position);
    for z in 0..grid_size[2] {
        for y in 0..grid_size[1] {
            for x in 0..grid_size[0] {
                position.block = [x, y, z];
                let outcome = block.run(&position, &mut memory, interpreter.budget);
                outcome.map_err(|fault| explain(interpreter, launch, &position, &fault))?;
            }
        }
    }
    lock(&interpreter.counters).iter_mut().for_each(|all| all.extend(memory.counters.take()));
    Ok(())
}

fn explain(interpreter: &Interpreter, launch: &Launch, position: &Position, fault: &Fault) -> Error {
    let Fault { problem, detail, lane, warp, line } = fault;
    if let Problem::OutOfMemory(bytes) = *problem {
        return Error::OutOfMemory { bytes };
    }
    let (place, thread) = (place(launch.ptx, &launch.kernel, *line), position.thread(warp * LANES + lane));
    interpreter.error(format!("{problem}: {detail}, {place}, block {:?}, thread {thread:?}", position.block))
}

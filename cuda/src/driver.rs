//! All that the back end asks of a GPU. NVIDIA's driver implements it, and so does the interpreter in `evsharp-verify`.

use std::ops::Range;

use evsharp_core::Result;

/// What the choice of kernels depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// The product's name.
    pub name: String,
    /// The compute capability, as in `sm_86`.
    pub capability: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most shared memory that one block can ask for, in bytes.
    pub shared_bytes: usize,
}

/// A GPU. It keeps the modules that have been loaded, so that each is compiled once.
pub trait Device: Send + Sync {
    /// Its properties.
    fn gpu(&self) -> &Gpu;

    /// Starts a driver with memory and queues of its own, which are released when it is dropped.
    fn open(&self) -> Result<Box<dyn Driver>>;
}

/// Memory, launches and transfers.
///
/// Calls take effect in the order in which they are made, but only [`Driver::host`] must wait for any. A driver may
/// overlap work whose [`Access`]es do not conflict. Replays and transfers allocate no memory on a real GPU.
pub trait Driver: Send {
    /// Allocates `bytes` bytes, at an address that divides by 256. They start with `contents`; the rest is undefined.
    fn allocate(&mut self, bytes: usize, contents: &[u8]) -> Result<u64>;

    /// Frees an allocation, with the mirrors and the recordings that touch it.
    fn free(&mut self, address: u64) -> Result<()>;

    /// Prepares launches, which may be none, to be run any number of times.
    fn record(&mut self, launches: &[Launch]) -> Result<Recording>;

    /// Drops a recording, if [`Driver::free`] has not.
    fn forget(&mut self, recording: Recording) -> Result<()>;

    /// Runs a recording.
    fn replay(&mut self, recording: Recording) -> Result<()>;

    /// Pins as much host memory as `device` spans, for transfers to and from there. It starts as zeros.
    fn mirror(&mut self, device: Range<u64>) -> Result<Mirror>;

    /// Waits for a mirror's transfers, and gives its memory, which is aligned to 8 bytes.
    fn host(&mut self, mirror: Mirror) -> Result<&mut [u8]>;

    /// Copies a mirror's first `bytes` bytes to the device.
    fn upload(&mut self, mirror: Mirror, bytes: usize) -> Result<()>;

    /// Copies a mirror's first `bytes` bytes from the device.
    fn download(&mut self, mirror: Mirror, bytes: usize) -> Result<()>;

    /// Waits until all work is done, and reports any failure in it.
    fn finish(&mut self) -> Result<()>;
}

/// A driver's number for some recorded launches. It is never used for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recording(pub usize);

/// A driver's number for some pinned memory. It is never used for other memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mirror(pub usize);

/// One run of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The module's text.
    pub ptx: &'static str,
    /// The name of an `.entry` in it.
    pub kernel: String,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads in a block, along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: usize,
    /// The kernel's parameters, each at its alignment. evsharp's kernels have one, a struct.
    pub arguments: Vec<u8>,
    /// All global memory that it may touch. The interpreter holds it to this, so a driver can order work by it.
    pub accesses: Vec<Access>,
}

/// Some global memory, and what is done with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The addresses.
    pub bytes: Range<u64>,
    /// What is done.
    pub mode: Mode,
}

/// What a kernel may do with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Read it.
    Read,
    /// Write it. What it held before is lost, even where nothing is written.
    Write,
    /// Both.
    Update,
}

impl Access {
    /// Whether the order of the two matters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let overlap = self.bytes.start.max(other.bytes.start) < self.bytes.end.min(other.bytes.end);
        overlap && (self.mode != Mode::Read || other.mode != Mode::Read)
    }
}

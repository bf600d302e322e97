//! Runs PTX on the CPU, and reports the mistakes that a GPU would forgive or hide.
//!
//! An [`Interpreter`] is a [`Device`], so it takes a GPU's place under the CUDA back end. `docs/interpreter.md` lists
//! what it checks and what it cannot tell.
//!
//! ```
//! use evsharp_cuda::driver::{Device, Launch};
//! use evsharp_verify::interpreter::Interpreter;
//!
//! let ptx = ".version 8.0 .target sm_75 .address_size 64
//!     .visible .entry clash() { .shared .align 4 .b8 word[4]; st.shared.u32 [word], 1; ret; }";
//! let (kernel, arguments, accesses) = ("clash".into(), vec![], vec![]);
//! let launch = Launch { ptx, kernel, grid: [1; 3], block: [2, 1, 1], shared_bytes: 0, arguments, accesses };
//! let mut driver = Interpreter::turing().open()?;
//! let recording = driver.record(&[launch])?;
//! assert!(driver.replay(recording).unwrap_err().to_string().contains("race"));
//! # Ok::<(), evsharp_core::Error>(())
//! ```

mod block;
mod counters;
mod driver;
mod fault;
mod float;
mod instructions;
mod kernel;
mod limits;
mod memory;
mod ptx;
mod registers;
mod warp;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use counters::Counters;
use evsharp_core::{Error, Result};
use evsharp_cuda::driver::{Device, Driver, Gpu};

/// A GPU that is not there. Clones share their decoded kernels and their counters.
#[derive(Clone)]
pub struct Interpreter {
    gpu: Gpu,
    budget: u64,
    kernels: Arc<Mutex<kernel::Cache>>,
    /// `None` until counting is switched on.
    counters: Arc<Mutex<Option<Vec<Counters>>>>,
}

impl Interpreter {
    /// An interpreter with the instructions and the limits of `gpu`.
    pub fn new(gpu: Gpu) -> Self {
        Self { gpu, budget: 1 << 28, kernels: Arc::default(), counters: Arc::default() }
    }

    /// A small sm_75, with 64 KiB of shared memory for a block.
    pub fn turing() -> Self {
        Self::small(75, 64 << 10)
    }

    /// A small sm_86, with 99 KiB of shared memory for a block.
    pub fn ampere() -> Self {
        Self::small(86, 99 << 10)
    }

    fn small(capability: u32, shared_bytes: usize) -> Self {
        let name = format!("the interpreter (sm_{capability})");
        Self::new(Gpu { name, capability, multiprocessors: 4, shared_bytes })
    }

    /// Sets how many warp instructions one block may run before it is taken to loop for ever. The default is 2^28.
    pub fn budget(self, instructions: u64) -> Self {
        Self { budget: instructions, ..self }
    }

    /// Keeps [`Counters`] for each launch from now on.
    pub fn counting(self) -> Self {
        lock(&self.counters).get_or_insert_default();
        self
    }

    /// The counters of the launches that have run since the last call, in order. Empty unless [`Self::counting`].
    pub fn take_counters(&self) -> Vec<Counters> {
        lock(&self.counters).as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn error(&self, cause: String) -> Error {
        Error::Device { device: self.gpu.name.clone(), cause }
    }
}

impl Device for Interpreter {
    fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn open(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Synchronous::new(self.clone())))
    }
}

/// What the locks guard is only ever added to, so it is sound after a panic elsewhere.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

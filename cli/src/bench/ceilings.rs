//! The machine's roofline, as measured now.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use evsharp::InstructionSet;
use evsharp_core::cpu;
use evsharp_cuda::{Cuda, Nvidia};
use serde::Serialize;

use crate::device::Precision;

/// Each ceiling is the best of so many trials, since other work can only lower one.
const TRIALS: usize = 8;
/// Some milliseconds.
const ROUNDS: u64 = 1 << 21;
/// What is swept is far larger than the caches: this much in all, or this much for each thread if that is more.
const SWEPT_BYTES: [usize; 2] = [256 << 20, 32 << 20];

#[derive(Clone, Copy, Serialize)]
pub struct Ceilings {
    /// Multiply-adds count as two.
    pub operations_per_second: f64,
    /// Reads and writes together.
    pub bytes_per_second: f64,
}

impl Ceilings {
    pub fn of_gpu(gpu: Nvidia, precision: Precision) -> Result<Self> {
        let cuda = Cuda::new(Arc::new(gpu), precision.chosen().context("no precision")?)?;
        let evsharp_cuda::Ceilings { operations_per_second, bytes_per_second } = cuda.ceilings()?;
        Ok(Self { operations_per_second, bytes_per_second })
    }

    /// It uses every thread of the global pool.
    pub fn of_cpu(set: InstructionSet, precision: Precision) -> Self {
        let precision = if precision == Precision::Bf16 { cpu::Precision::Bf16 } else { cpu::Precision::F32 };
        let values = (SWEPT_BYTES[0] / rayon::current_num_threads()).max(SWEPT_BYTES[1]) / size_of::<f32>();
        let shares = rayon::broadcast(|_| Mutex::new(vec![1.0; values]));
        Self {
            operations_per_second: best_rate(|_| set.multiply_add(precision, ROUNDS)),
            bytes_per_second: best_rate(|thread| shares[thread].lock().map_or(0, |mut share| set.sweep(&mut share))),
        }
    }

    /// The least seconds that arithmetic allows, and the least that memory does.
    pub fn floors(self, operations: u64, bytes: u64) -> [f64; 2] {
        [operations as f64 / self.operations_per_second, bytes as f64 / self.bytes_per_second]
    }
}

/// `work` is given its thread's number, and says how much it did.
fn best_rate(work: impl Fn(usize) -> u64 + Sync) -> f64 {
    let trial = |_| {
        let start = Instant::now();
        rayon::broadcast(|thread| work(thread.index())).iter().sum::<u64>() as f64 / start.elapsed().as_secs_f64()
    };
    (0..TRIALS).map(trial).fold(0.0, f64::max)
}

//! The two ceilings of a GPU's roofline, measured by `kernels/ceiling.cu`.

use std::time::Instant;

use evsharp_core::Result;

use crate::{
    Cuda,
    driver::{Access, Driver, Launch, Mode},
    interface::{BLOCK_THREADS, CEILING_TILES, CHUNK_BYTES, CeilingArguments, TRANSFER_TURNS, WINDOW_COLUMNS},
};

/// The work grows until a trial takes this long, so that the launch does not count.
const LEAST_SECONDS: f64 = 0.02;
/// A copy is then far larger than any cache.
const MOST_COPIED_BYTES: usize = 256 << 20;
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

/// The most that a GPU does in a second.
#[derive(Clone, Copy, Debug)]
pub struct Ceilings {
    /// By `mma.sync` in 16 bits, and by FMA in f32. A multiply-add counts as two.
    pub operations_per_second: f64,
    /// In its memory, with reads and writes together.
    pub bytes_per_second: f64,
}

impl Cuda {
    /// Measures the device at this precision. It takes some tenths of a second, and up to 512 MB.
    pub fn ceilings(&self) -> Result<Ceilings> {
        let driver = &mut *self.device.open()?;
        let blocks = self.device.gpu().multiprocessors as usize * BLOCKS_PER_MULTIPROCESSOR;
        let products = WINDOW_COLUMNS * 8 * CEILING_TILES * CHUNK_BYTES / self.precision.bytes();
        let operations_per_second = rate(|turns| {
            let seconds = self.time(driver, "multiply_only", blocks, turns, 1)?;
            Ok((2 * products * turns * blocks * BLOCK_THREADS / 32, seconds))
        })?;
        let bytes_per_second = rate(|work| {
            let blocks = work.min(MOST_COPIED_BYTES / BLOCK_BYTES);
            Ok((2 * work * BLOCK_BYTES, self.time(driver, "copy_only", blocks, 0, work / blocks)?))
        })?;
        Ok(Ceilings { operations_per_second, bytes_per_second })
    }

    fn time(&self, driver: &mut dyn Driver, kernel: &str, blocks: usize, turns: usize, runs: usize) -> Result<f64> {
        let bytes = blocks * BLOCK_BYTES;
        // In every precision these are varied numbers, and none is zero.
        let pattern = Vec::from_iter((0..BLOCK_BYTES).map(|at| if at % 2 == 0 { (at * 37 / 2) as u8 } else { 0x2c }));
        let from = driver.allocate(2 * bytes, &pattern.repeat(blocks))?;
        let to = from + bytes as u64;
        let launch = Launch {
            ptx: self.modules.ceiling,
            kernel: kernel.into(),
            grid: [blocks as u32, 1, 1],
            block: [BLOCK_THREADS as u32, 1, 1],
            shared_bytes: 0,
            arguments: bytemuck::bytes_of(&CeilingArguments { from, to, turns: turns as u64 }).to_vec(),
            accesses: vec![
                Access { bytes: from..to, mode: Mode::Read },
                Access { bytes: to..to + bytes as u64, mode: Mode::Write },
            ],
        };
        let recording = driver.record(&vec![launch; runs])?;
        driver.finish()?;
        let start = Instant::now();
        driver.replay(recording).and_then(|()| driver.finish())?;
        let seconds = start.elapsed().as_secs_f64();
        driver.free(from).map(|()| seconds)
    }
}

/// What a block copies.
const BLOCK_BYTES: usize = 16 * TRANSFER_TURNS * BLOCK_THREADS;

/// `trial` does so many units of work, and gives what that counts as and its seconds.
fn rate(mut trial: impl FnMut(usize) -> Result<(usize, f64)>) -> Result<f64> {
    let mut work = 1;
    loop {
        let (count, seconds) = trial(work)?;
        if seconds >= LEAST_SECONDS {
            // A stall can end the search early, so the better of two counts.
            return Ok(count as f64 / seconds.min(trial(work)?.1));
        }
        work *= if seconds < LEAST_SECONDS / 16.0 { 8 } else { 2 };
    }
}

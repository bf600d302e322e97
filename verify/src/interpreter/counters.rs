//! What a launch costs, by a simple model of the memory system.

use std::collections::BTreeMap;

use super::{
    memory::{Action, Request},
    registers::{ALL, LANES, lanes},
};

const BANKS: usize = 32;

/// The work of one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// The kernel's name.
    pub kernel: String,
    /// Instructions, counted once for all lanes of a warp that run them together.
    pub instructions: u64,
    /// Multiply-adds in `mma` instructions.
    pub mma: u64,
    /// Passes over shared memory's 32 banks.
    pub shared_wavefronts: u64,
    /// Wavefronts beyond the least that the accesses' widths need.
    pub bank_conflicts: u64,
    /// The bank conflicts of each line of the PTX that has any.
    pub conflicts_by_line: BTreeMap<u32, u64>,
    /// Warp instructions that touch global memory.
    pub global_requests: u64,
    /// The 32-byte sectors that each request touches, summed.
    pub global_sectors: u64,
    /// The 128-byte lines that each request touches, summed.
    pub global_lines: u64,
    /// The bytes that lanes ask for.
    pub global_bytes: u64,
    /// The bytes that the launch declares: what must cross to device memory if none is in a cache.
    pub declared_bytes: u64,
}

impl Counters {
    pub(super) fn count_shared(&mut self, request: &Request, line: u32) {
        // A wavefront carries 128 bytes, so wide accesses go by half or quarter warps.
        let together = LANES / request.width.div_ceil(4);
        for start in (0..LANES).step_by(together) {
            let group = request.lanes & ALL >> (LANES - together) << start;
            // Accesses are aligned, so two that share any bank share their first.
            let mut words: Vec<u64> = lanes(group).map(|lane| request.addresses[lane] / 4).collect();
            if request.action != Action::Atomic {
                words.sort_unstable();
                words.dedup();
            }
            let mut depths = [0; BANKS];
            words.iter().for_each(|&word| depths[word as usize % BANKS] += 1);
            let wavefronts = depths.into_iter().max().unwrap_or(0);
            self.shared_wavefronts += wavefronts;
            if wavefronts > 1 {
                self.bank_conflicts += wavefronts - 1;
                *self.conflicts_by_line.entry(line).or_default() += wavefronts - 1;
            }
        }
    }

    pub(super) fn count_global(&mut self, request: &Request) {
        let mut addresses: Vec<u64> = lanes(request.lanes).map(|lane| request.addresses[lane]).collect();
        addresses.sort_unstable();
        let pieces = |size: u64| addresses.chunk_by(|a, b| a / size == b / size).count() as u64;
        self.global_requests += 1;
        self.global_sectors += pieces(32);
        self.global_lines += pieces(128);
        self.global_bytes += (addresses.len() * request.width) as u64;
    }
}

//! Runs a block: each warp in turn, from one barrier to the next.

use super::{
    fault::{Fault, Outcome, Problem},
    instructions::{Operation, Tally},
    kernel::{Kernel, Position},
    memory::Memory,
    registers::{ALL, LANES, first},
    warp::Warp,
};

/// The warps of a block. They are made once for a launch, and serve each of its blocks.
pub struct Block<'a> {
    kernel: &'a Kernel,
    warps: Vec<Warp<'a>>,
}

impl<'a> Block<'a> {
    pub fn new(kernel: &'a Kernel, position: &Position) -> Self {
        let threads = position.block_size.iter().product::<u32>() as usize;
        let warp = |index| Warp::new(kernel, position, index, ALL >> ((index + 1) * LANES).saturating_sub(threads));
        Self { kernel, warps: (0..threads.div_ceil(LANES)).map(warp).collect() }
    }

    pub fn run(&mut self, position: &Position, memory: &mut Memory, budget: u64) -> Outcome {
        memory.start_block();
        self.warps.iter_mut().for_each(|warp| warp.start(position));
        let mut left = budget;
        while let Some(barrier) = self.advance(memory, &mut left)? {
            if let Operation::Barrier(Some(tally)) = &self.kernel.instructions[barrier].operation {
                self.tally(tally);
            }
            memory.pass_barrier();
        }
        memory.counters.iter_mut().for_each(|counters| counters.instructions += budget - left);
        Ok(())
    }

    /// Runs every warp to a barrier or to its end, and gives the barrier's index.
    fn advance(&mut self, memory: &mut Memory, budget: &mut u64) -> Outcome<Option<usize>> {
        let mut barrier: Option<usize> = None;
        // A read that races with the first write looks uninitialised until the writing warp has had its turn.
        let mut suspect: Option<Box<Fault>> = None;
        for warp in &mut self.warps {
            let outcome = warp.run(memory, budget).and_then(|stop| match (barrier, stop) {
                (Some(other), Some(own)) if other != own => {
                    let detail = format!("another warp waits at line {}", self.kernel.instructions[other].line);
                    Err(warp.locate(Problem::DivergentBarrier.at(first(warp.live()), detail), own))
                }
                _ => Ok(stop),
            });
            match outcome {
                Ok(stop) => barrier = barrier.or(stop),
                Err(fault) if fault.problem == Problem::Uninitialised => suspect = suspect.or(Some(fault)),
                Err(fault) if matches!(fault.problem, Problem::Race | Problem::AsyncCopy) => return Err(fault),
                Err(fault) => return Err(suspect.unwrap_or(fault)),
            }
        }
        suspect.map_or(Ok(barrier), Err)
    }

    /// Finishes a `bar.red`.
    fn tally(&mut self, tally: &Tally) {
        let (mut ayes, mut voters) = (0, 0);
        for warp in &self.warps {
            ayes += (tally.vote.holds(&warp.threads.registers) & warp.live()).count_ones();
            voters += warp.live().count_ones();
        }
        let result = [u64::from((tally.result)(ayes, voters)); LANES];
        self.warps.iter_mut().for_each(|warp| warp.threads.registers.set_bits(tally.destination, &result, ALL));
    }
}

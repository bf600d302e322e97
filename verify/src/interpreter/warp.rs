//! Runs a warp, whose lanes may take different paths.
//!
//! The path whose instruction has the lowest turn moves first, and paths that meet become one. Loops can still bring a
//! path to a collective instruction early, so it waits there while any other can move.

use super::{
    fault::{Fault, Outcome, Problem},
    instructions::{Members, Operation},
    kernel::{Kernel, Position, Special},
    memory::{Copies, Local, Memory},
    registers::{ALL, LANES, Mask, Registers, each, first, lanes},
};

/// What the threads of a warp own.
pub struct Threads {
    /// The warp's number in its block.
    pub warp: usize,
    pub registers: Registers,
    pub local: Local,
    pub copies: Copies,
}

pub struct Warp<'a> {
    kernel: &'a Kernel,
    pub threads: Threads,
    /// The lanes that exist: a block's last warp may be short.
    present: Mask,
    /// The lanes that have not exited.
    live: Mask,
    /// Every path but the one that is running.
    paths: Vec<Path>,
}

#[derive(Clone, Copy)]
struct Path {
    next: usize,
    lanes: Mask,
    /// The lanes that it is waiting for.
    missing: Mask,
}

impl<'a> Warp<'a> {
    pub fn new(kernel: &'a Kernel, position: &Position, warp: usize, present: Mask) -> Self {
        let mut registers = Registers::new(kernel.rows.counts);
        for (&(value, _), &register) in &kernel.rows.literals {
            registers.set_bits(register, &[value; LANES], ALL);
        }
        for &(special, register) in &kernel.rows.specials {
            registers.set(register, each(|lane| special.value(position, warp * LANES + lane)), ALL);
        }
        let threads =
            Threads { warp, registers, local: Local::new(kernel.layout.local_bytes), copies: Copies::default() };
        Self { kernel, threads, present, live: 0, paths: Vec::new() }
    }

    pub fn start(&mut self, position: &Position) {
        self.threads.registers.poison(self.kernel.rows.lasting);
        for &(special, register) in &self.kernel.rows.specials {
            if let Special::Block(axis) = special {
                self.threads.registers.set(register, [position.block[axis]; LANES], ALL);
            }
        }
        self.threads.local.poison();
        self.live = self.present;
        self.park(0, self.present, 0);
    }

    pub fn live(&self) -> Mask {
        self.live
    }

    /// Runs until all live lanes have passed a barrier, whose index it gives, or until none is left.
    pub fn run(&mut self, memory: &mut Memory, budget: &mut u64) -> Outcome<Option<usize>> {
        let turn = |path: &Path| self.kernel.instructions[path.next].turn;
        loop {
            let movable = self.paths.iter().enumerate().filter(|(_, path)| path.missing == 0);
            let Some((index, _)) = movable.min_by_key(|(_, path)| turn(path)) else { break };
            let mut path = self.paths.swap_remove(index);
            let barrier = self.follow(&mut path, memory, budget).map_err(|fault| self.locate(fault, path.next))?;
            if barrier.is_some() {
                return Ok(barrier);
            }
        }
        self.paths.first().map_or(Ok(None), |path| Err(self.locate(absent(path.lanes, path.missing), path.next)))
    }

    /// Adds to a fault where it happened.
    pub fn locate(&self, mut fault: Box<Fault>, instruction: usize) -> Box<Fault> {
        (fault.warp, fault.line) = (self.threads.warp, self.kernel.instructions[instruction].line);
        fault
    }

    /// Runs one path until it ends or is parked. Gives the index of the barrier that parked it, if one did.
    fn follow(&mut self, path: &mut Path, memory: &mut Memory, budget: &mut u64) -> Outcome<Option<usize>> {
        let instructions = &self.kernel.instructions[..];
        let turn = |path: &Path| instructions[path.next].turn;
        let next_turn = self.paths.iter().map(turn).filter(|&other| other > turn(path)).min().unwrap_or(u32::MAX);
        while turn(path) < next_turn {
            let Some(left) = budget.checked_sub(1) else {
                return Err(Problem::Limit.at(first(path.lanes), "the block has used up its budget of instructions"));
            };
            *budget = left;
            let instruction = &instructions[path.next];
            let active = instruction.guard.map_or(ALL, |guard| guard.holds(&self.threads.registers)) & path.lanes;
            match &instruction.operation {
                _ if active == 0 => {}
                Operation::Compute(compute) => compute(&mut self.threads.registers, active),
                Operation::Effect(members, effect) => {
                    if !matches!(members, Members::Any) && self.must_wait(path, active, *members)? {
                        *budget += 1;
                        return Ok(None);
                    }
                    memory.order.enter(self.threads.warp, instruction.line);
                    effect(&mut self.threads, memory, active)?;
                }
                Operation::Barrier(_) => {
                    if self.must_wait(path, active, Members::Live)? {
                        *budget += 1;
                        return Ok(None);
                    }
                    self.park(path.next + 1, path.lanes, 0);
                    return Ok(Some(path.next));
                }
                Operation::Branch(target) => {
                    self.park(*target, active, 0);
                    self.park(path.next + 1, path.lanes & !active, 0);
                    return Ok(None);
                }
                Operation::Exit => {
                    self.threads.copies.check_none_pending(active)?;
                    self.live &= !active;
                    self.paths.iter_mut().for_each(|other| other.missing = 0);
                    self.park(path.next + 1, path.lanes & !active, 0);
                    return Ok(None);
                }
            }
            path.next += 1;
        }
        self.park(path.next, path.lanes, 0);
        Ok(None)
    }

    /// Parks a path whose instruction needs lanes that are elsewhere.
    fn must_wait(&mut self, path: &Path, active: Mask, members: Members) -> Outcome<bool> {
        let needed = match members {
            Members::Any => 0,
            Members::Live => self.live,
            Members::Whole => ALL,
            Members::Named(register) if self.threads.registers.is_full(register) => self.live,
            Members::Named(register) => {
                let masks: [Mask; LANES] = self.threads.registers.get(register);
                if let Some(lane) = lanes(active).find(|&lane| masks[lane] >> lane & 1 == 0) {
                    return Err(Problem::DivergentBarrier.at(lane, "the thread is not in its own member mask"));
                }
                lanes(active).fold(0, |needed, lane| needed | masks[lane]) & self.live
            }
        };
        let missing = needed & !active;
        if missing != 0 {
            self.park(path.next, path.lanes, missing);
        }
        Ok(missing != 0)
    }

    fn park(&mut self, next: usize, lanes: Mask, missing: Mask) {
        if lanes == 0 {
            return;
        }
        match self.paths.iter_mut().find(|path| path.next == next) {
            Some(path) => (path.lanes, path.missing) = (path.lanes | lanes, 0),
            None => self.paths.push(Path { next, lanes, missing }),
        }
    }
}

fn absent(waiting: Mask, missing: Mask) -> Box<Fault> {
    Problem::DivergentBarrier.at(first(waiting), format!("the lanes {missing:#010x} of the warp never take part"))
}

//! A warp's async copies that have not been waited for.
//!
//! Any access to a copy's destination is a fault until then, so its bytes can be put there at once.

use super::{Memory, Request};
use crate::interpreter::{
    fault::{Outcome, Problem},
    registers::{LANES, Mask, first, lanes, those},
};

#[derive(Default)]
pub struct Copies {
    /// How many groups each lane has committed.
    committed: [u64; LANES],
    pending: Vec<Pending>,
}

struct Pending {
    /// Its writing side, without the lanes that have waited.
    store: Request,
    /// The group that it belongs to in each lane.
    groups: [u64; LANES],
    line: u32,
}

impl Copies {
    pub fn start(&mut self, store: Request, line: u32) {
        self.pending.push(Pending { store, groups: self.committed, line });
    }

    pub fn commit(&mut self, active: Mask) {
        lanes(active).for_each(|lane| self.committed[lane] += 1);
    }

    /// Lands all committed groups but the last `spared`.
    pub fn wait(&mut self, spared: u32, active: Mask, memory: &mut Memory) -> Outcome {
        for Pending { store, groups, .. } in &mut self.pending {
            let landing = those(active & store.lanes, |lane| groups[lane] + u64::from(spared) < self.committed[lane]);
            memory.shared.land(store, landing, &memory.order)?;
            store.lanes &= !landing;
        }
        self.pending.retain(|copy| copy.store.lanes != 0);
        Ok(())
    }

    pub fn check_none_pending(&self, exiting: Mask) -> Outcome {
        self.pending.iter().find(|copy| copy.store.lanes & exiting != 0).map_or(Ok(()), |copy| {
            let detail = format!("the thread exits before it has waited for its copy at line {}", copy.line);
            Err(Problem::AsyncCopy.at(first(copy.store.lanes & exiting), detail))
        })
    }
}

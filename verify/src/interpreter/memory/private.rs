//! Local memory and the arguments. Threads cannot race in either, so only the bounds are checked.

use super::{Action, Request, WIDEST};
use crate::interpreter::{
    fault::{Outcome, Problem},
    registers::{LANES, POISON, lanes},
};

/// The local memory of a warp's lanes, one after another.
pub struct Local {
    /// Bytes for each lane.
    size: usize,
    words: Vec<u16>,
}

impl Local {
    pub fn new(size: usize) -> Self {
        Self { size, words: vec![0; (size * LANES + WIDEST) / 2] }
    }

    /// Reading what was never written is no fault here, because nvcc copies the padding of structs.
    pub fn poison(&mut self) {
        self.words.fill(POISON as u16);
    }

    pub(super) fn access(&mut self, request: &Request, visit: &mut impl FnMut(usize, &mut [u8])) -> Outcome {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        for lane in lanes(request.lanes) {
            let offset = offset(request, lane, self.size, "local memory", request.action != Action::Atomic)?;
            visit(lane, &mut bytes[lane * self.size + offset..]);
        }
        Ok(())
    }
}

pub fn access_arguments(padded: &mut [u8], request: &Request, visit: &mut impl FnMut(usize, &mut [u8])) -> Outcome {
    for lane in lanes(request.lanes) {
        let offset = offset(request, lane, padded.len() - WIDEST, "parameters", !request.action.writes())?;
        visit(lane, &mut padded[offset..]);
    }
    Ok(())
}

#[inline]
fn offset(request: &Request, lane: usize, size: usize, name: &str, allowed: bool) -> Outcome<usize> {
    let address = request.addresses[lane];
    if allowed && address.saturating_add(request.width as u64) <= size as u64 {
        return Ok(address as usize);
    }
    Err(Problem::OutOfBounds.at(lane, format!("{} is not allowed in {size} bytes of {name}", request.describe(lane))))
}

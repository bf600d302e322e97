//! A block's shared memory.
//!
//! Most accesses are loads of memory that has not changed since the last barrier. So each 16 bytes are examined once
//! between barriers, and loads go into a log that is entered in the history only if a store might race with them.

use std::ops::Range;

use super::{
    Action, Request, WIDEST,
    history::{History, Kind},
    order::{Order, Touch},
};
use crate::interpreter::{
    fault::{Outcome, Problem},
    kernel::Layout,
    registers::{ALL, LANES, Mask, each, lanes},
};

/// Bounds the log of a kernel that has no barriers.
const LONGEST_LOG: usize = 1 << 14;

pub struct Shared {
    bytes: Vec<u8>,
    variables: Vec<Range<usize>>,
    history: History,
    /// One for each 16 bytes.
    marks: Vec<Mark>,
    log: Vec<Loads>,
}

/// What is known of 16 bytes. Each field holds the time of a barrier, and is true until the next.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// Some thread has loaded from them.
    loaded: u32,
    /// And any thread may.
    settled: u32,
}

struct Loads {
    offsets: [u32; LANES],
    width: usize,
    action: Action,
    touch: Touch,
}

impl Shared {
    pub fn new(layout: &Layout, dynamic_bytes: usize) -> Self {
        let end = layout.dynamic_start + dynamic_bytes;
        Self {
            bytes: vec![0; end + WIDEST],
            variables: layout.shared.iter().cloned().chain(std::iter::once(layout.dynamic_start..end)).collect(),
            history: History::new(end),
            marks: vec![Mark::default(); end.div_ceil(WIDEST)],
            log: Vec::new(),
        }
    }

    /// After a barrier, nothing can race with the loads before it.
    pub(super) fn forget_loads(&mut self) {
        self.log.clear();
    }

    pub(super) fn access(
        &mut self,
        request: &Request,
        order: &Order,
        visit: &mut impl FnMut(usize, &mut [u8]),
    ) -> Outcome {
        self.history.since = order.block;
        let loads = !request.action.writes();
        if loads {
            if self.log.len() == LONGEST_LOG {
                self.enter_log(order)?;
            }
            let (offsets, touch) = (each(|lane| request.addresses[lane] as u32), order.touch(request.lanes));
            self.log.push(Loads { offsets, width: request.width, action: request.action, touch });
        }
        // No mark holds the last of all times, so stores always get the full checks.
        let settled = if loads { order.barrier } else { u32::MAX };
        // Plain slices, and no calls, keep the first loop in the CPU's registers.
        let (marks, bytes, mut unsettled) = (&self.marks[..], &mut self.bytes[..], 0);
        for lane in lanes(request.lanes) {
            let offset = request.addresses[lane] as usize;
            match marks.get(offset / WIDEST) {
                Some(mark) if mark.settled == settled => visit(lane, &mut bytes[offset..offset + WIDEST]),
                _ => unsettled |= 1 << lane,
            }
        }
        for lane in lanes(unsettled) {
            let offset = request.addresses[lane] as usize;
            if self.marks.get(offset / WIDEST).is_none_or(|mark| mark.settled != settled) {
                self.admit(request, lane, order)?;
            }
            visit(lane, &mut self.bytes[offset..]);
        }
        Ok(())
    }

    pub fn check_bounds(&self, request: &Request, lane: usize) -> Outcome {
        let start = request.addresses[lane] as usize;
        let end = start.saturating_add(request.width);
        if self.variables.iter().any(|variable| variable.start <= start && end <= variable.end) {
            return Ok(());
        }
        let detail = format!("{} is outside shared memory's variables {:x?}", request.describe(lane), self.variables);
        Err(Problem::OutOfBounds.at(lane, detail))
    }

    fn admit(&mut self, request: &Request, lane: usize, order: &Order) -> Outcome {
        self.check_bounds(request, lane)?;
        let (offset, width, kind) = (request.addresses[lane] as usize, request.width, Kind::of(request.action));
        let mark = &mut self.marks[offset / WIDEST];
        if kind == Kind::Load {
            mark.loaded = order.barrier;
            if self.history.is_settled(offset / WIDEST * WIDEST, WIDEST, order) {
                mark.settled = order.barrier;
                return Ok(());
            }
        } else {
            mark.settled = 0;
            if mark.loaded == order.barrier && !self.log.is_empty() {
                self.enter_log(order)?;
            }
        }

        let mut touch = order.touch(actors(request.action, lane));
        if let Some(rival) = self.history.rival(kind, offset, width, &touch, order) {
            return Err(rival.fault("shared", request, lane, order));
        }
        if request.action == Action::CopyStore {
            touch = Touch { time: Touch::PENDING, copy: true, ..touch };
        }
        if kind != Kind::Load {
            self.history.note(kind, offset, width, &touch, order)?;
        }
        if request.action.reads() && !self.history.is_stored(offset, width, Touch::PENDING) {
            return Err(Problem::Uninitialised.at(lane, request.describe(lane) + " in shared memory"));
        }
        Ok(())
    }

    fn enter_log(&mut self, order: &Order) -> Outcome {
        for Loads { offsets, width, action, touch } in self.log.drain(..) {
            // The lanes after a faulty one were logged, but never checked.
            for lane in lanes(touch.lanes).filter(|&lane| (offsets[lane] as usize) < self.marks.len() * WIDEST) {
                let touch = Touch { lanes: actors(action, lane), ..touch };
                self.history.note(Kind::Load, offsets[lane] as usize, width, &touch, order)?;
            }
        }
        Ok(())
    }

    /// Ends an async copy for some of its lanes. From now on it counts as a store by each.
    pub(super) fn land(&mut self, copy: &Request, landing: Mask, order: &Order) -> Outcome {
        lanes(landing).try_for_each(|lane| {
            let touch = Touch { copy: true, ..order.touch(1 << lane) };
            self.history.note(Kind::Store, copy.addresses[lane] as usize, copy.width, &touch, order)
        })
    }
}

/// The lanes on whose behalf a lane's address is accessed.
fn actors(action: Action, lane: usize) -> Mask {
    if action == Action::MatrixLoad { ALL } else { 1 << lane }
}

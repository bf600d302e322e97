//! The last accesses to each part of some memory, and the races with them.

use std::ops::Range;

use super::{
    Action, Request, WIDEST,
    order::{Order, Touch},
    zeroed,
};
use crate::interpreter::fault::{Fault, Outcome, Problem};

/// The kinds of access. Two of the same kind race only if they are stores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Store,
    Load,
    Atomic,
}

impl Kind {
    #[inline]
    pub fn of(action: Action) -> Self {
        match action {
            Action::Atomic => Self::Atomic,
            _ if action.writes() => Self::Store,
            _ => Self::Load,
        }
    }
}

/// An access that a new one races with.
pub struct Rival(Kind, Touch);

pub struct History {
    bytes: usize,
    /// Accesses before this time did not touch this memory.
    pub since: u32,
    /// One for each kind.
    tracks: [Track; 3],
}

/// Cells as wide as the narrowest access so far, which is exact to the byte at a fraction of the cost.
struct Track {
    /// The logarithm of a cell's width.
    shift: u32,
    /// Empty until the first access.
    cells: Vec<Touch>,
}

impl Track {
    #[inline]
    fn span(&self, offset: usize, width: usize) -> Range<usize> {
        offset >> self.shift..((offset + width - 1) >> self.shift) + 1
    }

    #[inline]
    fn cells(&self, offset: usize, width: usize) -> &[Touch] {
        self.cells.get(self.span(offset, width)).unwrap_or_default()
    }

    #[cold]
    fn refine(&mut self, bytes: usize, shift: u32) -> Outcome {
        let count = bytes >> shift;
        let mut cells = zeroed(count).ok_or_else(|| Problem::OutOfMemory(count * size_of::<Touch>()).at(0, ""))?;
        for (parts, whole) in cells.chunks_mut(1 << (self.shift - shift)).zip(&self.cells) {
            if whole.time != 0 {
                parts.fill(*whole);
            }
        }
        *self = Self { shift, cells };
        Ok(())
    }
}

impl History {
    pub fn new(bytes: usize) -> Self {
        let tracks = std::array::from_fn(|_| Track { shift: WIDEST.ilog2(), cells: Vec::new() });
        Self { bytes: bytes.next_multiple_of(WIDEST), since: 1, tracks }
    }

    /// An earlier access that races with `touch`.
    #[inline]
    pub fn rival(&self, kind: Kind, offset: usize, width: usize, touch: &Touch, order: &Order) -> Option<Rival> {
        for other in [Kind::Store, Kind::Load, Kind::Atomic] {
            if other != kind || kind == Kind::Store {
                for earlier in self.tracks[other as usize].cells(offset, width) {
                    if earlier.time >= self.since && !order.precedes(earlier, touch) {
                        return Some(Rival(other, *earlier));
                    }
                }
            }
        }
        None
    }

    /// Remembers an access.
    #[inline]
    pub fn note(&mut self, kind: Kind, offset: usize, width: usize, touch: &Touch, order: &Order) -> Outcome {
        let track = &mut self.tracks[kind as usize];
        if track.cells.is_empty() || width.trailing_zeros() < track.shift {
            track.refine(self.bytes, width.trailing_zeros().min(track.shift))?;
        }
        let span = track.span(offset, width);
        for cell in &mut track.cells[span] {
            // What precedes this access needs no memory, since it also precedes whatever this one does.
            if kind == Kind::Store || cell.time < self.since || order.precedes(cell, touch) {
                *cell = *touch;
            } else if cell.time >= order.block {
                let warp = if cell.warp == touch.warp { cell.warp } else { Touch::SEVERAL };
                *cell = Touch { time: touch.time, lanes: cell.lanes | touch.lanes, warp, ..*cell };
            }
        }
        Ok(())
    }

    /// Whether every byte has been stored to, and last before `time`.
    #[inline]
    pub fn is_stored(&self, offset: usize, width: usize, time: u32) -> bool {
        let stores = self.tracks[Kind::Store as usize].cells(offset, width);
        !stores.is_empty() && stores.iter().all(|store| (self.since..time).contains(&store.time))
    }

    /// Whether any thread may load these bytes: all were stored to before the last barrier, and none changed since.
    pub fn is_settled(&self, offset: usize, width: usize, order: &Order) -> bool {
        let atomics = self.tracks[Kind::Atomic as usize].cells(offset, width);
        self.is_stored(offset, width, order.barrier) && atomics.iter().all(|atomic| atomic.time < order.barrier)
    }
}

impl Rival {
    #[cold]
    pub fn fault(&self, space: &str, request: &Request, lane: usize, order: &Order) -> Box<Fault> {
        let Self(kind, touch) = self;
        let verb = match kind {
            Kind::Store if touch.time == Touch::PENDING => "has not waited for its copy at",
            Kind::Store if touch.copy => "waited for its copy, with no barrier since, at",
            Kind::Store => "stored to it at",
            Kind::Load => "loaded it at",
            Kind::Atomic => "changed it atomically at",
        };
        let (access, other, line) = (request.describe(lane), order.blame(touch), touch.line);
        let detail = format!("{access} in {space} memory, while {other} {verb} line {line}");
        let problem =
            if touch.copy || request.action == Action::CopyStore { Problem::AsyncCopy } else { Problem::Race };
        problem.at(lane, detail)
    }
}

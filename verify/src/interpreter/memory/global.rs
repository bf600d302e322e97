//! Global memory as one launch may use it.

use std::ops::Range;

use evsharp_cuda::driver::{Access, Mode};

use super::{
    Action, Heap, Request, WIDEST,
    history::{History, Kind},
    order::Order,
};
use crate::interpreter::{
    fault::{Fault, Outcome, Problem},
    registers::{first, lanes},
};

pub struct Global<'a> {
    heap: &'a mut Heap,
    /// Disjoint, and in the order of their addresses.
    regions: Vec<Region>,
}

struct Region {
    range: Range<u64>,
    allocation: usize,
    /// `None` where the launch only reads, since nothing can race there.
    history: Option<History>,
}

impl Region {
    /// Where the history starts, so that aligned accesses are aligned in it too.
    fn origin(range: &Range<u64>) -> u64 {
        range.start & !(WIDEST as u64 - 1)
    }
}

impl<'a> Global<'a> {
    pub fn new(heap: &'a mut Heap, accesses: &[Access]) -> Self {
        let accesses: Vec<_> = accesses.iter().filter(|access| !access.bytes.is_empty()).collect();
        accesses.iter().filter(|access| access.mode == Mode::Write).for_each(|access| heap.discard(&access.bytes));

        // Declared ranges may overlap. Where they do, a kernel may do what any of them allows.
        let mut edges: Vec<u64> = accesses.iter().flat_map(|access| [access.bytes.start, access.bytes.end]).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut pieces: Vec<(Range<u64>, bool)> = Vec::new();
        for &[start, end] in edges.array_windows() {
            let covering = accesses.iter().filter(|access| access.bytes.contains(&start));
            let Some(writable) = covering.map(|access| access.mode != Mode::Read).max() else { continue };
            match pieces.last_mut() {
                Some((last, same)) if last.end == start && *same == writable => last.end = end,
                _ => pieces.push((start..end, writable)),
            }
        }
        let region = |(range, writable): (Range<u64>, bool)| Region {
            allocation: heap.find(&range).expect("declared ranges are allocated, and allocations never touch"),
            history: writable.then(|| History::new((range.end - Region::origin(&range)) as usize)),
            range,
        };
        Self { regions: pieces.into_iter().map(region).collect(), heap }
    }

    pub fn access(&mut self, request: &Request, order: &Order, visit: &mut impl FnMut(usize, &mut [u8])) -> Outcome {
        let (action, width) = (request.action, request.width);
        let mut left = request.lanes;
        // Nearly always, the first lane's region serves them all.
        while left != 0 {
            let index = self.regions.partition_point(|region| region.range.end <= request.addresses[first(left)]);
            let Some(region) = self.regions.get_mut(index) else { return Err(self.stray(request, first(left))) };
            let (allocation, before) = (&mut self.heap.allocations[region.allocation], left);
            for lane in lanes(left) {
                let address = request.addresses[lane];
                if address < region.range.start || address.saturating_add(width as u64) > region.range.end {
                    break;
                }
                left ^= 1 << lane;
                let offset = (address - allocation.range.start) as usize;
                if region.history.is_some() || action.writes() {
                    region.admit(request, lane, order)?;
                }
                if !action.reads() {
                    allocation.initialise(offset, width);
                } else if !allocation.is_initialised(offset, width) {
                    return Err(Problem::Uninitialised.at(lane, request.describe(lane) + " in global memory"));
                }
                visit(lane, &mut allocation.bytes[offset..]);
            }
            if left == before {
                return Err(self.stray(request, first(left)));
            }
        }
        Ok(())
    }

    #[cold]
    fn stray(&self, request: &Request, lane: usize) -> Box<Fault> {
        let address = request.addresses[lane];
        let distance = |range: &&Range<u64>| range.start.abs_diff(address).min(range.end.abs_diff(address));
        let nearest = self.regions.iter().map(|region| &region.range).min_by_key(distance);
        let nearest = nearest.map_or("none".into(), |range| format!("{:#x}..{:#x}", range.start, range.end));
        let detail =
            format!("{} is in no declared range of global memory (nearest: {nearest})", request.describe(lane));
        Problem::OutOfBounds.at(lane, detail)
    }
}

impl Region {
    /// Checks an access that might race.
    fn admit(&mut self, request: &Request, lane: usize, order: &Order) -> Outcome {
        let Some(history) = &mut self.history else {
            return Err(Problem::OutOfBounds.at(lane, request.describe(lane) + " in a range declared as read only"));
        };
        if request.action == Action::ReadOnlyLoad {
            let detail = request.describe(lane) + " through the read-only cache, in a range that the launch may write";
            return Err(Problem::Race.at(lane, detail));
        }
        let (kind, touch) = (Kind::of(request.action), order.touch(1 << lane));
        let offset = (request.addresses[lane] - Self::origin(&self.range)) as usize;
        match history.rival(kind, offset, request.width, &touch, order) {
            Some(rival) => Err(rival.fault("global", request, lane, order)),
            None => history.note(kind, offset, request.width, &touch, order),
        }
    }
}

//! Which accesses are sure to happen before which others.

use crate::interpreter::registers::{LANES, Mask, lanes};

/// Who touched some memory, and when. All zeros means that nobody did.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub struct Touch {
    pub time: u32,
    pub lanes: Mask,
    pub line: u32,
    /// A warp's number, or [`Touch::SEVERAL`].
    pub warp: u16,
    /// Whether it was an async copy.
    pub copy: bool,
}

impl Touch {
    pub const SEVERAL: u16 = u16::MAX;
    /// The time of an async copy that has not been waited for. Nothing comes after it.
    pub const PENDING: u32 = u32::MAX;
}

/// A clock that ticks at each block, barrier and warp barrier of a launch.
#[derive(Default)]
pub struct Order {
    now: u32,
    /// When the block started.
    pub block: u32,
    /// When it started or last passed a barrier.
    pub barrier: u32,
    /// The times and the members of each warp's warp barriers since then.
    warp_barriers: [Vec<(u32, Mask)>; 32],
    warp: usize,
    line: u32,
}

impl Order {
    pub fn start_block(&mut self) {
        self.pass_barrier();
        self.block = self.now;
    }

    pub fn pass_barrier(&mut self) {
        self.now += 1;
        self.barrier = self.now;
        self.warp_barriers.iter_mut().for_each(Vec::clear);
    }

    pub fn pass_warp_barrier(&mut self, members: Mask) {
        self.now += 1;
        self.warp_barriers[self.warp].push((self.now, members));
    }

    /// Says which warp and line the next accesses belong to.
    #[inline]
    pub fn enter(&mut self, warp: usize, line: u32) {
        (self.warp, self.line) = (warp, line);
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    /// An access now by some lanes of the running warp.
    #[inline]
    pub fn touch(&self, lanes: Mask) -> Touch {
        Touch { time: self.now, lanes, line: self.line, warp: self.warp as u16, copy: false }
    }

    /// Whether every access of `earlier` happens before `later`, which was made since the last barrier.
    #[inline]
    pub fn precedes(&self, earlier: &Touch, later: &Touch) -> bool {
        if earlier.time < self.barrier {
            return earlier.time >= self.block;
        }
        earlier.warp == later.warp
            && earlier.time != Touch::PENDING
            && ((earlier.lanes | later.lanes).is_power_of_two() || self.warp_barriers_link(earlier, later))
    }

    fn warp_barriers_link(&self, earlier: &Touch, later: &Touch) -> bool {
        let barriers = &self.warp_barriers[usize::from(later.warp)];
        let after = |time: u32| barriers.partition_point(|barrier| barrier.0 <= time);
        let between = &barriers[after(earlier.time)..after(later.time.max(earlier.time))];
        if between.first().is_some_and(|(_, members)| (earlier.lanes | later.lanes) & !members == 0) {
            return true;
        }
        // Order passes along a chain of barriers that have members in common.
        lanes(earlier.lanes).all(|lane| {
            let mut reached = 1 << lane;
            later.lanes == reached
                || between.iter().any(|(_, members)| {
                    reached |= if members & reached == 0 { 0 } else { *members };
                    later.lanes & !reached == 0
                })
        })
    }

    /// Names whoever made an access that does not precede the running one.
    pub fn blame(&self, touch: &Touch) -> String {
        match touch.warp {
            _ if touch.time < self.block => "another block".into(),
            Touch::SEVERAL => "several warps".into(),
            warp if touch.lanes.is_power_of_two() => {
                format!("thread {}", usize::from(warp) * LANES + touch.lanes.trailing_zeros() as usize)
            }
            warp => format!("several lanes of warp {warp}"),
        }
    }
}

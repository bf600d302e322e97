//! The state spaces, and the checks on every access to them.

mod copies;
mod global;
mod heap;
mod history;
mod order;
mod private;
mod shared;

pub use copies::Copies;
use evsharp_cuda::driver::Launch;
pub use heap::Heap;
pub use private::Local;

use self::{global::Global, order::Order, shared::Shared};
use super::{
    Counters,
    fault::{Outcome, Problem},
    kernel::Layout,
    ptx::Space,
    registers::{LANES, Mask, each, first, those},
};

/// The widest access. Every space has this many spare bytes at its end, so that a load can always copy them.
const WIDEST: usize = 16;

/// What one lane loads or stores, from its lowest byte up.
pub type Words = [u32; WIDEST / 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Load,
    /// `ld.global.nc`, whose cache does not see the launch's own stores.
    ReadOnlyLoad,
    /// `ldmatrix`: one lane gives a row's address, and others get its data.
    MatrixLoad,
    /// The reading side of `cp.async`.
    CopyLoad,
    Store,
    /// The writing side of `cp.async`.
    CopyStore,
    Atomic,
}

impl Action {
    #[inline]
    fn reads(self) -> bool {
        !matches!(self, Self::Store | Self::CopyStore)
    }

    #[inline]
    fn writes(self) -> bool {
        matches!(self, Self::Store | Self::CopyStore | Self::Atomic)
    }
}

/// The accesses of one warp instruction.
#[derive(Clone)]
pub struct Request {
    pub action: Action,
    pub addresses: [u64; LANES],
    pub lanes: Mask,
    /// The bytes for each lane.
    pub width: usize,
}

impl Request {
    pub fn check_alignment(&self) -> Outcome {
        let low_bits = self.width.next_power_of_two() as u64 - 1;
        if self.addresses.iter().fold(0, |any, address| any | address) & low_bits == 0 {
            return Ok(());
        }
        match those(self.lanes, |lane| self.addresses[lane] & low_bits != 0) {
            0 => Ok(()),
            odd => Err(Problem::Misaligned.at(first(odd), self.describe(first(odd)))),
        }
    }

    fn describe(&self, lane: usize) -> String {
        let action = match self.action {
            Action::Load | Action::ReadOnlyLoad | Action::MatrixLoad => "a load",
            Action::CopyLoad | Action::CopyStore => "an async copy",
            Action::Store => "a store",
            Action::Atomic => "an atomic",
        };
        format!("{action} of {} bytes at {:#x}", self.width, self.addresses[lane])
    }
}

/// Where a space starts among generic addresses.
pub fn window(space: Space) -> u64 {
    (space as u64) << 56
}

/// All that the threads of a launch have in common.
pub struct Memory<'a> {
    global: Global<'a>,
    pub shared: Shared,
    arguments: Vec<u8>,
    pub order: Order,
    pub counters: Option<Counters>,
}

impl<'a> Memory<'a> {
    pub fn new(heap: &'a mut Heap, launch: &Launch, layout: &Layout, counters: Option<Counters>) -> Self {
        Self {
            global: Global::new(heap, &launch.accesses),
            shared: Shared::new(layout, launch.shared_bytes),
            arguments: [&launch.arguments[..], &[0; WIDEST]].concat(),
            order: Order::default(),
            counters,
        }
    }

    pub fn start_block(&mut self) {
        self.order.start_block();
        self.shared.forget_loads();
    }

    pub fn pass_barrier(&mut self) {
        self.order.pass_barrier();
        self.shared.forget_loads();
    }

    /// Checks and counts a request, and gives `visit` each lane with the memory from its address on.
    ///
    /// With no space, the addresses are generic.
    pub fn access(
        &mut self,
        space: Option<Space>,
        request: &Request,
        local: &mut Local,
        visit: &mut impl FnMut(usize, &mut [u8]),
    ) -> Outcome {
        let Some(space) = space else { return self.access_generic(request, local, visit) };
        self.count(space, request);
        self.access_uncounted(space, request, local, visit)
    }

    pub fn count(&mut self, space: Space, request: &Request) {
        match (&mut self.counters, space) {
            _ if request.lanes == 0 => {}
            (Some(counters), Space::Global) => counters.count_global(request),
            (Some(counters), Space::Shared) => counters.count_shared(request, self.order.line()),
            _ => {}
        }
    }

    pub fn access_uncounted(
        &mut self,
        space: Space,
        request: &Request,
        local: &mut Local,
        visit: &mut impl FnMut(usize, &mut [u8]),
    ) -> Outcome {
        request.check_alignment()?;
        match space {
            Space::Global => self.global.access(request, &self.order, visit),
            Space::Shared => self.shared.access(request, &self.order, visit),
            Space::Local => local.access(request, visit),
            Space::Param => private::access_arguments(&mut self.arguments, request, visit),
        }
    }

    fn access_generic(
        &mut self,
        request: &Request,
        local: &mut Local,
        visit: &mut impl FnMut(usize, &mut [u8]),
    ) -> Outcome {
        let mut left = request.lanes;
        for space in [Space::Shared, Space::Local, Space::Param] {
            let addresses = each(|lane| request.addresses[lane].wrapping_sub(window(space)));
            let lanes = those(left, |lane| addresses[lane] >> 32 == 0);
            if lanes != 0 {
                self.access(Some(space), &Request { addresses, lanes, ..*request }, local, visit)?;
                left &= !lanes;
            }
        }
        self.access(Some(Space::Global), &Request { lanes: left, ..*request }, local, visit)
    }
}

/// The first bytes of some memory.
#[inline(always)]
pub fn fetch(memory: &[u8]) -> Words {
    bytemuck::pod_read_unaligned(&memory[..WIDEST])
}

/// Sets the first `width` bytes of some memory.
#[inline(always)]
pub fn put(memory: &mut [u8], words: &Words, width: usize) {
    let bytes = bytemuck::bytes_of(words);
    // A copy of a constant length is one move, where any other is a call.
    match width {
        16 => memory[..16].copy_from_slice(bytes),
        8 => memory[..8].copy_from_slice(&bytes[..8]),
        4 => memory[..4].copy_from_slice(&bytes[..4]),
        _ => memory[..width].copy_from_slice(&bytes[..width]),
    }
}

/// Zeros that cost nothing until they are touched, or `None` if the host has no room for them.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Option<Vec<T>> {
    bytemuck::try_zeroed_vec(count).ok()
}

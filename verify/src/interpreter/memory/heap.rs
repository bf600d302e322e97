//! A driver's allocations, and which of their bytes hold values.

use std::ops::Range;

use super::{WIDEST, zeroed};

/// Far above 2^32, so that a truncated pointer is out of bounds.
const BASE: u64 = 0x7000_0000_0000;
const ALIGNMENT: u64 = 256;

#[derive(Default)]
pub struct Heap {
    /// In the order of their addresses.
    pub(super) allocations: Vec<Allocation>,
    /// Addresses are never used twice, so that a stale pointer stays out of bounds.
    used: u64,
}

pub struct Allocation {
    pub range: Range<u64>,
    pub bytes: Vec<u8>,
    /// A bit for each byte. An aligned access lies within one entry.
    initialised: Vec<u16>,
}

impl Heap {
    pub fn allocate(&mut self, size: usize) -> Option<u64> {
        let (bytes, initialised) = (zeroed(size.checked_add(WIDEST)?)?, zeroed(size.div_ceil(WIDEST))?);
        let start = BASE + self.used;
        self.used += (size as u64).next_multiple_of(ALIGNMENT) + ALIGNMENT;
        self.allocations.push(Allocation { range: start..start + size as u64, bytes, initialised });
        Some(start)
    }

    /// Frees the allocation that starts at `address`, and gives its range.
    pub fn free(&mut self, address: u64) -> Option<Range<u64>> {
        let index = self.allocations.binary_search_by_key(&address, |allocation| allocation.range.start).ok()?;
        Some(self.allocations.remove(index).range)
    }

    /// The index of the allocation that holds all of a range.
    pub fn find(&self, range: &Range<u64>) -> Option<usize> {
        let index =
            self.allocations.partition_point(|allocation| allocation.range.start <= range.start).checked_sub(1)?;
        (range.start <= range.end && range.end <= self.allocations[index].range.end).then_some(index)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        let (allocation, offsets) = self.locate(&(address..address + bytes.len() as u64));
        allocation.bytes[offsets.clone()].copy_from_slice(bytes);
        pieces(offsets).for_each(|(offset, width)| allocation.initialise(offset, width));
    }

    /// Fails with the index of the first byte that holds no value.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), usize> {
        let (allocation, offsets) = self.locate(&(address..address + bytes.len() as u64));
        if !pieces(offsets.clone()).all(|(offset, width)| allocation.is_initialised(offset, width)) {
            return Err(offsets.take_while(|&offset| allocation.is_initialised(offset, 1)).count());
        }
        bytes.copy_from_slice(&allocation.bytes[offsets]);
        Ok(())
    }

    /// Makes a range uninitialised.
    pub(super) fn discard(&mut self, range: &Range<u64>) {
        let (allocation, offsets) = self.locate(range);
        pieces(offsets).for_each(|(offset, width)| allocation.initialised[offset / WIDEST] &= !bits(offset, width));
    }

    fn locate(&mut self, range: &Range<u64>) -> (&mut Allocation, Range<usize>) {
        let index = self.find(range).expect("ranges are checked when they are declared, and freed with their memory");
        let allocation = &mut self.allocations[index];
        let start = allocation.range.start;
        (allocation, (range.start - start) as usize..(range.end - start) as usize)
    }
}

impl Allocation {
    #[inline]
    pub fn is_initialised(&self, offset: usize, width: usize) -> bool {
        !self.initialised[offset / WIDEST] & bits(offset, width) == 0
    }

    #[inline]
    pub fn initialise(&mut self, offset: usize, width: usize) {
        self.initialised[offset / WIDEST] |= bits(offset, width);
    }
}

#[inline]
fn bits(offset: usize, width: usize) -> u16 {
    (!(u32::MAX << width) << (offset % WIDEST)) as u16
}

/// Cuts a range into offsets and widths that each lie within one entry of the bit set.
fn pieces(offsets: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    (offsets.start / WIDEST..offsets.end.div_ceil(WIDEST)).map(move |entry| {
        let start = offsets.start.max(entry * WIDEST);
        (start, offsets.end.min((entry + 1) * WIDEST) - start)
    })
}

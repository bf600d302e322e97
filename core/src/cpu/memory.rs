//! Allocation that reports failure, and read-only views of the arena.

use alloc::{boxed::Box, vec::Vec};
use core::ops::{DerefMut, Range};

use super::{
    prefetch::Rows,
    simd::{Block, LANES, Operand, Simd, blocks_for},
    window::Area,
};
use crate::{Error, Result, Shape, Size};

/// Zeroed bytes that a host has mapped for an executor.
pub type Region = Box<dyn DerefMut<Target = [u8]> + Send>;

/// The memory that holds every tensor and all scratch space.
pub struct Arena(Region);

impl Arena {
    /// Takes room for `blocks` from `allocate`.
    pub fn new(blocks: usize, allocate: fn(usize) -> Option<Region>) -> Result<Self> {
        // One more, because the region may start anywhere.
        let bytes = blocks.saturating_add(1).saturating_mul(size_of::<Block>());
        allocate(bytes).filter(|region| region.len() >= bytes).map(Self).ok_or(Error::OutOfMemory { bytes })
    }

    pub fn blocks(&mut self) -> &mut [Block] {
        bytemuck::pod_align_to_mut(&mut self.0).1
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

/// Takes a region from the global allocator.
pub fn from_heap(bytes: usize) -> Option<Region> {
    Some(Box::new(bytemuck::try_zeroed_vec::<u8>(bytes).ok()?))
}

/// Grows the capacity of `vector` to `count`.
pub fn reserve<T>(vector: &mut Vec<T>, count: usize) -> Result<()> {
    let reserved = vector.try_reserve_exact(count.saturating_sub(vector.len()));
    reserved.map_err(|_| Error::OutOfMemory { bytes: count.saturating_mul(size_of::<T>()) })
}

/// The blocks that a tensor takes. The spare one lets kernels load a whole vector at any value, with no masks.
pub fn tensor_blocks(shape: Shape) -> usize {
    blocks_for(shape.elements()) + 1
}

/// Splits the first `count` blocks off `scratch`.
#[inline(always)]
pub fn take<'a>(scratch: &mut &'a mut [Block], count: usize) -> &'a mut [Block] {
    scratch.split_off_mut(..count).expect("a kernel declares all the scratch space that it takes")
}

/// One sample of a tensor. At least a vector's worth of meaningless values follows it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub size: Size,
    pub channels: usize,
}

impl<'a> View<'a> {
    pub fn new(tensor: &'a [Block], shape: Shape, sample: usize) -> Self {
        let length = shape.elements() / shape.batch;
        let values = &bytemuck::cast_slice(tensor)[sample * length..][..length + LANES];
        Self { values, size: shape.size(), channels: shape.channels }
    }

    /// Where `area` lies.
    pub fn rows(&self, area: &Area) -> Rows {
        Rows {
            start: self.from(area.rows.start, area.columns.start).as_ptr(),
            pitch: self.size.width * self.channels,
            length: area.columns.len() * self.channels,
            count: area.rows.len(),
        }
    }

    /// Copies part of a row, with each block of channels `plane` blocks after the one before.
    #[inline(always)]
    pub fn copy_to_planes<S: Simd>(
        &self,
        simd: S,
        y: usize,
        columns: Range<usize>,
        to: &mut [S::Operand],
        plane: usize,
    ) {
        let values = self.from(y, columns.start);
        for b in 0..blocks_for(self.channels) {
            for (x, block) in to[b * plane..][..columns.len()].iter_mut().enumerate() {
                *block = simd.operand(simd.load_at(values, x * self.channels + b * LANES));
            }
        }
    }

    /// The same in words. In bf16 each pixel is paired with the one before it, and the last also with zero.
    #[inline(always)]
    pub fn copy_pairs<S: Simd>(&self, simd: S, y: usize, columns: Range<usize>, to: &mut [Block], plane: usize) {
        if S::Operand::PACKED == 1 {
            return self.copy_to_planes(simd.single(), y, columns, to, plane);
        }
        let values = self.from(y, columns.start);
        for b in 0..blocks_for(self.channels) {
            let mut before = simd.zero();
            for (x, block) in to[b * plane..][..columns.len()].iter_mut().enumerate() {
                let vector = simd.load_at(values, x * self.channels + b * LANES);
                (*block, before) = (simd.block(simd.pair(before, vector)), vector);
            }
            to[b * plane + columns.len()] = simd.block(simd.pair(before, simd.zero()));
        }
    }

    /// The values from a pixel on.
    #[inline(always)]
    pub fn from(&self, y: usize, x: usize) -> &'a [f32] {
        &self.values[(y * self.size.width + x) * self.channels..]
    }
}

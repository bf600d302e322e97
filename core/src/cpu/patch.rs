//! A rectangle of an image in scratch space, with zeros for what lies outside, so that no kernel has an edge case.

use core::ops::Range;

use bytemuck::Pod;

use super::window::Area;
use crate::Size;

/// The layout of a patch: block `b` of the pixel at `y`, `x` is at `b * plane + y * pitch + x`.
#[derive(Clone, Copy)]
pub struct Patch {
    pub pitch: usize,
    pub plane: usize,
    pub planes: usize,
}

impl Patch {
    pub fn new(size: Size, planes: usize) -> Self {
        // An odd distance puts the planes in different cache sets.
        Self { pitch: size.width, plane: size.area() | 1, planes }
    }

    pub fn blocks(self) -> usize {
        self.planes * self.plane
    }

    /// Fills `size` pixels, which start `reach` above and left of `area`.
    ///
    /// `copy` is given each row and its columns within the image, and the patch from their place on.
    #[inline(always)]
    pub fn fill<T: Pod>(
        self,
        blocks: &mut [T],
        (area, reach): (&Area, usize),
        size: Size,
        image: Size,
        mut copy: impl FnMut(usize, Range<usize>, &mut [T]),
    ) {
        let after = Size::new(size.width - reach - area.columns.len(), size.height - reach - area.rows.len());
        let inside = area.grown(reach, after, image);
        let (top, left) =
            (inside.rows.start + reach - area.rows.start, inside.columns.start + reach - area.columns.start);
        if inside.size() != size {
            for plane in blocks[..self.blocks()].chunks_exact_mut(self.plane) {
                for (y, row) in plane.chunks_mut(self.pitch).take(size.height).enumerate() {
                    let copied = if (top..top + inside.rows.len()).contains(&y) { inside.columns.len() } else { 0 };
                    row[..left].fill(T::zeroed());
                    row[left + copied..size.width].fill(T::zeroed());
                }
            }
        }
        for (row, y) in (top..).zip(inside.rows) {
            copy(y, inside.columns.clone(), &mut blocks[row * self.pitch + left..]);
        }
    }
}

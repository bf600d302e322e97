//! Disjoint rectangles of an output tensor, handed to whichever thread asks next.

#![allow(unsafe_code)]

use core::{
    marker::PhantomData,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::prefetch::Rows;
use crate::{Shape, Size};

/// A rectangle of pixels.
#[derive(Clone, Debug)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Area {
    pub fn size(&self) -> Size {
        Size::new(self.columns.len(), self.rows.len())
    }

    /// The area grown by `before` up and left and by `after` down and right, as far as it stays within `size`.
    pub fn grown(&self, before: usize, after: Size, size: Size) -> Self {
        Self {
            rows: self.rows.start.saturating_sub(before)..(self.rows.end + after.height).min(size.height),
            columns: self.columns.start.saturating_sub(before)..(self.columns.end + after.width).min(size.width),
        }
    }
}

/// Sole access to one rectangle of one sample of a tensor.
pub struct Window<'a> {
    tensor: &'a Windows<'a>,
    sample: usize,
    area: Area,
}

impl Window<'_> {
    pub fn sample(&self) -> usize {
        self.sample
    }

    pub fn area(&self) -> Area {
        self.area.clone()
    }

    pub fn channels(&self) -> usize {
        self.tensor.shape.channels
    }

    /// The index of the window's first value in row `y` of the sample.
    #[inline(always)]
    fn start(&self, y: usize) -> usize {
        let Shape { height, width, channels, .. } = self.tensor.shape;
        ((self.sample * height + y) * width + self.area.columns.start) * channels
    }

    /// Where the window lies.
    pub fn rows(&self) -> Rows {
        Rows {
            start: self.tensor.values.wrapping_add(self.start(self.area.rows.start)),
            pitch: self.tensor.shape.width * self.channels(),
            length: self.area.columns.len() * self.channels(),
            count: self.area.rows.len(),
        }
    }

    /// The window's part of row `y` of the sample.
    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &mut [f32] {
        assert!(self.area.rows.contains(&y));
        let (start, channels) = (self.start(y), self.channels());
        // SAFETY: `Windows::new` checked that the values fill the shape, and the area lies within that shape. No other
        // window overlaps it, as each index is claimed once. `&mut self` keeps two rows from being out at once.
        unsafe { core::slice::from_raw_parts_mut(self.tensor.values.add(start), self.area.columns.len() * channels) }
    }
}

/// A tensor cut into a grid of windows.
pub struct Windows<'a> {
    values: *mut f32,
    shape: Shape,
    size: Size,
    grid: Size,
    claimed: AtomicUsize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: threads reach the values only through windows, which are disjoint.
unsafe impl Sync for Windows<'_> {}

impl<'a> Windows<'a> {
    /// Cuts `values` into windows of `size`, or less at the right and bottom edges.
    pub fn new(values: &'a mut [f32], shape: Shape, size: Size) -> Self {
        assert_eq!(values.len(), shape.elements());
        let grid = Size::new(shape.width.div_ceil(size.width), shape.height.div_ceil(size.height));
        Self { values: values.as_mut_ptr(), shape, size, grid, claimed: AtomicUsize::new(0), borrow: PhantomData }
    }

    pub fn count(&self) -> usize {
        self.shape.batch * self.grid.area()
    }

    /// Claims and visits windows until none is left. Any number of `workers` may call it at once.
    pub fn drain(&self, workers: usize, mut visit: impl FnMut(&mut Window<'_>)) {
        // Neighbours share input, so they go to one thread. The runs shrink so that all threads finish together.
        let after = |start: usize| start + (self.count() - start).div_ceil(2 * workers);
        let claim = |start| (start < self.count()).then(|| after(start));
        while let Ok(start) = self.claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            for index in start..after(start) {
                let (sample, cell) = (index / self.grid.area(), index % self.grid.area());
                let (y, x) = (cell / self.grid.width * self.size.height, cell % self.grid.width * self.size.width);
                let rows = y..(y + self.size.height).min(self.shape.height);
                let columns = x..(x + self.size.width).min(self.shape.width);
                visit(&mut Window { tensor: self, sample, area: Area { rows, columns } });
            }
        }
    }
}

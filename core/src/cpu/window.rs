//! Disjoint rectangles of an output tensor, handed to whichever thread asks next.

#![allow(unsafe_code)]

use core::{
    marker::PhantomData,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::{prefetch::Rows, simd::Block};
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
    index: usize,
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

    /// What the window to the right reads, if that is `reach` more pixels all round and there is one.
    pub fn next_source(&self, reach: usize) -> Option<Area> {
        let (size, end) = (self.tensor.shape.size(), self.area.columns.end);
        let edge = Area { rows: self.area.rows.clone(), columns: end..end };
        (end < size.width).then(|| edge.grown(reach, Size::new(self.area.columns.len() + reach, reach), size))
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

    /// The blocks that this window keeps from one run to the next.
    #[inline(always)]
    pub fn kept(&mut self) -> &mut [Block] {
        let (blocks, share) = self.tensor.kept;
        // SAFETY: there is a share for each index, and each index is claimed once.
        unsafe { core::slice::from_raw_parts_mut(blocks.add(self.index * share), share) }
    }

    /// The window's part of row `y` of the sample.
    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &mut [f32] {
        self.rows_from(y).next().expect("the row is in the window")
    }

    /// Its part of each row from `first` on.
    #[inline(always)]
    pub fn rows_from(&mut self, first: usize) -> impl Iterator<Item = &mut [f32]> {
        assert!(self.area.rows.start <= first);
        let length = self.area.columns.len() * self.channels();
        // SAFETY: `Windows::new` checked that the values fill the shape, and the area lies within that shape. No other
        // window overlaps it, as each index is claimed once. `&mut self` keeps a row from being out twice.
        (first..self.area.rows.end)
            .map(move |y| unsafe { core::slice::from_raw_parts_mut(self.tensor.values.add(self.start(y)), length) })
    }
}

const MOST_REGIONS: usize = 32;

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// A tensor cut into a grid of windows.
pub struct Windows<'a> {
    values: *mut f32,
    /// With the length of each window's share.
    kept: (*mut Block, usize),
    shape: Shape,
    size: Size,
    grid: Size,
    regions: usize,
    /// How many windows of each region have been claimed.
    claimed: [Counter; MOST_REGIONS],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: threads reach the values only through windows, which are disjoint.
unsafe impl Sync for Windows<'_> {}

impl<'a> Windows<'a> {
    /// Cuts `values` into windows of `size`, or less at the right and bottom edges. Each has an equal share of `kept`.
    pub fn new(values: &'a mut [f32], kept: &'a mut [Block], shape: Shape, size: Size, workers: usize) -> Self {
        assert_eq!(values.len(), shape.elements());
        let (values, grid) = (values.as_mut_ptr(), Self::grid(shape, size));
        let kept = (kept.as_mut_ptr(), kept.len() / (shape.batch * grid.area()));
        Self {
            values,
            kept,
            shape,
            size,
            grid,
            regions: workers.clamp(1, MOST_REGIONS),
            claimed: Default::default(),
            borrow: PhantomData,
        }
    }

    /// The windows of one sample.
    pub fn grid(shape: Shape, size: Size) -> Size {
        Size::new(shape.width.div_ceil(size.width), shape.height.div_ceil(size.height))
    }

    pub fn count(&self) -> usize {
        self.shape.batch * self.grid.area()
    }

    /// Claims and visits windows until none is left. All workers may call it at once.
    ///
    /// Each starts on a region of its own, which is about the same part of the image in every op. So what it reads is
    /// mostly in its own caches, since it wrote that itself. Then it helps the others.
    pub fn drain(&self, worker: usize, mut visit: impl FnMut(&mut Window<'_>)) {
        for region in (worker..worker + self.regions).map(|region| region % self.regions) {
            let [first, end] = [region, region + 1].map(|region| self.count() * region / self.regions);
            // Neighbours share input, so they go to one thread. The runs shrink so that all threads finish together.
            let after = |claimed: usize| claimed + (end - first - claimed).div_ceil(4);
            let claim = |claimed| (first + claimed < end).then(|| after(claimed));
            while let Ok(claimed) = self.claimed[region].0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
                (claimed..after(claimed)).for_each(|index| visit(&mut self.window(first + index)));
            }
        }
    }

    fn window(&self, index: usize) -> Window<'_> {
        let (sample, cell) = (index / self.grid.area(), index % self.grid.area());
        let (y, x) = (cell / self.grid.width * self.size.height, cell % self.grid.width * self.size.width);
        let rows = y..(y + self.size.height).min(self.shape.height);
        let columns = x..(x + self.size.width).min(self.shape.width);
        Window { tensor: self, index, sample, area: Area { rows, columns } }
    }
}

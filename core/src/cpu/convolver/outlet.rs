//! Where a convolution's sums go, and their way there from Winograd's points.

use core::array;

use super::transforms;
use crate::cpu::{
    memory::View,
    simd::{Block, LANES, Simd},
    window::Window,
};

/// A window's results, each pixel's blocks together. A spare block follows the last pixel.
pub struct Tile<'a> {
    pub blocks: &'a mut [Block],
    /// Blocks from one row to the next.
    pub pitch: usize,
    pub pixel_blocks: usize,
}

/// A window whose pixels are whole blocks, and an epilogue that is simple enough to do on the way there.
pub struct Stored<'a, 'w> {
    pub window: &'a mut Window<'w>,
    pub rectify: bool,
    pub skip: Option<View<'a>>,
}

pub enum Outlet<'a, 'w> {
    Tile(Tile<'a>),
    Window(Stored<'a, 'w>),
}

impl Outlet<'_, '_> {
    /// Row `index` of tiles of M x M.
    #[inline(always)]
    pub fn band<const M: usize>(&mut self, index: usize) -> Band<'_, M> {
        match self {
            Self::Tile(Tile { blocks, pitch, pixel_blocks }) => {
                let mut lines = blocks[index * M * *pitch..].chunks_mut(*pitch);
                let lines = array::from_fn(|_| lines.next().unwrap_or_default());
                Band { lines, pixel_blocks: *pixel_blocks, floor: f32::NEG_INFINITY, skip: None }
            }
            Self::Window(Stored { window, rectify, skip }) => {
                let (area, channels) = (window.area(), window.channels());
                let top = area.rows.start + index * M;
                let skip = skip.map(|skip| {
                    array::from_fn(|row| {
                        let values = skip.from((top + row).min(area.rows.end - 1), area.columns.start);
                        bytemuck::cast_slice(&values[..area.columns.len() * channels])
                    })
                });
                let mut lines = window.rows_from(top).map(bytemuck::cast_slice_mut);
                let lines = array::from_fn(|_| lines.next().unwrap_or_default());
                Band {
                    lines,
                    pixel_blocks: channels / LANES,
                    floor: if *rectify { 0.0 } else { f32::NEG_INFINITY },
                    skip,
                }
            }
        }
    }
}

/// Where a row of tiles goes. Whatever lies beyond a line's end is dropped.
pub struct Band<'a, const M: usize> {
    pub lines: [&'a mut [Block]; M],
    pub pixel_blocks: usize,
    /// The least that a sum may be: zero for a ReLU.
    pub floor: f32,
    /// What is added afterwards, laid out like the lines.
    pub skip: Option<[&'a [Block]; M]>,
}

impl<const M: usize> Band<'_, M> {
    /// Transforms block `b` of the products of `count` tiles back, and adds the bias.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds unroll")]
    pub fn restore<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        (from, point_pitch): (&[Block], usize),
        (count, b): (usize, usize),
        bias: &Block,
    ) {
        let (mut vectors, mut rows) = ([simd.zero(); N], [[simd.zero(); M]; N]);
        for x in 0..count {
            for i in 0..N {
                for j in 0..N {
                    vectors[j] = simd.load(&from[(i * N + j) * point_pitch + x]);
                }
                rows[i] = transforms::output(simd, vectors);
            }
            for j in 0..M {
                for i in 0..N {
                    vectors[i] = rows[i][j];
                }
                let (mut column, at): ([_; M], _) =
                    (transforms::output(simd, vectors), (x * M + j) * self.pixel_blocks + b);
                for i in 0..M {
                    column[i] = simd.max(simd.splat(self.floor), simd.add(column[i], simd.load(bias)));
                }
                if let Some(skip) = &self.skip {
                    for i in 0..M {
                        if let Some(skip) = skip[i].get(at) {
                            column[i] = simd.add(column[i], simd.load(skip));
                        }
                    }
                }
                for i in 0..M {
                    if let Some(block) = self.lines[i].get_mut(at) {
                        *block = simd.block(column[i]);
                    }
                }
            }
        }
    }
}

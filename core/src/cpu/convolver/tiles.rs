//! Cuts images into tiles, and takes those to Winograd's points.

#![allow(clippy::needless_range_loop, reason = "constant bounds unroll")]

use super::transforms;
use crate::{
    Size,
    cpu::{
        matrix::padded_rows,
        memory::View,
        patch::Patch,
        simd::{Block, LANES, Simd},
        window::Area,
    },
    ops::Filter,
};

/// Transformed columns that are kept for the next tile: a power of two, and no fewer than any tile has.
pub const RING: usize = 16;

/// Evaluates `$work` with the sides of a tile's inputs and outputs as constants.
macro_rules! with_tile {
    ($points:expr, $tile:expr, |$n:ident, $m:ident| $work:expr) => {
        with_tile!($points, $tile, $n, $m, $work; (6, 2), (6, 4), (8, 2), (8, 4), (8, 6), (10, 4), (10, 6))
    };
    ($points:expr, $tile:expr, $n:ident, $m:ident, $work:expr; $(($inputs:literal, $outputs:literal)),*) => {
        match ($points, $tile) {
            $(($inputs, $outputs) => {
                const $n: usize = $inputs;
                const $m: usize = $outputs;
                $work
            })*
            _ => unreachable!("no algorithm has such tiles"),
        }
    };
}
pub(crate) use with_tile;

/// The tiles in a window, out of the image's `grid`, with which `workers` finish soonest.
pub fn window(filter: &Filter, grid: Size, workers: usize) -> Size {
    // More tiles make up for a wide halo or for many weights. Otherwise they only crowd the cache.
    let most = if filter.side() > 5 || filter.inputs() > 64 { 48 } else { 24 };
    let cost = |tiles: &Size| {
        let windows = grid.width.div_ceil(tiles.width) * grid.height.div_ceil(tiles.height);
        // In quarters of a tile: its products, its share of the halo, and a fetch of the weights.
        windows.div_ceil(workers) * (4 * padded_rows(tiles.area()) + tiles.width + 4 * tiles.height + 16)
    };
    let widths = 1..=grid.width.min(most);
    let candidates = widths.flat_map(|width| (1..=grid.height.min(most / width)).map(move |h| Size::new(width, h)));
    candidates.min_by_key(cost).expect("the grid has a tile")
}

/// The pixels that tiles read. Those outside `inside` are zero.
pub struct Pixels<'a> {
    /// From the first pixel inside on.
    values: &'a [f32],
    inside: Area,
    /// Values from one row, pixel and block to the next.
    pitches: [usize; 3],
}

impl<'a> Pixels<'a> {
    /// The image from `reach` above and left of `area` on.
    pub fn of_image(image: View<'a>, area: &Area, reach: usize) -> Self {
        let (top, left) = (area.rows.start, area.columns.start);
        let inside = |start: usize, length: usize| reach.saturating_sub(start)..length + reach - start;
        Self {
            values: image.from(top.saturating_sub(reach), left.saturating_sub(reach)),
            inside: Area { rows: inside(top, image.size.height), columns: inside(left, image.size.width) },
            pitches: [image.size.width * image.channels, image.channels, LANES],
        }
    }

    pub fn of_patch(blocks: &'a [Block], patch: Patch) -> Self {
        let inside = Area { rows: 0..patch.plane / patch.pitch, columns: 0..patch.pitch };
        Self {
            values: bytemuck::cast_slice(blocks),
            inside,
            pitches: [patch.pitch * LANES, LANES, patch.plane * LANES],
        }
    }

    /// Block `b` of each of `N` rows from `top` on. Those outside are empty.
    #[inline(always)]
    fn lines<const N: usize>(&self, top: usize, b: usize) -> [&'a [f32]; N] {
        let (rows, [row_pitch, _, block_pitch], mut lines) = (&self.inside.rows, self.pitches, [&[][..]; N]);
        for (y, line) in (top..).zip(&mut lines) {
            if rows.contains(&y) {
                *line = &self.values[(y - rows.start) * row_pitch + b * block_pitch..];
            }
        }
        lines
    }

    #[inline(always)]
    fn column<S: Simd, const N: usize>(&self, simd: S, lines: &[&[f32]; N], x: usize) -> [S::Vector; N] {
        let (columns, mut vectors) = (&self.inside.columns, [simd.zero(); N]);
        let at = if columns.contains(&x) { (x - columns.start) * self.pitches[1] } else { usize::MAX / 2 };
        for i in 0..N {
            if at + LANES <= lines[i].len() {
                vectors[i] = simd.load_at(lines[i], at);
            }
        }
        vectors
    }

    /// Transforms block `b` of a row of `count` tiles. Each column is transformed once for all tiles that share it.
    #[inline(always)]
    pub fn transform<S: Simd, const N: usize, const M: usize>(
        &self,
        simd: S,
        (band, b): (usize, usize),
        count: usize,
        (to, point_pitch): (&mut [Block], usize),
        ring: &mut [Block],
    ) {
        simd.enter(
            #[inline(always)]
            || {
                let (lines, ring) = (self.lines::<N>(band * M, b), &mut ring.as_chunks_mut::<N>().0[..RING]);
                let (mut vectors, mut next) = ([simd.zero(); N], 0);
                for tile in 0..count {
                    for x in next..tile * M + N {
                        let values = transforms::input(simd, self.column(simd, &lines, x));
                        for i in 0..N {
                            ring[x % RING][i] = simd.block(values[i]);
                        }
                    }
                    next = tile * M + N;
                    for i in 0..N {
                        for j in 0..N {
                            vectors[j] = simd.load(&ring[(tile * M + j) % RING][i]);
                        }
                        let values = transforms::input(simd, vectors);
                        for j in 0..N {
                            to[(i * N + j) * point_pitch + tile] = simd.block(values[j]);
                        }
                    }
                }
            },
        );
    }

    /// The same for the gradient of a convolution's result, whose tiles do not overlap. It gives the sum of their pixels.
    #[inline(always)]
    pub fn transform_gradient<S: Simd, const N: usize, const M: usize>(
        &self,
        simd: S,
        (band, b): (usize, usize),
        count: usize,
        (to, point_pitch): (&mut [Block], usize),
    ) -> S::Vector {
        simd.enter(
            #[inline(always)]
            || {
                let (lines, mut totals) = (self.lines::<M>(band * M, b), [simd.zero(); M]);
                let (mut vectors, mut columns) = ([simd.zero(); M], [[simd.zero(); N]; M]);
                for tile in 0..count {
                    for j in 0..M {
                        let column = self.column(simd, &lines, tile * M + j);
                        for i in 0..M {
                            totals[i] = simd.add(totals[i], column[i]);
                        }
                        columns[j] = transforms::gradient(simd, column);
                    }
                    for i in 0..N {
                        for j in 0..M {
                            vectors[j] = columns[j][i];
                        }
                        let values: [_; N] = transforms::gradient(simd, vectors);
                        for j in 0..N {
                            to[(i * N + j) * point_pitch + tile] = simd.block(values[j]);
                        }
                    }
                }
                for i in 1..M {
                    totals[0] = simd.add(totals[0], totals[i]);
                }
                totals[0]
            },
        )
    }
}

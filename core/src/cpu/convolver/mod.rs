//! Dense convolution of one window, shared by the conv kernel and the deformable conv's field.
//!
//! Winograd's transforms read the input where it lies. Otherwise it is first copied or resampled into a [`Patch`].

mod algorithm;
mod direct;
mod outlet;
pub mod tiles;
pub mod transforms;
mod winograd;

use alloc::vec::Vec;

use super::{
    kernels::{Footprint, resample::Resampler},
    matrix::padded_rows,
    memory::{View, take},
    patch::Patch,
    prefetch::Rows,
    prepare::Setup,
    simd::{Block, Simd, blocks_for},
    window::Area,
};
use crate::{
    Result, Size,
    ops::{Filter, FilterValues},
};
pub use algorithm::Algorithm;
use direct::Direct;
pub use outlet::{Outlet, Stored, Tile};
use tiles::Pixels;
use winograd::Winograd;

/// A filter's numbers, with its outputs in the order that the caller wants them.
struct Weights<'a> {
    filter: &'a Filter,
    values: FilterValues<'a>,
    order: Vec<usize>,
}

impl Weights<'_> {
    fn tap(&self, block: usize, input: usize, tap: usize) -> Block {
        Block::gather(block, self.filter.outputs(), |output| self.values.weight(self.order[output], input, tap))
    }

    fn bias(&self, block: usize) -> Block {
        Block::gather(block, self.filter.outputs(), |output| self.values.bias(self.order[output]))
    }
}

enum Method {
    Direct(Direct),
    Winograd(Winograd),
}

pub struct Convolver {
    method: Method,
    image: Size,
    window: Size,
    side: usize,
    /// The side of the algorithm's tiles. Windows are multiples of it, so tiles fall alike however windows are cut.
    tile: usize,
    layout: Patch,
    output_blocks: usize,
}

impl Convolver {
    pub fn new<S: Simd>(filter: &Filter, setup: &Setup<'_>) -> Result<Self> {
        Self::reordered::<S>(filter, setup, |output| output)
    }

    /// Gives the filter's output `order(c)` as channel `c`.
    pub fn reordered<S: Simd>(filter: &Filter, setup: &Setup<'_>, order: impl Fn(usize) -> usize) -> Result<Self> {
        let weights =
            Weights { filter, values: setup.values(filter)?, order: (0..filter.outputs()).map(order).collect() };
        let (image, side) = (setup.output.size(), filter.side());
        let tile = Algorithm::tile_for::<S>(filter, image, setup);
        let grid = Size::new(image.width.div_ceil(tile), image.height.div_ceil(tile));
        let workers = setup.cpu.threads.count().div_ceil(setup.output.batch).max(1);
        let tiles = if tile == 1 { Direct::window(filter, grid) } else { tiles::window(filter, grid, workers) };
        let window = Size::new(tiles.width * tile, tiles.height * tile);

        let patch = Size::new(padded_rows(window.width) + side - 1, window.height + side - 1);
        let layout = Patch::new(patch, blocks_for(filter.inputs()));
        let method = match tile {
            1 => Method::Direct(Direct::new::<S>(&weights, layout)),
            _ => Method::Winograd(Winograd::new::<S::Single>(&weights, tile, tiles)),
        };
        Ok(Self { method, image, window, side, tile, layout, output_blocks: blocks_for(filter.outputs()) })
    }

    fn tile_pitch(&self) -> usize {
        padded_rows(self.window.width) * self.output_blocks
    }

    /// The sizes of the patch and of the tile.
    fn buffers(&self) -> [usize; 2] {
        [self.layout.blocks(), self.window.height * self.tile_pitch() + 1]
    }

    pub fn footprint(&self) -> Footprint {
        let (scratch, packed_bytes) = match &self.method {
            Method::Direct(direct) => (0, direct.bytes()),
            Method::Winograd(winograd) => (winograd.scratch(), winograd.bytes()),
        };
        Footprint { packed_bytes, ..Footprint::new(self.window, scratch + self.buffers().iter().sum::<usize>()) }
    }

    /// Convolves `area` of `input`, or of `input` resampled, which takes scratch space of its own.
    ///
    /// It gives the sums, unless it has `stored` them. Meanwhile it prefetches what lies `ahead`.
    #[inline(always)]
    pub fn apply<'a, S: Simd>(
        &self,
        simd: S,
        input: View<'_>,
        resampler: Option<(&Resampler, &mut [Block])>,
        (area, stored): (&Area, Option<Stored<'_, '_>>),
        ahead: [Rows; 3],
        mut scratch: &'a mut [Block],
    ) -> Option<Tile<'a>> {
        let [patch, blocks] = self.buffers().map(|count| take(&mut scratch, count));
        let mut tile = Tile { blocks, pitch: self.tile_pitch(), pixel_blocks: self.output_blocks };
        let tiles = Size::new(area.columns.len().div_ceil(self.tile), area.rows.len().div_ceil(self.tile));
        match &self.method {
            Method::Direct(direct) => {
                let patch = S::operands_mut(patch);
                self.fill(simd, input, resampler, area, tiles, patch);
                direct.apply(simd, patch, self.layout, tiles, &mut tile, ahead);
                Some(tile)
            }
            Method::Winograd(winograd) => {
                let pixels = if resampler.is_some() {
                    self.fill(simd.single(), input, resampler, area, tiles, patch);
                    Pixels::of_patch(patch, self.layout)
                } else {
                    Pixels::of_image(input, area, self.side / 2)
                };
                let is_stored = stored.is_some();
                let mut outlet = stored.map_or(Outlet::Tile(Tile { blocks: tile.blocks, ..tile }), Outlet::Window);
                winograd.apply(simd.single(), &pixels, tiles, &mut outlet, ahead, scratch);
                (!is_stored).then_some(tile)
            }
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        input: View<'_>,
        mut resampler: Option<(&Resampler, &mut [Block])>,
        area: &Area,
        tiles: Size,
        patch: &mut [S::Operand],
    ) {
        let (reach, plane) = (self.side / 2, self.layout.plane);
        let rows = if let Method::Direct(direct) = &self.method {
            tiles.height.next_multiple_of(direct.stack)
        } else {
            tiles.height * self.tile
        };
        let size = Size::new(tiles.width * self.tile + 2 * reach, rows + 2 * reach);
        simd.enter(
            #[inline(always)]
            || {
                self.layout.fill(
                    patch,
                    (area, reach),
                    size,
                    self.image,
                    #[inline(always)]
                    |y, columns, row| match &mut resampler {
                        Some((resampler, line)) => resampler.row(
                            simd,
                            input,
                            (y, columns),
                            line,
                            #[inline(always)]
                            |x, b, vector| row[b * plane + x] = simd.operand(vector),
                        ),
                        None => input.copy_to_planes(simd, y, columns, row, plane),
                    },
                )
            },
        );
    }
}

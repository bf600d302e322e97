//! Dense convolution of one window, shared by the conv kernel and the deformable conv's field.
//!
//! The window's input is first copied, with its halo and the image's zero padding, into a *patch* that has one plane
//! for each block of channels. From there on no algorithm has an edge case.

mod direct;
mod transforms;
mod winograd;

use alloc::vec::Vec;

use super::{
    kernels::{Footprint, resample::Resampler},
    matrix::padded_rows,
    memory::{View, take},
    prefetch::Rows,
    prepare::Setup,
    simd::{Block, Simd, blocks_for},
    window::Area,
};
use crate::{
    Result, Size,
    ops::{Filter, FilterValues},
};
use direct::Direct;
use winograd::Winograd;

/// How a dense convolution is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Every product of the definition. It takes any filter.
    Direct,
    /// Winograd's method on 6x6 tiles, for 3x3 and 5x5 filters.
    Winograd6,
    /// Winograd's method on 8x8 tiles, for 3x3, 5x5 and 7x7 filters.
    Winograd8,
}

impl Algorithm {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Direct, Self::Winograd6, Self::Winograd8];

    /// The side of the tile of outputs that is computed together, if the algorithm takes a filter of this side.
    pub fn tile(self, side: usize) -> Option<usize> {
        match (self, side) {
            (Self::Direct, _) => Some(1),
            (Self::Winograd6, 3 | 5) => Some(7 - side),
            (Self::Winograd8, 3 | 5 | 7) => Some(9 - side),
            _ => None,
        }
    }

    /// The cheapest for a shape. The thread count has no say, since the algorithms round differently.
    fn choose(filter: &Filter, size: Size) -> Self {
        let (side, input_blocks, output_blocks) =
            (filter.side(), blocks_for(filter.inputs()), blocks_for(filter.outputs()));
        let cost = |algorithm: &Self| {
            let tile = algorithm.tile(side)? as u64;
            let tiles = (size.width as u64).div_ceil(tile) * (size.height as u64).div_ceil(tile);
            let points = (tile + side as u64 - 1).pow(2);
            let weights = points * (filter.inputs() * output_blocks) as u64;
            let transforms = if tile > 1 { TRANSFORM_COST * points * (input_blocks + output_blocks) as u64 } else { 0 };
            Some(tiles * (weights + transforms) + FETCH_COST * weights)
        };
        Self::ALL.into_iter().min_by_key(|algorithm| cost(algorithm).unwrap_or(u64::MAX)).unwrap_or(Self::Direct)
    }
}

/// Of transforming one block, in vector multiply-adds.
const TRANSFORM_COST: u64 = 8;

/// Of fetching one block of weights from memory, in vector multiply-adds.
const FETCH_COST: u64 = 24;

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

/// The layout of a patch: block `b` of the pixel at `y`, `x` is at `b * plane + y * pitch + x`.
#[derive(Clone, Copy)]
struct Layout {
    pitch: usize,
    plane: usize,
}

/// A window's results, each pixel's blocks together. A spare block follows the last pixel.
pub struct Tile<'a> {
    pub blocks: &'a mut [Block],
    /// Blocks from one row to the next.
    pub pitch: usize,
    pub pixel_blocks: usize,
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
    layout: Layout,
    input_blocks: usize,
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
        let tile = setup.cpu.algorithm.unwrap_or_else(|| Algorithm::choose(filter, image)).tile(side).unwrap_or(1);
        let grid = Size::new(image.width.div_ceil(tile), image.height.div_ceil(tile));
        let workers = setup.cpu.threads.count().div_ceil(setup.output.batch).max(1);
        let tiles = if tile == 1 { Direct::window(side, grid) } else { Winograd::window(filter, tile, grid, workers) };
        let window = Size::new(tiles.width * tile, tiles.height * tile);

        let pitch = padded_rows(window.width) + side - 1;
        // An odd distance puts the planes in different cache sets.
        let layout = Layout { pitch, plane: (pitch * (window.height + side - 1)) | 1 };
        let method = match tile {
            1 => Method::Direct(Direct::new::<S>(&weights, layout)),
            _ => Method::Winograd(Winograd::new::<S>(&weights, tile, tiles)),
        };
        let (input_blocks, output_blocks) = (blocks_for(filter.inputs()), blocks_for(filter.outputs()));
        Ok(Self { method, image, window, side, tile, layout, input_blocks, output_blocks })
    }

    fn tile_pitch(&self) -> usize {
        padded_rows(self.window.width) * self.output_blocks
    }

    /// The sizes of the patch and of the tile.
    fn buffers(&self) -> [usize; 2] {
        [self.input_blocks * self.layout.plane, self.window.height * self.tile_pitch() + 1]
    }

    pub fn footprint(&self) -> Footprint {
        let (scratch, packed_bytes) = match &self.method {
            Method::Direct(direct) => (0, direct.bytes()),
            Method::Winograd(winograd) => (winograd.scratch(self.layout), winograd.bytes()),
        };
        Footprint { window: self.window, scratch: scratch + self.buffers().iter().sum::<usize>(), packed_bytes }
    }

    /// Convolves `area` of `input`, or of `input` resampled, which takes scratch space of its own.
    ///
    /// Meanwhile it prefetches the rows that the caller needs next, and the input of the window to the right.
    #[inline(always)]
    pub fn apply<'a, S: Simd>(
        &self,
        simd: S,
        input: View<'_>,
        resampler: Option<(&Resampler, &mut [Block])>,
        area: &Area,
        [needed_next, needed_after]: [Rows; 2],
        mut scratch: &'a mut [Block],
    ) -> Tile<'a> {
        let [patch, blocks] = self.buffers().map(|count| take(&mut scratch, count));
        let mut tile = Tile { blocks, pitch: self.tile_pitch(), pixel_blocks: self.output_blocks };
        let tiles = Size::new(area.columns.len().div_ceil(self.tile), area.rows.len().div_ceil(self.tile));
        let right = Area { rows: area.rows.clone(), columns: area.columns.end..area.columns.end };
        let right = right.grown(self.side / 2, Size::new(self.window.width + self.side / 2, self.side / 2), self.image);
        let next_input = match &resampler {
            _ if area.columns.end == self.image.width => Rows::NONE,
            Some((resampler, _)) => input.rows(&resampler.source(&right)),
            None => input.rows(&right),
        };
        let ahead = [needed_next, needed_after, next_input];
        simd.enter(
            #[inline(always)]
            || self.fill(simd, input, resampler, area, tiles, patch),
        );
        match &self.method {
            Method::Direct(direct) => direct.apply(simd, patch, self.layout, tiles, &mut tile, ahead),
            Method::Winograd(winograd) => winograd.apply(simd, (patch, self.layout), tiles, &mut tile, ahead, scratch),
        }
        tile
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        input: View<'_>,
        mut resampler: Option<(&Resampler, &mut [Block])>,
        area: &Area,
        tiles: Size,
        patch: &mut [Block],
    ) {
        let (reach, Layout { pitch, plane }) = (self.side / 2, self.layout);
        let needed = Size::new(tiles.width * self.tile + 2 * reach, tiles.height * self.tile + 2 * reach);
        let after = Size::new(needed.width - reach - area.columns.len(), needed.height - reach - area.rows.len());
        let inside = area.grown(reach, after, self.image);
        if inside.rows.len() < needed.height || inside.columns.len() < needed.width {
            patch.fill(Block::ZERO);
        }
        for y in inside.rows {
            let row =
                &mut patch[(y + reach - area.rows.start) * pitch + inside.columns.start + reach - area.columns.start..];
            if let Some((resampler, line)) = &mut resampler {
                resampler.row(
                    simd,
                    input,
                    (y, inside.columns.clone()),
                    line,
                    #[inline(always)]
                    |x, b, vector| row[b * plane + x] = simd.block(vector),
                );
            } else {
                input.copy_to_planes(simd, y, inside.columns.clone(), row, plane);
            }
        }
    }
}

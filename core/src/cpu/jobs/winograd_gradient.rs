//! The gradient of a filter by Winograd's method, which is the forward algorithm with the roles exchanged.
//!
//! Both the tiles of what was convolved and those of the gradient go to the points. There a task sums their outer products
//! over all its tiles, and only then takes the sums back to the taps.

use alloc::vec::Vec;

use super::{Division, Task, Tasks, bands::Bands};
use crate::{
    Size,
    cpu::{
        convolver::{
            tiles::{self, Pixels, RING, with_tile},
            transforms,
        },
        inputs::Inputs,
        memory::take,
        outer::{Factor, Planes, add_products},
        prepare::Setup,
        simd::{Block, Simd, blocks_for},
    },
    ops::Filter,
};

/// With fewer, zeroing a task's sums and taking them back would rival its products.
const TILES_PER_TASK: usize = 192;

/// Each has a megabyte or more of scratch space, which starts cold.
const MOST_TASKS: usize = 16;

pub struct WinogradGradient {
    filter: Filter,
    /// The sides of a tile's inputs and outputs.
    points: usize,
    tile: usize,
    /// In a window.
    tiles: usize,
    bands: Bands,
    tasks: usize,
    /// By tap and point, along one axis.
    factors: Vec<f32>,
}

impl WinogradGradient {
    pub fn new(filter: &Filter, tile: usize, setup: &Setup<'_>) -> Self {
        let (image, side) = (setup.inputs[0], filter.side());
        let (grid, points) = (Size::new(image.width.div_ceil(tile), image.height.div_ceil(tile)), tile + side - 1);
        let tiles = tiles::window(filter, grid, 1);
        let factor = |at: usize| transforms::filter_weight(points, at % points, side, at / points) as f32;
        Self {
            filter: filter.clone(),
            points,
            tile,
            tiles: tiles.area(),
            bands: Bands::of_windows(image, Size::new(tiles.width * tile, tiles.height * tile)),
            tasks: (image.batch * grid.area() / TILES_PER_TASK).clamp(2, MOST_TASKS),
            factors: (0..side * points).map(factor).collect(),
        }
    }

    /// Blocks from one point to the next in the source, the gradient and the sums. Odd ones use all cache sets.
    fn pitches(&self) -> [usize; 3] {
        let (inputs, outputs) = (self.filter.inputs(), blocks_for(self.filter.outputs()));
        [blocks_for(inputs) * self.tiles, outputs * self.tiles, inputs * outputs].map(|blocks| blocks | 1)
    }

    fn buffers(&self) -> [usize; 4] {
        let [x, dy, sums] = self.pitches().map(|pitch| self.points * self.points * pitch);
        [x, dy, sums, RING * self.points]
    }

    /// Takes the sums from the points to the taps: down, in place, and then across.
    #[inline(always)]
    fn restore<S: Simd, const N: usize>(&self, simd: S, sums: &mut [Block], weights: &mut [Block]) {
        let (side, pitch, factors) = (self.filter.side(), self.pitches()[2], self.factors.as_chunks::<N>().0);
        let tap_blocks = weights.len() / self.filter.taps();
        for pass in 0..N + side {
            let (first, step) = if pass < N { (pass, N) } else { ((pass - N) * N, 1) };
            for at in 0..tap_blocks {
                let mut values = [simd.zero(); N];
                for (point, value) in values.iter_mut().enumerate() {
                    *value = simd.load(&sums[(first + point * step) * pitch + at]);
                }
                for (tap, factors) in factors.iter().enumerate() {
                    let mut sum = simd.zero();
                    for (value, &factor) in values.iter().zip(factors) {
                        sum = simd.mul_add(simd.splat(factor), *value, sum);
                    }
                    if pass < N {
                        sums[(tap * N + pass) * pitch + at] = simd.block(sum);
                    } else {
                        weights[((pass - N) * side + tap) * tap_blocks + at] = simd.block(sum);
                    }
                }
            }
        }
    }
}

impl Tasks for WinogradGradient {
    fn division(&self) -> Division {
        let scratch = self.buffers().iter().sum();
        Division::new(self.bands.count(), self.tasks).summing(self.filter.matrix()).with_scratch(scratch)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, mut task: Task<'_>) {
        let (simd, filter, [x_pitch, dy_pitch, sum_pitch]) = (simd.single(), &self.filter, self.pitches());
        let (weights, bias) = task.sums.split_at_mut(filter.taps() * filter.inputs() * blocks_for(filter.outputs()));
        let [x, dy, sums, ring] = self.buffers().map(|count| take(&mut task.scratch, count));
        sums.fill(Block::ZERO);
        for (sample, area) in self.bands.windows(task.units) {
            let tiles = Size::new(area.columns.len().div_ceil(self.tile), area.rows.len().div_ceil(self.tile));
            let source = Pixels::of_image(inputs.sample(0, sample), &area, filter.side() / 2);
            let gradient = Pixels::of_image(inputs.sample(1, sample), &area, 0);
            with_tile!(self.points, self.tile, |N, M| {
                for y in 0..tiles.height {
                    for b in 0..blocks_for(filter.inputs()) {
                        let to = (&mut x[b * self.tiles + y * tiles.width..], x_pitch);
                        source.transform::<_, N, M>(simd, (y, b), tiles.width, to, ring);
                    }
                    for b in 0..blocks_for(filter.outputs()) {
                        let to = (&mut dy[b * self.tiles + y * tiles.width..], dy_pitch);
                        let total = gradient.transform_gradient::<_, N, M>(simd, (y, b), tiles.width, to);
                        if let Some(bias) = bias.get_mut(b) {
                            *bias = simd.block(simd.add(simd.load(bias), total));
                        }
                    }
                }
            });
            let mut prefetch =
                self.bands.prefetch([inputs.sample(0, sample), inputs.sample(1, sample)], &area, self.points.pow(2));
            for ((x, dy), sums) in x.chunks(x_pitch).zip(dy.chunks(dy_pitch)).zip(sums.chunks_mut(sum_pitch)) {
                prefetch.step(simd);
                let [x, dy] = [(x, filter.inputs()), (dy, filter.outputs())]
                    .map(|(blocks, channels)| Planes::row(blocks, self.tiles, channels, tiles.area()));
                add_products(Factor::new(simd, x, &mut []), Factor::new(simd, dy, &mut []), sums);
            }
        }
        match self.points {
            6 => self.restore::<_, 6>(simd, sums, weights),
            8 => self.restore::<_, 8>(simd, sums, weights),
            _ => self.restore::<_, 10>(simd, sums, weights),
        }
    }
}

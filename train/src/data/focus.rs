//! Crops where there is motion, apart from a part of the view that is held out to judge by.

use std::sync::Arc;

use rand::{RngExt, seq::IndexedRandom};

use super::{Geometry, Pair, crop::Window, random::Random};

/// One crop in this many lies anywhere, so that what is still stays still.
const ANYWHERE_ONE_IN: u32 = 8;
/// One in this many of the cells that move is held out.
const HELD_OUT_ONE_IN: usize = 8;
/// A cell moves if it has at least this share of the busiest one's motion.
const MOVING: f64 = 0.05;
const TRIES: usize = 32;

/// The view, cut into cells of the crop's size. The same ones are held out of every pair, since neighbours share a frame.
pub struct Focus {
    /// In event pixels.
    pub(super) held_out: Vec<Window>,
    /// A cell that is not.
    free: Window,
}

impl Focus {
    /// Holds out some of the cells that move in `pairs`. There is none if that would leave no other to learn from.
    pub(super) fn new(pairs: &[Arc<Pair>], whole: Geometry, crop: Geometry) -> Option<Self> {
        let (sensor, size) = (whole.sensor, crop.sensor);
        // The last of a row or column ends at the edge, and so may overlap its neighbour.
        let row = |top| (0..sensor.width).step_by(size.width).flat_map(move |left| whole.place_at(crop, [left, top]));
        let tiles = Vec::from_iter(pairs.iter().flat_map(|pair| motion(pair)));
        let cells = (0..sensor.height).step_by(size.height).flat_map(row);
        let mut cells = Vec::from_iter(cells.map(|[_, cell]| (cell, within(&tiles, cell))));
        cells.sort_by(|a, b| b.1.total_cmp(&a.1));
        let &(free, most) = cells.first()?;
        cells.retain(|&(cell, motion)| motion >= MOVING * most && !cell.overlaps(free));
        // The busiest are worth more to learn from than to judge by.
        let first = cells.len().checked_sub(1)?.min(1);
        Some(Self { held_out: cells[first..].iter().step_by(HELD_OUT_ONE_IN).map(|(cell, _)| *cell).collect(), free })
    }

    pub(super) fn with_nothing_held_out(&self) -> Self {
        Self { held_out: Vec::new(), free: self.free }
    }

    /// Windows for `crop` in the frame and the sensor, or why there are none.
    pub(super) fn place(&self, pair: &Pair, crop: Geometry, random: &mut Random) -> Result<[Window; 2], String> {
        let (tiles, anywhere) = (motion(pair), random.random_ratio(1, ANYWHERE_ONE_IN));
        for _ in 0..TRIES {
            let windows = match tiles.choose_weighted(random, |(_, motion)| *motion).ok().filter(|_| !anywhere) {
                None => pair.geometry.place(crop, random)?,
                Some((tile, _)) => {
                    let mut around = |start: usize, side, crop: usize| {
                        (start + random.random_range(0..side) + crop / 4)
                            .saturating_sub(random.random_range(crop / 2..=crop))
                    };
                    let left = around(tile.left, tile.size.width, crop.sensor.width);
                    pair.geometry.place_at(crop, [left, around(tile.top, tile.size.height, crop.sensor.height)])?
                }
            };
            if !self.held_out.iter().any(|cell| cell.overlaps(windows[1])) {
                return Ok(windows);
            }
        }
        pair.geometry.place_at(crop, [self.free.left, self.free.top])
    }
}

/// Each tile's events beyond those of the quiet tiles, which are mostly noise.
pub(super) fn motion(pair: &Pair) -> Vec<(Window, f64)> {
    let density = |(tile, count): (Window, usize)| count as f64 / tile.size.area() as f64;
    let mut densities = Vec::from_iter(pair.activity().map(density));
    let quiet = densities.len() / 4;
    let noise = if quiet == 0 { 0.0 } else { *densities.select_nth_unstable_by(quiet, f64::total_cmp).1 };
    pair.activity().map(|(tile, count)| (tile, (count as f64 - noise * tile.size.area() as f64).max(0.0))).collect()
}

/// The part of the tiles' motion that lies in `cell`.
pub(super) fn within(tiles: &[(Window, f64)], cell: Window) -> f64 {
    let shared =
        |a: usize, a_side: usize, b: usize, b_side: usize| (a + a_side).min(b + b_side).saturating_sub(a.max(b));
    let part = |(tile, motion): &(Window, f64)| {
        let width = shared(tile.left, tile.size.width, cell.left, cell.size.width);
        motion * (width * shared(tile.top, tile.size.height, cell.top, cell.size.height)) as f64
            / tile.size.area() as f64
    };
    tiles.iter().map(part).sum()
}

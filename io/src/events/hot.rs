//! Pixels that fire whatever they see. A moving edge fires a pixel's neighbours too.

use std::collections::BTreeSet;

use crate::grid::{Grid, Point};

/// Fewer events than this may be chance.
const FEWEST_EVENTS: usize = 24;
/// In events a second. A quieter pixel does less harm than the hole that it would leave.
const LEAST_RATE: f64 = 20.0;
/// Over the second busiest neighbour, since the busiest may be hot itself.
const FACTOR: usize = 5;
/// If more than one pixel in this many looks hot, they are a pattern in the scene or in the coordinates.
const AT_MOST_ONE_IN: usize = 50;

pub(crate) struct HotPixels {
    /// For each pixel of the grid, or empty if none is.
    pub(crate) is_hot: Vec<bool>,
    pub(crate) pixels: usize,
    pub(crate) events: usize,
}

impl HotPixels {
    pub(crate) const NONE: Self = Self { is_hot: Vec::new(), pixels: 0, events: 0 };

    /// Among `places` that fired within `seconds`.
    pub(crate) fn find(places: &[(Point, usize)], grid: &Grid, seconds: f64) -> Self {
        let (width, height) = (grid.sensor.width, grid.sensor.height);
        let pixels = places.iter().filter_map(|&(point, count)| Some((grid.place(point)?, count)));
        let pixels = pixels.map(|((x, y), count)| (usize::from(y) * width + usize::from(x), count));
        let mut counts = vec![0; width * height];
        pixels.clone().for_each(|(at, count)| counts[at] += count);

        let least = FEWEST_EVENTS.max((LEAST_RATE * seconds) as usize);
        let is_hot = |at: usize| {
            let around = |centre: usize, length: usize| centre.saturating_sub(1)..length.min(centre + 2);
            let mut busiest = [0; 2];
            for y in around(at / width, height) {
                for count in around(at % width, width).map(|x| y * width + x).filter(|&i| i != at).map(|i| counts[i]) {
                    busiest = [busiest[0].max(count), busiest[1].max(count.min(busiest[0]))];
                }
            }
            counts[at] > FACTOR * (busiest[1] + 1)
        };
        let hot = BTreeSet::from_iter(pixels.map(|(at, _)| at).filter(|&at| counts[at] >= least && is_hot(at)));
        if hot.is_empty() || hot.len() * AT_MOST_ONE_IN > counts.len() {
            return Self::NONE;
        }
        let mut is_hot = vec![false; counts.len()];
        hot.iter().for_each(|&at| is_hot[at] = true);
        Self { is_hot, pixels: hot.len(), events: hot.iter().map(|&at| counts[at]).sum() }
    }
}

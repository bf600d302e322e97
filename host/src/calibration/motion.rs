//! The threshold from one frame, by measuring the same motion in the frame and in the events.
//!
//! Where the scene shifts by `-v` during the exposure, `dL/du = v . grad(log brightness) / c` for a threshold `c`.
//! Integrating that over the exposure, plainly and then weighted by `u - 1/2`, gives
//!
//! ```text
//! last            = (v / c) . grad(mean log brightness)
//! last / 2 - mean =  v      . grad(trend)
//! ```
//!
//! Each tile solves the first for `v / c`. The second then has `c` as its only unknown.

use std::iter;

use super::fit::Fit;
use super::observation::Observation;
use super::plane::Plane;

/// The side, in cells, of a tile that is taken to move as one.
const TILE: usize = 12;

pub(super) struct Motion<'a> {
    observation: &'a Observation,
    last: Plane,
    bend: Plane,
    trend: Plane,
}

impl<'a> Motion<'a> {
    pub fn new(observation: &'a Observation) -> Self {
        let (levels, cells) = (&observation.levels, observation.picture.log_frame.size);
        Self {
            observation,
            last: smooth(Plane::from_fn(cells, |at| levels.last[at])),
            bend: smooth(Plane::from_fn(cells, |at| 0.5 * levels.last[at] - levels.mean[at])),
            trend: smooth(Plane::from_fn(cells, |at| levels.trend[at])),
        }
    }

    pub fn fit(&self, threshold: f32) -> Fit {
        let mean_log = smooth(self.observation.mean_log(threshold));
        let size = mean_log.size;
        let spans =
            |length: usize| (1..length - 1).step_by(TILE).map(move |start| start..(start + TILE).min(length - 1));
        let tiles = spans(size.height).flat_map(|rows| iter::repeat(rows).zip(spans(size.width)));
        tiles
            .map(|(rows, columns)| {
                let cells = rows.flat_map(|y| columns.clone().map(move |x| y * size.width + x));
                let cells: Vec<usize> = cells.filter(|&at| self.observation.picture.usable[at] > 0.0).collect();
                self.fit_tile(&cells, &mean_log)
            })
            .sum()
    }

    fn fit_tile(&self, cells: &[usize], mean_log: &Plane) -> Fit {
        let (mut xx, mut xy, mut yy, mut xl, mut yl, mut ll) = (0.0, 0.0, 0.0, 0.0, 0.0, f32::MIN_POSITIVE);
        for &at in cells {
            let ([x, y], last) = (mean_log.gradient(at), self.last[at]);
            (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
            (xl, yl, ll) = (xl + x * last, yl + y * last, ll + last * last);
        }
        // Motion along a straight edge, or in a flat tile, cannot be seen: this settles it at zero.
        let ridge = 0.01 * (xx + yy) + 1e-4;
        (xx, yy) = (xx + ridge, yy + ridge);
        let determinant = xx * yy - xy * xy;
        let (across, down) = ((yy * xl - xy * yl) / determinant, (xx * yl - xy * xl) / determinant);
        // Tiles of noise, flicker or mixed motion count for little.
        let explained = (across * xl + down * yl) / ll;
        let point = |&at: &usize| {
            let [x, y] = self.trend.gradient(at);
            Fit::point(across * x + down * y, self.bend[at], explained * explained)
        };
        cells.iter().map(point).sum()
    }
}

/// Gradients magnify the noise of events, so they need more smoothing than differences in time do.
fn smooth(plane: Plane) -> Plane {
    plane.smoothed().smoothed()
}

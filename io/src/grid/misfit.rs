//! Events that lie outside the sensor, and the likely reason.

use evsharp_core::Size;

use super::{Point, inside};
use crate::error::Parsed;

/// A tally of how coordinates fit a sensor.
pub(crate) struct Misfit {
    sensor: Size,
    total: usize,
    pub(crate) outside: usize,
    outside_if_swapped: usize,
    least: (i64, i64),
    most: (i64, i64),
}

impl Misfit {
    pub(crate) fn new(sensor: Size) -> Self {
        let (least, most) = ((i64::MAX, i64::MAX), (i64::MIN, i64::MIN));
        Self { sensor, total: 0, outside: 0, outside_if_swapped: 0, least, most }
    }

    pub(super) fn of(places: &[(Point, usize)], sensor: Size) -> Self {
        let mut misfit = Self::new(sensor);
        for &(point, count) in places {
            misfit.place(point.rounded(), count);
        }
        misfit
    }

    /// Counts the events at a place, and gives its pixel if it has one.
    pub(crate) fn place(&mut self, (x, y): (i64, i64), count: usize) -> Option<(u16, u16)> {
        let pixel = inside((x, y), self.sensor);
        self.total += count;
        self.outside += count * usize::from(pixel.is_none());
        self.outside_if_swapped += count * usize::from(inside((y, x), self.sensor).is_none());
        self.least = (self.least.0.min(x), self.least.1.min(y));
        self.most = (self.most.0.max(x), self.most.1.max(y));
        pixel
    }

    /// The most events that glitches explain: one in a hundred, or three of a short list.
    fn few(&self) -> usize {
        (self.total / 100).max((self.total / 3).min(3))
    }

    pub(super) fn is_many(&self) -> bool {
        self.outside > self.few()
    }

    /// Fails if many lie outside, with the likely remedy.
    pub(super) fn check(&self) -> Parsed<()> {
        let remedy = match self.is_swapped() {
            _ if !self.is_many() => return Ok(()),
            true => "name the columns in their real order, in the header or with --columns",
            false => "give the sensor's size with --sensor WxH, and with --crop-events the part that the frames show",
        };
        Err(format!("{}; {remedy}", self.describe()))
    }

    pub(crate) fn is_swapped(&self) -> bool {
        self.is_many() && self.outside_if_swapped <= self.few() && 10 * self.outside_if_swapped < self.outside
    }

    /// Whether the events begin at 1, and none at 0.
    pub(super) fn begins_at_one(&self) -> bool {
        self.least.0.min(self.least.1) == 1
    }

    /// Whether the events fit `sensor` as MATLAB numbers it, and span it exactly along an axis.
    pub(super) fn counts_from_one(&self, sensor: Size) -> bool {
        let axes =
            [(self.least.0, self.most.0, sensor.width as i64), (self.least.1, self.most.1, sensor.height as i64)];
        axes.iter().all(|&(least, most, side)| least >= 1 && most <= side)
            && axes.iter().any(|&(least, most, side)| (least, most) == (1, side))
    }

    pub(crate) fn describe(&self) -> String {
        let Self { sensor, total, outside, least, most, .. } = self;
        let cause = if self.is_swapped() { ", so x and y seem to be swapped" } else { "" };
        format!(
            "{outside} of {total} events lie outside {sensor} (x runs from {} to {}, y from {} to {}){cause}",
            least.0, most.0, least.1, most.1
        )
    }

    pub(crate) fn warning(&self) -> Option<String> {
        (self.outside > 0).then(|| format!("{} and were dropped", self.describe()))
    }
}

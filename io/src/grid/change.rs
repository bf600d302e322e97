//! The frames' own evidence for a grid: events fire where the picture changes.

use evsharp_core::Size;

use super::{Point, inside, scale};
use crate::Image;

/// How much each pixel differs between two frames, and the events that fired meanwhile.
pub(crate) struct Change {
    frame: Size,
    amounts: Vec<f32>,
    points: Vec<Point>,
}

impl Change {
    /// `None` if the frames are of different kinds.
    pub(crate) fn between(before: &Image, after: &Image, points: Vec<Point>) -> Option<Self> {
        let [old, new] = [before, after].map(Image::to_floats);
        let channels = before.colour.channels();
        let amount = |(old, new): (&[f32], &[f32])| old.iter().zip(new).map(|(a, b)| (a - b).abs()).sum();
        let amounts = old.chunks(channels).zip(new.chunks(channels)).map(amount).collect();
        (old.len() == new.len()).then_some(Self { frame: before.size, amounts, points })
    }

    /// Whether the events land on clearly more change as pixels of `sensor` than as pixels of `rival`.
    pub(super) fn favours(&self, sensor: Size, rival: Size) -> bool {
        self.under_events(sensor) > 2.0 * self.under_events(rival)
    }

    fn under_events(&self, sensor: Size) -> f64 {
        let scale = scale(sensor, self.frame);
        let pixels = self.points.iter().filter_map(|point| inside(point.scaled(scale), self.frame));
        pixels.map(|(x, y)| f64::from(self.amounts[usize::from(y) * self.frame.width + usize::from(x)])).sum()
    }
}

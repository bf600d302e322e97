//! The frames' own evidence for a grid: events fire where the picture changes.

use evsharp_core::Size;

use super::{Point, inside, scale};
use crate::Image;

/// A margin that real footage shows between the right grid and one a few per cent off.
pub(crate) const SLIGHTLY: f64 = 1.1;
/// A margin that outweighs other evidence.
pub(super) const CLEARLY: f64 = 1.5;
/// More events than this add time and no certainty.
const MOST_EVENTS: usize = 50_000;

/// How much each pixel differs between two frames, and the events that fired meanwhile.
pub(crate) struct Change {
    frame: Size,
    amounts: Vec<f32>,
    points: Vec<Point>,
}

impl Change {
    /// `None` if the frames are of different kinds.
    pub(crate) fn between(before: &Image, after: &Image, points: impl ExactSizeIterator<Item = Point>) -> Option<Self> {
        let step = points.len().div_ceil(MOST_EVENTS).max(1);
        let points = points.step_by(step).collect();
        let [old, new] = [before, after].map(Image::to_floats);
        let channels = before.colour.channels();
        let amount = |(old, new): (&[f32], &[f32])| old.iter().zip(new).map(|(a, b)| (a - b).abs()).sum();
        let amounts = old.chunks(channels).zip(new.chunks(channels)).map(amount).collect();
        (old.len() == new.len()).then_some(Self { frame: before.size, amounts, points })
    }

    /// Whether the events land on `margin` times more change as pixels of `sensor` than as pixels of `rival`, and
    /// are too many to do so by chance.
    pub(crate) fn favours(&self, sensor: Size, rival: Size, margin: f64) -> bool {
        let (mut ours, mut theirs, mut variance) = (0.0, 0.0, 0.0);
        for (our, their) in self.under_events(sensor).zip(self.under_events(rival)) {
            ours += our;
            theirs += their;
            variance += (our - their) * (our - their);
        }
        ours > margin * theirs && ours - theirs > 3.0 * f64::sqrt(variance)
    }

    fn under_events(&self, sensor: Size) -> impl Iterator<Item = f64> {
        let scale = scale(sensor, self.frame);
        let amount = |(x, y): (u16, u16)| self.amounts[usize::from(y) * self.frame.width + usize::from(x)].into();
        self.points.iter().map(move |point| inside(point.scaled(scale), self.frame).map_or(0.0, amount))
    }
}

//! The distance between neighbouring pixels, for events that were warped to fractional coordinates.
//!
//! Rounding such events to a grid finer than their pitch leaves whole rows and columns without any.

use evsharp_core::Size;

use super::Point;

/// The usual distance from a place where events fire to the nearest other, or `None` if they are too sparse to tell.
pub(super) fn measure(points: impl Iterator<Item = Point>) -> Option<f64> {
    const MOST_EVENTS: usize = 2_000_000;
    const PROBES: usize = 1000;
    const FEWEST_PLACES: usize = 16;

    let mut places: Vec<Point> = points.take(MOST_EVENTS).collect();
    places.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    places.dedup();
    if places.len() < FEWEST_PLACES {
        return None;
    }
    let probes = (0..places.len()).step_by(places.len().div_ceil(PROBES));
    let mut gaps: Vec<f32> = probes
        .map(|index| {
            let (before, after) = (places[..index].iter().rev(), places[index + 1..].iter());
            nearest(places[index], after, nearest(places[index], before, f32::INFINITY))
        })
        .collect();
    gaps.sort_by(f32::total_cmp);
    // On a lattice most places have a direct neighbour, so the shorter half of the gaps are all alike.
    let (short, median) = (gaps[gaps.len() / 10], gaps[gaps.len() / 2]);
    (median <= 1.0 || median < 1.15 * short).then_some(median.into())
}

/// The distance to the nearest of `others`, which are ever further away in x, if that is less than `best`.
fn nearest<'a>(place: Point, others: impl Iterator<Item = &'a Point>, mut best: f32) -> f32 {
    for other in others {
        let (dx, dy) = (other.x - place.x, other.y - place.y);
        if dx.abs() >= best {
            break;
        }
        best = best.min((dx * dx + dy * dy).sqrt());
    }
    best
}

/// The grid of `pitch` over `space`, if `sensor` is noticeably finer than that.
pub(super) fn grid_without_holes(space: Size, pitch: f64, sensor: Size) -> Option<Size> {
    let [width, height] = [space.width, space.height].map(|side| ((side as f64 / pitch).round() as usize).max(1));
    (1.01 * (width as f64) < sensor.width as f64).then_some(Size::new(width, height))
}

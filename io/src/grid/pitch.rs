//! The distance between neighbouring pixels, for events that were warped to fractional coordinates.
//!
//! Rounding such events to a grid finer than their pitch leaves whole rows and columns without any.

use evsharp_core::Size;

use super::Point;

/// The pitch along the coarser axis, or `None` if the events are too sparse to tell.
pub(super) fn measure(points: impl Iterator<Item = Point>) -> Option<f64> {
    const FEWEST_PLACES: usize = 16;

    let mut places: Vec<Point> = points.collect();
    places.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    places.dedup();
    if places.len() < FEWEST_PLACES {
        return None;
    }
    Some(usual_gap(&places, true)?.max(usual_gap(&places, false)?))
}

/// The usual distance from one of `places`, which are sorted by x, to the nearest other across or down.
fn usual_gap(places: &[Point], across: bool) -> Option<f64> {
    const PROBES: usize = 1000;
    const FURTHEST: f32 = 32.0;

    let gap = |index: usize| {
        let (before, after) = (places[..index].iter().rev(), places[index + 1..].iter());
        nearest(places[index], after, across, nearest(places[index], before, across, FURTHEST))
    };
    let mut gaps: Vec<f32> = (0..places.len()).step_by(places.len().div_ceil(PROBES)).map(gap).collect();
    gaps.sort_by(f32::total_cmp);
    // On a lattice most places have a direct neighbour, so the shorter half of the gaps are all alike.
    let (short, median) = (gaps[gaps.len() / 10], gaps[gaps.len() / 2]);
    (median <= 1.0 || median < FURTHEST.min(1.15 * short)).then_some(median.into())
}

/// The distance to the nearest of `others` across or down, if less than `best`. They lie ever further away in x.
fn nearest<'a>(place: Point, others: impl Iterator<Item = &'a Point>, across: bool, mut best: f32) -> f32 {
    for other in others {
        let (dx, dy) = (other.x - place.x, other.y - place.y);
        if dx.abs() >= best {
            break;
        }
        if across == (dx.abs() > dy.abs()) {
            best = best.min((dx * dx + dy * dy).sqrt());
        }
    }
    best
}

/// The grid of `pitch` over `space`, if `sensor` is noticeably finer than that.
pub(super) fn grid_without_holes(space: Size, pitch: f64, sensor: Size) -> Option<Size> {
    let [width, height] = [space.width, space.height].map(|side| ((side as f64 / pitch).round() as usize).max(1));
    (1.01 * (width as f64) < sensor.width as f64).then_some(Size::new(width, height))
}

//! The pitch of whole-number coordinates that were scaled up, and so skip lines at regular steps.

use std::{collections::HashSet, f64::consts::TAU};

use evsharp_core::Size;

use super::{Point, inside};

/// Fewer lines than this may be evenly spaced by chance.
const FEWEST_LINES: usize = 8;

/// Evenly spaced columns and rows that hold every event.
pub(super) struct Lattice {
    pub(super) pitch: f64,
    lines: [Vec<usize>; 2],
}

impl Lattice {
    pub(super) fn find(points: impl Iterator<Item = Point> + Clone, frame: Size) -> Option<Self> {
        let mut pixels = points.filter_map(|point| inside(point.rounded(), frame));
        let mut used = [vec![false; frame.width], vec![false; frame.height]];
        for (x, y) in pixels.clone() {
            (used[0][usize::from(x)], used[1][usize::from(y)]) = (true, true);
        }
        let lines = used.map(|used| (0..used.len()).filter(|&line| used[line]).collect::<Vec<_>>());
        let (across, down) = (spacing(&lines[0])?, spacing(&lines[1])?);
        // A dot that moves at a steady speed also skips lines, but covers no area.
        let mut places = HashSet::new();
        let covers_area = pixels.any(|pixel| places.insert(pixel) && places.len() > lines[0].len() + lines[1].len());
        (covers_area && (across / down - 1.0).abs() < 0.05).then_some(Self { pitch: across.max(down), lines })
    }

    /// How far the lines lie from the centres of the pixels that `scale` takes them to.
    ///
    /// Coordinates that were rounded down would otherwise fall on borders, and leave holes again.
    pub(super) fn offset(&self, scale: [f64; 2]) -> [f32; 2] {
        [0, 1].map(|axis| {
            let angles = self.lines[axis].iter().map(|&line| TAU * ((line as f64 + 0.5) * scale[axis] - 0.5));
            let (sine, cosine) = angles.fold((0.0, 0.0), |(s, c), angle| (s + angle.sin(), c + angle.cos()));
            (f64::atan2(sine, cosine) / TAU / scale[axis]) as f32
        })
    }
}

/// The step between `lines`, if it is regular and more than 1.
fn spacing(lines: &[usize]) -> Option<f64> {
    if lines.len() < FEWEST_LINES {
        return None;
    }
    let divisor = lines.iter().fold(0, |divisor, line| gcd(divisor, line - lines[0]));
    if divisor > 1 {
        return Some(divisor as f64);
    }
    // A step that is not whole shows only if no line is missing, and if it skips more than a few dead lines would.
    let (length, steps) = (lines[lines.len() - 1] - lines[0], lines.len() - 1);
    let step = length as f64 / steps as f64;
    let is_in_place = |(index, line): (usize, &usize)| ((line - lines[0]) as f64 - index as f64 * step).abs() < 1.0;
    (length - steps >= FEWEST_LINES && lines.iter().enumerate().all(is_in_place)).then_some(step)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

//! A small drawn scene, as a colour camera and an ideal event sensor of the same size see it.
//!
//! A patterned wall slides past while a spoked wheel rolls across in front of it. Times are in microseconds.

use std::f32::consts::TAU;

use evsharp_core::{Colour, Event, Size, Span};
use rayon::prelude::*;

/// Light is sampled this often, and taken to change evenly in between. Nothing moves a whole pixel in that time.
const STEP: i64 = 500;

/// The scene at one size. It is made to be watched for about 100 ms from time zero.
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    /// The size of its frames and of its sensor.
    pub size: Size,
}

type Rgb = [f32; 3];

impl Scene {
    /// The RGB frame, in [0, 1], that a camera takes over `exposure`. An instant gives a sharp one.
    pub fn frame(self, exposure: Span) -> Vec<f32> {
        let steps = (exposure.duration() / STEP as u64).max(1);
        let times: Vec<i64> = (0..steps).map(|step| exposure.time_at((step as f64 + 0.5) / steps as f64)).collect();
        let pixel = |at: usize| {
            let colours = times.iter().map(|&time| self.colour(at, time));
            colours.fold([0.0; 3], |sum, colour| std::array::from_fn(|c| sum[c] + colour[c] / steps as f32))
        };
        (0..self.size.area()).into_par_iter().flat_map_iter(pixel).collect()
    }

    /// The events, in time order, of a sensor that fires whenever log brightness has moved by `threshold`.
    ///
    /// # Panics
    /// If the threshold is not positive.
    pub fn events(self, span: Span, threshold: f32) -> Vec<Event> {
        assert!(threshold > 0.0);
        let pixel = |at: usize| {
            let (x, y) = ((at % self.size.width) as u16, (at / self.size.width) as u16);
            let level_at = |time| luma(self.colour(at, time)).ln() / threshold;
            let mut before = level_at(span.start);
            let (mut fired_at, mut events) = (before, Vec::new());
            for start in (span.start..span.end).step_by(STEP as usize) {
                let after = level_at(start + STEP);
                while (after - fired_at).abs() >= 1.0 {
                    let brighter = after > fired_at;
                    fired_at += if brighter { 1.0 } else { -1.0 };
                    let t = start + (STEP as f32 * (fired_at - before) / (after - before)) as i64;
                    events.push(Event { t, x, y, brighter });
                }
                before = after;
            }
            events.into_iter().filter(|event| span.contains(event.t))
        };
        let mut events: Vec<_> = (0..self.size.area()).into_par_iter().flat_map_iter(pixel).collect();
        events.par_sort_by_key(|event| event.t);
        events
    }

    /// The colour of the pixel with index `at`. Lengths are in frame heights.
    fn colour(self, at: usize, time: i64) -> Rgb {
        let (pixel, seconds) = (1.0 / self.size.height as f32, time as f32 * 1e-6);
        let (x, y) = ((at % self.size.width) as f32 * pixel, (at / self.size.width) as f32 * pixel);
        // How much of the pixel a shape covers, given the distance by which its centre is inside.
        let cover = |inside: f32| (0.5 + inside / (2.0 * pixel)).clamp(0.0, 1.0);
        let wall = wall(x + 1.6 * seconds, y + 0.5 * seconds, cover);

        const RADIUS: f32 = 0.3;
        let (dx, dy) = (x - 0.5 - 1.5 * seconds, y - 0.55);
        let from_centre = (dx * dx + dy * dy).sqrt();
        if from_centre > RADIUS + pixel {
            return wall;
        }
        let spoke = (5.0 * (dy.atan2(dx) - 1.5 * seconds / RADIUS)).sin() * from_centre / 5.0;
        let face = blend([0.95, 0.9, 0.78], [0.5, 0.1, 0.08], cover(spoke));
        let wheel = blend(face, [0.1, 0.1, 0.12], cover((from_centre - 0.87 * RADIUS).max(0.04 - from_centre)));
        blend(wall, wheel, cover(RADIUS - from_centre))
    }
}

/// Rows of rings on a soft gradient.
fn wall(x: f32, y: f32, cover: impl Fn(f32) -> f32) -> Rgb {
    const PITCH: f32 = 0.2;
    let (column, row) = ((x / PITCH).floor(), (y / PITCH).floor());
    let (dx, dy) = (x - (column + 0.5) * PITCH, y - (row + 0.5) * PITCH);
    let radius = [0.065, 0.04, 0.055][(column + 2.0 * row).rem_euclid(3.0) as usize];
    let shade = 0.55 + 0.1 * (TAU * (0.7 * x + 0.4 * y)).sin();
    let ring = 0.018 - ((dx * dx + dy * dy).sqrt() - radius).abs();
    blend([0.9 * shade, 1.1 * shade, 1.25 * shade], [0.12, 0.16, 0.22], cover(ring))
}

fn blend(under: Rgb, over: Rgb, share: f32) -> Rgb {
    std::array::from_fn(|c| under[c] + share * (over[c] - under[c]))
}

fn luma(colour: Rgb) -> f32 {
    colour.iter().zip(Colour::LUMA).map(|(value, weight)| value * weight as f32).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_account_for_the_change_between_two_sharp_frames() {
        let (scene, span, threshold) = (Scene { size: Size::new(64, 48) }, Span::new(0, 30_000), 0.2);
        let mut levels = vec![0.0; scene.size.area()];
        for event in scene.events(span, threshold) {
            levels[usize::from(event.y) * 64 + usize::from(event.x)] += if event.brighter { 1.0 } else { -1.0 };
        }
        assert!(levels.iter().any(|&level| level >= 4.0));
        let [first, last] = [span.start, span.end].map(|time| scene.frame(Span::at(time)));
        for ((first, last), level) in first.as_chunks().0.iter().zip(last.as_chunks().0).zip(levels) {
            assert!(((luma(*last) / luma(*first)).ln() / threshold - level).abs() <= 1.001);
        }
    }
}

//! A moving, partly transparent picture, and how it is drawn over others.

use std::ops::Range;

use evsharp_core::Size;
use glam::{Affine2, Vec2};

use super::{
    canvas::{Canvas, extent},
    motion::Motion,
};

/// Positions along a row are stepped in fixed point, with this many units to a pixel.
const UNIT: i64 = 1 << 24;

pub(super) struct Layer {
    pub motion: Motion,
    /// Where the picture's first pixel lies in the layer's own coordinates.
    pub origin: Vec2,
    pub picture: Canvas,
}

/// The lowest and highest of the layer's own coordinates that a `frame` shows at any of `phases`.
pub(super) fn visible_part(motion: &Motion, frame: Size, phases: impl Iterator<Item = f32>) -> (Vec2, Vec2) {
    let seen = phases.flat_map(|phase| {
        let from_frame = motion.pose(phase).inverse();
        corners(frame).map(|corner| from_frame.transform_point2(corner))
    });
    seen.fold((Vec2::INFINITY, Vec2::NEG_INFINITY), |(low, high), point| (low.min(point), high.max(point)))
}

fn corners(size: Size) -> [Vec2; 4] {
    [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|corner| corner * extent(size))
}

impl Layer {
    fn to_frame(&self, phase: f32) -> Affine2 {
        self.motion.pose(phase) * Affine2::from_translation(self.origin)
    }

    /// The farthest that any of it moves between two close phases, in frame pixels.
    pub fn displacement(&self, from: f32, to: f32) -> f32 {
        let (before, after) = (self.to_frame(from), self.to_frame(to));
        let moved = |corner| before.transform_point2(corner).distance(after.transform_point2(corner));
        corners(self.picture.size).map(moved).into_iter().fold(0.0, f32::max)
    }

    /// Draws it over `canvas`, sampled bilinearly.
    pub fn draw(&self, phase: f32, canvas: &mut Canvas) {
        let from_frame = self.to_frame(phase).inverse();
        let fixed = |point: Vec2| point.to_array().map(|value| (value * UNIT as f32) as i64);
        let [step_x, step_y] = fixed(from_frame.matrix2.x_axis);
        let Size { width, height } = self.picture.size;
        for (index, row) in canvas.pixels.chunks_exact_mut(canvas.size.width).enumerate() {
            let [x, y] = fixed(from_frame.transform_point2(Vec2::new(0.0, index as f32)));
            let columns = inside(x, step_x, width, inside(y, step_y, height, 0..row.len() as i64));
            let (mut x, mut y) = (x + columns.start * step_x, y + columns.start * step_y);
            for pixel in row.get_mut(columns.start as usize..columns.end as usize).unwrap_or_default() {
                let at = (y >> UNIT.ilog2()) as usize * width + (x >> UNIT.ilog2()) as usize;
                let [right, down] = [x, y].map(|position| (position & (UNIT - 1)) as f32 / UNIT as f32);
                let near = &self.picture.pixels[at..at + width + 2];
                let upper = near[0] + (near[1] - near[0]) * right;
                let lower = near[width] + (near[width + 1] - near[width]) * right;
                let over = upper + (lower - upper) * down;
                *pixel = over + *pixel * (1.0 - over.w);
                (x, y) = (x + step_x, y + step_y);
            }
        }
    }
}

/// Those of `columns` for which `start + column * step` lies between two of `length` pixels.
fn inside(start: i64, step: i64, length: usize, columns: Range<i64>) -> Range<i64> {
    let last = (length as i64 - 1) * UNIT - 1;
    let (start, step) = if step < 0 { (last - start, -step) } else { (start, step) };
    match step {
        0 if (0..=last).contains(&start) => columns,
        0 => 0..0,
        _ => columns.start.max(-start.div_euclid(step))..columns.end.min((last - start).div_euclid(step) + 1).max(0),
    }
}

//! The one shape from which textures and outlines are built.

use evsharp_core::Size;
use glam::Vec2;

use super::random::{Draw, Random};

/// A rectangle with rounded corners, which ranges from a disc to a bar.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub centre: Vec2,
    /// The unit vector along its length.
    pub axis: Vec2,
    /// Half its length and half its width.
    half: Vec2,
    corner: f32,
}

impl Leaf {
    /// A leaf with about the area of a disc of `radius`.
    pub fn draw(centre: Vec2, radius: f32, random: &mut Random) -> Self {
        let stretch = if random.chance(0.2) { random.uniform(2.0..=5.0) } else { random.uniform(1.0..=1.6) };
        let half = 0.9 * radius * Vec2::new(stretch, 1.0 / stretch);
        let corner = half.y * random.uniform(-0.3..=1.7).clamp(0.0, 1.0);
        Self { centre, axis: random.direction(), half, corner }
    }

    /// The lowest and highest corners of the box that holds it.
    pub fn bounds(&self) -> (Vec2, Vec2) {
        let reach = self.axis.abs() * self.half.x + self.axis.perp().abs() * self.half.y;
        (self.centre - reach, self.centre + reach)
    }

    /// Visits each pixel that it touches on a grid of `size`, with the pixel's index, its offset from the centre and
    /// the share of it that is covered. The edge fades over `softness` pixels.
    pub fn cover(&self, size: Size, softness: f32, mut visit: impl FnMut(usize, Vec2, f32)) {
        let (low, high) = self.bounds();
        let (low, high) = (low - softness / 2.0, high + softness / 2.0 + 1.0);
        let (core, sharpness) = (self.half - self.corner, softness.recip());
        for y in low.y as usize..size.height.min(high.y as usize) {
            for x in low.x as usize..size.width.min(high.x as usize) {
                let offset = Vec2::new(x as f32, y as f32) - self.centre;
                let beyond = Vec2::new(offset.dot(self.axis), offset.perp_dot(self.axis)).abs() - core;
                let distance = if beyond.min_element() > 0.0 { beyond.length() } else { beyond.max_element() };
                let share = 0.5 + (self.corner - distance) * sharpness;
                if share > 0.0 {
                    visit(y * size.width + x, offset, share.min(1.0));
                }
            }
        }
    }
}

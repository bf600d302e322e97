//! How a layer moves. A *phase* is a time scaled to run from -1 at the clip's start to 1 at its end.

use std::f32::consts::TAU;

use glam::{Affine2, Vec2};

use super::random::{Draw, Random};

/// A curved path with a tremor, while turning and nearing the camera.
pub(super) struct Motion {
    position: Vec2,
    velocity: Vec2,
    bend: Vec2,
    tremor: Vec2,
    tremor_rate: f32,
    tremor_start: f32,
    spin: f32,
    zoom: f32,
}

impl Motion {
    /// A motion of about `travel` pixels in the clip, for a layer of about `radius` that passes `position` halfway.
    pub fn draw(position: Vec2, travel: f32, radius: f32, random: &mut Random) -> Self {
        let speed = travel / 2.0;
        let tremor_rate = random.uniform(2.0..=8.0);
        let tremor = if random.chance(0.3) { random.uniform(0.0..=0.6) * speed / tremor_rate } else { 0.0 };
        Self {
            position,
            velocity: random.direction() * speed,
            bend: random.direction() * speed * random.uniform(0.0..=0.3),
            tremor: random.direction() * tremor,
            tremor_rate,
            tremor_start: random.uniform(0.0..=TAU),
            spin: (random.normal(0.2) * speed / radius).clamp(-0.8, 0.8),
            zoom: (random.normal(0.08) * speed / radius).clamp(-0.15, 0.15),
        }
    }

    pub fn is_still(&self) -> bool {
        self.velocity == Vec2::ZERO
    }

    /// The map from the layer's own coordinates to the frame's.
    pub fn pose(&self, phase: f32) -> Affine2 {
        let tremor = self.tremor * (self.tremor_rate * phase + self.tremor_start).sin();
        let position = self.position + (self.velocity + self.bend * phase) * phase + tremor;
        Affine2::from_scale_angle_translation(Vec2::splat((self.zoom * phase).exp()), self.spin * phase, position)
    }
}

//! From light to a frame's values.

use evsharp_core::Colour;
use glam::Vec4;

use super::canvas::{Canvas, luma};

/// The frame camera's tone curve. The event sensor sees the light itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tone {
    /// The frames hold the light to the power of one over this. It is 1 for raw frames, and about 2.2 for most others.
    pub gamma: f32,
    /// The share of white above which highlights are compressed. At 1 they are clipped.
    pub knee: f32,
    /// Whether highlights are limited at each instant, as when sharp frames are averaged. In a real exposure a bright
    /// object's streak is brighter than that.
    pub limits_instants: bool,
}

impl Tone {
    /// A blurry frame is the mean of the sharp ones, and they are the light up to white.
    pub const LINEAR: Self = Self { gamma: 1.0, knee: 1.0, limits_instants: true };

    /// What an instant's light adds to an exposure.
    pub(super) fn instant(self, light: Vec4) -> Vec4 {
        if self.limits_instants { self.limit(light) } else { light }
    }

    /// H x W x C values for the mean of [`Tone::instant`].
    pub(super) fn develop(self, mut exposed: Canvas, colour: Colour) -> Vec<f32> {
        if !self.limits_instants {
            exposed.pixels.iter_mut().for_each(|pixel| *pixel = self.limit(*pixel));
        }
        let values =
            exposed.raised(self.gamma.recip()).pixels.into_iter().map(|pixel| pixel.clamp(Vec4::ZERO, Vec4::ONE));
        match colour {
            Colour::Grey => values.map(|pixel| luma(pixel).min(1.0)).collect(),
            Colour::Rgb => Vec::from_iter(values.map(|pixel| pixel.truncate().to_array())).into_flattened(),
        }
    }

    /// Above the knee, a parabola that levels off at white.
    fn limit(self, light: Vec4) -> Vec4 {
        let room = 1.0 - self.knee;
        if room == 0.0 {
            return light.min(Vec4::ONE);
        }
        let left = (1.0 - (light - self.knee) * (0.5 / room)).clamp(Vec4::ZERO, Vec4::ONE);
        light.min(1.0 - room * left * left)
    }
}

//! The kinds of random draw that scenes and sensors share.

use std::{f32::consts::TAU, ops::RangeInclusive};

use glam::Vec2;
use rand::RngExt;
use rand_distr::StandardNormal;

/// Named outright, since `SmallRng` may change between platforms and versions.
pub(super) type Random = rand::rngs::Xoshiro256PlusPlus;

pub(super) trait Draw: RngExt {
    fn uniform(&mut self, range: RangeInclusive<f32>) -> f32 {
        range.start() + (range.end() - range.start()) * self.random::<f32>()
    }

    fn log_uniform(&mut self, range: RangeInclusive<f32>) -> f32 {
        range.start() * (range.end() / range.start()).powf(self.random())
    }

    fn normal(&mut self, deviation: f32) -> f32 {
        deviation * self.sample::<f32, _>(StandardNormal)
    }

    fn chance(&mut self, probability: f32) -> bool {
        self.random::<f32>() < probability
    }

    fn direction(&mut self) -> Vec2 {
        Vec2::from_angle(self.uniform(0.0..=TAU))
    }

    /// A point of the rectangle from the origin to `extent`.
    fn point(&mut self, extent: Vec2) -> Vec2 {
        extent * Vec2::new(self.random(), self.random())
    }
}

impl Draw for Random {}

//! The demo's scene: a patterned wall slides past while a spoked wheel rolls across in front of it.

use std::f32::consts::TAU;

use evsharp_core::{Colour, Size};
use evsharp_io::{Image, Pixels};
use rayon::prelude::*;

use crate::simulator::{Clip, Error, Settings, Simulator};

/// Light is sampled this often, in microseconds. Nothing moves a whole pixel in that time.
const STEP: usize = 1000;

/// The scene at one size.
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    /// The size of its frames and of its sensor.
    pub size: Size,
}

type Rgb = [f32; 3];

impl Scene {
    /// The scene as the simulator's typical cameras see it. `seed` draws their flaws.
    pub fn clip(self, seed: u64) -> Result<Clip, Error> {
        let settings = Settings::new(self.size, self.size);
        let times = Vec::from_iter((0..=settings.exposures[1].end).step_by(STEP));
        let frame = |&time: &i64| {
            let values = (0..self.size.area()).flat_map(|at| self.colour(at, time)).collect();
            Image { size: self.size, colour: Colour::Rgb, pixels: Pixels::F32(values) }
        };
        Simulator::new(settings)?.clip_of_video(&times.par_iter().map(frame).collect::<Vec<_>>(), seed)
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

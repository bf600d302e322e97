//! Drawn textures: "dead leaves", whose edges and spectrum are like those of photographs, under shading and grain.

use std::f32::consts::PI;

use evsharp_core::Size;
use glam::{Vec3, Vec4};
use rand::seq::SliceRandom;

use super::{
    canvas::{Canvas, extent},
    leaf::Leaf,
    random::{Draw, Random},
};

/// Nothing real is wholly black, and the logarithm of black would fire without end.
const DARKEST: f32 = 0.01;
const LARGEST_LEAF: f32 = 80.0;

/// The colours of one surface, which resemble each other.
struct Palette {
    log_colour: Vec3,
    contrast: f32,
    variety: f32,
}

impl Palette {
    fn draw(random: &mut Random) -> Self {
        let brightness = random.uniform(0.25..=1.0).powi(2);
        let saturation = random.log_uniform(0.04..=0.5);
        Self {
            log_colour: brightness.ln() + tint(saturation, random),
            contrast: random.log_uniform(0.15..=1.1),
            variety: random.log_uniform(0.02..=0.3),
        }
    }

    fn colour(&self, random: &mut Random) -> Vec4 {
        let colour = (self.log_colour + random.normal(self.contrast) + tint(self.variety, random)).exp();
        // Scaled as a whole, so that bright colours keep their hue.
        (colour / colour.max_element().max(1.0)).extend(1.0)
    }
}

/// A change of log colour. Natural colours vary most between warm and cool.
fn tint(strength: f32, random: &mut Random) -> Vec3 {
    random.normal(strength) * Vec3::new(0.8, 0.0, -1.0) + random.normal(strength) * Vec3::new(0.3, -0.3, 0.3)
}

/// An opaque texture with values up to 1, whose edges fade over `softness` pixels.
pub(super) fn draw(size: Size, softness: f32, random: &mut Random) -> Canvas {
    let palette = Palette::draw(random);
    let mut canvas = Canvas::filled(size, palette.colour(random));
    scatter_leaves(&mut canvas, &palette, softness, random);
    let (grain, shading) = (random.log_uniform(0.01..=0.12), random.log_uniform(0.05..=0.3));
    for (pixel, shade) in canvas.pixels.iter_mut().zip(fractal_noise(size, grain, shading, 6, random)) {
        *pixel = (*pixel * shade.exp()).clamp(Vec4::splat(DARKEST), Vec4::ONE).with_w(1.0);
    }
    canvas
}

/// Shuffles the channels and tints them, which makes any colour from a few photographs.
pub(super) fn recolour(texture: &mut Canvas, random: &mut Random) {
    let mut order = [0, 1, 2];
    order.shuffle(random);
    let tint = Vec3::from_array([(); 3].map(|()| random.normal(0.6)));
    let tint = (tint - tint.max_element()).exp() * 1.2;
    for pixel in &mut texture.pixels {
        *pixel = (Vec3::from_array(order.map(|channel| pixel[channel])) * tint).extend(1.0);
    }
}

/// Radii have a density of 1 / r^3, which makes the picture look alike at every scale.
fn scatter_leaves(canvas: &mut Canvas, palette: &Palette, softness: f32, random: &mut Random) {
    let smallest = random.log_uniform(1.2..=12.0);
    let mean_area = 2.0 * PI * smallest * smallest * (LARGEST_LEAF / smallest).ln();
    let count = random.uniform(0.5..=2.0) * canvas.size.area() as f32 / mean_area;
    // Made things, such as walls and shelves, have parallel edges.
    let (grain, order) = (random.direction(), random.uniform(-1.0..=1.0));
    for _ in 0..count.ceil() as usize {
        let radius = random.uniform(LARGEST_LEAF.powi(-2)..=smallest.powi(-2)).sqrt().recip();
        let mut leaf = Leaf::draw(random.point(extent(canvas.size)), radius, random);
        if random.chance(order) {
            leaf.axis = if random.chance(0.5) { grain } else { grain.perp() };
        }
        let (colour, slope) = (palette.colour(random), random.direction() * random.uniform(0.0..=0.25) / radius);
        // Some edges are folds and shadows.
        let softness = if random.chance(0.25) { softness + random.uniform(0.0..=0.5) * radius } else { softness };
        leaf.cover(canvas.size, softness, |at, offset, share| {
            let shaded = colour * (1.0 + offset.dot(slope)).max(0.3);
            canvas.pixels[at] = canvas.pixels[at].lerp(shaded, share);
        });
    }
}

/// Noise summed over `octaves` scales, whose amplitude goes from `fine` at one pixel to `coarse` at the last.
fn fractal_noise(size: Size, fine: f32, coarse: f32, octaves: u32, random: &mut Random) -> Vec<f32> {
    let mut noise = Vec::from_iter((0..size.area()).map(|_| random.uniform(-fine..=fine)));
    if octaves > 1 {
        let half = Size::new(size.width / 2 + 1, size.height / 2 + 1);
        let next = fine * (coarse / fine).powf(1.0 / (octaves - 1) as f32);
        let below = fractal_noise(half, next, coarse, octaves - 1, random);
        for (y, row) in noise.chunks_exact_mut(size.width).enumerate() {
            let [upper, lower] = [y / 2, y.div_ceil(2)].map(|y| &below[y * half.width..][..half.width]);
            for (x, value) in row.iter_mut().enumerate() {
                *value += 0.25 * (upper[x / 2] + upper[x.div_ceil(2)] + lower[x / 2] + lower[x.div_ceil(2)]);
            }
        }
    }
    noise
}

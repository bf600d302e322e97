//! Drawn scenes: a background, and objects that pass in front of it and of each other.

use evsharp_core::Size;
use glam::{Vec2, Vec4};
use rand::{RngExt, seq::IndexedRandom};

use super::{
    Photograph, Settings,
    camera::{Footage, MARGIN},
    canvas::{Canvas, extent},
    layer::{Layer, visible_part},
    leaf::Leaf,
    motion::Motion,
    random::{Draw, Random},
    texture,
};

/// The most that anything moves between two samples of the light, in frame pixels.
const LONGEST_STEP: f32 = 1.0;
/// Paths are measured at this many instants, which is enough to follow a tremor.
const PROBES: usize = 64;

pub(super) struct Scene {
    /// The still layers at the back, drawn once.
    backdrop: Canvas,
    /// The others, from back to front.
    layers: Vec<Layer>,
    duration: f64,
}

impl Scene {
    pub fn draw(settings: &Settings, photographs: &[Photograph], random: &mut Random) -> Self {
        let (gain, is_still) = (random.uniform(settings.gain.clone()), random.chance(settings.still_scenes));
        let mut studio = Studio { settings, photographs, random, gain, is_still };
        let mut layers = vec![studio.background()];
        // Larger frames get more objects, though not in proportion, since they get larger ones too.
        let most = 3.max((studio.side() / 40.0) as usize).min(12);
        for index in 0..studio.random.random_range(most / 3..=most) {
            layers.extend(studio.object(index > 0));
        }
        let mut backdrop = Canvas::black(settings.frame);
        let still = layers.iter().take_while(|layer| layer.motion.is_still()).count();
        layers.drain(..still).for_each(|layer| layer.draw(0.0, &mut backdrop));
        Self { backdrop, layers, duration: settings.duration() }
    }

    fn phase(&self, time: f64) -> f32 {
        (2.0 * time / self.duration - 1.0) as f32
    }
}

impl Footage for Scene {
    fn render(&self, time: f64, canvas: &mut Canvas) {
        canvas.pixels.copy_from_slice(&self.backdrop.pixels);
        self.layers.iter().for_each(|layer| layer.draw(self.phase(time), canvas));
    }

    fn next_sample(&self, time: f64) -> f64 {
        let probe = self.duration / PROBES as f64;
        let moved = self.layers.iter().map(|layer| layer.displacement(self.phase(time), self.phase(time + probe)));
        time + probe * f64::from((LONGEST_STEP / moved.fold(0.0, f32::max)).min(4.0))
    }
}

/// What the layers of one scene share while they are made.
struct Studio<'a> {
    settings: &'a Settings,
    photographs: &'a [Photograph],
    random: &'a mut Random,
    gain: f32,
    is_still: bool,
}

impl Studio<'_> {
    fn side(&self) -> f32 {
        (self.settings.frame.area() as f32).sqrt()
    }

    fn background(&mut self) -> Layer {
        let travel = if self.random.chance(self.settings.still_backgrounds) { 0.0 } else { self.travel() / 2.0 };
        let half = extent(self.settings.frame) / 2.0;
        let motion = Motion::draw(half, travel, half.length() + travel, self.random);
        let (low, high) = self.visible_part(&motion);
        let softness = self.softness();
        Layer { motion, origin: low, picture: self.texture(size_between(low, high), softness) }
    }

    /// `None` if it never comes into view.
    fn object(&mut self, may_be_still: bool) -> Option<Layer> {
        let travel = if may_be_still && self.random.chance(0.15) { 0.0 } else { self.travel() };
        let radius = self.random.log_uniform(0.1..=0.45) * self.side().min(16.0 * self.side().sqrt());
        // Away from the border, where an object would spend most of the clip out of view.
        let position = (0.15 + self.random.point(Vec2::splat(0.7))) * extent(self.settings.frame);
        let motion = Motion::draw(position, travel, 2.0 * radius, self.random);
        let (leaves, softness) = (self.outline(radius), self.softness());

        let bounds = leaves.iter().map(Leaf::bounds).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let visible = self.visible_part(&motion);
        let (low, high) = ((bounds.0 - softness - 1.0).max(visible.0), (bounds.1 + softness + 1.0).min(visible.1));
        if !low.cmplt(high).all() {
            return None;
        }
        let size = size_between(low, high);
        let mut opacity = vec![0.0_f32; size.area()];
        for mut leaf in leaves {
            leaf.centre -= low;
            leaf.cover(size, softness, |at, _, share| opacity[at] = opacity[at].max(share));
        }
        let mut picture = if self.random.chance(0.08) {
            let shadow = Vec4::W * self.random.uniform(0.3..=0.8);
            Canvas::filled(size, shadow)
        } else {
            self.texture(size, softness)
        };
        picture.pixels.iter_mut().zip(opacity).for_each(|(pixel, opacity)| *pixel *= opacity);
        Some(Layer { motion, origin: low, picture })
    }

    /// A body with limbs, or else a swarm such as spray or foliage.
    fn outline(&mut self, radius: f32) -> Vec<Leaf> {
        let random = &mut *self.random;
        let (count, sizes) = if random.chance(0.2) {
            (random.random_range(20..=100), 0.03..=0.25)
        } else {
            (random.random_range(1..=4), 0.5..=1.0)
        };
        let leaf = |_| {
            let centre = Vec2::new(random.normal(0.6), random.normal(0.6)) * radius;
            Leaf::draw(centre, radius * random.log_uniform(sizes.clone()), random)
        };
        (0..count).map(leaf).collect()
    }

    fn travel(&mut self) -> f32 {
        let (shortest, longest) = self.settings.blur.clone().into_inner();
        let blur = shortest + (longest - shortest) * self.random.uniform(0.0..=1.0).powi(2);
        if self.is_still { 0.0 } else { blur * self.settings.travel_per_blur() }
    }

    /// The width of edges in pixels: most layers are in focus.
    fn softness(&mut self) -> f32 {
        1.0 + 2.0 * self.random.uniform(0.0..=1.0).powi(3)
    }

    fn texture(&mut self, size: Size, softness: f32) -> Canvas {
        let mut texture = match self.photographs.choose(self.random) {
            Some(photograph) => photograph.cut(size, self.random),
            None => texture::draw(size, softness, self.random),
        };
        if self.settings.recoloured > 0.0 && self.random.chance(self.settings.recoloured) {
            texture::recolour(&mut texture, self.random);
        }
        let lighting = self.settings.lighting;
        let own = if lighting > 0.0 { self.random.normal(lighting).min(1.5 * lighting).exp() } else { 1.0 };
        let gain = Vec4::splat(self.gain * own).with_w(1.0);
        texture.pixels.iter_mut().for_each(|pixel| *pixel *= gain);
        texture.raised(self.settings.tone.gamma)
    }

    fn visible_part(&self, motion: &Motion) -> (Vec2, Vec2) {
        let reach = 1.0 + 2.0 * MARGIN as f32;
        let phases = (0..=PROBES).map(|probe| reach * (2.0 * probe as f32 / PROBES as f32 - 1.0));
        let (low, high) = visible_part(motion, self.settings.frame, phases);
        // Between probes, a path strays a little beyond them.
        let slack = 2.0 + 0.005 * (high - low).max_element();
        (low - slack, high + slack)
    }
}

fn size_between(low: Vec2, high: Vec2) -> Size {
    let sides = (high - low).ceil() + 1.0;
    Size::new(sides.x as usize, sides.y as usize)
}

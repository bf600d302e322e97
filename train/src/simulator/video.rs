//! High-rate frames as the scene itself.

use evsharp_io::Image;
use rand::RngExt;

use super::{
    Error, Settings,
    camera::Footage,
    canvas::{Canvas, check_image, image_pixel},
    random::Random,
};

/// Evenly spaced frames, each of which fades into the next. Before the first and after the last, nothing changes.
pub(super) struct Video {
    frames: Vec<Canvas>,
    interval: f64,
}

impl Video {
    /// The same random part of each of `frames`.
    pub fn crop(frames: &[Image], settings: &Settings, random: &mut Random) -> Result<Self, Error> {
        let [first, _, ..] = frames else {
            return Err(Error(format!("a video needs at least 2 frames, but has {}", frames.len())));
        };
        frames.iter().try_for_each(check_image)?;
        let (whole, part) = (first.size, settings.frame);
        if let Some(other) = frames.iter().find(|frame| frame.size != whole) {
            return Err(Error(format!("a video's frames must have one size, but are {whole} and {}", other.size)));
        }
        if whole.width < part.width || whole.height < part.height {
            return Err(Error(format!("a video of {whole} is too small for frames of {part}")));
        }
        let left = random.random_range(0..=whole.width - part.width);
        let top = random.random_range(0..=whole.height - part.height);
        let crop =
            |frame| Canvas::from_fn(part, |x, y| image_pixel(frame, left + x, top + y)).raised(settings.tone.gamma);
        let interval = settings.duration() / (frames.len() - 1) as f64;
        Ok(Self { frames: frames.iter().map(crop).collect(), interval })
    }
}

impl Footage for Video {
    fn render(&self, time: f64, canvas: &mut Canvas) {
        let position = (time / self.interval).clamp(0.0, (self.frames.len() - 1) as f64);
        let index = (position as usize).min(self.frames.len() - 2);
        let pairs = self.frames[index].pixels.iter().zip(&self.frames[index + 1].pixels);
        for (pixel, (before, after)) in canvas.pixels.iter_mut().zip(pairs) {
            *pixel = before.lerp(*after, (position - index as f64) as f32);
        }
    }

    fn next_sample(&self, time: f64) -> f64 {
        // The nudge keeps a time that rounded to just before a frame from choosing that frame again.
        ((time / self.interval + 1e-6).floor() + 1.0) * self.interval
    }
}

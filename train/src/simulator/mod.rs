//! Simulated recordings with ground truth: moving scenes, as a frame camera and an event sensor see them.
//!
//! `docs/simulator.md` describes the scenes and the sensor. Times are in microseconds.
//!
//! ```
//! use evsharp_core::Size;
//! use evsharp_train::simulator::{Settings, Simulator};
//!
//! let simulator = Simulator::new(Settings::new(Size::new(64, 48), Size::new(32, 24)))?;
//! let clip = simulator.clip(7);
//! let truth = clip.sharp(clip.exposures[0].time_at(0.5));
//! assert_eq!(truth.len(), clip.frames[0].len());
//! # Ok::<(), evsharp_train::simulator::Error>(())
//! ```

mod camera;
mod canvas;
mod layer;
mod leaf;
mod motion;
mod optics;
mod photograph;
mod pixel;
mod random;
mod scene;
mod sensor;
mod settings;
mod texture;
mod tone;
mod variety;
mod video;

use std::sync::Arc;

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_io::Image;
use rand::SeedableRng;

pub use photograph::Photograph;
pub use settings::{Flaws, Settings};
pub use tone::Tone;

use camera::Footage;
use random::Random;
use scene::Scene;
use video::Video;

/// Settings or pictures from which nothing can be simulated.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A source of clips. It holds no state between them, so threads can share one.
#[derive(Clone, Debug)]
pub struct Simulator {
    settings: Settings,
    photographs: Vec<Photograph>,
}

impl Simulator {
    /// A simulator that draws its own textures.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        settings.check()?;
        Ok(Self { settings, photographs: Vec::new() })
    }

    /// Cuts the layers' textures from `photographs` instead, unless there are none.
    pub fn with_photographs(self, photographs: Vec<Photograph>) -> Self {
        Self { photographs, ..self }
    }

    /// What it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The clip of `seed`, computed on the calling thread. Its scene does not depend on the threshold or the flaws.
    pub fn clip(&self, seed: u64) -> Clip {
        let mut random = Random::seed_from_u64(seed);
        let scene = Scene::draw(&self.settings, &self.photographs, &mut random);
        camera::record(Arc::new(scene), &self.settings, &mut random)
    }

    /// The clip of a high-rate video, whose frames are spread evenly from the first exposure's start to the second's
    /// end. `seed` chooses the sensor, and where larger frames are cropped.
    pub fn clip_of_video(&self, frames: &[Image], seed: u64) -> Result<Clip, Error> {
        let mut random = Random::seed_from_u64(seed);
        let video = Video::crop(frames, &self.settings, &mut random)?;
        Ok(camera::record(Arc::new(video), &self.settings, &mut random))
    }
}

/// Two consecutive blurry frames, their events, and the scene behind them.
#[derive(Clone)]
pub struct Clip {
    /// The blurry frames: H x W x C, RGB or grey, in [0, 1].
    pub frames: [Vec<f32>; 2],
    /// When each was exposed.
    pub exposures: [Span; 2],
    /// In time order, from the first exposure's start to the second's end, the gap included.
    pub events: Vec<Event>,
    /// The sensor's nominal contrast threshold, around which its polarities and pixels vary.
    pub threshold: f32,
    /// The size of the frames.
    pub size: Size,
    /// The size of the event sensor, which has the same field of view.
    pub sensor: Size,
    /// The channels of the frames.
    pub colour: Colour,
    tone: Tone,
    footage: Arc<dyn Footage>,
}

impl Clip {
    /// The true frame at `time`, laid out like the blurry ones. A time outside the clip gives its nearer end.
    pub fn sharp(&self, time: i64) -> Vec<f32> {
        self.over(Span::at(time))
    }

    /// The true frame of a shorter exposure, with no noise.
    pub fn over(&self, exposure: Span) -> Vec<f32> {
        let (first, last) = (self.exposures[0].start, self.exposures[1].end);
        let [start, end] = [exposure.start, exposure.end].map(|time| time.clamp(first, last).abs_diff(first) as f64);
        self.tone.develop(camera::photograph(&*self.footage, self.size, self.tone, start, end), self.colour)
    }
}

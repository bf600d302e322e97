//! What can be chosen, and its limits.

use std::ops::RangeInclusive;

use evsharp_core::{Colour, Size, Span};

use super::{Error, Tone};

/// Event coordinates are 16-bit, and a clip of this side already takes gigabytes.
const LONGEST_SIDE: usize = 8192;
/// Textures and the number of time steps both grow with the distance that a layer moves.
const LONGEST_TRAVEL: f32 = 4096.0;
/// A minute. Noise events grow with the duration.
const LONGEST_CLIP: u64 = 60_000_000;

/// The cameras and the kind of scenes. Each clip draws its own value from each range.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The size of the frames.
    pub frame: Size,
    /// The size of the event sensor: no larger than the frames, in any ratio to them.
    pub sensor: Size,
    /// The channels of the frames.
    pub colour: Colour,
    /// In microseconds. They may be unequal and leave a gap, but not overlap.
    pub exposures: [Span; 2],
    /// The frame pixels that an object moves during the longer exposure. Short blurs are the more common, and the
    /// background moves half as far.
    pub blur: RangeInclusive<f32>,
    /// The share of clips whose background stands still.
    pub still_backgrounds: f32,
    /// The share of clips in which nothing moves at all.
    pub still_scenes: f32,
    /// The light on the scene. Above 1, highlights are clipped in the frames, though the event sensor still sees them.
    pub gain: RangeInclusive<f32>,
    /// The standard deviation of log light between layers, as when one is in the sun and another in the shade.
    pub lighting: f32,
    /// The share of layers whose channels are shuffled and tinted.
    pub recoloured: f32,
    /// From light to the frames' values.
    pub tone: Tone,
    /// The contrast threshold, as a change of natural log brightness. It is drawn uniformly in its logarithm.
    pub threshold: RangeInclusive<f32>,
    /// How the cameras fall short of the ideal.
    pub flaws: Flaws,
}

/// How the cameras fall short of the ideal. Each clip draws uniformly from each range. Times are in microseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaws {
    /// The log of the ratio between the thresholds for brighter and for darker.
    pub imbalance: RangeInclusive<f32>,
    /// The standard deviation of log threshold between pixels, drawn apart for each polarity.
    pub mismatch: RangeInclusive<f32>,
    /// Dark current, as a share of white. It is added to the light, so shadows fire less.
    pub dark_level: RangeInclusive<f32>,
    /// The time constant with which a pixel follows the light.
    pub response: RangeInclusive<f32>,
    /// A further time constant at a tenth of white. It goes inversely with the light, down to a hundredth.
    pub dim_response: RangeInclusive<f32>,
    /// The delay of every event. Below zero, the sensor's clock is behind the frames'.
    pub latency: RangeInclusive<f32>,
    /// The standard deviation of each event's time.
    pub jitter: RangeInclusive<f32>,
    /// How long a pixel is blind after it fires. What changes meanwhile is lost.
    pub refractory: RangeInclusive<f32>,
    /// The standard deviation of each event's place, in sensor pixels, as when events are warped onto the frames.
    pub scatter: RangeInclusive<f32>,
    /// The standard deviation of a shift that all events of a clip share, in sensor pixels, as between two cameras.
    pub misalignment: RangeInclusive<f32>,
    /// Events of random polarity, per pixel and second.
    pub noise: RangeInclusive<f32>,
    /// The share of pixels that also fire 50 to 500 times a second, each with one polarity.
    pub hot_pixels: RangeInclusive<f32>,
    /// The share of pixels that do not respond to light.
    pub dead_pixels: RangeInclusive<f32>,
    /// The share of pixels on slanted lines that do not respond either, as when events are warped to a finer grid.
    pub dead_lines: RangeInclusive<f32>,
    /// The standard deviation of the noise in the blurry frames, as a share of white.
    pub frame_noise: RangeInclusive<f32>,
}

impl Flaws {
    /// Ideal cameras.
    pub const NONE: Self = Self {
        imbalance: 0.0..=0.0,
        mismatch: 0.0..=0.0,
        dark_level: 0.0..=0.0,
        response: 0.0..=0.0,
        dim_response: 0.0..=0.0,
        latency: 0.0..=0.0,
        jitter: 0.0..=0.0,
        refractory: 0.0..=0.0,
        scatter: 0.0..=0.0,
        misalignment: 0.0..=0.0,
        noise: 0.0..=0.0,
        hot_pixels: 0.0..=0.0,
        dead_pixels: 0.0..=0.0,
        dead_lines: 0.0..=0.0,
        frame_noise: 0.0..=0.0,
    };

    /// Cameras in fair light, with exposures of tens of milliseconds.
    pub const TYPICAL: Self = Self {
        imbalance: -0.2..=0.2,
        mismatch: 0.05..=0.25,
        dark_level: 0.0..=0.02,
        response: 0.0..=1000.0,
        dim_response: 0.0..=0.0,
        latency: 0.0..=500.0,
        jitter: 0.0..=1500.0,
        refractory: 0.0..=50.0,
        scatter: 0.0..=0.8,
        misalignment: 0.0..=0.0,
        noise: 0.0..=1.5,
        hot_pixels: 0.0..=0.0005,
        dead_pixels: 0.0..=0.03,
        dead_lines: 0.0..=0.0,
        frame_noise: 0.0..=0.004,
    };

    fn check(&self) -> Result<(), Error> {
        within("the imbalance", &self.imbalance, -1.0, 1.0)?;
        within("the mismatch", &self.mismatch, 0.0, 0.5)?;
        within("the dark level", &self.dark_level, 0.0, 1.0)?;
        within("the response time", &self.response, 0.0, 1e6)?;
        within("the response time in dim light", &self.dim_response, 0.0, 1e6)?;
        within("the latency", &self.latency, -1e6, 1e6)?;
        within("the jitter", &self.jitter, 0.0, 1e6)?;
        within("the refractory time", &self.refractory, 0.0, 1e6)?;
        within("the scatter", &self.scatter, 0.0, 16.0)?;
        within("the misalignment", &self.misalignment, 0.0, 16.0)?;
        within("the noise", &self.noise, 0.0, 1000.0)?;
        within("the share of hot pixels", &self.hot_pixels, 0.0, 1.0)?;
        within("the share of dead pixels", &self.dead_pixels, 0.0, 1.0)?;
        within("the share of pixels on dead lines", &self.dead_lines, 0.0, 1.0)?;
        within("the frame noise", &self.frame_noise, 0.0, 1.0)
    }
}

impl Settings {
    /// Colour frames from two touching exposures of 40 ms, and a typical sensor.
    pub fn new(frame: Size, sensor: Size) -> Self {
        Self {
            frame,
            sensor,
            colour: Colour::Rgb,
            exposures: [Span::new(0, 40_000), Span::new(40_000, 80_000)],
            blur: 3.0..=48.0,
            still_backgrounds: 0.5,
            still_scenes: 0.02,
            gain: 0.8..=1.4,
            lighting: 0.0,
            recoloured: 0.0,
            tone: Tone::LINEAR,
            threshold: 0.15..=0.3,
            flaws: Flaws::TYPICAL,
        }
    }

    /// The time from the first exposure's start to the second's end.
    pub(super) fn duration(&self) -> f64 {
        self.exposures[1].end.abs_diff(self.exposures[0].start) as f64
    }

    /// How far a layer moves in the whole clip for each pixel of blur.
    pub(super) fn travel_per_blur(&self) -> f32 {
        self.duration() as f32 / self.exposures[0].duration().max(self.exposures[1].duration()) as f32
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let Self { frame, sensor, exposures: [first, second], .. } = *self;
        let require = |holds: bool, cause: String| if holds { Ok(()) } else { Err(Error(cause)) };
        require(
            [frame.width, frame.height].iter().all(|side| (1..=LONGEST_SIDE).contains(side)),
            format!("frames of {frame}: each side must be 1 to {LONGEST_SIDE} pixels"),
        )?;
        require(
            (1..=frame.width).contains(&sensor.width) && (1..=frame.height).contains(&sensor.height),
            format!("a sensor of {sensor} is empty, or larger than the frames of {frame}"),
        )?;
        require(
            first.start < first.end && first.end <= second.start && second.start < second.end,
            format!("the exposures {first} and {second} must each last some time, and follow without overlap"),
        )?;
        require(
            self.duration() <= LONGEST_CLIP as f64,
            format!("the exposures {first} and {second} span more than {LONGEST_CLIP} microseconds"),
        )?;
        within("the blur", &self.blur, 0.0, LONGEST_TRAVEL / 2.0)?;
        let travel = self.blur.end() * self.travel_per_blur();
        require(
            travel <= LONGEST_TRAVEL,
            format!("layers would move {travel:.0} pixels, and the limit is {LONGEST_TRAVEL}; shorten the blur or gap"),
        )?;
        within("the share of still backgrounds", &(self.still_backgrounds..=self.still_backgrounds), 0.0, 1.0)?;
        within("the share of still scenes", &(self.still_scenes..=self.still_scenes), 0.0, 1.0)?;
        within("the gain", &self.gain, 0.01, 100.0)?;
        within("the gamma", &(self.tone.gamma..=self.tone.gamma), 1.0, 4.0)?;
        within("the knee", &(self.tone.knee..=self.tone.knee), 0.0, 1.0)?;
        within("the share of recoloured layers", &(self.recoloured..=self.recoloured), 0.0, 1.0)?;
        within("the lighting", &(self.lighting..=self.lighting), 0.0, 2.0)?;
        within("the threshold", &self.threshold, 0.02, 2.0)?;
        self.flaws.check()
    }
}

fn within(name: &str, range: &RangeInclusive<f32>, least: f32, most: f32) -> Result<(), Error> {
    let (low, high) = (*range.start(), *range.end());
    if let Some(value) = [low, high].into_iter().find(|value| !(least..=most).contains(value)) {
        return Err(Error(format!("{name} must lie in {least} to {most}, but is {value}")));
    }
    if low > high {
        return Err(Error(format!("{name} runs backwards, from {low} to {high}")));
    }
    Ok(())
}

//! A frame and its events, reduced to one coarse grid of cells.

use evsharp_core::{Colour, Event, Samples, Size, Span};

use evsharp_models::Camera;

use super::Capture;
use super::levels::Levels;
use super::plane::Plane;
use crate::Result;

/// A sensor of up to this many pixels has no detail to spare, and is not pooled.
const SMALL_SENSOR: usize = 1 << 16;
/// Others are pooled by two, or by what it takes to reach about this many cells. That bounds the cost, but large cells
/// hide noise that EDI will meet, and so raise the estimate.
const MOST_CELLS: f64 = 262_144.0;
/// Added to brightness, so that noise in the shadows does not explode in the logarithm.
const DARK: f32 = 0.005;
/// Outside these values, a frame no longer follows the light.
const BLACK: f32 = 0.002;
const WHITE: f32 = 0.98;

/// A frame's brightness, in cells.
pub(super) struct Picture {
    pub log_frame: Plane,
    /// 1 where the frame can be trusted, and 0 near black or saturated pixels.
    pub usable: Plane,
}

impl Picture {
    pub fn new(Camera { frame, colour, sensor }: Camera, samples: Samples<'_>, wide_white: f32, cells: Size) -> Self {
        let grey = match samples {
            Samples::U8(samples) => brightness(samples, 255.0, frame, colour, sensor),
            Samples::U16(samples) => brightness(samples, wide_white, frame, colour, sensor),
            Samples::F32(samples) => brightness(samples, 1.0, frame, colour, sensor),
        };
        let clipped = Plane::pooled(sensor, cells, |at| f32::from(!(BLACK..WHITE).contains(&grey[at]))).smoothed();
        Self {
            log_frame: Plane::pooled(sensor, cells, |at| (grey[at] + DARK).ln().min(0.0)),
            usable: Plane::from_fn(cells, |at| f32::from(clipped[at] < 0.05)),
        }
    }

    /// How much each cell counts in a comparison of two. Both sensors are noisier in the shadows, and errors there show less.
    pub fn weights_with(&self, other: &Self) -> Plane {
        let cells = self.log_frame.size;
        let brightness =
            Plane::from_fn(cells, |at| (0.5 * (self.log_frame[at] + other.log_frame[at])).exp()).smoothed();
        Plane::from_fn(cells, |at| brightness[at] * self.usable[at] * other.usable[at])
    }
}

pub(super) struct Observation {
    pub exposure: Span,
    pub levels: Levels,
    pub picture: Picture,
}

impl Observation {
    pub fn new(camera: Camera, capture: Capture<'_>, wide_white: f32, events: &[Event]) -> Result<Self> {
        let sensor = camera.sensor;
        let cell_side = if sensor.area() <= SMALL_SENSOR {
            1
        } else {
            ((sensor.area() as f64 / MOST_CELLS).sqrt().ceil() as usize).max(2)
        };
        let cells = Size::new(sensor.width.div_ceil(cell_side), sensor.height.div_ceil(cell_side));
        Ok(Self {
            exposure: capture.exposure,
            levels: Levels::new(events, capture.exposure, sensor, cells)?,
            picture: Picture::new(camera, capture.frame, wide_white, cells),
        })
    }

    /// The mean of log brightness over the exposure, which unlike the frame's logarithm is linear in the levels.
    ///
    /// The two differ by `ln cosh(threshold * deviation)` if the level takes two values equally, else by about that.
    pub fn mean_log(&self, threshold: f32) -> Plane {
        Plane::from_fn(self.picture.log_frame.size, |at| {
            let spread = threshold * self.levels.variance[at].sqrt();
            self.picture.log_frame[at] - if spread > 0.0 { spread.min(5.0).cosh().ln() } else { 0.0 }
        })
    }
}

/// The white of the 16-bit frames among `captures`. Cameras often save 10 or 12 bits in them, unscaled.
pub(super) fn wide_white(captures: &[Capture<'_>]) -> f32 {
    let bits = |capture: &Capture<'_>| match capture.frame {
        Samples::U16(samples) => samples.iter().fold(0, |bits, sample| bits | sample),
        _ => 0,
    };
    f32::from(u16::MAX >> captures.iter().map(bits).fold(255, |all, bits| all | bits).leading_zeros())
}

/// The frame in grey, as the sensor's pixels see it.
fn brightness<T: Copy + Into<f32>>(samples: &[T], white: f32, frame: Size, colour: Colour, sensor: Size) -> Plane {
    let luma = Colour::LUMA.map(|weight| weight as f32 / white);
    match colour {
        Colour::Grey => Plane::pooled(frame, sensor, |at| samples[at].into() / white),
        Colour::Rgb => Plane::pooled(frame, sensor, |at| {
            samples[3 * at..][..3].iter().zip(luma).map(|(&sample, weight)| sample.into() * weight).sum()
        }),
    }
}

//! The grid that events lie on, and how it relates to the frames.

mod change;
mod infer;
mod misfit;
mod pitch;

use evsharp_core::Size;

pub(crate) use self::{change::Change, misfit::Misfit};
use crate::error::Parsed;

/// An event's coordinates are 16 bits.
pub(crate) const LONGEST_SIDE: usize = 1 << 16;

/// An event's place as its file has it. Pixel centres are whole numbers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Point {
    pub(crate) x: f32,
    pub(crate) y: f32,
}

impl Point {
    /// The pixel that holds the point, once each axis is scaled.
    fn scaled(self, scale: [f64; 2]) -> (i64, i64) {
        // A point on a border goes to the pixel before it, which suits files that put centres at halves.
        let pixel = |value: f32, scale: f64| {
            let edge = (f64::from(value) + 0.5) * scale;
            (edge as i64).saturating_sub(i64::from(edge <= edge as i64 as f64))
        };
        (pixel(self.x, scale[0]), pixel(self.y, scale[1]))
    }

    fn rounded(self) -> (i64, i64) {
        self.scaled([1.0; 2])
    }

    fn is_whole(self) -> bool {
        self.x == self.x as i32 as f32 && self.y == self.y as i32 as f32
    }
}

/// The factors that take one grid to another that covers the same view.
fn scale(from: Size, to: Size) -> [f64; 2] {
    [to.width as f64 / from.width as f64, to.height as f64 / from.height as f64]
}

/// Whether some ratio takes `frame` to within a pixel of `sensor` on both axes.
fn same_aspect(frame: Size, sensor: Size) -> bool {
    (sensor.width * frame.height).abs_diff(sensor.height * frame.width) < frame.width + frame.height
}

/// The pixel, if it is one of `size`.
fn inside((x, y): (i64, i64), size: Size) -> Option<(u16, u16)> {
    let (x, y) = (u16::try_from(x).ok()?, u16::try_from(y).ok()?);
    (usize::from(x) < size.width && usize::from(y) < size.height).then_some((x, y))
}

/// Takes points to the sensor's pixels.
pub(crate) struct Grid {
    pub(crate) sensor: Size,
    scale: [f64; 2],
    /// The coordinate of the first pixel.
    origin: f32,
}

impl Grid {
    /// Finds the grid of `points` under frames of size `frame`, or checks the one `declared`.
    ///
    /// `change` is called only where the points alone leave doubt. What the user should know goes to `notes`.
    pub(crate) fn fit(
        points: impl Iterator<Item = Point> + Clone,
        frame: Size,
        declared: Option<Size>,
        change: impl FnOnce() -> Option<Change>,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let limit = declared.unwrap_or(frame);
        if limit.width.min(limit.height) == 0 || limit.width.max(limit.height) > LONGEST_SIDE {
            return Err(format!("a sensor of {limit} is not possible: each side is 1 to {LONGEST_SIDE} pixels"));
        }
        if !same_aspect(frame, limit) {
            return Err(format!("the sensor is {limit} and the frames are {frame}: {}", infer::ASPECTS_DIFFER));
        }
        let mut misfit = Misfit::of(points.clone(), limit);
        // The pixels that the coordinates count, which are not the sensor's own if they were warped.
        let mut space = limit;
        let mut pitch = None;
        if !points.clone().all(Point::is_whole) {
            pitch = pitch::measure(points.clone());
            if declared.is_none() && pitch.is_none() {
                return Err("the coordinates are fractional, and too sparse to show the sensor's pitch; \
                    give its size in its own pixels with --sensor WxH"
                    .into());
            }
            let ratio = scale(limit, frame)[0];
            if misfit.is_many() || pitch.is_some_and(|pitch| (pitch - ratio).abs() < (pitch - 1.0).abs()) {
                (space, misfit) = (frame, Misfit::of(points.clone(), frame));
            }
        } else if misfit.counts_from_one() {
            notes.push(format!("the coordinates run from 1 to {limit}, and were moved to start at 0"));
            return Ok(Self { sensor: limit, scale: [1.0; 2], origin: 1.0 });
        }
        if misfit.is_many() {
            let remedy = match misfit.is_swapped() {
                true => "name the columns in their real order, in the header or with --columns",
                false => "give the sensor's size with --sensor WxH, or crop the events to the frames' view",
            };
            return Err(format!("{}; {remedy}", misfit.describe()));
        }
        if declared.is_none() {
            space = infer::sensor(points.clone(), frame, change, notes)?;
            if space != frame {
                misfit = Misfit::of(points, space);
            }
        }
        notes.extend(misfit.warning());

        let mut sensor = declared.unwrap_or(space);
        if let Some(coarser) = pitch.and_then(|pitch| pitch::grid_without_holes(space, pitch, sensor)) {
            sensor = coarser;
            notes.push(format!("the fractional coordinates were mapped to {sensor}, a grid of their own pitch"));
        }
        Ok(Self { sensor, scale: scale(space, sensor), origin: 0.0 })
    }

    /// The sensor's pixel at `point`, if there is one.
    pub(crate) fn place(&self, point: Point) -> Option<(u16, u16)> {
        inside(Point { x: point.x - self.origin, y: point.y - self.origin }.scaled(self.scale), self.sensor)
    }
}

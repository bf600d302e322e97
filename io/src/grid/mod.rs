//! The grid that events lie on, and how it relates to the frames.

mod change;
mod extent;
pub(crate) mod infer;
mod lattice;
mod misfit;
mod pitch;
mod warp;

use std::cell::LazyCell;

use evsharp_core::{Event, Size};

use self::lattice::Lattice;
pub(crate) use self::{
    change::{Change, SLIGHTLY},
    extent::Extent,
    misfit::Misfit,
    warp::Warp,
};
use crate::{error::Parsed, limits};

/// An event's coordinates are 16 bits.
pub(crate) const LONGEST_SIDE: usize = 1 << 16;

/// An event's place as its file has it. Pixel centres are whole numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    pub(crate) x: f32,
    pub(crate) y: f32,
}

impl From<&Event> for Point {
    fn from(event: &Event) -> Self {
        Self { x: event.x.into(), y: event.y.into() }
    }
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

    fn minus(self, origin: [f32; 2]) -> Self {
        Self { x: self.x - origin[0], y: self.y - origin[1] }
    }

    /// Its coordinates, if both are whole and fit in 16 bits. This takes a few cycles, where a cast takes many.
    #[inline]
    fn whole(self) -> Option<(i64, i64)> {
        // Adding this leaves a whole number in the lowest bits.
        const ROUNDER: f32 = (1 << 23) as f32;
        let [x, y] = [self.x, self.y].map(|value| (value + ROUNDER).to_bits() as u16);
        (f32::from(x) == self.x && f32::from(y) == self.y).then_some((x.into(), y.into()))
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
pub(crate) fn same_aspect(frame: Size, sensor: Size) -> bool {
    (sensor.width * frame.height).abs_diff(sensor.height * frame.width) < frame.width + frame.height
}

/// The pixel, if it is one of `size`.
fn inside((x, y): (i64, i64), size: Size) -> Option<(u16, u16)> {
    let (x, y) = (u16::try_from(x).ok()?, u16::try_from(y).ok()?);
    (usize::from(x) < size.width && usize::from(y) < size.height).then_some((x, y))
}

/// Takes points to the sensor's pixels.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) sensor: Size,
    scale: [f64; 2],
    /// What to take from each coordinate before it is scaled.
    origin: [f32; 2],
}

impl Grid {
    /// The grid of a sensor whose `places` are its own pixels.
    pub(crate) fn own(places: &[(Point, usize)], sensor: Size, notes: &mut Vec<String>) -> Parsed<Self> {
        limits::sensor(sensor.width as u64, sensor.height as u64)?;
        let misfit = Misfit::of(places, sensor);
        misfit.check()?;
        notes.extend(misfit.warning());
        Ok(Self { sensor, scale: [1.0; 2], origin: [0.0; 2] })
    }

    /// Finds the grid of `places`, each with its number of events, under frames of size `frame`, or checks the one `declared`.
    ///
    /// `change` is called only where the points alone leave doubt. What the user should know goes to `notes`.
    pub(crate) fn fit(
        places: &[(Point, usize)],
        frame: Size,
        declared: Option<Size>,
        change: impl FnOnce() -> Option<Change>,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let limit = declared.unwrap_or(frame);
        limits::sensor(limit.width as u64, limit.height as u64)?;
        let (counted, points) = (places.iter().copied(), places.iter().map(|&(point, _)| point));
        if !same_aspect(frame, limit) {
            return Err(format!("the sensor is {limit} and the frames are {frame}: {}", infer::ASPECTS_DIFFER));
        }
        let change = LazyCell::new(change);
        let favours =
            |sensor, rival, margin| change.as_ref().is_some_and(|change| change.favours(sensor, rival, margin));
        let mut misfit = Misfit::of(places, limit);
        let are_whole = points.clone().all(Point::is_whole);
        let lattice = are_whole.then(|| Lattice::find(points.clone(), frame)).flatten();
        let pitch =
            if are_whole { lattice.as_ref().map(|lattice| lattice.pitch) } else { pitch::measure(points.clone()) };

        // The pixels that the coordinates count, which are not the sensor's own if they were warped or scaled.
        let mut space = limit;
        if !are_whole || lattice.is_some() {
            if declared.is_none() && pitch.is_none() {
                return Err("the coordinates are fractional, and too sparse to show the sensor's pitch; \
                    give its size in its own pixels with --sensor WxH"
                    .into());
            }
            let ratio = scale(limit, frame)[0];
            if misfit.is_many() || pitch.is_some_and(|pitch| (pitch - ratio).abs() < (pitch - 1.0).abs()) {
                (space, misfit) = (frame, Misfit::of(places, frame));
            }
        } else if misfit.begins_at_one() {
            let origin = [1.0; 2];
            let mut inferred = Vec::new();
            let sensor = declared.or_else(|| {
                let extent = Extent::of(counted.clone().map(|(point, count)| (point.minus(origin), count)), frame, 1.0);
                // Events that stop at the corner of a usual grid as they stand lack only their first lines.
                let unmoved = Size::new(extent.size.width + 1, extent.size.height + 1);
                let is_usual = infer::usual_grids(frame).any(|grid| grid == unmoved);
                infer::sensor(&extent, frame, favours, &mut inferred).ok().filter(|_| !is_usual)
            });
            if let Some(sensor) = sensor.filter(|&sensor| misfit.counts_from_one(sensor)) {
                notes.push(format!("the coordinates run from 1 to {sensor}, and were moved to start at 0"));
                notes.append(&mut inferred);
                return Ok(Self { sensor, scale: [1.0; 2], origin });
            }
        }
        misfit.check()?;
        if declared.is_none() {
            space = infer::sensor(&Extent::of(counted, frame, pitch.unwrap_or(1.0)), frame, favours, notes)?;
            if space != frame {
                misfit = Misfit::of(places, space);
            }
        }
        notes.extend(misfit.warning());

        let mut sensor = declared.unwrap_or(space);
        if let Some(coarser) = pitch.and_then(|pitch| pitch::grid_without_holes(space, pitch, sensor)) {
            sensor = coarser;
            notes.push(format!("the coordinates were mapped to {sensor}, a grid of their own pitch"));
        }
        let scale = scale(space, sensor);
        Ok(Self { sensor, scale, origin: lattice.map_or([0.0; 2], |lattice| lattice.offset(scale)) })
    }

    /// Whether whole coordinates are its pixels as they stand, as on a camera's own grid.
    #[inline]
    pub(crate) fn is_direct(&self) -> bool {
        self.scale == [1.0; 2] && self.origin == [0.0; 2]
    }

    /// The sensor's pixel at `point`, if there is one.
    #[inline]
    pub(crate) fn place(&self, point: Point) -> Option<(u16, u16)> {
        let whole = point.whole().filter(|_| self.is_direct());
        inside(whole.unwrap_or_else(|| point.minus(self.origin).scaled(self.scale)), self.sensor)
    }
}

//! Events of a second camera, moved to a grid that covers the frames' view.
//!
//! Each pixel of that grid takes the events of the one sensor pixel that it looks at. Moving each event to its nearest
//! pixel instead would leave some pixels with none and give others twice their share.

use evsharp_core::Size;

use super::{Point, inside};
use crate::{Homography, error::Parsed, limits};

const SINGULAR: &str = "the homography cannot be inverted";
/// A grid that the sensor covers less of than this comes from a mistake.
const LEAST_COVER: f64 = 0.05;

pub(crate) struct Warp {
    /// The new grid.
    pub(crate) size: Size,
    /// Sensor pixel `p` goes to `targets[bounds[p]..bounds[p + 1]]`.
    bounds: Vec<u32>,
    targets: Vec<[u16; 2]>,
}

impl Warp {
    /// `to_frame` takes the pixels of `sensor` to those of `frame`. The new grid has the sensor's own pitch, but is
    /// never finer than the frames.
    pub(crate) fn new(sensor: Size, to_frame: Homography, frame: Size, notes: &mut Vec<String>) -> Parsed<Self> {
        let to_sensor = to_frame.inverse().ok_or(SINGULAR)?;
        let centre = [frame.width, frame.height].map(|side| (side as f64 - 1.0) / 2.0);
        let [here, across, down] =
            [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]].map(|[x, y]| to_sensor.apply([centre[0] + x, centre[1] + y]));
        let area = (across[0] - here[0]) * (down[1] - here[1]) - (across[1] - here[1]) * (down[0] - here[0]);
        let density = area.abs().sqrt().min(1.0);
        let [width, height] = [frame.width, frame.height].map(|side| ((side as f64 * density).round() as usize).max(1));
        Self::onto(Size::new(width, height), sensor, to_frame, frame, notes)
    }

    /// The same with a new grid of a given `size`.
    pub(crate) fn onto(
        size: Size,
        sensor: Size,
        to_frame: Homography,
        frame: Size,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let Size { width, height } = limits::sensor(size.width as u64, size.height as u64)?;
        let to_sensor = to_frame.inverse().ok_or(SINGULAR)?;
        let mut links = Vec::with_capacity(size.area());
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let in_frame = |at: usize, side: usize, frame: usize| (at as f64 + 0.5) * frame as f64 / side as f64 - 0.5;
            let [u, v] = to_sensor.apply([in_frame(x, width, frame.width), in_frame(y, height, frame.height)]);
            let source = inside(Point { x: u as f32, y: v as f32 }.rounded(), sensor).filter(|_| (u + v).is_finite());
            links.extend(source.map(|(u, v)| (usize::from(v) * sensor.width + usize::from(u), [x as u16, y as u16])));
        }
        let cover = links.len() as f64 / size.area() as f64;
        if cover < LEAST_COVER {
            return Err(format!(
                "the {sensor} sensor then covers {:.0}% of the {frame} frames; \
                 a homography must take the events' pixels to the frames'",
                100.0 * cover
            ));
        }
        if cover < 0.98 {
            notes.push(format!("the sensor covers {:.0}% of the frames, and the rest stays blurred", 100.0 * cover));
        }
        links.sort_unstable();
        let mut bounds = vec![0; sensor.area() + 1];
        links.iter().for_each(|&(source, _)| bounds[source + 1] += 1);
        (1..bounds.len()).for_each(|at| bounds[at] += bounds[at - 1]);
        Ok(Self { size, bounds, targets: links.into_iter().map(|(_, target)| target).collect() })
    }

    /// Where the events of one of the sensor's pixels go, counted row by row.
    #[inline]
    pub(crate) fn targets(&self, pixel: usize) -> &[[u16; 2]] {
        &self.targets[self.bounds[pixel] as usize..self.bounds[pixel + 1] as usize]
    }
}

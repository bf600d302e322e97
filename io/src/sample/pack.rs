//! Cutting a recording into samples.

use std::{num::NonZeroUsize, path::Path};

use evsharp_core::{Event, Size, Span};

use super::{NewSample, write::scale_factor};
use crate::{Crop, Error, Homography, Image, Recording, Result, error::InFile, grid::Warp};

/// The paper scores this many sharp frames for each blurry one.
const TRUTHS: usize = 7;

/// A recording, as samples of two consecutive frames each.
pub struct Packing<'a> {
    recording: &'a Recording,
    /// Its frames, in order of time.
    order: Vec<usize>,
    average: Option<NonZeroUsize>,
    /// The first of each sample's two frames, counted after averaging.
    firsts: Vec<usize>,
    /// To a grid that the format can state, if the sensor's is none.
    warp: Option<Warp>,
}

impl<'a> Packing<'a> {
    /// With `average`, that many sharp frames make each blurry one, and are its ground truth.
    pub fn new(recording: &'a Recording, average: Option<NonZeroUsize>) -> Result<Self> {
        let (&Recording { size, sensor, .. }, order) = (recording, recording.frames_by_time());
        let each = average.map_or(1, usize::from);
        let frames = order.len() / each;
        if frames < 2 {
            let cause = format!("a sample takes {} frames, and there are only {}", each.saturating_mul(2), order.len());
            return Err(Error::new(recording.path(), cause));
        }
        // An odd frame shares its neighbour, unless ground truth would then be counted twice.
        let last = (average.is_none() && frames % 2 == 1).then_some(frames - 2);
        let firsts = (0..frames - 1).step_by(2).chain(last).collect();

        let ratio = (size.width as f64 / sensor.width as f64).max(size.height as f64 / sensor.height as f64).max(1.0);
        let [width, height] = [size.width, size.height].map(|side| ((side as f64 / ratio) as usize).max(1));
        let (to_frame, grid) = (Homography::between(Crop::whole(sensor), Crop::whole(size)), Size::new(width, height));
        let warp =
            scale_factor(size, sensor).is_none().then(|| Warp::onto(grid, sensor, to_frame, size, &mut Vec::new()));
        Ok(Self { recording, order, average, firsts, warp: warp.transpose().in_file(recording.path())? })
    }

    /// How many samples there are, which is at least one.
    pub fn samples(&self) -> usize {
        self.firsts.len()
    }

    /// How many frames at the end are in no sample.
    pub fn left_over(&self) -> usize {
        self.average.map_or(0, |each| self.order.len() % (2 * each.get()))
    }

    /// Writes one of the samples.
    pub fn write(&self, sample: usize, path: impl AsRef<Path>) -> Result<()> {
        let (mut sharp, first) = (Vec::new(), self.firsts[sample]);
        let [(a, first), (b, second)] = [self.blurry(first, &mut sharp)?, self.blurry(first + 1, &mut sharp)?];
        let mut events = self.recording.events.during(Span::new(first.start, first.end.max(second.end)))?;
        let mut sensor = self.recording.sensor;
        if let Some(warp) = &self.warp {
            let moved = |&event: &Event| {
                let targets = warp.targets(usize::from(event.y) * sensor.width + usize::from(event.x));
                targets.iter().map(move |&[x, y]| Event { x, y, ..event })
            };
            events = events.iter().flat_map(moved).collect();
            sensor = warp.size;
        }
        NewSample { frames: &[a, b], exposures: [first, second], sensor, events: &events, sharp: &sharp }.write(path)
    }

    /// A blurry frame and its exposure. Its ground truth is added to `sharp`.
    fn blurry(&self, index: usize, sharp: &mut Vec<(Image, i64)>) -> Result<(Image, Span)> {
        let Some(each) = self.average.map(usize::from) else {
            return Ok((self.recording.frame(self.order[index])?, self.recording.exposures[self.order[index]]));
        };
        let (first, truths) = (index * each, TRUTHS.min(each));
        let is_truth =
            |at: usize| (0..truths).any(|k| (2 * k * (each - 1) + truths - 1) / (2 * (truths - 1)).max(1) == at);
        let mut mean = self.recording.frame(self.order[first])?;
        let mut sums = vec![0.0; mean.samples().count()];
        for at in 0..each {
            let image = if at == 0 { mean.clone() } else { self.recording.frame(self.order[first + at])? };
            sums.iter_mut().zip(image.to_floats()).for_each(|(sum, value)| *sum += f64::from(value));
            sharp.extend(is_truth(at).then(|| (image, self.middle(first + at))));
        }
        mean.samples_mut().copy_from(&Vec::from_iter(sums.iter().map(|sum| (sum / each as f64) as f32)));
        Ok((mean, Span::new(self.border(first), self.border(first + each))))
    }

    fn middle(&self, position: usize) -> i64 {
        self.recording.exposures[self.order[position]].time_at(0.5)
    }

    /// Each sharp frame stands for the time from halfway to the one before, which this gives, to halfway to the next.
    fn border(&self, position: usize) -> i64 {
        let inner = position.clamp(1, self.order.len() - 1);
        let (before, after) = (self.middle(inner - 1), self.middle(inner));
        before.midpoint(after).saturating_add((position as i64 - inner as i64) * (after - before))
    }
}

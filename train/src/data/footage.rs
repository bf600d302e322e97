//! A user's own recording or dataset, as tuning draws from it. Sharp frames are never read.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use evsharp::{ChannelOrder, Size, Span};
use evsharp_io::Recording;
use rand::{RngExt, distr::weighted::WeightedIndex};

use super::{
    Dataset, Focus, Geometry, Pair, Source, Thresholds,
    crop::{Orientation, Window},
    example::{self, Choice},
    focus::{motion, within},
    frames::Frames,
    random::Purpose,
};
use crate::{Error, Result, error::InFile, learner::Example};

/// The crop at ratio 1.
const CROP: Size = Size::new(64, 64);
/// A smaller crop would be all border.
const LEAST_SIDE: usize = 8;
/// The pairs that are read to choose what is held out, and that it is judged on.
const PROBES: usize = 16;
const MOST_HELD_OUT_CROPS: usize = 24;
/// Decoded pairs beyond this are decoded on each use.
const CACHE_BYTES: u64 = 8_000_000_000;

/// A crop to judge by.
pub struct HeldOut {
    /// One for each frame. The targets are the first one's end and the second one's start.
    pub examples: [Example; 2],
    /// Whether those are the same instant.
    pub frames_touch: bool,
}

enum Pairs {
    Recording(Frames),
    Samples(Dataset),
}

impl Pairs {
    fn get(&self, index: usize) -> Result<Arc<Pair>> {
        match self {
            Self::Recording(frames) => frames.get(index),
            Self::Samples(dataset) => dataset.get(index),
        }
    }
}

/// Pairs that are drawn as often as they have motion, and cropped where they have it.
pub struct Footage {
    pairs: Pairs,
    chances: WeightedIndex<f64>,
    count: usize,
    geometry: Geometry,
    crop: Geometry,
    probes: Vec<Arc<Pair>>,
    focus: Focus,
}

impl Footage {
    /// The consecutive frames of the recording at `path`. Decoded pairs go to a nameless file in `cache_folder`.
    pub fn of_recording(path: &Path, recording: Recording, threshold: f32, cache_folder: &Path) -> Result<Self> {
        let frames = Frames::new(path, recording, threshold, cache_folder, CACHE_BYTES)?;
        Self::new(path, frames.geometry(), frames.activity(), Pairs::Recording(frames))
    }

    /// The same for the `.npz` `files` of the dataset at `path`.
    pub fn of_samples(path: &Path, files: Vec<PathBuf>, thresholds: Thresholds, cache_folder: &Path) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::file(path, "there are no .npz samples here"));
        }
        // Their motion is not known until they are decoded, and a short run reads only a part of a large dataset.
        let activity = vec![1.0; files.len()];
        let dataset = Dataset::of_files(files, false, cache_folder, CACHE_BYTES)?.with_thresholds(thresholds);
        Self::new(path, dataset.geometry(), activity, Pairs::Samples(dataset))
    }

    fn new(path: &Path, geometry: Geometry, activity: Vec<f64>, pairs: Pairs) -> Result<Self> {
        let Size { width, height } = geometry.sensor;
        let usual = Geometry { frame: CROP, sensor: CROP }.widened(geometry.ratio());
        let side = usual.sensor.width.max(LEAST_SIDE).min(width.min(height)).min(width.max(height) / 2);
        if side < LEAST_SIDE {
            return Err(Error::file(path, format!("{} event pixels are too few to tune on", geometry.sensor)));
        }
        let (crop, chances) = (geometry.crop(Size::new(side, side)), WeightedIndex::new(&activity).in_file(path)?);

        // Evenly spread over the motion, and so over the whole length if all of it moves.
        let sums = Vec::from_iter(
            activity.iter().scan(0.0, |sum, activity| Some(*sum + activity).inspect(|&next| *sum = next)),
        );
        let at =
            |probe| sums.partition_point(|&sum| sum < chances.total_weight() * (probe as f64 + 0.5) / PROBES as f64);
        let mut indices = Vec::from_iter((0..PROBES).map(at));
        indices.dedup();
        let probes = indices.into_iter().map(|index| pairs.get(index)).collect::<Result<Vec<_>>>()?;
        if probes.iter().all(|pair| pair.activity().all(|(_, count)| count == 0)) {
            return Err(Error::file(path, "there are no events to tune on"));
        }
        let focus = Focus::new(&probes, geometry, crop);
        Ok(Self { pairs, chances, count: activity.len(), geometry, crop, probes, focus })
    }

    /// The size of its crops.
    pub fn crop(&self) -> Geometry {
        self.crop
    }

    /// The busiest of the crops that training never sees.
    pub fn held_out(&self, channel_order: ChannelOrder) -> Result<Vec<HeldOut>> {
        let mut crops = Vec::new();
        for pair in &self.probes {
            let tiles = motion(pair);
            crops.extend(self.focus.held_out.iter().map(|&cell| (pair, cell, within(&tiles, cell))));
        }
        crops.sort_by(|a, b| b.2.total_cmp(&a.2));
        let both = |&(pair, cell, _): &(&Arc<Pair>, Window, f64)| {
            let windows = pair.geometry.place_at(self.crop, [cell.left, cell.top]).in_file(&pair.name)?;
            let [first, second] = [(0, pair.exposures[0].end), (1, pair.exposures[1].start)].map(|(frame, time)| {
                let choice = Choice {
                    windows,
                    orientation: Orientation::UPRIGHT,
                    target: (frame, Span::at(time)),
                    truth: None,
                    first_share: None,
                };
                example::cut(pair, &choice, channel_order)
            });
            let [early, late] = pair.exposures;
            let frames_touch = early.end.abs_diff(late.start) <= early.duration().min(late.duration()) / 50;
            Ok(HeldOut { examples: [first?, second?], frames_touch })
        };
        crops.iter().take(MOST_HELD_OUT_CROPS).map(both).collect()
    }
}

impl Source for Footage {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn focus(&self) -> Option<&Focus> {
        Some(&self.focus)
    }

    fn pairs(&self) -> Option<usize> {
        Some(self.count)
    }

    fn fingerprint(&self) -> String {
        format!("{} pairs of {}", self.count, self.geometry.frame)
    }

    fn pair(&self, seed: u64, draw: u64, _crop: Geometry) -> Result<Arc<Pair>> {
        self.pairs.get(Purpose::Order.random(seed, draw).sample(&self.chances))
    }

    fn take_warnings(&self) -> Vec<String> {
        match &self.pairs {
            Pairs::Recording(frames) => frames.store.take_warning().into_iter().collect(),
            Pairs::Samples(dataset) => dataset.take_warnings(),
        }
    }
}

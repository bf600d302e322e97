//! A user's own recording or dataset, as tuning draws from it. Sharp frames are never read.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use evsharp::{ChannelOrder, Size};
use evsharp_io::Recording;
use rand::{RngExt, distr::weighted::WeightedIndex};

use super::{
    Dataset, Focus, Geometry, Pair, Source, Thresholds,
    crop::Orientation,
    example::{self, Choice},
    focus::{motion, within},
    frames::Frames,
    random::Purpose,
};
use crate::{Error, Result, error::InFile, learner::Example};

/// The crop at ratio 1.
const CROP: Size = Size::new(112, 112);
/// A smaller crop would be all border.
const LEAST_SIDE: usize = 8;
/// The pairs that are read to choose what is held out, and that it is judged on.
const PROBES: usize = 16;
const MOST_HELD_OUT_CROPS: usize = 12;
/// Decoded pairs beyond this are decoded on each use.
const CACHE_BYTES: u64 = 8_000_000_000;

enum Pairs {
    Recording(Box<Frames>),
    Samples(Box<Dataset>),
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
    /// The consecutive frames of a recording. Decoded pairs go to a nameless file in `cache_folder`.
    pub fn of_recording(recording: Recording, threshold: f32, cache_folder: &Path) -> Result<Self> {
        let path = &recording.path().to_owned();
        let frames = Frames::new(recording, threshold, cache_folder, CACHE_BYTES)?;
        Self::new(path, frames.geometry(), frames.activity.clone(), Pairs::Recording(frames.into()))
    }

    /// The same for the `.npz` `files` of the dataset at `path`.
    pub fn of_samples(path: &Path, files: Vec<PathBuf>, thresholds: Thresholds, cache_folder: &Path) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::file(path, "there are no .npz samples here"));
        }
        // Their motion is not known until they are decoded, and a short run reads only a part of a large dataset.
        let activity = vec![1.0; files.len()];
        let dataset = Dataset::of_files(files, false, cache_folder, CACHE_BYTES)?.with_thresholds(thresholds);
        Self::new(path, dataset.geometry(), activity, Pairs::Samples(dataset.into()))
    }

    fn new(path: &Path, geometry: Geometry, activity: Vec<f64>, pairs: Pairs) -> Result<Self> {
        let Size { width, height } = geometry.sensor;
        let side = usual_side(geometry).min(width.min(height)).min(width.max(height) / 2);
        if side < LEAST_SIDE {
            return Err(Error::file(path, format!("{} event pixels are too few to tune on", geometry.sensor)));
        }
        let chances = WeightedIndex::new(&activity).in_file(path)?;

        // Evenly spread over the motion, and so over the whole length if all of it moves.
        let sums = Vec::from_iter(
            activity.iter().scan(0.0, |sum, activity| Some(*sum + activity).inspect(|&next| *sum = next)),
        );
        let at =
            |probe| sums.partition_point(|&sum| sum < chances.total_weight() * (probe as f64 + 0.5) / PROBES as f64);
        let mut indices = Vec::from_iter((0..PROBES).map(at));
        indices.dedup();
        let probes = indices.into_iter().map(|index| pairs.get(index)).collect::<Result<Vec<_>>>()?;
        let (probes, flawed): (Vec<_>, Vec<_>) = probes.into_iter().partition(|pair| pair.flaw.is_none());
        if let Some(pair) = flawed.first().filter(|_| flawed.len() > probes.len()) {
            let flaw = pair.flaw.as_deref().unwrap_or_default();
            return Err(Error::file(&pair.name, format!("like most samples, it cannot be tuned on: {flaw}")));
        }
        if probes.iter().all(|pair| pair.activity().all(|(_, count)| count == 0)) {
            return Err(Error::file(path, "there are no events to tune on"));
        }
        // A small subject needs smaller cells, to be in both what is learnt and what is judged.
        let sides = std::iter::successors(Some(side), |side| Some(side / 2).filter(|&side| side >= LEAST_SIDE));
        let mut crops = sides.map(|side| geometry.crop(Size::new(side, side)));
        let found = crops.find_map(|crop| Some((crop, Focus::new(&probes, geometry, crop)?)));
        let (crop, focus) = found.ok_or("too little of the view moves to hold any out").in_file(path)?;
        Ok(Self { pairs, chances, count: activity.len(), geometry, crop, probes, focus })
    }

    /// The size of its crops.
    pub fn crop(&self) -> Geometry {
        self.crop
    }

    /// The same footage, with nothing held out.
    pub fn whole(&self) -> impl Source {
        Whole { footage: self, focus: self.focus.with_nothing_held_out() }
    }

    /// The busiest of the crops that training never sees, each with an example for either frame.
    pub fn held_out(&self, channel_order: ChannelOrder) -> Result<Vec<Example>> {
        let mut crops = Vec::new();
        for pair in &self.probes {
            let tiles = motion(pair);
            crops.extend(self.focus.held_out.iter().map(|&cell| (pair, cell, within(&tiles, cell))));
        }
        crops.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut examples = Vec::new();
        for &(pair, cell, _) in crops.iter().take(MOST_HELD_OUT_CROPS) {
            let windows = pair.geometry.place_at(self.crop, [cell.left, cell.top]).in_file(&pair.name)?;
            for target in pair.exposures.into_iter().enumerate() {
                let choice =
                    Choice { windows, orientation: Orientation::UPRIGHT, target, truth: None, first_share: None };
                examples.push(example::cut(pair, &choice, channel_order)?);
            }
        }
        Ok(examples)
    }
}

fn usual_side(geometry: Geometry) -> usize {
    Geometry { frame: CROP, sensor: CROP }.widened(geometry.ratio()).sensor.width.max(LEAST_SIDE)
}

impl Source for Footage {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn too_small(&self, _wanted: Size) -> Option<String> {
        let Pairs::Samples(dataset) = &self.pairs else { return None };
        let side = 2 * usual_side(self.geometry);
        dataset.too_small(Size::new(side, side))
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
        let mut random = Purpose::Order.random(seed, draw);
        let pair = self.pairs.get(random.sample(&self.chances))?;
        Ok(if pair.flaw.is_none() { pair } else { self.probes[random.random_range(0..self.probes.len())].clone() })
    }

    fn take_warnings(&self) -> Vec<String> {
        match &self.pairs {
            Pairs::Recording(frames) => frames.take_warnings(),
            Pairs::Samples(dataset) => dataset.take_warnings(),
        }
    }
}

struct Whole<'a> {
    footage: &'a Footage,
    focus: Focus,
}

impl Source for Whole<'_> {
    fn geometry(&self) -> Geometry {
        self.footage.geometry
    }

    fn focus(&self) -> Option<&Focus> {
        Some(&self.focus)
    }

    fn pairs(&self) -> Option<usize> {
        self.footage.pairs()
    }

    fn fingerprint(&self) -> String {
        self.footage.fingerprint()
    }

    fn pair(&self, seed: u64, draw: u64, crop: Geometry) -> Result<Arc<Pair>> {
        self.footage.pair(seed, draw, crop)
    }
}

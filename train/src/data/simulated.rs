//! Pairs straight from the simulator, with no files.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use evsharp::{Colour, Size};
use evsharp_io::{Image, Pixels};
use rand::RngExt;

use super::{Geometry, Pair, Shots, Source, random::Purpose};
use crate::{
    Error, Result,
    simulator::{Settings, Simulator},
};

/// Clips take turns in groups of this many, which keeps a batch's examples unrelated.
const GROUP: u64 = 32;
/// The largest crop's side, in event pixels.
const LARGEST_SIDE: usize = 1024;

/// New clips without end, each of the crop's size.
pub struct Simulated {
    geometry: Geometry,
    with_sharp: bool,
    /// The latest clips, by their number.
    recent: Mutex<BTreeMap<u64, (u64, Arc<Pair>)>>,
}

impl Simulated {
    /// A clip costs about as much as learning from it, so each serves this many examples, at other times and angles.
    pub const USES: u64 = 4;

    /// `ratio` frame pixels lie across each event pixel. Sharp frames are drawn only `with_sharp`.
    pub fn new(ratio: f32, with_sharp: bool) -> Self {
        let [frame, sensor] = [(LARGEST_SIDE as f32 * ratio) as usize, LARGEST_SIDE].map(|side| Size::new(side, side));
        Self { geometry: Geometry { frame, sensor }, with_sharp, recent: Mutex::default() }
    }

    fn simulate(&self, seed: u64, number: u64, Geometry { frame, sensor }: Geometry) -> Result<Pair> {
        let mut random = Purpose::Clip.random(seed, number);
        let simulator =
            Simulator::new(Settings::new(frame, sensor)).map_err(|cause| Error::Settings(cause.to_string()))?;
        let clip = simulator.clip(random.random());
        let image = |values| Image { size: frame, colour: Colour::Rgb, pixels: Pixels::F32(values) };
        let sharp = clip.exposures.iter().cycle().take(if self.with_sharp { Self::USES as usize } else { 0 });
        let times = sharp.map(|exposure| random.random_range(exposure.start..=exposure.end));
        Pair::new(Shots {
            name: "the simulator".into(),
            sharp: times.map(|time| (time, image(clip.sharp(time)))).collect(),
            frames: clip.frames.map(image),
            exposures: clip.exposures,
            sensor,
            events: clip.events,
        })
    }
}

impl Source for Simulated {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn pairs(&self) -> Option<usize> {
        None
    }

    fn fingerprint(&self) -> String {
        "the simulator".into()
    }

    fn pair(&self, seed: u64, draw: u64, crop: Geometry) -> Result<Arc<Pair>> {
        let number = draw / (GROUP * Self::USES) * GROUP + draw % GROUP;
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pair)) = recent().get(&number).filter(|(of, pair)| (*of, pair.geometry) == (seed, crop)) {
            return Ok(pair.clone());
        }
        let pair = Arc::new(self.simulate(seed, number, crop)?);
        let mut recent = recent();
        recent.retain(|other, _| other.abs_diff(number) < 2 * GROUP);
        recent.insert(number, (seed, pair.clone()));
        Ok(pair)
    }
}

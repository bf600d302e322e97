//! Pairs straight from the simulator, with no files.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use evsharp::{Size, Span};
use evsharp_io::{Image, Pixels};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    Geometry, Pair, Shots, Source, lock,
    random::{Purpose, Random},
};
use crate::{
    Error, Result,
    simulator::{Photograph, Settings, Simulator},
};

/// The new clips between two uses of one, which keeps a batch's examples unrelated.
const STRIDE: u64 = 16;
/// Threads are never this many clips apart. One that is left so far behind missed some of its uses, as after a resume.
const MOST_BEHIND: u64 = 4096;
const MOST_SHARP_FRAMES: u64 = 12;
/// The largest crop's side, in event pixels.
const LARGEST_SIDE: usize = 1024;
/// The sampler acts differently at each ratio, so it has to meet many. The two ends are the most used.
const VARIED_RATIOS: [f64; 10] = [1.0, 4.0, 1.5, 2.5, 1.0, 3.0, 1.25, 4.0, 1.0, 2.0];
/// With photographs, the share of clips that use them. Drawn textures have more edges, and never repeat.
const PHOTOGRAPHED: f64 = 0.6;

/// New clips without end, each of the crop's size.
pub struct Simulated {
    /// `None` for every ratio and every kind of camera.
    ratio: Option<f32>,
    with_sharp: bool,
    photographs: Vec<Photograph>,
    recoloured: f32,
    uses: u64,
    /// The clips that have uses left, and how many, by their seed and their number.
    recent: Mutex<BTreeMap<(u64, u64), (Slot, u64)>>,
}

/// It is locked while its clip is simulated, so that no other thread repeats the work.
type Slot = Arc<Mutex<Option<Arc<Pair>>>>;

impl Simulated {
    /// The examples that a clip usually serves, at other times and angles. A CPU then spends little of its time on clips.
    pub const USES: u16 = 4;

    /// Typical cameras, with `ratio` frame pixels across each event pixel. Sharp frames are drawn only `with_sharp`.
    pub fn new(ratio: f32, with_sharp: bool) -> Self {
        Self { ratio: Some(ratio), ..Self::varied(with_sharp) }
    }

    /// Ratios from 1 to 4, and the cameras and scenes of [`Settings::varied`]. Some true frames are shorter exposures.
    pub fn varied(with_sharp: bool) -> Self {
        Self {
            ratio: None,
            with_sharp,
            photographs: Vec::new(),
            recoloured: 0.0,
            uses: Self::USES.into(),
            recent: Mutex::default(),
        }
    }

    /// Has each clip serve this many examples, and at least one. A GPU learns far faster than clips are simulated.
    pub fn with_uses(self, uses: u16) -> Self {
        Self { uses: uses.max(1).into(), ..self }
    }

    /// Cuts the textures of most clips from `photographs`.
    pub fn with_photographs(self, photographs: Vec<Photograph>) -> Self {
        Self { photographs, ..self }
    }

    /// Shuffles and tints the channels of this share of the layers.
    pub fn with_recoloured(self, recoloured: f32) -> Self {
        Self { recoloured, ..self }
    }

    fn simulate(&self, seed: u64, number: u64, Geometry { frame, sensor }: Geometry) -> Result<Pair> {
        let mut random = Purpose::Clip.random(seed, number);
        let (scene, is_varied) = (random.random(), self.ratio.is_none());
        let settings =
            if is_varied { Settings::varied(frame, sensor, random.random()) } else { Settings::new(frame, sensor) };
        let settings = Settings { recoloured: self.recoloured, ..settings };
        let mut simulator = Simulator::new(settings).map_err(|cause| Error::Settings(cause.to_string()))?;
        if random.random_bool(PHOTOGRAPHED) {
            simulator = simulator.with_photographs(self.photographs.clone());
        }
        let clip = simulator.clip(scene);
        let threshold = as_measured(clip.threshold / simulator.settings().tone.gamma, &mut random);
        let image = |values| Image { size: frame, colour: clip.colour, pixels: Pixels::F32(values) };
        let sharp_frames = if self.with_sharp { MOST_SHARP_FRAMES.min(2 * self.uses) } else { 0 };
        let exposures = clip.exposures.iter().cycle().take(sharp_frames as usize);
        let targets = exposures.map(|&exposure| target(exposure, is_varied, &mut random));
        Pair::new(Shots {
            name: "the simulator".into(),
            sharp: targets.map(|target| (target, image(clip.over(target)))).collect(),
            frames: clip.frames.map(image),
            exposures: clip.exposures,
            sensor,
            events: clip.events,
            threshold,
        })
    }
}

/// An estimate is usually a little off, and now and then a lot. The network must not trust it more than that.
fn as_measured(threshold: f32, random: &mut Random) -> f32 {
    let deviation = if random.random_bool(0.8) { 0.12 } else { 0.35 };
    threshold * (deviation * random.sample::<f32, _>(StandardNormal)).exp()
}

/// An instant, or now and then a shorter exposure. Those often reach one end, as BC's do.
fn target(exposure: Span, may_last: bool, random: &mut Random) -> Span {
    let mut instant = || random.random_range(exposure.start..=exposure.end);
    let (first, second) = (instant(), instant());
    match if may_last { random.random_range(0..20) } else { u32::MAX } {
        0 => Span::new(exposure.start, first),
        1 => Span::new(first, exposure.end),
        2 => Span::new(first.min(second), first.max(second)),
        // The ends are asked for often, and are the hardest.
        3 => Span::at(exposure.start),
        4 => Span::at(exposure.end),
        _ => Span::at(first),
    }
}

impl Source for Simulated {
    fn geometry(&self) -> Geometry {
        let sides = [(LARGEST_SIDE as f32 * self.ratio.unwrap_or(1.0)) as usize, LARGEST_SIDE];
        let [frame, sensor] = sides.map(|side| Size::new(side, side));
        Geometry { frame, sensor }
    }

    fn ratios(&self) -> &'static [f64] {
        if self.ratio.is_none() { &VARIED_RATIOS } else { &[] }
    }

    fn pairs(&self) -> Option<usize> {
        None
    }

    fn uses(&self) -> u64 {
        self.uses
    }

    fn fingerprint(&self) -> String {
        let name = if self.ratio.is_none() { "the varied simulator" } else { "the simulator" };
        let checksum = self.photographs.iter().fold(0, |sum, photograph| photograph.add_to_checksum(sum));
        match self.photographs.len() {
            0 => name.into(),
            count => format!("{name} on {count} photographs with checksum {checksum:08x}"),
        }
    }

    fn pair(&self, seed: u64, draw: u64, crop: Geometry) -> Result<Arc<Pair>> {
        // A window slides over the clips, so new ones are needed at an even pace.
        let number = draw / self.uses + draw % self.uses * STRIDE;
        let slot = {
            let mut recent = lock(&self.recent);
            if !recent.contains_key(&(seed, number)) {
                recent.retain(|&(of, other), _| of != seed || other.abs_diff(number) < MOST_BEHIND);
            }
            // The window starts part of the way through the first clips.
            let uses = self.uses.min(number / STRIDE + 1);
            let (slot, left) = recent.remove(&(seed, number)).unwrap_or((Slot::default(), uses));
            recent.extend((left > 1).then(|| ((seed, number), (slot.clone(), left - 1))));
            slot
        };
        let mut slot = lock(&slot);
        if let Some(pair) = slot.as_ref().filter(|pair| pair.geometry == crop) {
            return Ok(pair.clone());
        }
        Ok(slot.insert(Arc::new(self.simulate(seed, number, crop)?)).clone())
    }
}

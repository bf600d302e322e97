//! Each step's batch, and the threads that make it before it is needed.

use std::{
    ops::Range,
    sync::mpsc::sync_channel,
    thread::{self, Scope},
};

use evsharp::{ChannelOrder, Size};
use rand::RngExt;

use super::{Geometry, Source, example, random::Purpose};
use crate::{
    Result,
    learner::{Crop, Example, Sizes},
};

/// SG's frame heights are multiples of this.
const SMALL_FRAME_STEP: usize = 32;
const MOST_THREADS: usize = 32;

/// What one step trains on.
#[derive(Debug, PartialEq)]
pub struct Batch {
    /// The crops.
    pub examples: Vec<Example>,
    /// Which of [`Batches::crops`] they are, and SG's size.
    pub sizes: Sizes,
}

/// An endless sequence of batches, each of which depends only on these fields and its number.
#[derive(Clone, Copy)]
pub struct Batches<'a> {
    /// Where the pairs come from.
    pub source: &'a dyn Source,
    /// The seed of every choice.
    pub seed: u64,
    /// Examples in a batch.
    pub size: usize,
    /// Their sizes.
    pub crop: Geometry,
    /// The network's channels.
    pub channel_order: ChannelOrder,
    /// Whether examples need a sharp frame.
    pub supervised: bool,
    /// Whether the two frames get random shares of the large blur. RB needs that: with the seam always in one place, a
    /// network could give the first frame for every instant before it, and the second for those after.
    pub retimed: bool,
}

impl<'a> Batches<'a> {
    /// The sizes that batches have: one, unless the source has several ratios. Each has about as many frame pixels.
    pub fn crops(&self) -> Vec<Crop> {
        let mut crops = Vec::new();
        for crop in (0..self.turns()).map(|turn| self.crop_of(turn)) {
            if !crops.contains(&crop) {
                crops.push(crop);
            }
        }
        crops
    }

    fn turns(&self) -> u64 {
        self.source.ratios().len().max(1) as u64
    }

    fn crop_of(&self, turn: u64) -> Crop {
        let geometry @ Geometry { frame, sensor } =
            self.source.ratios().get(turn as usize).map_or(self.crop, |&ratio| self.crop.widened(ratio));
        let batch = (self.size * self.crop.frame.area()).div_ceil(frame.area());
        Crop { batch, frame, sensor, small_frames: geometry.small_frames() }
    }

    /// The batch of one step, from zero.
    pub fn get(&self, step: u64) -> Result<Batch> {
        // Each turn has a sequence of its own.
        let (round, turn) = (step / self.turns(), step % self.turns());
        let (seed, crop) = (self.seed ^ turn.reverse_bits(), self.crop_of(turn));
        let (size, geometry) = (crop.batch as u64, Geometry { frame: crop.frame, sensor: crop.sensor });
        let example = |draw| {
            let pair = self.source.pair(seed, draw, geometry)?;
            example::draw(&pair, self, geometry, &mut Purpose::Example.random(seed, draw))
        };
        let examples = (round * size..(round + 1) * size).map(example).collect::<Result<_>>()?;
        let (least, most) = (crop.sensor.height, crop.frame.height);
        let height = Purpose::SmallFrame.random(seed, round).random_range(least.min(most)..=most);
        let crop = self.crops().iter().take_while(|&known| *known != crop).count();
        Ok(Batch { examples, sizes: Sizes { crop, small_frame: multiple(height) - multiple(least.min(most)) } })
    }

    /// The batches of `steps` in order. Each thread stays at most two ahead, and ends once the iterator is dropped.
    pub fn ahead<'scope>(
        self,
        scope: &'scope Scope<'scope, '_>,
        steps: Range<u64>,
    ) -> impl Iterator<Item = Result<Batch>> + use<>
    where
        'a: 'scope,
    {
        let threads = thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, MOST_THREADS));
        let start = |turn| {
            let (sender, receiver) = sync_channel(1);
            let mut own = steps.clone().skip(turn).step_by(threads);
            scope.spawn(move || own.all(|step| sender.send(self.get(step)).is_ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        (0..threads).cycle().map_while(move |turn| receivers[turn].recv().ok())
    }
}

impl Geometry {
    /// What takes the place of this crop of ratio 1 at `ratio`. The frame grows a little, to leave the sensor some room.
    pub(super) fn widened(self, ratio: f64) -> Self {
        let side = |side: usize| ((side as f64 / ratio.cbrt().powi(2) / 4.0).round() as usize).max(1) * 4;
        let sensor = Size::new(side(self.sensor.width), side(self.sensor.height));
        let [width, height] = [sensor.width, sensor.height].map(|side| (side as f64 * ratio).round() as usize);
        Self { frame: Size::new(width, height), sensor }
    }

    /// The frame sizes that SG draws from: between the sensor's and the frame's, rounded down to a multiple of 32.
    pub fn small_frames(self) -> Vec<Size> {
        let Self { frame, sensor } = self;
        let size = |multiple: usize| {
            let height = (multiple * SMALL_FRAME_STEP).min(frame.height);
            Size::new((frame.width * height / frame.height).max(1), height)
        };
        (multiple(sensor.height.min(frame.height))..=multiple(frame.height)).map(size).collect()
    }
}

fn multiple(height: usize) -> usize {
    (height / SMALL_FRAME_STEP).max(1)
}

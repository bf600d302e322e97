//! Each step's batch, and the threads that make it before it is needed.

use std::{
    ops::Range,
    sync::mpsc::sync_channel,
    thread::{self, Scope},
};

use evsharp::{ChannelOrder, Size};
use rand::RngExt;

use super::{Geometry, Source, example, random::Purpose};
use crate::{Result, learner::Example};

/// SG's frame heights are multiples of this.
const SMALL_FRAME_STEP: usize = 32;
const MOST_THREADS: usize = 8;

/// What one step trains on.
#[derive(Debug, PartialEq)]
pub struct Batch {
    /// The crops.
    pub examples: Vec<Example>,
    /// SG's size, as an index into [`Geometry::small_frames`].
    pub small_frame: usize,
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
}

impl<'a> Batches<'a> {
    /// The batch of one step, from zero.
    pub fn get(&self, step: u64) -> Result<Batch> {
        let example = |draw| {
            let pair = self.source.pair(self.seed, draw, self.crop)?;
            example::draw(&pair, self, &mut Purpose::Example.random(self.seed, draw))
        };
        let size = self.size as u64;
        let examples = (step * size..(step + 1) * size).map(example).collect::<Result<_>>()?;
        let (least, most) = (self.crop.sensor.height, self.crop.frame.height);
        let height = Purpose::SmallFrame.random(self.seed, step).random_range(least.min(most)..=most);
        Ok(Batch { examples, small_frame: multiple(height) - multiple(least.min(most)) })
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
        let threads = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MOST_THREADS));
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

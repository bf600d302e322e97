//! `evsharp simulate`.

mod cameras;
mod source;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::{Args, value_parser};
use evsharp_io::{Image, NewSample, Pixels};
use evsharp_train::simulator::{Clip, Settings, Simulator};
use rayon::prelude::*;

use crate::{
    dataset::{Folder, Origin, Split},
    report,
};
use cameras::CameraOptions;
pub use source::photographs_in;
use source::{Source, SourceOptions};

/// The frame pixels in the default training set: 1600 samples of the default size.
const TRAINING_PIXELS: usize = 1600 * 96 * 96;
/// As in the paper's protocol.
const SHARP_PER_TEST_FRAME: u32 = 7;
/// A sample's seed holds the dataset's seed, then a bit for its split, then this many bits for its number.
const NUMBER_BITS: u32 = 31;

/// Write a simulated dataset with ground truth, in the format of GEM's authors
#[derive(Args)]
pub struct Arguments {
    /// The folder that gets train/ and test/
    #[arg(short, long, value_name = "DATASET")]
    output: PathBuf,

    /// The same seed and options give the same files
    #[arg(long, default_value_t = 0)]
    seed: u32,

    /// Training samples [default: 1600, and fewer of larger frames]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    train: Option<u32>,

    /// Test samples [default: a fiftieth of the training samples, from 4 to 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    test: Option<u32>,

    /// Sharp frames per blurry training frame; test frames have 7
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(..=100))]
    sharp: u32,

    /// Replace a dataset that this command wrote
    #[arg(long)]
    overwrite: bool,

    /// [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    #[command(flatten)]
    source: SourceOptions,

    #[command(flatten)]
    cameras: CameraOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if let Some(threads) = arguments.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    let simulator = Simulator::new(arguments.cameras.settings()?)?;
    let settings = simulator.settings();
    // A still scene scores up to infinity before any deblurring, and would swamp the mean.
    let test_simulator = Simulator::new(Settings { still_scenes: 0.0, ..settings.clone() })?;
    let source = Source::open(&arguments.source, settings)?;
    let usual = (TRAINING_PIXELS / settings.frame.area()).clamp(16, 4000).min(source.most_scenes());
    let train = arguments.train.map_or(usual, |count| count as usize);
    let test = arguments.test.map_or((train / 50).clamp(4, 100), |count| count as usize);
    anyhow::ensure!(train + test > 0, "--train and --test are both 0, so there is nothing to write");

    let folder = Folder::begin(&arguments.output, Origin::SIMULATED, arguments.overwrite)?;
    let progress = report::progress(train + test, "samples");
    for (split, count, simulator) in [(Split::Test, test, &test_simulator), (Split::Train, train, &simulator)] {
        for (files, numbers) in source.batches(split, count) {
            let batch = source.load(files, simulator)?;
            numbers.into_par_iter().try_for_each(|number| {
                let seed = (u64::from(arguments.seed) << 1 | split as u64) << NUMBER_BITS | number as u64;
                let positions = sharp_positions(split, number, arguments.sharp);
                write(&batch.clip(seed)?, &positions, &folder.sample(split, number)).map(|()| progress.inc(1))
            })?;
        }
    }
    let bytes = folder.finish()?;
    progress.finish_and_clear();
    report::result(format_args!(
        "Wrote {train} training and {test} test samples of {source} to {}: frames of {}, a sensor of {}, {:.1} MB",
        arguments.output.display(),
        settings.frame,
        settings.sensor,
        bytes as f64 / 1e6
    ))
}

/// Where in an exposure the truth is kept, from 0 at its start to 1 at its end.
fn sharp_positions(split: Split, number: usize, per_training_frame: u32) -> Vec<f64> {
    // Steps of the golden ratio spread the training samples' instants evenly.
    let offset = (0.5 + number as f64 * std::f64::consts::GOLDEN_RATIO).fract();
    let (count, offset, intervals) = match split {
        Split::Train => (per_training_frame, offset, per_training_frame),
        Split::Test => (SHARP_PER_TEST_FRAME, 0.0, SHARP_PER_TEST_FRAME - 1),
    };
    (0..count).map(|index| (f64::from(index) + offset) / f64::from(intervals)).collect()
}

fn write(clip: &Clip, positions: &[f64], path: &Path) -> Result<()> {
    let image = |values| Image { size: clip.size, colour: clip.colour, pixels: Pixels::F32(values) };
    let [first, second] = clip.exposures;
    let early = positions.iter().map(|&position| first.time_at(position));
    // The format gives an instant that both exposures share to the first.
    let late = positions.iter().map(|&position| second.time_at(position).max(first.end + 1));
    let sample = NewSample {
        frames: &clip.frames.clone().map(image),
        exposures: clip.exposures,
        sensor: clip.sensor,
        events: &clip.events,
        sharp: &Vec::from_iter(early.chain(late).map(|time| (image(clip.sharp(time)), time))),
    };
    Ok(sample.write(path)?)
}

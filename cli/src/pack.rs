//! `evsharp pack`.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use evsharp_io::{Coverage, Packing};
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::{
    dataset::{Folder, Origin, Split},
    reading::ReadingOptions,
    report,
};

/// Turn a recording into a dataset in the GEM authors' format
#[derive(Args)]
pub struct Arguments {
    /// A camera's file, or a recording's folder
    #[arg(required_unless_present = "events")]
    input: Option<PathBuf>,

    /// The folder for train/ and test/
    #[arg(short, long, value_name = "DATASET")]
    output: PathBuf,

    /// Average each N sharp frames into a blurry one, and keep up to 7 of them as its ground truth
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..))]
    average: Option<u16>,

    /// The share of the samples, from the end, that goes to test/ [default: 0.2 with --average, and 0 without]
    #[arg(long, value_name = "SHARE")]
    test: Option<f64>,

    /// Replace the samples that an earlier run packed into DATASET
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    reading: ReadingOptions,
}

pub fn run(Arguments { input, output, average, test, overwrite, reading }: &Arguments) -> Result<()> {
    let share = test.unwrap_or(if average.is_some() { 0.2 } else { 0.0 });
    ensure!((0.0..=1.0).contains(&share), "--test is a share from 0 to 1");
    Folder::check(output, Origin::PACKED, *overwrite)?;
    let recording = reading.open(reading.path(input)?)?;
    ensure!(!recording.is_sample, "{}: this is a sample already", recording.path().display());
    let packing = Packing::new(&recording, average.and_then(|each| NonZeroUsize::new(each.into())))?;
    if average.is_none() {
        report::warnings(&Coverage::of(&recording)?.warnings(&recording));
    }

    let (samples, folder) = (packing.samples(), Folder::begin(output, Origin::PACKED, *overwrite)?);
    let training = samples - (samples as f64 * share - 1e-9).ceil() as usize;
    let progress = report::progress(samples, "samples");
    // In order, so that the recording is read from its start to its end.
    (0..samples).par_bridge().try_for_each(|sample| {
        let split = if sample < training { Split::Train } else { Split::Test };
        packing.write(sample, folder.sample(split, sample)).inspect(|()| progress.inc(1))
    })?;
    progress.finish_and_clear();
    let megabytes = folder.finish()? as f64 / 1e6;
    if let count @ 1.. = packing.left_over() {
        report::remark("note", format_args!("the last {count} frames make no whole sample, and were left out"));
    }
    let (tests, output) = (samples - training, output.display());
    report::result(format_args!(
        "Packed {training} training and {tests} test samples, {megabytes:.1} MB, into {output}"
    ))
}

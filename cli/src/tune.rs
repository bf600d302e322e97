//! `evsharp tune`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use evsharp::{Config, San, Size, Weights};
use evsharp_train::{
    data::{Footage, Thresholds},
    engine::compile,
    tune::{Tuned, Tuning},
};

use crate::{
    device::warn_of_fallback,
    engine::{self, EngineOptions},
    reading::{NOT_FOR_DATASETS, ReadingOptions},
    report,
    signals::{INTERRUPTED, stop_on_signals},
};

/// Fit SAN to your own camera's footage, with no sharp frames
#[derive(Args)]
#[command(mut_arg("weights", |arg| arg.help("Start from these weights [default: the bundled model]")))]
#[command(mut_arg("threshold", |arg| arg.help("The contrast threshold [default: estimated from the recording]")))]
#[command(mut_arg("precision", |arg| arg.help("How features and weights are multiplied; the tuned ones stay f32")))]
pub struct Arguments {
    /// A recording, or a dataset, all of whose samples are used
    #[arg(required_unless_present = "events")]
    input: Option<PathBuf>,

    /// The safetensors file to write, for `deblur --weights`
    #[arg(short, long, value_name = "WEIGHTS")]
    output: PathBuf,

    /// How long to learn. Ctrl-C ends it sooner, and keeps what it has learnt
    #[arg(long, value_name = "M", default_value = "5", value_parser = minutes)]
    minutes: Duration,

    /// Replace WEIGHTS if it exists
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    reading: ReadingOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let minutes = text.trim().parse().ok().filter(|minutes| (1e-4..=1e5).contains(minutes));
    minutes
        .map(|minutes: f64| Duration::from_secs_f64(60.0 * minutes))
        .ok_or("it must be a number from 0.0001 to 100000")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { output, engine, minutes, .. } = arguments;
    engine.device.check()?;
    let folder = check_output(output, arguments.overwrite)?;
    let start = engine.weights()?;
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let footage = open(arguments, &start, folder)?;

    let (pixel, stop) = (Size::new(1, 1), stop_on_signals()?);
    let (config, gpu) = engine.device.configure(Config::new(pixel, pixel).threads(engine.threads()));
    let progress = report::progress(minutes.as_secs() as usize, "seconds");
    let tuning = Tuning {
        compile: &|course, start, teacher| {
            compile(course, start, teacher, config, gpu.clone())
                .inspect(|learner| warn_of_fallback(&learner.placement()))
        },
        threads: engine.threads(),
        time: *minutes,
        stop: &stop,
        advance: &|share| progress.set_position(minutes.mul_f64(share).as_secs()),
        warn: &|warning| progress.suspend(|| report::remark("warning", warning)),
    };
    let Tuned { weights, scores: [before, after], steps } = tuning.run(&start, &footage)?;
    progress.finish_and_clear();

    // What is there may be an earlier run's gain.
    let (chosen, verdict) = match &weights {
        Some(weights) => (Some(weights), "Wrote the tuned weights to"),
        None if output.exists() => (None, "That is no clear gain, so nothing was written to"),
        None => (Some(&start), "That is no clear gain, so the starting weights went to"),
    };
    if let Some(weights) = chosen {
        evsharp_io::write_atomically(output, &weights.to_safetensors()?)?;
    }
    report::result(format_args!(
        "In {steps} steps, the held-out score went from {before:.2} to {after:.2} dB. {verdict} {}",
        output.display()
    ))?;
    if stop.load(Ordering::Relaxed) {
        std::process::exit(INTERRUPTED);
    }
    Ok(())
}

/// Gives the folder that `output` is in. A mistake here should show before minutes of work.
fn check_output(output: &Path, overwrite: bool) -> Result<&Path> {
    let name = output.display();
    let is_folder =
        output.is_dir() || output.file_name().is_none() || output.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!is_folder, "{name}: this is a folder; name a file, such as camera.safetensors");
    if output.try_exists().with_context(|| name.to_string())? {
        ensure!(overwrite, "{name}: already exists; choose another file, or pass --overwrite");
        Weights::load(output).context("only weights are overwritten")?;
    }
    Ok(output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

fn open(Arguments { input, engine, reading, .. }: &Arguments, start: &Weights, cache: &Path) -> Result<Footage> {
    let (input, takes_threshold) = (reading.path(input)?, start.network().takes_threshold);
    let samples = if reading.may_be_dataset(input) { samples_in(input)? } else { Vec::new() };
    if samples.is_empty() {
        let recording = reading.open(input)?;
        let threshold = engine::learning_threshold(&recording, takes_threshold, engine.given_threshold())?;
        return Ok(Footage::of_recording(recording, threshold, cache)?);
    }
    ensure!(!reading.are_given(), NOT_FOR_DATASETS);
    let thresholds = match engine.given_threshold() {
        None if takes_threshold => Thresholds::Measured,
        given => Thresholds::Fixed(given.unwrap_or(San::TYPICAL_THRESHOLD)),
    };
    Ok(Footage::of_samples(input, samples, thresholds, cache)?)
}

/// Those in the folder itself, and in its `train/` and `test/`.
fn samples_in(dataset: &Path) -> Result<Vec<PathBuf>> {
    let folders = ["", "train", "test"].map(|split| dataset.join(split)).into_iter().filter(|folder| folder.is_dir());
    Ok(folders.map(evsharp_io::samples_in).collect::<Result<Vec<_>, _>>()?.concat())
}

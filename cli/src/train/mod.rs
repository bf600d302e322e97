//! `evsharp train`.

mod flags;
mod progress;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use evsharp::{Config, Size};
use evsharp_train::{
    data::{Dataset, Frames, Simulated, Source, Thresholds},
    engine,
    run::{ConfigFile, Outcome, Run, Surroundings},
};

use crate::{
    device::{DeviceOptions, warn_of_fallback},
    engine::{learning_threshold, load_weights, threshold},
    reading::{NOT_FOR_DATASETS, ReadingOptions},
    report,
    signals::{INTERRUPTED, stop_on_signals},
    simulate,
};

/// Train SAN on DATASET/train or on a recording, with no sharp frames unless asked
#[derive(Args)]
#[command(mut_arg("precision", |arg| arg.help("How features and weights are multiplied; the trained ones stay f32")))]
pub struct Arguments {
    /// A folder whose train/ holds .npz samples, or a recording [default: the config's root_path]
    dataset: Option<PathBuf>,

    /// The folder for weights, checkpoints, logs and previews [default: the config's checkpoint_root]
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,

    /// Draw from the simulator, at --scale-factor, and read no dataset
    #[arg(long, conflicts_with_all = ["dataset", "events"])]
    simulate: bool,

    /// Simulate every ratio from 1 to 4, and a wide range of cameras and scenes
    #[arg(long, requires = "simulate", conflicts_with = "scale_factor")]
    varied: bool,

    /// A folder of photographs, from which most simulated textures are cut
    #[arg(long, value_name = "DIR", requires = "simulate")]
    photos: Option<PathBuf>,

    /// A YAML file of settings, such as the GEM authors'. Flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Start from these weights: a safetensors file or a PyTorch checkpoint
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// Go on with the run in RUN, or start it if it has not begun
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    flags: flags::Flags,

    #[command(flatten)]
    reading: ReadingOptions,

    /// The recording's contrast threshold, for a network that takes one [default: estimated]
    #[arg(long, value_name = "C", value_parser = threshold)]
    threshold: Option<f32>,

    #[command(flatten, next_help_heading = "Resources, which may change on resuming")]
    device: DeviceOptions,

    /// Threads to compute with [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// The time between checkpoints
    #[arg(long, value_name = "S", default_value_t = 60)]
    checkpoint_seconds: u64,

    /// Disk space in RUN for decoded pairs, which is freed on exit. Those beyond it are decoded on each use
    #[arg(long, value_name = "GB", default_value_t = 32)]
    cache_gb: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut file = arguments.config.as_deref().map(ConfigFile::read).transpose()?.unwrap_or_default();
    file.overrides.extend(arguments.flags.overrides()?);
    let folder = arguments.output.clone().or(file.run).context("name a folder for the run, with -o RUN")?;
    let dataset = (!arguments.simulate)
        .then(|| {
            arguments
                .reading
                .path(&arguments.dataset)
                .map(Path::to_owned)
                .ok()
                .or(file.dataset)
                .context("name a DATASET, or pass --simulate")
        })
        .transpose()?;
    let is_recording = dataset.as_deref().is_some_and(|path| path.exists() && !arguments.reading.may_be_dataset(path));
    ensure!(is_recording || !arguments.reading.are_given() && arguments.threshold.is_none(), NOT_FOR_DATASETS);
    arguments.device.check()?;
    let weights = arguments.weights.as_deref().map(load_weights).transpose()?;

    let run = Run::open(&folder, &file.overrides, weights, arguments.resume)?;
    let settings = run.settings();
    let cache_bytes = u64::from(arguments.cache_gb) * 1_000_000_000;
    let source: Box<dyn Source> = match dataset {
        Some(path) if is_recording => {
            ensure!(
                !settings.is_supervised(),
                "a recording has no sharp frames; `evsharp pack --average N` makes a dataset that does"
            );
            let recording = arguments.reading.open(&path)?;
            let threshold = learning_threshold(&recording, run.network()?.takes_threshold, arguments.threshold)?;
            Box::new(Frames::new(recording, threshold, &folder, cache_bytes)?)
        }
        Some(dataset) => {
            let dataset = Dataset::open(&dataset, settings.is_supervised(), &folder, cache_bytes)?;
            Box::new(if run.network()?.takes_threshold {
                dataset.with_thresholds(Thresholds::Measured)
            } else {
                dataset
            })
        }
        None => {
            ensure!(
                !arguments.varied || settings.scale_factor.is_none(),
                "--varied has every ratio, so it takes no scale_factor"
            );
            let simulated = match arguments.varied {
                true => Simulated::varied(settings.is_supervised()),
                false => Simulated::new(settings.scale_factor.unwrap_or(1.0), settings.is_supervised()),
            };
            let photographs = arguments.photos.as_deref().map(simulate::photographs_in).transpose()?;
            let simulated = simulated.with_photographs(photographs.unwrap_or_default());
            Box::new(simulated.with_recoloured(settings.recolour).with_uses(settings.clip_uses))
        }
    };
    let threads = arguments.threads.unwrap_or(0).into();
    let pixel = Size::new(1, 1);
    let (config, gpu) = arguments.device.configure(Config::new(pixel, pixel).threads(threads));
    let progress = progress::Progress::new(settings.batch_size);
    let outcome = run.train(
        &*source,
        Surroundings {
            compile: &|course, start, teacher| {
                engine::compile(course, start, teacher, config, gpu.clone())
                    .inspect(|learner| warn_of_fallback(&learner.placement()))
            },
            initialise: &engine::initial_parameters,
            threads,
            checkpoint_interval: Duration::from_secs(arguments.checkpoint_seconds),
            stop: &*stop_on_signals()?,
            notify: &|notice| progress.show(notice),
        },
    );
    drop(progress);

    let Outcome { steps, skipped, finished } = outcome?;
    if skipped > 0 {
        report::remark("warning", format_args!("{skipped} of {steps} steps were not finite, and were skipped"));
    }
    if !finished {
        report::remark("note", format_args!("stopped and saved after step {steps}; add --resume to go on"));
        std::process::exit(INTERRUPTED);
    }
    report::result(format_args!("Trained for {steps} steps: {}", folder.join("weights.safetensors").display()))
}

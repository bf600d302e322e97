//! The options that choose a method and a device, and the deblurrer that follows from them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use evsharp::{Capture, Config, Method, Weights};
use evsharp_io::Recording;

use crate::{device::DeviceOptions, report};

/// In the middle of what cameras use. It serves only when nothing moves enough to measure the real one.
const TYPICAL_THRESHOLD: f32 = 0.25;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MethodName {
    /// The Scale-Aware Network, which needs --weights
    San,
    /// The event-based double integral
    Edi,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Engine")]
pub struct EngineOptions {
    /// SAN's weights: a safetensors file or a PyTorch checkpoint. Implies --method san
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// EDI's contrast threshold, typically 0.1 to 0.7 [default: estimated from the recording]
    #[arg(long, value_name = "C", conflicts_with = "weights")]
    threshold: Option<f32>,

    #[command(flatten)]
    pub device: DeviceOptions,

    /// Threads to compute with [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl EngineOptions {
    /// Whether any option of a method was given.
    pub fn names_a_method(&self) -> bool {
        self.weights.is_some() || self.threshold.is_some()
    }

    /// Sizes the pool in which files are encoded and images scored.
    pub fn limit_threads(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?)
    }

    /// The method, or `None` for EDI with a threshold that is yet to be estimated.
    pub fn method(&self, name: Option<MethodName>) -> Result<Option<Method>> {
        match (name, &self.weights) {
            (Some(MethodName::San), None) => bail!("--method san needs --weights FILE"),
            (Some(MethodName::Edi), Some(_)) => bail!("--method edi takes no --weights"),
            (_, Some(path)) => Ok(Some(load_weights(path)?.into())),
            (_, None) => Ok(self.threshold.map(|threshold| Method::Edi { threshold })),
        }
    }

    pub fn config(&self, recording: &Recording) -> Config {
        let config = Config::new(recording.size, recording.sensor).colour(recording.colour);
        config.threads(self.threads.unwrap_or(0).into())
    }
}

pub fn load_weights(path: &Path) -> Result<Weights> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut start))
        .with_context(|| path.display().to_string())?;
    // A zip file, or the bare pickle of an old PyTorch, which the checkpoint reader explains.
    if start == b"PK\x03\x04" || start == b"\x80\x02\x8a\x0a" {
        return Weights::from_authors(evsharp_io::read_checkpoint(path)?).with_context(|| path.display().to_string());
    }
    Ok(Weights::load(path)?)
}

/// The contrast threshold of the recording at `path`. It warns if it has to assume one.
pub fn estimate_threshold(recording: &Recording, path: &Path) -> Result<f32> {
    Ok(measure_threshold(recording)?.with_context(|| path.display().to_string())?.unwrap_or_else(|| {
        let cause = "too little moves, or the events do not line up with the frames";
        let remedy = format!("using {TYPICAL_THRESHOLD}, or pass --threshold");
        report::remark(
            "warning",
            format_args!("{}: no contrast threshold can be measured ({cause}); {remedy}", path.display()),
        );
        TYPICAL_THRESHOLD
    }))
}

/// For methods that need no estimate. It only warns, since the test is statistical and they have no way around it.
pub fn check_polarity(recording: &Recording, path: &Path) -> Result<()> {
    if let Err(error @ evsharp::Error::InvertedPolarity) = measure_threshold(recording)? {
        report::remark("warning", format_args!("{}: {error}", path.display()));
    }
    Ok(())
}

/// The outer error is that of reading a frame, and names its file.
fn measure_threshold(recording: &Recording) -> evsharp_io::Result<evsharp::Result<Option<f32>>> {
    let Recording { size, colour, sensor, exposures, events, .. } = recording;
    let chosen = evsharp::calibration_frames(exposures, events);
    let frames = chosen.iter().map(|&index| recording.frame(index)).collect::<Result<Vec<_>, _>>()?;
    let captures: Vec<_> = frames
        .iter()
        .zip(chosen)
        .map(|(frame, index)| Capture { frame: frame.samples(), exposure: exposures[index] })
        .collect();
    Ok(evsharp::estimate_threshold(*size, *colour, *sensor, &captures, events))
}

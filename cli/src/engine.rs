//! The options that choose a method and a device, and the deblurrer that follows from them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use evsharp::{Config, Method, San, Weights};
use evsharp_io::Recording;
use evsharp_train::data::measure_threshold;

use crate::{device::DeviceOptions, report};

pub const NO_THRESHOLD: &str =
    "no contrast threshold can be measured (too little moves, or the events do not line up with the frames)";

/// A recording's threshold, if it shows one.
pub type Measured = evsharp::Result<Option<f32>>;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MethodName {
    /// The Scale-Aware Network
    San,
    /// The event-based double integral
    Edi,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Engine")]
pub struct EngineOptions {
    /// SAN's weights: a safetensors file or a PyTorch checkpoint [default: the bundled model]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// The contrast threshold, typically 0.1 to 0.7. With no --method or --weights, it means EDI [default: estimated from the recording]
    #[arg(long, value_name = "C", value_parser = threshold)]
    pub threshold: Option<f32>,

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

    /// Sizes the pool in which files are read and images scored.
    pub fn limit_threads(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?)
    }

    /// The method. Its threshold, if it takes one, is to be set from [`threshold_of`].
    pub fn method(&self, name: Option<MethodName>) -> Result<Method> {
        let only_threshold = self.threshold.is_some() && self.weights.is_none();
        match name.unwrap_or(if only_threshold { MethodName::Edi } else { MethodName::San }) {
            MethodName::Edi if self.weights.is_some() => bail!("--method edi takes no --weights"),
            MethodName::Edi => Ok(Method::Edi { threshold: San::TYPICAL_THRESHOLD }),
            MethodName::San => Ok(self.weights()?.into()),
        }
    }

    /// SAN's weights.
    pub fn weights(&self) -> Result<Weights> {
        let Some(path) = &self.weights else { return Ok(Weights::bundled()) };
        let weights = load_weights(path)?;
        if self.threshold.is_some() && !weights.network().takes_threshold {
            bail!("{}: these weights count events, and take no --threshold", path.display());
        }
        Ok(weights)
    }

    pub fn given_threshold(&self) -> Option<f32> {
        self.threshold
    }

    pub fn threads(&self) -> usize {
        self.threads.unwrap_or(0).into()
    }

    pub fn config(&self, recording: &Recording) -> Config {
        let config = Config::new(recording.size, recording.sensor).colour(recording.colour);
        config.threads(self.threads())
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

pub fn takes_threshold(method: &Method) -> bool {
    !matches!(method, Method::San(weights) if !weights.network().takes_threshold)
}

/// What sets the threshold of `method` in `deblur` and `eval`.
pub fn threshold_flags(method: &Method) -> &'static str {
    if matches!(method, Method::Edi { .. }) { "--threshold C" } else { "--method san --threshold C" }
}

/// The contrast threshold of a recording, unless it is `given`. It warns if it has to assume one, and adds `remedy`.
pub fn threshold_of(recording: &Recording, given: Option<f32>, remedy: &str) -> Result<f32> {
    settle_threshold(recording, measure_threshold(recording)?, given, remedy)
}

/// The same, from what [`measure_threshold`] gave.
pub fn settle_threshold(recording: &Recording, measured: Measured, given: Option<f32>, remedy: &str) -> Result<f32> {
    let path = recording.path().display();
    if let Some(threshold) = given {
        warn_of_polarity(recording, measured);
        return Ok(threshold);
    }
    Ok(measured.with_context(|| path.to_string())?.unwrap_or_else(|| {
        let remedy = format!("using {}, or pass {remedy}", San::TYPICAL_THRESHOLD);
        report::remark("warning", format_args!("{path}: {NO_THRESHOLD}; {remedy}"));
        San::TYPICAL_THRESHOLD
    }))
}

/// What a network that learns from a recording is told, whether or not it `takes` a threshold.
pub fn learning_threshold(recording: &Recording, takes: bool, given: Option<f32>) -> Result<f32> {
    threshold_of(recording, given.or((!takes).then_some(San::TYPICAL_THRESHOLD)), "--threshold C")
}

/// For methods that need no estimate. It only warns, since the test is statistical and they have no way around it.
pub fn check_polarity(recording: &Recording) -> Result<()> {
    Ok(measure_threshold(recording).map(|measured| warn_of_polarity(recording, measured))?)
}

fn warn_of_polarity(recording: &Recording, measured: Measured) {
    if let Err(error @ evsharp::Error::InvertedPolarity) = measured {
        report::remark("warning", format_args!("{}: {error}", recording.path().display()));
    }
}

pub fn threshold(text: &str) -> Result<f32> {
    let threshold = text.trim().parse()?;
    if threshold > 0.0 && threshold <= 5.0 { Ok(threshold) } else { Err(evsharp::Error::Threshold(threshold).into()) }
}

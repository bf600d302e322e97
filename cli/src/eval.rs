//! `evsharp eval`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use evsharp::{Config, Deblurrer, Span};
use evsharp_io::{Recording, Sample, SharpFrame};
use evsharp_train::{
    data::measure_threshold,
    metrics::{Planes, Scores},
};
use rayon::prelude::*;

use crate::{
    engine::{EngineOptions, MethodName, settle_threshold, takes_threshold, threshold_flags},
    report,
};

/// At most so many are read, and so many scored, side by side. Each may take a hundred megabytes.
const SAMPLES_AT_ONCE: usize = 8;
const IMAGES_AT_ONCE: usize = 8;

/// Score a method on DATASET/test, by the protocol of the GEM paper
#[derive(Args)]
pub struct Arguments {
    /// A folder whose test/ holds .npz samples with sharp frames
    dataset: PathBuf,

    /// [default: san]
    #[arg(long, value_enum)]
    method: Option<Scored>,

    /// Score in grey (BT.601)
    #[arg(long)]
    grey: bool,

    /// Print one JSON object: psnr, ssim, ssim_gaussian and images
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scored {
    /// The blurry frame itself, as a baseline
    Blur,
    /// The event-based double integral
    Edi,
    /// The Scale-Aware Network
    San,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let engine = &arguments.engine;
    engine.limit_threads()?;
    engine.device.check()?;
    let method = match arguments.method {
        Some(Scored::Blur) if engine.names_a_method() => bail!("--method blur takes no --weights and no --threshold"),
        Some(Scored::Blur) => None,
        Some(Scored::Edi) => Some(engine.method(Some(MethodName::Edi))?),
        Some(Scored::San) => Some(engine.method(Some(MethodName::San))?),
        None => Some(engine.method(None)?),
    };
    let flags = method.as_ref().map_or("", threshold_flags);
    let paths = evsharp_io::list_samples(&arguments.dataset, "test")?;
    let progress = report::progress(paths.len(), "samples");
    let (mut scores, mut compiled) = (Vec::new(), None::<(Config, Deblurrer)>);
    let load = |path: &PathBuf| {
        let sample = Sample::open(path)?;
        let is_wanted = method.as_ref().is_some_and(takes_threshold);
        let measured = is_wanted.then(|| measure_threshold(&sample.recording)).transpose()?;
        anyhow::Ok((sample, measured))
    };
    let groups = paths.chunks(rayon::current_num_threads().min(SAMPLES_AT_ONCE));
    for (path, loaded) in paths.iter().zip(groups.flat_map(|group| group.par_iter().map(load).collect::<Vec<_>>())) {
        let (sample, measured) = loaded?;
        progress.suspend(|| report::warnings(&sample.recording.warnings));
        let config = engine.config(&sample.recording);
        compiled.take_if(|(built_for, _)| *built_for != config);
        if let (Some(method), None) = (&method, &compiled) {
            compiled = Some((config, engine.device.deblurrer(method.clone(), config)?));
        }
        let mut deblurrer = compiled.as_mut().map(|(_, deblurrer)| deblurrer);
        if let Some((deblurrer, measured)) = deblurrer.as_mut().zip(measured) {
            let settle = || settle_threshold(&sample.recording, measured, engine.given_threshold(), flags);
            deblurrer.set_threshold(progress.suspend(settle)?)?;
        }
        scores.extend(score(&sample, deblurrer, arguments.grey).with_context(|| path.display().to_string())?);
        progress.inc(1);
    }
    progress.finish_and_clear();

    let Scores { psnr, ssim, ssim_gaussian } = Scores::mean(&scores).context("there are no images to score")?;
    let images = scores.len();
    if arguments.json {
        return report::result(
            serde_json::json!({ "psnr": psnr, "ssim": ssim, "ssim_gaussian": ssim_gaussian, "images": images }),
        );
    }
    report::result(format_args!("PSNR {psnr:.3} dB, SSIM {ssim:.4} (Gaussian {ssim_gaussian:.4}) over {images} images"))
}

/// The scores of each sharp frame. With no deblurrer, they are those of the blurry frames.
fn score(
    Sample { recording, sharp }: &Sample,
    mut deblurrer: Option<&mut Deblurrer>,
    grey: bool,
) -> Result<Vec<Scores>> {
    ensure!(!sharp.is_empty(), "there are no sharp_imgs to score against");
    let Recording { size, colour, exposures, events, .. } = recording;
    let events = &events.all()?;
    let planes = |values: &[f32]| {
        let planes = Planes::truncated(*size, *colour, values);
        if grey { planes.grey() } else { planes }
    };
    let mut scores = Vec::new();
    for (index, &exposure) in exposures.iter().enumerate() {
        let frame = recording.frame(index)?.to_floats();
        let mut shot = deblurrer.as_mut().map(|deblurrer| deblurrer.expose(&frame, exposure, events)).transpose()?;
        let truths = Vec::from_iter(sharp.iter().filter(|sharp| sharp.frame == index));
        for truths in truths.chunks(rayon::current_num_threads().min(IMAGES_AT_ONCE)) {
            let mut latents = vec![frame.clone(); truths.len()];
            if let Some(shot) = &mut shot {
                for (SharpFrame { time, .. }, latent) in truths.iter().zip(&mut latents) {
                    shot.render(target(*time, exposure)?, latent)?;
                }
            }
            let pairs = latents.par_iter().zip(truths);
            scores.par_extend(
                pairs.map(|(latent, truth)| Scores::new(&planes(latent), &planes(&truth.image.to_floats()))),
            );
        }
    }
    Ok(scores.into_iter().collect::<Result<_, _>>()?)
}

/// A time just outside the exposure has the same events before it as the nearer end, and so the same latent frame.
fn target(time: i64, exposure: Span) -> Result<Span> {
    let nearest = time.clamp(exposure.start, exposure.end);
    ensure!(
        time.abs_diff(nearest) <= exposure.duration(),
        "the sharp frame at {time} is far from its exposure, {exposure}"
    );
    Ok(Span::at(nearest))
}

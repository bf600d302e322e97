//! `evsharp deblur`.

use std::{
    path::{Path, PathBuf},
    sync::mpsc::{SyncSender, sync_channel},
    thread,
};

use anyhow::{Context, Result};
use clap::Args;
use evsharp::{Deblurrer, Method, Placement, Span};
use evsharp_io::{Image, Recording};
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::{
    comparison::Comparison,
    device::DeviceOptions,
    engine::{self, EngineOptions, MethodName},
    reading::ReadingOptions,
    report,
    results::{Format, Results},
};

/// Write sharp frames from a recording
#[derive(Args, Default)]
pub struct Arguments {
    /// A folder with images, frames.csv and events.csv; or an .npz sample
    input: PathBuf,

    /// The folder for <frame>_<latent>.png and frames.csv
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// [default: san]
    #[arg(long, value_enum)]
    method: Option<MethodName>,

    /// Positions within each exposure, from 0 (its start) to 1 (its end)
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0.5", value_parser = position)]
    at: Vec<f64>,

    /// Spread N frames evenly over each exposure, ends included
    #[arg(long, value_name = "N", conflicts_with = "at", value_parser = clap::value_parser!(u16).range(1..))]
    count: Option<u16>,

    /// The kind of file to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Replace the results of an earlier run in OUT
    #[arg(long)]
    overwrite: bool,

    /// Also compare the methods on the busiest frame, in OUT/preview.png and OUT/preview.gif
    #[arg(long)]
    preview: bool,

    #[command(flatten)]
    reading: ReadingOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

fn position(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|position| (0.0..=1.0).contains(position))
        .ok_or("a position is a number from 0 to 1")
}

impl Arguments {
    /// `evsharp deblur INPUT -o OUTPUT --count COUNT`, on a device.
    pub fn new(input: &Path, output: &Path, count: u16, device: DeviceOptions) -> Self {
        let mut arguments =
            Self { input: input.to_owned(), output: output.to_owned(), count: Some(count), ..Self::default() };
        arguments.engine.device = device;
        arguments
    }

    fn positions(&self) -> Vec<f64> {
        match self.count {
            None => self.at.clone(),
            Some(1) => vec![0.5],
            Some(count) => (0..count).map(|latent| f64::from(latent) / f64::from(count - 1)).collect(),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { input, output, engine, reading, preview, .. } = arguments;
    engine.limit_threads()?;
    engine.device.check()?;
    let results = Results::check(output, arguments.format, arguments.overwrite, *preview)?;
    let method = engine.method(arguments.method)?;
    let recording = reading.open(input)?;
    let (is_edi, config) = (matches!(method, Method::Edi { .. }), engine.config(&recording));
    let flags = engine::threshold_flags(&method);
    let mut deblurrer = engine.device.deblurrer(method, config)?;
    let threshold = match deblurrer.threshold().is_some() || *preview {
        true => Some(engine.threshold(&recording, input, flags)?),
        false => engine::check_polarity(&recording, input).map(|()| None)?,
    };
    threshold.map(|threshold| deblurrer.set_threshold(threshold)).transpose()?;

    results.begin(&recording)?;
    let positions = arguments.positions();
    let progress = report::progress(recording.exposures.len() * positions.len(), "images");
    // Files are encoded while the next images are rendered. The short queue bounds the memory.
    let (queue, rendered) = sync_channel::<(String, Image)>(2);
    let rows = thread::scope(|scope| {
        let write = |(name, image): (String, Image)| results.write_image(&name, &image).inspect(|()| progress.inc(1));
        let writer = scope.spawn(move || rendered.into_iter().par_bridge().try_for_each(write));
        let rows = render(input, &recording, &mut deblurrer, &positions, &results, queue);
        // If the writer failed, that is also why rendering stopped.
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        rows
    })?;
    progress.finish_and_clear();
    let place = if let Placement::Gpu(gpu) = deblurrer.placement() { format!(" on {gpu}") } else { String::new() };
    let at = deblurrer.threshold().map(|threshold| format!(" at threshold {threshold:.3}")).unwrap_or_default();
    let name = format!("{}{at}", if is_edi { "EDI" } else { "SAN" });
    if let Some(threshold) = threshold.filter(|_| *preview) {
        let other = if is_edi { engine.weights()?.into() } else { Method::Edi { threshold } };
        let mut other = engine.device.deblurrer(other, config)?;
        other.set_threshold(threshold)?;
        let (edi, san) = if is_edi { (deblurrer, other) } else { (other, deblurrer) };
        write_preview(&recording, edi, san, positions[positions.len() / 2], &results)?;
    }
    results.finish(&rows)?;
    report::result(format_args!(
        "{name}{place}: wrote {} images of {} to {}",
        rows.len(),
        recording.size,
        output.display()
    ))
}

fn write_preview(
    recording: &Recording,
    edi: Deblurrer,
    san: Deblurrer,
    position: f64,
    results: &Results,
) -> Result<()> {
    let Recording { exposures, events, sensor, .. } = recording;
    let busiest = (0..exposures.len()).rev().max_by_key(|&index| exposures[index].select(events).len());
    let index = busiest.context("there is no frame to preview")?;
    let (frame, exposure) = (&recording.frame(index)?, exposures[index]);
    let comparison = Comparison { frame, exposure, sensor: *sensor, events: exposure.select(events), truth: None };
    let [picture, animation] = results.preview_paths();
    comparison.write([edi, san], position, &picture, &animation)?;
    report::remark(
        "note",
        format_args!("frame {index} is compared in {} and {}", picture.display(), animation.display()),
    );
    Ok(())
}

/// Queues every latent frame, and gives the rows of their table.
fn render(
    input: &Path,
    recording: &Recording,
    deblurrer: &mut Deblurrer,
    positions: &[f64],
    results: &Results,
    queue: SyncSender<(String, Image)>,
) -> Result<Vec<(String, String, String)>> {
    let mut rows = Vec::new();
    for (index, &exposure) in recording.exposures.iter().enumerate() {
        let (frame, place) = (recording.frame(index)?, || format!("{}: frame {index}", input.display()));
        let mut shot =
            deblurrer.expose(frame.samples(), exposure, exposure.select(&recording.events)).with_context(place)?;
        for (latent, &position) in positions.iter().enumerate() {
            let (name, time, mut image) =
                (results.image_name(index, latent), exposure.time_at(position), results.blank_like(&frame));
            let next = positions.get(latent + 1).map(|&position| Span::at(exposure.time_at(position)));
            shot.render_before(Span::at(time), next, image.samples_mut()).with_context(place)?;
            rows.push((name.clone(), recording.format_time(time), recording.format_time(time)));
            queue.send((name, image))?;
        }
    }
    Ok(rows)
}

//! `evsharp deblur`.

mod destination;
mod folder;
mod loading;
mod pipeline;
mod reach;
mod schedule;

use std::{
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result};
use clap::Args;
use evsharp::{Deblurrer, Method, Placement};
use evsharp_io::Recording;

use self::{
    destination::OutputOptions,
    schedule::{Schedule, ScheduleOptions},
};
use crate::{
    comparison::Comparison,
    device::DeviceOptions,
    engine::{self, EngineOptions, MethodName},
    reading::{ReadingOptions, note_guessed_unit},
    report,
};

/// Write sharp frames, or a slow-motion video, from a recording
#[derive(Args, Default)]
pub struct Arguments {
    /// A camera's file, a recording's folder, or an .npz sample
    #[arg(required_unless_present = "events")]
    input: Option<PathBuf>,

    /// [default: san]
    #[arg(long, value_enum)]
    method: Option<MethodName>,

    #[command(flatten)]
    output: OutputOptions,

    #[command(flatten)]
    schedule: ScheduleOptions,

    #[command(flatten)]
    reading: ReadingOptions,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Arguments {
    /// `evsharp deblur INPUT -o OUTPUT --count COUNT`, on a device.
    pub fn new(input: &Path, output: &Path, count: u16, device: DeviceOptions) -> Self {
        let mut arguments = Self { input: Some(input.to_owned()), ..Self::default() };
        (arguments.output.path, arguments.schedule.count, arguments.engine.device) =
            (output.into(), Some(count), device);
        arguments
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { output, engine, reading, .. } = arguments;
    engine.limit_threads()?;
    engine.device.check()?;
    output.check()?;
    let (method, input) = (engine.method(arguments.method)?, reading.path(&arguments.input)?);
    let mut recording = reading.open_as_recorded(input)?;
    let (is_edi, config) = (matches!(method, Method::Edi { .. }), engine.config(&recording));
    let (flags, takes_threshold) = (engine::threshold_flags(&method), engine::takes_threshold(&method));
    let latents = arguments.schedule.latents(&recording);
    // Compiling, and opening a GPU, need only the sizes.
    let (mut deblurrer, schedule, threshold) = thread::scope(|scope| {
        let compiling = scope.spawn(|| engine.device.deblurrer(method, config.latents(latents)));
        reading.align(&mut recording)?;
        if arguments.schedule.needs_true_time() && !reading.needs_true_time() {
            note_guessed_unit(&recording);
        }
        let schedule = arguments.schedule.schedule(&recording)?;
        let threshold = match takes_threshold || output.preview {
            true => Some(engine::threshold_of(&recording, engine.given_threshold(), flags)?),
            false => engine::check_polarity(&recording).map(|()| None)?,
        };
        anyhow::Ok((pipeline::join(compiling)?, schedule, threshold))
    })?;
    threshold.map(|threshold| deblurrer.set_threshold(threshold)).transpose()?;

    let mut destination = output.begin(&recording)?;
    report::warnings(&pipeline::run(&recording, &schedule, &mut deblurrer, is_edi, &mut destination)?);
    let place = if let Placement::Gpu(gpu) = deblurrer.placement() { format!(" on {gpu}") } else { String::new() };
    let at = deblurrer.threshold().map(|threshold| format!(" at threshold {threshold:.3}")).unwrap_or_default();
    let name = format!("{}{at}", if is_edi { "EDI" } else { "SAN" });
    if let Some(threshold) = threshold.filter(|_| output.preview) {
        let other = if is_edi { engine.weights()?.into() } else { Method::Edi { threshold } };
        let mut other = engine.device.deblurrer(other, config)?;
        other.set_threshold(threshold)?;
        write_preview(arguments, &recording, &schedule, if is_edi { [deblurrer, other] } else { [other, deblurrer] })?;
    }
    destination.finish(&schedule.outputs, &recording)?;
    let count = schedule.outputs.len();
    report::result(format_args!(
        "{name}{place}: wrote {count} images of {} to {}",
        recording.size,
        output.path.display()
    ))
}

/// `methods` are EDI and SAN.
fn write_preview(
    arguments: &Arguments,
    recording: &Recording,
    schedule: &Schedule,
    methods: [Deblurrer; 2],
) -> Result<()> {
    let (counts, positions) = (recording.events.counts(&recording.exposures), arguments.schedule.positions());
    let busiest = schedule.jobs.iter().map(|job| job.frame).rev().max_by_key(|&index| counts[index]);
    let index = busiest.context("there is no frame to preview")?;
    let (frame, exposure) = (&recording.frame(index)?, recording.exposures[index]);
    let events = &recording.events.during(exposure)?;
    let comparison = Comparison { frame, exposure, sensor: recording.sensor, events, truth: None };
    let [picture, animation] = arguments.output.preview_paths();
    comparison.write(methods, positions[positions.len() / 2], &picture, &animation)?;
    report::remark(
        "note",
        format_args!("frame {index} is compared in {} and {}", picture.display(), animation.display()),
    );
    Ok(())
}

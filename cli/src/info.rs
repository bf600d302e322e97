//! `evsharp info`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use evsharp::Colour;
use evsharp_io::{Coverage, Info};
use evsharp_train::data::measure_threshold;
use serde_json::{Value, json};

use crate::{
    engine::NO_THRESHOLD,
    reading::{ReadingOptions, describe_lag, estimate_lag, time_in_ms},
    report,
};

/// Say what a recording holds, and what looks wrong with it
#[derive(Args)]
pub struct Arguments {
    /// A camera's file, a recording's folder, or an .npz sample
    #[arg(required_unless_present = "events")]
    input: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadingOptions,
}

/// What takes both frames and events to measure.
#[derive(Default)]
struct Estimates {
    lag: Option<i64>,
    threshold: Option<f32>,
}

pub fn run(Arguments { input, json, reading }: &Arguments) -> Result<()> {
    let mut info = Info::read(reading.path(input)?, &reading.options())?;
    let mut estimates = Estimates::default();
    if let Err(error) = examine(&mut info, reading, &mut estimates) {
        info.problems.push(format!("{error:#}"));
    }
    if *json { report::result(as_json(&info, &estimates)) } else { report::result(as_text(&info, &estimates)) }
}

fn examine(info: &mut Info, reading: &ReadingOptions, estimates: &mut Estimates) -> Result<()> {
    let Some(recording) = &mut info.recording else { return Ok(()) };
    let further = estimate_lag(recording)?;
    recording.events.shift(-further.unwrap_or(0));
    estimates.lag = further.map(|lag| lag.saturating_add(reading.options().time_offset.unwrap_or(0)));
    info.problems.extend(Coverage::of(recording)?.warnings(recording));
    estimates.threshold = Some(measure_threshold(recording)??.context(NO_THRESHOLD)?);
    Ok(())
}

fn mean_rate(info: &Info) -> Option<f64> {
    (info.duration > 0).then(|| 1e6 * info.events as f64 / info.duration as f64)
}

fn as_json(info: &Info, estimates: &Estimates) -> Value {
    let frames = info.frames.as_ref();
    let exposures = frames.and_then(|frames| frames.exposures);
    json!({
        "format": info.format,
        "width": info.sensor.map(|sensor| sensor.width),
        "height": info.sensor.map(|sensor| sensor.height),
        "max_x": info.reach.width.checked_sub(1),
        "max_y": info.reach.height.checked_sub(1),
        "events": info.events,
        "positive": info.positive,
        "first_us": info.ends.map(|[first, _]| first),
        "last_us": info.ends.map(|[_, last]| last),
        "duration_us": info.duration,
        "events_per_second": mean_rate(info),
        "peak_events_per_second": info.peak_rate,
        "hot_pixels": info.hot_pixels.0,
        "triggers": info.triggers,
        "frames": frames.map_or(0, |frames| frames.count),
        "frame_width": frames.map(|frames| frames.size.width),
        "frame_height": frames.map(|frames| frames.size.height),
        "frame_channels": frames.map(|frames| frames.colour.channels()),
        "frames_per_second": frames.and_then(|frames| Some(1e6 / frames.period?)),
        "shortest_exposure_us": exposures.map(|[shortest, _]| shortest),
        "longest_exposure_us": exposures.map(|[_, longest]| longest),
        "time_offset_us": estimates.lag,
        "threshold": estimates.threshold.map(|threshold| (1e3 * f64::from(threshold)).round() / 1e3),
        "problems": info.problems,
    })
}

fn as_text(info: &Info, estimates: &Estimates) -> String {
    let mut lines = Vec::new();
    let mut line = |label: &str, text: Option<String>| lines.extend(text.map(|text| format!("{label:<12}{text}")));
    let millions = |rate: f64| format!("{:.3} million events/s", rate / 1e6);
    line("format", Some(info.format.clone()));
    line(
        "sensor",
        Some(info.sensor.map_or(format!("not stated; the events reach {}", info.reach), |size| size.to_string())),
    );
    line("events", Some(format!("{}, of which {} are positive", info.events, info.positive)));
    line("time", info.ends.map(|[first, last]| format!("{first} to {last} us, {:.3} s", info.duration as f64 / 1e6)));
    line("mean rate", mean_rate(info).map(millions));
    line("peak rate", info.peak_rate.map(millions));
    let (pixels, events) = info.hot_pixels;
    line("hot pixels", (pixels > 0).then(|| format!("{pixels}, with {events} of the events")));
    line("triggers", (info.triggers > 0).then(|| format!("{} edges", info.triggers)));
    let frames = info.frames.as_ref().map(|frames| {
        let colour = if frames.colour == Colour::Grey { "grey" } else { "colour" };
        let rate = frames.period.map(|period| format!(", {:.2} a second", 1e6 / period)).unwrap_or_default();
        format!("{} of {} {colour}{rate}", frames.count, frames.size)
    });
    line("frames", frames.or(Some("none".into())));
    let exposures =
        info.frames.as_ref().map(|frames| match frames.exposures.map(|both| both.map(|us| time_in_ms(us as f64))) {
            None => "not known".into(),
            Some([shortest, longest]) if shortest == longest => shortest,
            Some([shortest, longest]) => format!("{shortest} to {longest}"),
        });
    line("exposures", exposures);
    line("offset", estimates.lag.map(describe_lag));
    line("threshold", estimates.threshold.map(|threshold| format!("{threshold:.3}, estimated")));
    info.problems.iter().for_each(|problem| line("problem", Some(problem.clone())));
    lines.join("\n")
}

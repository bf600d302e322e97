//! The options that say how to read a recording, and reading it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use evsharp::Size;
use evsharp_io::{ColumnOrder, Crop, Edge, Homography, ReadOptions, Recording, Stamp, TimeUnit, parse_time};
use evsharp_train::data::measure_time_offset;

use crate::report;

pub const NOT_FOR_DATASETS: &str = "the options for reading a recording do not apply to a dataset";

#[derive(Args, Default)]
#[command(next_help_heading = "Recording")]
pub struct ReadingOptions {
    /// The event camera's file, if INPUT does not hold it
    #[arg(long, value_name = "PATH")]
    events: Option<PathBuf>,

    /// The frame camera's folder of images, list of them, or video, if INPUT does not hold it
    #[arg(long, value_name = "PATH")]
    frames: Option<PathBuf>,

    /// Part of the name of the camera, topic or group to read, in a file that has several [default: the first]
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,

    /// The size of the event grid [default: stated in the file, or inferred]
    #[arg(long, value_name = "WxH", value_parser = size)]
    sensor: Option<Size>,

    /// s, ms, us or ns, for tables and arrays that name no unit [default: inferred]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,

    /// The order of the events' columns, such as x,y,t,p [default: their header, or t,x,y,p]
    #[arg(long, value_name = "ORDER")]
    columns: Option<ColumnOrder>,

    /// A table of each frame's start and end, or of its one timestamp [default: the frames' own, or the triggers]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["trigger_edge", "trigger_channel", "pulse_offset"])]
    times: Option<PathBuf>,

    /// How long frames that have only a timestamp were exposed, such as 5ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    exposure: Option<u64>,

    /// Where that timestamp lies in the exposure: start, middle or end
    #[arg(long, value_name = "WHERE")]
    stamp: Option<Stamp>,

    /// The trigger edge that begins an exposure: rising or falling [default: rising]
    #[arg(long, value_name = "EDGE")]
    trigger_edge: Option<Edge>,

    /// The input that the frame camera's signal is on [default: the only one]
    #[arg(long, value_name = "N")]
    trigger_channel: Option<u8>,

    /// Give frame i the trigger pulse i + K, where their numbers differ
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pulse_offset: Option<i64>,

    /// How far the events' times lag the frames', such as 9ms, -1.5s or 0 [default: estimated, up to 50ms]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = parse_time)]
    time_offset: Option<i64>,

    /// Nine numbers, or a text file of them: the matrix that takes the events' pixels to the frames'
    #[arg(long, value_name = "H", allow_hyphen_values = true, value_parser = homography, conflicts_with = "crop_events")]
    homography: Option<Homography>,

    /// The part of the sensor that the frames show
    #[arg(long, value_name = "WxH+X+Y")]
    crop_events: Option<Crop>,

    /// The part of the frames to keep, such as that which the sensor sees
    #[arg(long, value_name = "WxH+X+Y")]
    crop_frames: Option<Crop>,

    /// Keep the events of pixels that fire whatever they see
    #[arg(long)]
    keep_hot_pixels: bool,
}

impl ReadingOptions {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            events: self.events.clone(),
            frames: self.frames.clone(),
            stream: self.stream.clone(),
            sensor: self.sensor,
            time_unit: self.time_unit,
            columns: self.columns,
            times: self.times.clone(),
            exposure: self.exposure,
            stamp: self.stamp,
            trigger_edge: self.trigger_edge,
            trigger_channel: self.trigger_channel,
            pulse_offset: self.pulse_offset,
            time_offset: self.time_offset,
            homography: self.homography,
            crop_events: self.crop_events,
            crop_frames: self.crop_frames,
            keep_hot_pixels: self.keep_hot_pixels,
            events_in_memory: None,
        }
    }

    pub fn are_given(&self) -> bool {
        self.options() != ReadOptions::default()
    }

    /// Whether the result depends on how long the recording's unit of time is.
    pub fn needs_true_time(&self) -> bool {
        self.exposure.is_some_and(|time| time > 0) || self.time_offset.is_some_and(|time| time != 0)
    }

    /// Whether `path` is a folder that is not a recording, nor a part of one.
    pub fn may_be_dataset(&self, path: &Path) -> bool {
        path.is_dir() && self.events.is_none() && self.frames.is_none() && !evsharp_io::holds_recording(path)
    }

    /// INPUT, or without one the events.
    pub fn path<'a>(&'a self, input: &'a Option<PathBuf>) -> Result<&'a Path> {
        input.as_deref().or(self.events.as_deref()).context("name an INPUT, or give --events and --frames")
    }

    /// Opens a recording, puts its events on the frames' clock, and says what was done to it.
    pub fn open(&self, path: &Path) -> Result<Recording> {
        let mut recording = self.open_as_recorded(path)?;
        self.align(&mut recording).map(|()| recording)
    }

    /// The first half of [`Self::open`].
    pub fn open_as_recorded(&self, path: &Path) -> Result<Recording> {
        let recording = Recording::open(path, &self.options())?;
        report::warnings(&recording.warnings);
        if let (pixels @ 1.., events) = recording.hot_pixels {
            report::remark(
                "note",
                format_args!("dropped {events} events of {pixels} hot pixels; --keep-hot-pixels keeps them"),
            );
        }
        Ok(recording)
    }

    /// The second half, which estimates the lag.
    pub fn align(&self, recording: &mut Recording) -> Result<()> {
        if self.time_offset.is_none()
            && let Some(lag) = estimate_lag(recording)?
        {
            recording.events.shift(-lag);
            report::remark(
                "note",
                format_args!("{}, and were moved to match; --time-offset overrides that", describe_lag(lag)),
            );
        }
        if self.needs_true_time() {
            note_guessed_unit(recording);
        }
        Ok(())
    }
}

/// `None` where it does not apply, or is unclear.
pub fn estimate_lag(recording: &Recording) -> Result<Option<i64>> {
    if recording.is_sample {
        return Ok(None);
    }
    measure_time_offset(recording)?.with_context(|| recording.path().display().to_string())
}

pub fn describe_lag(lag: i64) -> String {
    let verb = if lag < 0 { "lead" } else { "lag" };
    format!("the events {verb} the frames by {:.1} ms (time offset {:.1}ms)", lag.abs() as f64 / 1e3, lag as f64 / 1e3)
}

/// For where a time that the user gave meets the recording's own.
pub fn note_guessed_unit(recording: &Recording) {
    if recording.unit_is_guessed {
        report::remark(
            "note",
            format_args!(
                "the frames' times were read as {}; a header such as t_ms states their unit, and --time-unit that of the events too",
                recording.unit
            ),
        );
    }
}

pub fn time_in_ms(microseconds: f64) -> String {
    format!("{} ms", microseconds.round() / 1e3)
}

pub fn duration(text: &str) -> Result<u64, String> {
    parse_time(text)?.try_into().map_err(|_| "it cannot be negative".into())
}

fn homography(text: &str) -> Result<Homography, String> {
    text.parse().or_else(|cause| {
        fs::read_to_string(text).map_err(|failure| format!("{cause}, or a text file of them ({failure})"))?.parse()
    })
}

pub fn size(text: &str) -> Result<Size, &'static str> {
    let side = |text: &str| text.trim().parse::<u16>().ok().filter(|&side| side > 0).map(usize::from);
    let size = text.split_once(['x', 'X']).and_then(|(width, height)| Some(Size::new(side(width)?, side(height)?)));
    size.ok_or("a size is a width and a height from 1 to 65535, as in 346x260")
}

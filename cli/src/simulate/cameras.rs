//! The options that become the simulator's settings.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use clap::Args;
use evsharp::{Colour, Size, Span};
use evsharp_train::simulator::{Flaws, Settings};

/// Small frames give the most scenes for their cost, and this still leaves a crop of 64 room to move.
const USUAL_SIDE: f64 = 96.0;

type Range = RangeInclusive<f32>;

#[derive(Args)]
#[command(next_help_heading = "Cameras (a RANGE is LOW..HIGH or one number, and each sample draws from it)")]
pub struct CameraOptions {
    /// Frame pixels per event pixel along a side, from 1 to 16; it may be fractional
    #[arg(long, value_name = "R", default_value_t = 1.0)]
    ratio: f64,

    /// The size of the frames [default: 96x96 at ratio 1, growing to 192x192 at ratio 4]
    #[arg(long, value_name = "WxH", value_parser = crate::reading::size)]
    size: Option<Size>,

    /// Grey frames
    #[arg(long)]
    grey: bool,

    /// The exposure in microseconds
    #[arg(long, value_name = "US", default_value_t = 40_000)]
    exposure: u32,

    /// The second frame's exposure, if it differs
    #[arg(long, value_name = "US")]
    second_exposure: Option<u32>,

    /// Microseconds between the exposures
    #[arg(long, value_name = "US", default_value_t = 0)]
    gap: u32,

    /// Frame pixels that an object moves in an exposure [default: 3..48]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    blur: Option<Range>,

    /// The contrast threshold [default: 0.15..0.3]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    threshold: Option<Range>,

    /// No flaws but those given below, and no clipped highlights
    #[arg(long)]
    ideal: bool,

    /// The log ratio of the thresholds for brighter and darker [default: -0.2..0.2]
    #[arg(long, value_name = "RANGE", value_parser = parse_range, allow_hyphen_values = true)]
    imbalance: Option<Range>,

    /// The deviation of log threshold between pixels [default: 0.05..0.25]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    mismatch: Option<Range>,

    /// Dark current, as a share of white [default: 0..0.02]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    dark_level: Option<Range>,

    /// A pixel's time constant, in microseconds [default: 0..1000]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    response: Option<Range>,

    /// A further time constant at a tenth of white, and longer below [default: 0]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    dim_response: Option<Range>,

    /// The delay of events, in microseconds [default: 0..500]
    #[arg(long, value_name = "RANGE", value_parser = parse_range, allow_hyphen_values = true)]
    latency: Option<Range>,

    /// The deviation of an event's time, in microseconds [default: 0..1500]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    jitter: Option<Range>,

    /// Microseconds for which a pixel is blind after an event [default: 0..50]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    refractory: Option<Range>,

    /// The deviation of an event's place, in event pixels [default: 0..0.8]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    scatter: Option<Range>,

    /// The deviation of a shift that all events share, in event pixels [default: 0]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    misalignment: Option<Range>,

    /// Noise events per pixel and second [default: 0..1.5]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    noise: Option<Range>,

    /// The share of pixels that fire all the time [default: 0..0.0005]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    hot_pixels: Option<Range>,

    /// The share of pixels that ignore light [default: 0..0.03]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    dead_pixels: Option<Range>,

    /// The share of pixels on slanted lines that ignore light [default: 0]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    dead_lines: Option<Range>,

    /// The deviation of the blurry frames' noise, as a share of white [default: 0..0.004]
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    frame_noise: Option<Range>,
}

impl CameraOptions {
    pub fn settings(&self) -> Result<Settings> {
        let (frame, sensor) = self.sizes()?;
        let mut settings = Settings::new(frame, sensor);
        let first = Span::new(0, self.exposure.into());
        let start = first.end + i64::from(self.gap);
        settings.exposures = [first, Span::new(start, start + self.second_exposure.map_or(first.end, i64::from))];
        settings.colour = if self.grey { Colour::Grey } else { Colour::Rgb };
        if self.ideal {
            (settings.flaws, settings.gain) = (Flaws::NONE, 1.0..=1.0);
        }
        let flaws = &mut settings.flaws;
        for (setting, given) in [
            (&mut settings.blur, &self.blur),
            (&mut settings.threshold, &self.threshold),
            (&mut flaws.imbalance, &self.imbalance),
            (&mut flaws.mismatch, &self.mismatch),
            (&mut flaws.dark_level, &self.dark_level),
            (&mut flaws.response, &self.response),
            (&mut flaws.latency, &self.latency),
            (&mut flaws.jitter, &self.jitter),
            (&mut flaws.refractory, &self.refractory),
            (&mut flaws.scatter, &self.scatter),
            (&mut flaws.dim_response, &self.dim_response),
            (&mut flaws.misalignment, &self.misalignment),
            (&mut flaws.dead_lines, &self.dead_lines),
            (&mut flaws.noise, &self.noise),
            (&mut flaws.hot_pixels, &self.hot_pixels),
            (&mut flaws.dead_pixels, &self.dead_pixels),
            (&mut flaws.frame_noise, &self.frame_noise),
        ] {
            if let Some(given) = given {
                setting.clone_from(given);
            }
        }
        Ok(settings)
    }

    /// The sizes of the frames and of the sensor.
    fn sizes(&self) -> Result<(Size, Size)> {
        let ratio = self.ratio;
        ensure!((1.0..=16.0).contains(&ratio), "--ratio must lie in 1 to 16, but is {ratio}");
        let frame = self.size.unwrap_or_else(|| {
            let side = ((USUAL_SIDE / ratio.sqrt() / 8.0).round() * 8.0 * ratio).round() as usize;
            Size::new(side, side)
        });
        let [width, height] = [frame.width, frame.height].map(|side| (side as f64 / ratio).round());
        ensure!(
            frame.width as f64 * height == frame.height as f64 * width
                && (width * ratio - frame.width as f64).abs() < 0.501,
            "frames of {frame} do not divide by --ratio {ratio} into whole event pixels; choose another --size"
        );
        Ok((frame, Size::new(width as usize, height as usize)))
    }
}

fn parse_range(text: &str) -> Result<Range, &'static str> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let ends = low.parse().ok().zip(high.parse().ok());
    ends.map(|(low, high)| low..=high).ok_or("expected one number, or a range such as 0.1..0.5")
}

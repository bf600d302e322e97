//! The options that say how to read a recording.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use evsharp::Size;
use evsharp_io::{ColumnOrder, ReadOptions, Recording, TimeUnit};

use crate::report;

#[derive(Args, Default)]
#[command(next_help_heading = "Recording")]
pub struct ReadingOptions {
    /// The size of the event grid [default: stated in events.csv, or inferred]
    #[arg(long, value_name = "WxH", value_parser = size)]
    sensor: Option<Size>,

    /// s, ms, us or ns, for tables whose header names no unit [default: inferred]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,

    /// The order of the columns of events.csv, such as x,y,t,p [default: its header, or t,x,y,p]
    #[arg(long, value_name = "ORDER")]
    columns: Option<ColumnOrder>,
}

impl ReadingOptions {
    /// Opens a recording, and shows its warnings.
    pub fn open(&self, path: &Path) -> Result<Recording> {
        let Self { sensor, time_unit, columns } = *self;
        let recording = Recording::open(path, &ReadOptions { sensor, time_unit, columns, stream: None })?;
        report::warnings(&recording.warnings);
        Ok(recording)
    }

    pub fn are_given(&self) -> bool {
        self.sensor.is_some() || self.time_unit.is_some() || self.columns.is_some()
    }
}

pub fn size(text: &str) -> Result<Size, &'static str> {
    let side = |text: &str| text.trim().parse::<u16>().ok().filter(|&side| side > 0).map(usize::from);
    let size = text.split_once(['x', 'X']).and_then(|(width, height)| Some(Size::new(side(width)?, side(height)?)));
    size.ok_or("a size is a width and a height from 1 to 65535, as in 346x260")
}

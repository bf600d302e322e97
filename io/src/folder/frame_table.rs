//! `frames.csv`: each image's file and exposure.

use std::path::{Path, PathBuf};

use super::check_epoch_precision;
use crate::{
    Error, Result, TimeUnit,
    error::{InFile, Parsed},
    text::{Decimal, Header, Line, Row, Schema, Table},
};

const FILE: &[&str] = &[
    "file",
    "filename",
    "path",
    "filepath",
    "imagefile",
    "imagepath",
    "imagename",
    "framefile",
    "image",
    "img",
    "name",
    "frame",
];
const START: &[&str] = &[
    "start",
    "begin",
    "exposurestart",
    "exposurebegin",
    "expstart",
    "starttime",
    "timestart",
    "tstart",
    "startt",
    "tsstart",
    "startts",
    "starttimestamp",
    "timestampstart",
    "startofexposure",
    "t0",
    "from",
];
const END: &[&str] = &[
    "end",
    "stop",
    "exposureend",
    "exposurestop",
    "expend",
    "endtime",
    "timeend",
    "tend",
    "endt",
    "tsend",
    "endts",
    "endtimestamp",
    "timestampend",
    "endofexposure",
    "t1",
    "to",
];
const STAMP: &[&str] = &["timestamp", "time", "t", "ts", "stamp"];
const SCHEMA: Schema = Schema {
    names: &[FILE, START, END, STAMP],
    is_row: |line| line.numbers() > 0 && line.fields.iter().any(|field| is_image_name(field)),
};

const NO_EXPOSURE: &str = "each frame has one time and no exposure. How long is the exposure, and is the time its \
    start, middle or end? Give both ends, as file,start,end";

pub(super) struct FrameRow {
    pub(super) path: PathBuf,
    pub(super) start: Decimal,
    pub(super) end: Decimal,
}

impl FrameRow {
    pub(super) fn duration(&self) -> f64 {
        self.end.minus(self.start)
    }
}

pub(super) struct FrameTable {
    /// In the file's order, and never empty.
    pub(super) rows: Vec<FrameRow>,
    /// The unit that the header names.
    pub(super) unit: Option<TimeUnit>,
}

impl FrameTable {
    pub(super) fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Self> {
        let mut table = Table::open(path, &SCHEMA)?;
        let no_frames = || Error::new(path, "it lists no frames");
        let (columns, unit) = match (&table.layout.header, &table.layout.first_row) {
            (_, None) => return Err(no_frames()),
            (Some(header), _) => named_columns(header).in_file(path)?,
            (None, Some(row)) => (unnamed_columns(row).in_file(path)?, None),
        };
        let mut rows: Vec<FrameRow> = Vec::new();
        while let Some(row) = table.next_row()? {
            match parse(row, columns, path) {
                Ok(row) => {
                    if table.ends_in_row() && rows.last().is_some_and(|previous| lacks_digits(&row, previous)) {
                        let doubt = "the file may be cut short: the last exposure is shorter and has no line break";
                        warnings.push(table.error(doubt).to_string());
                    }
                    rows.push(row);
                }
                Err(_) if table.ends_in_row() && !rows.is_empty() => warnings.push(table.cut_short()),
                Err(cause) => return Err(table.error(cause)),
            }
        }
        check_epoch_precision(rows.iter().flat_map(|row| [row.start, row.end])).in_file(path)?;
        if rows.is_empty() { Err(no_frames()) } else { Ok(Self { rows, unit }) }
    }
}

fn is_image_name(field: &[u8]) -> bool {
    image::ImageFormat::from_path(&*String::from_utf8_lossy(field)).is_ok()
}

fn named_columns(header: &Header) -> Parsed<([usize; 3], Option<TimeUnit>)> {
    if !header.has(END) && (header.has(STAMP) || header.has(START)) {
        return Err(NO_EXPOSURE.into());
    }
    let [file, start, end] = [header.find(FILE)?, header.find(START)?, header.find(END)?];
    match (header.unit(start), header.unit(end)) {
        (Some(first), Some(second)) if first != second => Err(format!("start is in {first}, but end is in {second}")),
        (first, second) => Ok(([file, start, end], first.or(second))),
    }
}

fn unnamed_columns(row: &Line) -> Parsed<[usize; 3]> {
    let file = row.fields.iter().position(|field| is_image_name(field)).unwrap_or(0);
    let numbers: Vec<_> = row.values().enumerate().filter_map(|(column, value)| value.map(|_| column)).collect();
    match numbers[..] {
        [_] => Err(NO_EXPOSURE.into()),
        // A number on each side of the name is more likely an index and a timestamp.
        [start, end] if end == start + 1 => Ok([file, start, end]),
        _ => Err("it is unclear which columns hold the exposure; add a header with file, start and end".into()),
    }
}

fn parse(row: &Row, columns: [usize; 3], table: &Path) -> Parsed<FrameRow> {
    let [file, start, end] = row.select(columns)?;
    let (start, end) = (row.number(start, "the start")?, row.number(end, "the end")?);
    if end < start {
        return Err(format!("the exposure ends at {end}, before its start at {start}"));
    }
    if file.is_empty() {
        return Err("the file name is missing".into());
    }
    // Forward slashes work everywhere, and a table written on Windows should too.
    let file = String::from_utf8_lossy(file).replace('\\', "/");
    Ok(FrameRow { path: table.parent().unwrap_or(table).join(file), start, end })
}

/// An end that lost its last digits is still a number.
fn lacks_digits(row: &FrameRow, previous: &FrameRow) -> bool {
    row.duration() < 0.99 * previous.duration() && row.end.to_string().len() < previous.end.to_string().len()
}

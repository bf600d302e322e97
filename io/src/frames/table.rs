//! A table of frames: each one's file, and its exposure or its one timestamp.

use std::path::{Path, PathBuf};

use super::Timing;
use crate::{
    Result, TimeUnit, clock,
    error::{InFile, Parsed, about},
    limits,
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
    "exposurestarttimestamp",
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
    "exposureendtimestamp",
    "endofexposure",
    "t1",
    "to",
];
const STAMP: &[&str] = &["timestamp", "time", "t", "ts", "stamp", "timestamps", "times"];
const WITH_FILES: Schema = Schema {
    names: &[FILE, START, END, STAMP],
    least_names: 2,
    is_row: |line| line.numbers() > 0 && line.fields.iter().any(|field| is_image_name(field)),
};
const TIMES: Schema = Schema {
    least_names: 1,
    is_row: |line| (WITH_FILES.is_row)(line) || line.numbers() == line.fields.len(),
    ..WITH_FILES
};

/// Where a table keeps each field. With only stamps, `start` and `end` are one column.
#[derive(Clone, Copy)]
struct Columns {
    file: Option<usize>,
    start: usize,
    end: usize,
}

pub(super) struct FrameTable {
    /// One for each time, or none.
    pub(super) files: Vec<PathBuf>,
    pub(super) timing: Timing,
}

impl FrameTable {
    pub(super) fn read(path: &Path, needs_files: bool, warnings: &mut Vec<String>) -> Result<Self> {
        let mut notes = Vec::new();
        let table = Self::parse(path, needs_files, &mut notes).in_file(path)?;
        warnings.extend(about(path, &notes));
        Ok(table)
    }

    fn parse(path: &Path, needs_files: bool, warnings: &mut Vec<String>) -> Parsed<Self> {
        const NO_FRAMES: &str = "it lists no frames";
        let mut table = Table::open(path, if needs_files { &WITH_FILES } else { &TIMES })?;
        let (columns, unit) = match (&table.layout.header, &table.layout.first_row) {
            (_, None) => return Err(NO_FRAMES.into()),
            (Some(header), _) => named_columns(header, needs_files)?,
            (None, Some(row)) => (unnamed_columns(row)?, None),
        };
        let (mut files, mut spans) = (Vec::new(), Vec::<[Decimal; 2]>::new());
        // An index and a timestamp look like a start and an end, but for the index's steps.
        let (mut may_be_index, mut backwards) = (table.layout.header.is_none() && columns.start < columns.end, None);
        while let Some(row) = table.next_row()? {
            match parse(row, columns, path) {
                Ok((_, [start, end])) if end < start && table.ends_in_row() && !spans.is_empty() => {
                    warnings.push(table.cut_short())
                }
                Ok((file, span @ [start, end])) => {
                    if table.ends_in_row() && spans.last().is_some_and(|&previous| lacks_digits(span, previous)) {
                        warnings.push(
                            table.error("the file may be cut short: the last time is shorter and has no line break"),
                        );
                    }
                    if end < start && backwards.is_none() {
                        backwards =
                            Some(table.error(format!("the exposure ends at {end}, before its start at {start}")));
                    }
                    may_be_index &= start.is_whole() && spans.last().is_none_or(|last| start.minus(last[0]) == 1.0);
                    files.extend(file);
                    spans.push(span);
                }
                Err(_) if table.ends_in_row() && !spans.is_empty() => warnings.push(table.cut_short()),
                Err(cause) => return Err(table.error(cause)),
            }
            limits::counts(0, spans.len(), 0)?;
        }
        let drifts = |[a, b]: &[[Decimal; 2]; 2]| (b[1].minus(a[1]) - 1.0).abs() > 0.5;
        let has_index = may_be_index && spans.len() > 1 && spans.array_windows().all(drifts);
        if has_index {
            spans.iter_mut().for_each(|span| span[0] = span[1]);
        } else if let Some(cause) = backwards.or(spans.is_empty().then(|| NO_FRAMES.into())) {
            return Err(cause);
        }
        clock::check_epoch_precision(spans.iter().flatten().copied())?;
        let are_stamps = has_index || columns.start == columns.end;
        Ok(Self { files, timing: Timing { spans, are_stamps, unit, path: path.to_owned() } })
    }
}

fn is_image_name(field: &[u8]) -> bool {
    image::ImageFormat::from_path(&*String::from_utf8_lossy(field)).is_ok()
}

fn named_columns(header: &Header, needs_files: bool) -> Parsed<(Columns, Option<TimeUnit>)> {
    let file = if needs_files { Some(header.find(FILE)?) } else { header.find(FILE).ok() };
    let [start, end] = match [STAMP, START].into_iter().find(|names| header.has(names)) {
        Some(names) if !header.has(END) => [header.find(names)?; 2],
        _ => [header.find(START)?, header.find(END)?],
    };
    match (header.unit(start), header.unit(end)) {
        (Some(first), Some(second)) if first != second => Err(format!("start is in {first}, but end is in {second}")),
        (first, second) => Ok((Columns { file, start, end }, first.or(second))),
    }
}

fn unnamed_columns(row: &Line) -> Parsed<Columns> {
    let file = row.fields.iter().position(|field| is_image_name(field));
    let numbers: Vec<_> = row.values().enumerate().filter_map(|(column, value)| value.map(|_| column)).collect();
    match numbers[..] {
        [stamp] => Ok(Columns { file, start: stamp, end: stamp }),
        // A number on each side of the name is more likely an index and a timestamp.
        [start, end] if end == start + 1 => Ok(Columns { file, start, end }),
        _ => Err("it is unclear which columns hold the exposure; add a header with file, start and end".into()),
    }
}

fn parse(row: &Row, columns: Columns, table: &Path) -> Parsed<(Option<PathBuf>, [Decimal; 2])> {
    let [file, start, end] = row.select([columns.file.unwrap_or(columns.start), columns.start, columns.end])?;
    let start = row.number(start, if columns.start == columns.end { "the time" } else { "the start" })?;
    let span = [start, row.number(end, "the end")?];
    if file.is_empty() {
        return Err("the file name is missing".into());
    }
    // Forward slashes work everywhere, and a table written on Windows should too.
    let file = String::from_utf8_lossy(file).replace('\\', "/");
    Ok((columns.file.map(|_| table.parent().unwrap_or(table).join(file)), span))
}

/// An end that lost its last digits is still a number.
fn lacks_digits([start, end]: [Decimal; 2], [earlier_start, earlier_end]: [Decimal; 2]) -> bool {
    let is_odd = end < earlier_end || end.minus(start) < 0.99 * earlier_end.minus(earlier_start);
    is_odd && end.to_string().len() < earlier_end.to_string().len()
}

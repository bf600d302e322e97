//! Writing files, each of which appears whole or not at all.

use std::{fs, io::Write, path::Path};

use evsharp_core::{Event, Size, Span};

use crate::{Error, Image, Result, error::InFile};

/// Writes `bytes` beside `path` and renames the result, so that a failure never leaves half a file.
pub fn write_atomically(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    // Created like any other file: the default for temporary files would hide it from other users.
    let create = |temporary: &Path| fs::File::create_new(temporary);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create).in_file(path)?;
    file.as_file_mut().write_all(bytes).in_file(path)?;
    file.persist(path).map(drop).map_err(|failure| Error::new(path, failure.error))
}

/// Writes a table of `file,start,end`.
pub fn write_frame_table(path: impl AsRef<Path>, rows: &[(String, String, String)]) -> Result<()> {
    write_frame_rows(path.as_ref(), ["file", "start", "end"], rows)
}

fn write_frame_rows(path: &Path, header: [&str; 3], rows: &[(String, String, String)]) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(header).in_file(path)?;
    for (file, start, end) in rows {
        table.write_record([file, start, end]).in_file(path)?;
    }
    write_atomically(path, &table.into_inner().in_file(path)?)
}

/// Writes a folder that [`Recording::open`](crate::Recording::open) reads back exactly. Times are microseconds.
///
/// The tables state their unit and the sensor's size, so nothing is left to infer. Float frames become 16-bit.
pub fn write_recording(
    folder: impl AsRef<Path>,
    frames: &[(Image, Span)],
    sensor: Size,
    events: &[Event],
) -> Result<()> {
    let folder = folder.as_ref();
    fs::create_dir_all(folder).in_file(folder)?;
    let mut rows = Vec::new();
    for (index, (image, exposure)) in frames.iter().enumerate() {
        let name = format!("{index:06}.png");
        image.write_png(folder.join(&name))?;
        rows.push((name, exposure.start.to_string(), exposure.end.to_string()));
    }
    let path = folder.join("events.csv");
    let mut table = format!("{} {}\nt_us,x,y,p\n", sensor.width, sensor.height).into_bytes();
    for Event { t, x, y, brighter } in events {
        writeln!(table, "{t},{x},{y},{}", u8::from(*brighter)).in_file(&path)?;
    }
    write_atomically(path, &table)?;
    write_frame_rows(&folder.join("frames.csv"), ["file", "start_us", "end_us"], &rows)
}

//! Recordings of any length: one simulated pair of frames, over and over.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use evsharp::{Event, Size, Span};
use evsharp_io::{Recording, list_samples, write_recording};

use crate::Program;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Raw,
    Text,
    /// As `numpy.savetxt` writes it.
    Scientific,
}

#[derive(Clone, Copy)]
pub struct Footage {
    pub size: Size,
    pub ratio: usize,
    pub frames: usize,
    /// The sensor's, which sets how dense the events are.
    pub threshold: f32,
    pub format: Format,
}

impl Footage {
    pub const fn new(width: usize, height: usize, ratio: usize, frames: usize) -> Self {
        Self { size: Size::new(width, height), ratio, frames, threshold: 0.2, format: Format::Raw }
    }

    /// Its folder, and the events for each sensor pixel in an exposure. What an earlier run made is used again.
    pub fn make(self, program: &Program, home: &Path) -> Result<(PathBuf, f64)> {
        let Self { size, ratio, frames, threshold, format } = self;
        let source = home.join(format!("{size}-{ratio}-{threshold}"));
        if !source.exists() {
            let options = format!("--size {size} --ratio {ratio} --threshold {threshold} --blur {}", 12 * ratio);
            program
                .run(&format!("simulate --train 1 --test 0 --sharp 0 --frame-noise 0.004 {options} -o"), &[&source])?;
        }
        let pair = Recording::open(&list_samples(&source, "train")?[0], &Default::default())?;
        let both = Span::new(pair.exposures[0].start, pair.exposures[1].end);
        let (events, folder) = (pair.events.during(both)?, source.join(format!("{frames}-{format:?}")));
        let density = events.len() as f64 / 2.0 / pair.sensor.area() as f64;
        if folder.exists() {
            return Ok((folder, density));
        }

        let delay = |pairs: usize| pairs as i64 * both.duration() as i64;
        let frame = |index: usize| {
            let (Span { start, end }, delay) = (pair.exposures[index % 2], delay(index / 2));
            Ok((pair.frame(index % 2)?, Span::new(start + delay, end + delay)))
        };
        let later = |pairs| events.iter().map(move |&event| Event { t: event.t + delay(pairs), ..event });
        let events = Vec::from_iter((0..frames.div_ceil(2)).flat_map(later));
        let (frames, partial) = ((0..frames).map(frame).collect::<Result<Vec<_>>>()?, tempfile::tempdir_in(&source)?);
        write_recording(&partial, &frames, pair.sensor, if let Format::Text = format { &events } else { &[] })?;
        let table = partial.path().join("events.csv");
        match format {
            Format::Text => {}
            Format::Scientific => fs::write(table, scientific(&events)?)?,
            Format::Raw => {
                fs::remove_file(&table)?;
                fs::write(table.with_extension("raw"), evt2(&events, pair.sensor))?
            }
        }
        fs::rename(partial.keep(), &folder)?;
        Ok((folder, density))
    }
}

fn scientific(events: &[Event]) -> Result<Vec<u8>> {
    let mut text = b"t_us x y p\n".to_vec();
    for &Event { t, x, y, brighter } in events {
        for (value, end) in [(t as f64, ' '), (x.into(), ' '), (y.into(), ' '), (u8::from(brighter).into(), '\n')] {
            let exponent = value.max(1.0).log10().floor();
            write!(text, "{:.18}e+{exponent:02}{end}", value / 10_f64.powf(exponent))?;
        }
    }
    Ok(text)
}

fn evt2(events: &[Event], Size { width, height }: Size) -> Vec<u8> {
    let mut bytes = format!("% evt 2.0\n% format EVT2;height={height};width={width}\n% end\n").into_bytes();
    for tick in events.chunk_by(|a, b| a.t >> 6 == b.t >> 6) {
        bytes.extend((8 << 28 | (tick[0].t >> 6) as u32).to_le_bytes());
        for &Event { t, x, y, brighter } in tick {
            let word = u32::from(brighter) << 28 | (t as u32 & 63) << 22 | u32::from(x) << 11 | u32::from(y);
            bytes.extend(word.to_le_bytes());
        }
    }
    bytes
}

//! Small recordings, written as text.

use std::{fs, ops::Deref, path::Path};

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_io::{Coverage, Image, Pixels, ReadOptions, Recording, Result};
use tempfile::TempDir;

pub const SIZE: Size = Size::new(48, 32);
pub const FRAMES: &str = "file,start,end\na.png,0,20000\nb.png,25000,45000\n";
pub const EXPOSURES: [Span; 2] = [Span::new(0, 20_000), Span::new(25_000, 45_000)];

/// A recording, with all its events and all that a user is warned of.
#[derive(Debug)]
pub struct Opened {
    pub recording: Recording,
    pub events: Vec<Event>,
    pub warnings: Vec<String>,
}

impl Deref for Opened {
    type Target = Recording;

    fn deref(&self) -> &Recording {
        &self.recording
    }
}

/// Opens a recording twice, and checks that it makes no difference whether its events are kept in memory.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Opened> {
    let [held, streamed] = [None, Some(0)].map(|events_in_memory| {
        let recording = Recording::open(path, &ReadOptions { events_in_memory, ..options.clone() })?;
        let warnings = [recording.warnings.clone(), Coverage::of(&recording)?.warnings(&recording)].concat();
        Ok(Opened { events: crate::all_events(&recording), warnings, recording })
    });
    match (&held, &streamed) {
        (Ok(a), Ok(b)) => assert!(a.events == b.events && (&a.warnings, a.sensor) == (&b.warnings, b.sensor)),
        _ => assert_eq!(format!("{held:?}"), format!("{streamed:?}")),
    }
    held
}

/// A folder with two black frames, `a.png` and `b.png`.
pub struct Clip(pub TempDir);

impl Clip {
    pub fn new() -> Self {
        let clip = Self(TempDir::new().unwrap());
        clip.paint("a.png", |_, _| 0);
        clip.paint("b.png", |_, _| 0);
        clip
    }

    pub fn paint(&self, name: &str, level: impl Fn(usize, usize) -> u8) {
        self.paint_sized(name, SIZE, level);
    }

    pub fn paint_sized(&self, name: &str, size: Size, level: impl Fn(usize, usize) -> u8) {
        let pixels = Pixels::U8(pixels(size).map(|(x, y)| level(x, y)).collect());
        Image { size, colour: Colour::Grey, pixels }.write_png(self.0.path().join(name)).unwrap();
    }

    pub fn open(&self, frames: &str, events: impl AsRef<[u8]>) -> Result<Opened> {
        self.open_with(frames, events, &ReadOptions::default())
    }

    pub fn open_with(&self, frames: &str, events: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Opened> {
        fs::write(self.0.path().join("frames.csv"), frames).unwrap();
        fs::write(self.0.path().join("events.csv"), events).unwrap();
        open(self.0.path(), options)
    }
}

/// One event at each of `pixels`, in a scattered order, spread over the exposures.
pub fn events_at(pixels: impl Iterator<Item = (usize, usize)>) -> Vec<Event> {
    let mut pixels: Vec<_> = pixels.collect();
    pixels.sort_by_key(|(x, y)| (x * 7919 + y * 104_729) % 1009);
    let event = |(index, &(x, y)): (usize, &(usize, usize))| Event {
        t: (index * 45_000 / pixels.len()) as i64 + 1,
        x: x as u16,
        y: y as u16,
        brighter: index % 3 == 0,
    };
    pixels.iter().enumerate().map(event).collect()
}

pub fn pixels(size: Size) -> impl Iterator<Item = (usize, usize)> {
    (0..size.area()).map(move |index| (index % size.width, index / size.width))
}

/// Events all over the frame.
pub fn events() -> Vec<Event> {
    events_at(pixels(SIZE).step_by(5))
}

/// `head`, then `row` for each event with `{t}`, `{x}`, `{y}` and `{p}` filled in.
pub fn table(head: &str, row: &str, events: &[Event]) -> String {
    table_with(head, row, events, |t| t.to_string())
}

pub fn table_with(head: &str, row: &str, events: &[Event], time: impl Fn(i64) -> String) -> String {
    events.iter().fold(head.to_owned(), |text, event| {
        let row = row.replace("{t}", &time(event.t)).replace("{p}", if event.brighter { "1" } else { "0" });
        text + &row.replace("{x}", &event.x.to_string()).replace("{y}", &event.y.to_string())
    })
}

pub fn plain(events: &[Event]) -> String {
    table("t,x,y,p\n", "{t},{x},{y},{p}\n", events)
}

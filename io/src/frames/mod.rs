//! A recording's frames, from images, a camera's file or a video, and their times, from wherever those are.

mod names;
mod pulses;
mod store;
mod table;
mod timing;
mod video;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Mutex,
};

use evsharp_core::{Colour, Size, Span};

use self::{store::Store, table::FrameTable, video::Video};
pub(crate) use self::{store::same_format, timing::Timing};
use crate::{
    Crop, Error, Image, ReadOptions, Result, TimeUnit,
    error::{InFile, about},
    formats,
    listing::{files_in, has_extension},
    sources::first_in,
    stream::{FrameTime, Stream},
    survey::Survey,
};

/// Tables that list a folder's images.
pub(crate) const LISTS: [&str; 2] = ["frames.csv", "images.txt"];
/// Tables that hold only their times.
const TIMES: [&str; 2] = ["timestamp.txt", "timestamps.txt"];

/// In microseconds. A larger time offset is one between two clocks.
const LARGEST_LATENCY: i64 = 50_000;

pub(crate) struct Frames {
    store: Store,
    /// As they are stored.
    pub(crate) size: Size,
    pub(crate) colour: Colour,
    /// Those of the store that are used.
    pub(crate) range: Range<usize>,
    pub(crate) crop: Option<Crop>,
    /// The times that they came with.
    timing: Option<Timing>,
    pub(crate) path: PathBuf,
}

impl Frames {
    fn new(store: Store, count: usize, (size, colour): (Size, Colour), timing: Option<Timing>, path: &Path) -> Self {
        Self { store, size, colour, range: 0..count, crop: None, timing, path: path.to_owned() }
    }

    /// Images of one size and colour, of which there is at least one.
    pub(crate) fn decoded(images: Vec<Image>, path: &Path) -> Self {
        let (count, format) = (images.len(), (images[0].size, images[0].colour));
        Self::new(Store::Decoded(images), count, format, None, path)
    }

    /// Opens a folder of images, a table that lists them, one image, a camera's file or a video.
    pub(crate) fn open(path: &Path, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<Self> {
        if path.is_dir() {
            Self::in_folder(path, warnings)
        } else if has_extension(path, &["csv", "tsv", "txt"]) {
            Self::listed(path, warnings)
        } else if is_image(path) {
            Self::of_files(vec![path.to_owned()], None, path)
        } else if formats::is_camera_file(&formats::start_of(path).in_file(path)?) {
            let mut survey = Survey::of(path, &ReadOptions { events_in_memory: Some(0), ..options.clone() })?;
            warnings.extend(about(path, &survey.warnings));
            Self::in_camera_file(&mut survey, options, warnings)?.ok_or("it holds no frames").in_file(path)
        } else {
            Self::in_video(path, warnings)
        }
    }

    fn of_files(files: Vec<PathBuf>, timing: Option<Timing>, path: &Path) -> Result<Self> {
        let (count, format) = (files.len(), Store::format_of(&files)?);
        Ok(Self::new(Store::Files(files), count, format, timing, path))
    }

    fn listed(path: &Path, warnings: &mut Vec<String>) -> Result<Self> {
        let FrameTable { files, timing } = FrameTable::read(path, true, warnings)?;
        Self::of_files(files, Some(timing), path)
    }

    fn in_folder(folder: &Path, warnings: &mut Vec<String>) -> Result<Self> {
        if let Some(list) = first_in(folder, &LISTS) {
            return Self::listed(&list, warnings);
        }
        let files = files_in(folder, is_image).in_file(folder)?;
        if files.is_empty() {
            return Err(Error::new(folder, "there are no PNG, JPEG, TIFF, BMP or PNM images here"));
        }
        let table = first_in(folder, &TIMES).map(|times| FrameTable::read(&times, false, warnings)).transpose()?;
        Self::of_files(files, table.map(|table| table.timing), folder)
    }

    fn in_video(path: &Path, warnings: &mut Vec<String>) -> Result<Self> {
        let mut notes = Vec::new();
        let video = Video::open(path, &mut notes).in_file(path)?;
        warnings.extend(about(path, &notes));
        let spans = video.stamps().map(|stamps| stamps.into_iter().map(|time| [time; 2]).collect());
        let timing =
            spans.map(|spans| Timing { spans, are_stamps: true, unit: Some(TimeUnit::Seconds), path: path.into() });
        let (count, format) = (video.times.len(), (video.size, video.colour));
        Ok(Self::new(Store::Video { video: Mutex::new(video), path: path.into() }, count, format, timing, path))
    }

    /// The frames that a survey found, if it found any.
    pub(crate) fn in_camera_file(
        survey: &mut Survey,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let (entries, path) = (std::mem::take(&mut survey.frames), survey.stream.path());
        let Some(format) = entries.first().map(|first| (first.size, first.colour)) else { return Ok(None) };
        for (index, entry) in entries.iter().enumerate() {
            same_format((entry.size, entry.colour), format)
                .map_err(|cause| format!("frame {index}: {cause}"))
                .in_file(path)?;
        }
        let are_stamps = entries.iter().all(|entry| matches!(entry.time, FrameTime::Stamp(_)));
        let spans = entries.iter().map(|entry| match entry.time {
            FrameTime::Exposure(span) => span,
            FrameTime::Stamp(t) => Span::at(t),
        });
        let (timing, white) = (Timing::in_microseconds(spans, are_stamps, path.into()), store::white(&entries));
        if white < u16::MAX {
            let bits = white.count_ones();
            warnings.push(format!("{}: its 16-bit frames use only {bits} bits, and were scaled up", path.display()));
        }
        let (count, stream) = (entries.len(), Mutex::new(Stream::open(path, options)?));
        Ok(Some(Self::new(Store::Camera { stream, entries, white }, count, format, Some(timing), path)))
    }

    /// The times from `--times`, or else their own, or else the triggers of `events`. Triggers come before a video's own
    /// times, unless a large time offset puts those on the events' clock. Frames that get no time are left out.
    pub(crate) fn take_timing(
        &mut self,
        events: &Survey,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Timing> {
        let (count, source, is_video) = (self.range.len(), events.stream.path(), self.is_video());
        let asks_for_triggers =
            options.trigger_edge.is_some() || options.trigger_channel.is_some() || options.pulse_offset.is_some();
        let joins_clocks = options.exposure.is_some() && options.lag().abs() > LARGEST_LATENCY;
        let prefers_triggers = !events.triggers.is_empty() && (self.timing.is_none() || is_video && !joins_clocks);
        let timing = if let Some(times) = &options.times {
            let FrameTable { files: names, mut timing } = FrameTable::read(times, false, warnings)?;
            if let Some(files) = names::resolve(&names, self.files(), &mut timing).in_file(times)? {
                (self.range, self.store) = (0..files.len(), Store::Files(files));
            }
            timing
        } else if asks_for_triggers && events.triggers.is_empty() {
            return Err(Error::new(source, "it holds no triggers"));
        } else if asks_for_triggers || prefers_triggers {
            let replaces = is_video && options.exposure.is_some() && !asks_for_triggers;
            let mut notes =
                Vec::from_iter(replaces.then(|| "its triggers were taken in place of the video's times".to_owned()));
            let (range, pulses) = pulses::pair(count, &events.triggers, options, &mut notes).in_file(source)?;
            warnings.extend(about(source, &notes));
            self.range = range;
            Timing::in_microseconds(pulses.into_iter(), options.exposure.is_some(), source.into())
        } else {
            let cause =
                "these frames have no times, and the events have no triggers; give a table of them with --times";
            self.timing.take().ok_or(cause).in_file(&self.path)?
        };
        if timing.spans.len() != self.range.len() {
            let cause = format!("it has {} times, but {} has {count} frames", timing.spans.len(), self.path.display());
            return Err(Error::new(&timing.path, cause));
        }
        Ok(timing)
    }

    pub(crate) fn is_video(&self) -> bool {
        matches!(self.store, Store::Video { .. })
    }

    /// Their size once they are cropped.
    pub(crate) fn shown_size(&self) -> Size {
        self.crop.map_or(self.size, |crop| crop.size)
    }

    pub(crate) fn get(&self, index: usize) -> Result<Image> {
        let missing = || format!("there is no frame {index} among {}", self.range.len());
        let stored = self.range.clone().nth(index).ok_or_else(missing).in_file(&self.path)?;
        let image = self.store.frame(stored, (self.size, self.colour))?;
        Ok(if let Some(crop) = self.crop { image.cropped(crop) } else { image })
    }

    /// The files that hold them.
    pub(crate) fn files(&self) -> &[PathBuf] {
        if let Store::Files(files) = &self.store { files } else { &[] }
    }
}

pub(crate) fn is_image(path: &Path) -> bool {
    image::ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

//! One file's events, frames and triggers, a batch at a time and as the file has them.
//!
//! Nothing is sorted, filtered or shifted here. [`Recording`](crate::Recording) does that, and reads a batch again
//! whenever it needs its events, so a recording may be far larger than memory.

mod batch;
pub(crate) mod columns;
mod scan;
pub(crate) mod window;

use std::{path::Path, sync::Arc};

use evsharp_core::Size;

pub use self::batch::{Batch, EventRow, FrameEntry, FrameTime, Trigger};
use crate::{
    Image, ReadOptions, Result, TimeUnit,
    error::{InFile, Parsed},
    formats,
};

/// A place in a file, with all that its reader needs to go on from there. The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    /// Such as a byte offset or a row.
    pub(crate) position: u64,
    /// Such as the upper bits of the time.
    pub(crate) state: [u64; 3],
}

/// What a file says of itself before its data.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The format, for people: `Prophesee RAW, EVT3`.
    pub format: String,
    /// The size of the event sensor, if the file states it or names the sensor.
    pub sensor: Option<Size>,
    /// What to add to a message about the values, if their columns may have been misread.
    pub(crate) order_hint: &'static str,
    /// The unit of the times of [`Batch::rows`], if the file names it.
    pub unit: Option<TimeUnit>,
    /// What the user should know about the file as a whole.
    pub warnings: Vec<String>,
}

/// A decoder of one format. Its messages do not name the file.
pub(crate) trait Reader: Send {
    fn description(&self) -> &Description;

    /// Fills the empty `batch` from `place`, and gives the place after it unless that was the last one.
    ///
    /// `place` is the start or one that this reader gave, in any order, and the same place gives the same batch.
    /// A file that was cut short ends with a warning, and not with an error.
    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>>;

    /// Whether several readers can share the work on a file: it is cheap to open, and to read from anywhere.
    fn is_divisible(&self) -> bool {
        false
    }

    /// What reading at `place` will probably give as the next place, if that can be told without decoding.
    ///
    /// A wrong guess is read and thrown away, so it may give an error but must not panic.
    fn guess(&mut self, _place: Bookmark) -> Option<Bookmark> {
        None
    }

    /// Decodes the frame at a [`FrameEntry::place`], with its values as the file has them.
    fn frame(&mut self, _place: Bookmark) -> Parsed<Image> {
        Err("this format holds no frames".into())
    }
}

/// An open file of any format that holds events.
pub struct Stream {
    origin: Copier,
    reader: Box<dyn Reader>,
}

/// Opens more streams on one file.
#[derive(Clone)]
pub(crate) struct Copier {
    path: Box<Path>,
    options: Arc<ReadOptions>,
}

impl Copier {
    pub(crate) fn open(&self) -> Result<Stream> {
        Ok(Stream { origin: self.clone(), reader: formats::open(&self.path, &self.options).in_file(&self.path)? })
    }
}

impl Stream {
    /// Chooses the format by the file's content.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Copier { path: path.as_ref().into(), options: Arc::new(options.clone()) }.open()
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.origin.path
    }

    /// `None` unless more streams would share the work.
    pub(crate) fn copier(&self) -> Option<Copier> {
        self.reader.is_divisible().then(|| self.origin.clone())
    }

    /// What the file says of itself.
    pub fn description(&self) -> &Description {
        self.reader.description()
    }

    /// Replaces `batch` with the one at `place`, and gives the place of the next if there is one.
    pub fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Result<Option<Bookmark>> {
        batch.clear();
        self.reader.read(place, batch).in_file(self.path())
    }

    /// Decodes a frame that a batch listed.
    pub fn frame(&mut self, entry: &FrameEntry) -> Result<Image> {
        self.reader.frame(entry.place).in_file(self.path())
    }
}

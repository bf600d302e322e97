//! Where decoded pairs are kept: in a nameless file, so that the system's cache decides how much stays in memory.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::{Pair, lock};
use crate::{Result, error::InFile};

/// Disk space that is left for checkpoints, logs and previews, which need a small part of it.
const RESERVE_BYTES: u64 = 2_000_000_000;

/// One pair's bytes.
pub(super) enum Bytes {
    Held(Vec<u8>),
    Stored { file: Arc<Mutex<File>>, start: u64 },
}

impl Bytes {
    pub fn read(&self, range: Range<usize>) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::Held(bytes) => Ok(bytes[range].into()),
            Self::Stored { file, start } => {
                let mut bytes = vec![0; range.len()];
                let mut file = lock(file);
                file.seek(SeekFrom::Start(start + range.start as u64))?;
                file.read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

/// Pairs by their number, in a file that grows up to a limit. It goes when the process does, however that ends.
pub(super) struct Store {
    pairs: Vec<Mutex<Option<Arc<Pair>>>>,
    /// `None` once nothing more is added.
    file: Mutex<Option<Arc<Mutex<File>>>>,
    folder: PathBuf,
    limit: u64,
    reserve: u64,
    warning: Mutex<Option<String>>,
}

impl Store {
    pub fn new(folder: &Path, pairs: usize, limit: u64) -> Result<Self> {
        Ok(Self {
            pairs: (0..pairs).map(|_| Mutex::default()).collect(),
            file: Mutex::new(Some(Arc::new(Mutex::new(tempfile::tempfile_in(folder).in_file(folder)?)))),
            folder: folder.to_owned(),
            limit,
            reserve: RESERVE_BYTES,
            warning: Mutex::default(),
        })
    }

    /// The pair that is kept, or else the one from `decode`, which is then kept if there is room.
    pub fn get(&self, index: usize, decode: impl FnOnce() -> Result<Pair>) -> Result<Arc<Pair>> {
        let mut slot = lock(&self.pairs[index]);
        if let Some(pair) = &*slot {
            return Ok(pair.clone());
        }
        let mut pair = decode()?;
        let (stored, pair) = (self.take(&mut pair.bytes), Arc::new(pair));
        *slot = matches!(stored, Ok(true)).then(|| pair.clone());
        drop(slot);
        if let Err(cause) = stored {
            self.warn(&format!("decoded pairs cannot be kept here ({cause}), so all are decoded on each use"));
            // Checkpoints need the space more. It is freed once the crops that are under way let go of the file.
            self.pairs.iter().for_each(|slot| *lock(slot) = None);
        }
        Ok(pair)
    }

    /// Why pairs are no longer kept, once.
    pub fn take_warning(&self) -> Option<String> {
        lock(&self.warning).take()
    }

    /// Moves the bytes into the file if there is room, and says whether they are there. It fails at most once.
    fn take(&self, bytes: &mut Bytes) -> io::Result<bool> {
        let Bytes::Held(held) = bytes else { return Ok(true) };
        let (mut open, length) = (lock(&self.file), held.len() as u64);
        let Some(file) = open.take() else { return Ok(false) };
        let start = lock(&file).metadata()?.len();
        if start + length > self.limit {
            *open = Some(file);
            return Ok(false);
        }
        // Asked each time, since others use the disk too.
        if fs4::available_space(&self.folder).is_ok_and(|free| free.saturating_sub(self.reserve) < length) {
            self.warn("the disk is nearly full, so further pairs are decoded on each use");
            return Ok(false);
        }
        let mut writer = lock(&file);
        writer.seek(SeekFrom::Start(start))?;
        writer.write_all(held)?;
        *bytes = Bytes::Stored { file: file.clone(), start };
        *open = Some(file.clone());
        Ok(true)
    }

    fn warn(&self, cause: &str) {
        *lock(&self.warning) = Some(format!("{}: {cause}", self.folder.display()));
    }
}

#[cfg(test)]
mod tests {
    use evsharp::{Colour, Size, Span};
    use evsharp_io::{Image, Pixels};

    use super::*;
    use crate::data::Shots;

    /// Whether the pair had to be decoded.
    fn decodes(store: &Store, index: usize) -> bool {
        let (sensor, mut decoded) = (Size::new(1, 1), false);
        let frames = [1, 2].map(|level| Image { size: sensor, colour: Colour::Grey, pixels: Pixels::U8(vec![level]) });
        let exposures = [Span::new(0, 1), Span::new(1, 2)];
        let pair = store.get(index, || {
            decoded = true;
            Pair::new(Shots {
                name: PathBuf::new(),
                frames,
                exposures,
                sensor,
                events: vec![],
                sharp: vec![],
                threshold: 0.2,
            })
        });
        assert_eq!(*pair.unwrap().bytes.read(0..2).unwrap(), [1, 2]);
        decoded
    }

    fn holding_one(folder: &Path) -> Store {
        let store = Store { reserve: 0, ..Store::new(folder, 2, u64::MAX).unwrap() };
        assert_eq!([0, 0].map(|index| decodes(&store, index)), [true, false]);
        store
    }

    #[test]
    fn the_reserve_is_left_free() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { reserve: u64::MAX, ..holding_one(folder.path()) };
        assert_eq!([1, 1, 0].map(|index| decodes(&store, index)), [true, true, false]);
        assert!(store.take_warning().unwrap().contains("nearly full"));
    }

    #[test]
    fn a_failed_write_gives_all_the_space_back_and_warns_once() {
        let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let store = holding_one(folder.path());
        let file = Arc::downgrade(lock(&store.file).as_ref().unwrap());
        *lock(&file.upgrade().unwrap()) = File::open(other.path()).unwrap();
        assert!(decodes(&store, 1) && file.upgrade().is_none());
        assert!(store.take_warning().unwrap().contains("cannot be kept here"));
        assert_eq!(([0, 0].map(|index| decodes(&store, index)), store.take_warning()), ([true; 2], None));
    }
}

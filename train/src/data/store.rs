//! Where decoded pairs are kept: in a nameless file, so that the system's cache decides how much stays in memory.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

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
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(start + range.start as u64))?;
                file.read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

/// A file that only grows, up to a limit. It goes when the process does, however that ends.
pub(super) struct Store {
    file: Arc<Mutex<File>>,
    limit: u64,
}

impl Store {
    pub fn new(file: File, limit: u64) -> Self {
        Self { file: Arc::new(Mutex::new(file)), limit }
    }

    /// Moves the bytes into the file if there is room, and says whether they are there.
    pub fn take(&self, bytes: &mut Bytes) -> io::Result<bool> {
        let Bytes::Held(held) = bytes else { return Ok(true) };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        if start + held.len() as u64 > self.limit {
            return Ok(false);
        }
        file.write_all(held)?;
        *bytes = Bytes::Stored { file: self.file.clone(), start };
        Ok(true)
    }
}

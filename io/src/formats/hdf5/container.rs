//! An HDF5 file as a whole: its bytes, and whether they are all there.

use std::{path::Path, sync::Arc};

use hdf5_reader::{Dataset, FileStorage, Hdf5File, OpenOptions, Storage, StorageBuffer, error::Error};

use crate::{error::Parsed, limits};

/// A handle, of which each open dataset has a copy.
#[derive(Clone)]
pub(super) struct Container {
    pub(super) file: Hdf5File,
    length: u64,
}

impl Container {
    pub(super) fn open(path: &Path) -> Parsed<Self> {
        let bytes = Arc::new(FileStorage::open(path).map_err(|cause| cause.to_string())?);
        let open = |claimed| {
            let options = OpenOptions::default().with_max_object_header_bytes(limits::HEADER_BYTES);
            Hdf5File::from_storage_with_options(Arc::new(Claimed { bytes: bytes.clone(), length: claimed }), options)
        };
        let length = bytes.len();
        let file = open(length).map_err(|cause| format!("its HDF5 header cannot be read: {cause}"))?;
        Ok(Self { file: open(length.max(file.superblock().eof_address)).unwrap_or(file), length })
    }

    /// Where the file ends, if that is before the end that its header records.
    pub(super) fn cut(&self) -> Option<String> {
        let end = self.file.superblock().eof_address;
        (self.length < end).then(|| format!("the file is cut short at byte {} of {end}", self.length))
    }

    /// A writer that dies leaves its mark in the header, or data after the recorded end with no index that leads to it.
    pub(super) fn unclosed(&self) -> Option<String> {
        let header = self.file.superblock();
        // Before version 3, closing did not always clear the mark.
        let (end, is_marked) = (header.eof_address, header.version >= 3 && header.consistency_flags & 1 != 0);
        (is_marked || self.length > end).then(|| {
            format!("the file was not closed properly: events that were written after byte {end} may be missing")
        })
    }

    /// `None` for what lay beyond the cut. In a whole file, an address beyond the end is damage.
    pub(super) fn unless_cut<T>(&self, outcome: Result<T, Error>) -> Parsed<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(cause) if is_beyond_the_end(&cause) && self.cut().is_some() => Ok(None),
            Err(cause) => Err(cause.to_string()),
        }
    }

    /// How many of the `length` bytes from `address` come before the cut.
    pub(super) fn present(&self, address: u64, length: u64) -> Parsed<u64> {
        let present =
            self.length.saturating_sub(self.file.superblock().base_address.saturating_add(address)).min(length);
        if present < length && self.cut().is_none() {
            return Err(format!("its {length} bytes at byte {address} lie outside the file"));
        }
        Ok(present)
    }

    pub(super) fn bytes(&self, address: u64, length: u64) -> Parsed<StorageBuffer> {
        self.file.storage().read_range(address, limits::packet(length)?).map_err(|cause| cause.to_string())
    }

    /// The dataset at `path`, if there is one.
    pub(super) fn dataset(&self, path: &str) -> Result<Option<Dataset>, Error> {
        match self.file.dataset(path) {
            Err(cause) if matches!(innermost(&cause), Error::DatasetNotFound(_) | Error::GroupNotFound(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// A file that passes for whole until a read goes beyond its end. The library refuses a dataset that is cut.
struct Claimed {
    bytes: Arc<FileStorage>,
    length: u64,
}

impl Storage for Claimed {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_range(&self, offset: u64, length: usize) -> Result<StorageBuffer, Error> {
        self.bytes.read_range(offset, length)
    }
}

fn is_beyond_the_end(error: &Error) -> bool {
    matches!(innermost(error), Error::UnexpectedEof { .. } | Error::OffsetOutOfBounds(_))
}

fn innermost(error: &Error) -> &Error {
    match error {
        Error::Context { source, .. } => innermost(source),
        _ => error,
    }
}

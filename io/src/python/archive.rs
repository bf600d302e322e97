//! Zip files, which hold both samples and checkpoints.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive, result::ZipError};

use crate::{
    error::{Described, Parsed},
    stream::window::{Window, file_at},
};

/// The most bytes that one member may unpack to.
const LARGEST_MEMBER: u64 = 4 << 30;

/// An open zip file.
pub(crate) struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The size of the file, which bounds what its headers can be trusted to claim.
    pub(crate) bytes: u64,
}

impl Archive {
    /// `expected` says what the file should have been, for the message.
    pub(crate) fn open(path: &Path, expected: &str) -> Parsed<Self> {
        let file = File::open(path).map_err(|cause| cause.to_string())?;
        let bytes = file.metadata().map_err(|cause| cause.to_string())?.len();
        let zip = ZipArchive::new(BufReader::new(file))
            .map_err(|cause| format!("this is not {expected}, or it is cut short ({cause})"))?;
        Ok(Self { zip, bytes })
    }

    /// The folder, with its slash, of the first member called `file`.
    pub(crate) fn folder_of(&self, file: &str) -> Option<String> {
        let mut names = self.zip.file_names().flatten();
        names.find_map(|name| name.strip_suffix(file).filter(|folder| folder.ends_with('/')).map(str::to_owned))
    }

    /// The names of its members.
    pub(crate) fn names(&self) -> Vec<String> {
        self.zip.file_names().flatten().map(|name| name.to_string()).collect()
    }

    /// A view of a member of the file at `path`, which may be of any size. It is not verified.
    pub(crate) fn window(&mut self, path: &Path, name: &str) -> Parsed<Window> {
        let index = self.zip.index_for_name(name).ok_or("it is missing")?;
        let member = self.zip.by_index(index).described()?;
        let (path, start, length) = (path.to_owned(), member.data_start().unwrap_or(0), member.compressed_size());
        let from = move |offset: u64| {
            file_at(&path, start + offset.min(length)).map(|file| file.take(length.saturating_sub(offset)))
        };
        match member.compression() {
            CompressionMethod::Stored => Window::new(move |offset| Ok((Box::new(from(offset)?), offset))),
            _ => Window::new(move |_| Ok((Box::new(DeflateDecoder::new(from(0)?)), 0))),
        }
        .described()
    }

    /// At most the first `length` bytes of a member, unverified, or `None` if there is no such member.
    pub(crate) fn read_start(&mut self, name: &str, length: u64) -> Parsed<Option<Vec<u8>>> {
        let member = match self.zip.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            member => member.map_err(|cause| cause.to_string())?,
        };
        let mut bytes = Vec::new();
        member.take(length).read_to_end(&mut bytes).map_err(|cause| format!("the data is damaged ({cause})"))?;
        Ok(Some(bytes))
    }

    /// A member's bytes, verified against its checksum, or `None` if there is no such member.
    pub(crate) fn read(&mut self, name: &str) -> Parsed<Option<Vec<u8>>> {
        let member = match self.zip.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            member => member.map_err(|cause| cause.to_string())?,
        };
        let size = member.size();
        if size > LARGEST_MEMBER {
            return Err(format!("it unpacks to {size} bytes, and the limit is {LARGEST_MEMBER}"));
        }
        let mut bytes = Vec::with_capacity(size.min(self.bytes) as usize);
        // The checksum is only compared by the read that finds the end, so allow one byte more.
        member.take(size + 1).read_to_end(&mut bytes).map_err(|cause| format!("the data is damaged ({cause})"))?;
        if bytes.len() as u64 != size {
            return Err(format!("the data is damaged: it does not unpack to its stated {size} bytes"));
        }
        Ok(Some(bytes))
    }
}

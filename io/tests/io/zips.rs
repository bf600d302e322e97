//! The files that NumPy and PyTorch wrote, and edited copies of them.

use std::{
    fs::{self, File},
    io::{Cursor, Read, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn temporary(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// A fixture's members. A copy has valid checksums, so damage to a member reaches its parser.
pub struct Members(Vec<(String, Vec<u8>)>);

impl Members {
    pub fn of(name: &str) -> Self {
        let mut zip = ZipArchive::new(File::open(fixture(name)).unwrap()).unwrap();
        let member = |index| {
            let (mut member, mut bytes) = (zip.by_index(index).ok()?, Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            Some((member.name().unwrap().into_owned(), bytes))
        };
        Self((0..).map_while(member).collect())
    }

    pub fn get(&self, name: &str) -> &[u8] {
        &self.0.iter().find(|member| member.0 == name).unwrap().1
    }

    /// A zip64 copy with some members replaced.
    pub fn with(&self, changes: &[(&str, &[u8])]) -> NamedTempFile {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        for (name, bytes) in &self.0 {
            zip.start_file(name, options).unwrap();
            zip.write_all(changes.iter().find(|change| change.0 == name).map_or(bytes, |change| change.1)).unwrap();
        }
        temporary(zip.finish().unwrap().get_ref())
    }
}

/// `bytes` with the first `old` replaced.
pub fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..start], new, &bytes[start + old.len()..]].concat()
}

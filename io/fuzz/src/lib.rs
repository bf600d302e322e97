//! What the targets do with their bytes. Each may fail, but none may panic, hang or take much memory.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use evsharp_io::{
    Info, ReadOptions, Recording, Sample, Stamp, read_checkpoint,
    stream::{Batch, Bookmark, Stream},
};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

const SAMPLE: &[u8] = include_bytes!("../../tests/fixtures/numpy2_plain.npz");

fn with_file(bytes: &[u8], read: impl FnOnce(&Path)) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    read(file.path());
}

fn decode(path: &Path) -> evsharp_io::Result<()> {
    let mut stream = Stream::open(path, &ReadOptions::default())?;
    let (mut batch, mut next) = (Batch::default(), Some(Bookmark::default()));
    while let Some(place) = next {
        next = stream.read(place, &mut batch)?;
        batch.frames.iter().take(4).try_for_each(|entry| stream.frame(entry).map(drop))?;
    }
    Ok(())
}

/// A file of events that starts with `mark`, which keeps a target to its own format.
pub fn events(mark: &[u8], bytes: &[u8]) {
    with_file(&[mark, bytes.get(mark.len()..).unwrap_or_default()].concat(), |path| {
        // The whole survey takes far longer than decoding does, so only some inputs get it.
        if decode(path).is_ok() && bytes.iter().fold(0, |sum, byte| sum ^ byte) % 16 == 0 {
            let options = ReadOptions { events_in_memory: Some(0), ..ReadOptions::default() };
            if let Ok(Info { recording: Some(recording), .. }) = Info::read(path, &options) {
                let _ = (recording.events.all(), recording.frame(0));
            }
        }
    });
}

/// An `.npy` or an `.npz` file.
pub fn arrays(bytes: &[u8]) {
    events(if bytes.starts_with(b"P") { b"PK\x03\x04" } else { b"\x93NUMPY" }, bytes);
}

/// A table of frames, a zero byte, and a table of events.
pub fn tables(bytes: &[u8]) {
    let (frames, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(0));
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let image = [&b"P5 8 6 255\n"[..], &[100; 48]].concat();
    ["a.pgm", "b.pgm"].into_iter().for_each(|name| write(name, &image));
    // As the times of those two images, so that no name in it is opened.
    write("timestamp.txt", frames);
    write("events.csv", rest.get(1..).unwrap_or_default());
    let stamped = ReadOptions { exposure: Some(1000), stamp: Some(Stamp::Middle), ..ReadOptions::default() };
    let _ =
        Recording::open(folder.path(), &if bytes.len().is_multiple_of(4) { stamped } else { ReadOptions::default() });
}

/// A checkpoint's pickle, or a sample's events. They are zipped here, since a mutated zip fails its checksum.
pub fn pickles(bytes: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let is_sample = bytes.starts_with(b"\x93");
    let mut sample = ZipArchive::new(Cursor::new(SAMPLE)).unwrap();
    for index in 0..sample.len() {
        let member = sample.by_index_raw(index).unwrap();
        if is_sample && member.name_raw() != b"events.npy" {
            zip.raw_copy_file(member).unwrap();
        }
    }
    for (name, bytes) in [(if is_sample { "events.npy" } else { "a/data.pkl" }, bytes), ("a/data/0", &[0; 64])] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    with_file(zip.finish().unwrap().get_ref(), |path| {
        let _ = if is_sample { Sample::open(path).map(drop) } else { read_checkpoint(path).map(drop) };
    });
}

//! A view that slides over a file, or over bytes that can only be unpacked from their start.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

/// A source, and the offset at which it stands. That is the one asked for, or any before it.
pub(crate) type Opened = (Box<dyn Read + Send>, u64);

/// Reading on costs one copy, and may look back as far as the latest view. Any other place opens the source again.
pub(crate) struct Window {
    open: Box<dyn Fn(u64) -> io::Result<Opened> + Send>,
    source: Box<dyn Read + Send>,
    /// The bytes from `start`, up to where `source` stands.
    bytes: Vec<u8>,
    start: u64,
    /// For `Read` and `Seek`.
    cursor: u64,
}

impl Window {
    /// Nearer than this, skipping is as quick as opening.
    const NEAR: u64 = 1 << 16;

    pub(crate) fn new(open: impl Fn(u64) -> io::Result<Opened> + Send + 'static) -> io::Result<Self> {
        Ok(Self { source: open(0)?.0, open: Box::new(open), bytes: Vec::new(), start: 0, cursor: 0 })
    }

    pub(crate) fn of_file(path: &Path) -> io::Result<Self> {
        let path = path.to_owned();
        Self::new(move |offset| Ok((Box::new(file_at(&path, offset)?), offset)))
    }

    /// The `length` bytes from `offset`, or fewer where the source ends. It allocates only for bytes that exist.
    pub(crate) fn at(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let reached = self.start + self.bytes.len() as u64;
        if offset < self.start || offset > reached {
            self.skip(reached, offset)?;
        } else if offset.saturating_add(length as u64) > reached {
            self.bytes.drain(..(offset - self.start) as usize);
            self.start = offset;
        }
        let Some(first) = usize::try_from(offset - self.start).ok().filter(|&first| first <= self.bytes.len()) else {
            return Ok(&[]);
        };
        let missing = length.saturating_sub(self.bytes.len() - first);
        if missing > 0 {
            self.source.by_ref().take((missing as u64).max(Self::NEAR)).read_to_end(&mut self.bytes)?;
        }
        let rest = &self.bytes[first..];
        Ok(&rest[..length.min(rest.len())])
    }

    /// Takes the source from `reached` to `offset`, or to its end if that comes first.
    fn skip(&mut self, mut reached: u64, offset: u64) -> io::Result<()> {
        if offset < reached || offset - reached > Self::NEAR {
            let (source, place) = (self.open)(offset)?;
            if offset < reached || place > reached {
                (self.source, reached) = (source, place);
            }
        }
        self.bytes.clear();
        self.start = reached + io::copy(&mut self.source.by_ref().take(offset - reached), &mut io::sink())?;
        Ok(())
    }
}

pub(crate) fn file_at(path: &Path, offset: u64) -> io::Result<File> {
    let mut file = File::open(path)?;
    // A damaged offset may be more than the system takes.
    file.seek(SeekFrom::Start(offset.min(file.metadata()?.len())))?;
    Ok(file)
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.at(self.cursor, buffer.len())?.read(buffer)?;
        self.cursor += count as u64;
        Ok(count)
    }
}

impl Seek for Window {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(offset) = place else { return Err(io::ErrorKind::Unsupported.into()) };
        self.cursor = offset;
        Ok(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_view_of_an_unseekable_source_is_right() {
        let bytes = Vec::from_iter((0..300_000_u32).map(|index| (index % 251) as u8));
        let source = bytes.clone();
        let mut window = Window::new(move |_| Ok((Box::new(io::Cursor::new(source.clone())), 0))).unwrap();
        let views = [(5, 10), (7, 100_000), (250_000, 9), (3, 4), (299_990, 50), (400_000, 5), (1, usize::MAX)];
        for (offset, length) in views {
            let expected = Vec::from_iter(bytes.iter().copied().skip(offset).take(length));
            assert_eq!(window.at(offset as u64, length).unwrap(), expected, "{offset}");
        }
    }
}

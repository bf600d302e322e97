//! Undoing the filters that a chunk went through.

mod blosc;
mod ecf;
mod lz;
mod shuffle;

use std::borrow::Cow;

use hdf5_reader::{
    FilterRegistry, error::Error, filters::FILTER_SHUFFLE, messages::filter_pipeline::FilterDescription,
};
use ruzstd::decoding::FrameDecoder;

use crate::error::Parsed;

const LZF: u16 = 32000;
const BLOSC: u16 = 32001;
const ZSTD: u16 = 32015;
const ECF: u16 = 0x8ecf;

/// A chunk's mask has a bit for each filter.
const MOST_FILTERS: usize = 32;

pub(super) struct Pipeline {
    /// In the order of writing.
    filters: Vec<FilterDescription>,
    /// Those of the HDF5 standard, such as gzip and Fletcher-32.
    standard: FilterRegistry,
    /// Kept for its buffers.
    zstd: FrameDecoder,
}

impl Pipeline {
    pub(super) fn new(filters: Vec<FilterDescription>) -> Self {
        Self { filters, standard: FilterRegistry::new(), zstd: FrameDecoder::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.filters.is_empty()
    }

    /// Unpacks a chunk of about `bytes` at most. The bits of `skipped` are the filters that the writer left out.
    pub(super) fn undo(&mut self, packed: &[u8], skipped: u32, element_bytes: usize, bytes: usize) -> Parsed<Vec<u8>> {
        // An earlier filter may have added a checksum or a header, or failed to compress.
        let limit = bytes + bytes / 16 + 64;
        let mut data = Cow::Borrowed(packed);
        let filters = self.filters.iter().take(MOST_FILTERS).enumerate().rev();
        for (_, filter) in filters.filter(|(index, _)| skipped >> index & 1 == 0) {
            data = Cow::Owned(match filter.id {
                BLOSC => blosc::unpack(&data, limit, &mut self.zstd).map_err(|cause| format!("Blosc: {cause}"))?,
                ECF => ecf::unpack(&data).ok_or("its ECF data is damaged")?,
                LZF => filled(limit, |out| {
                    lz::unpack(lz::Dialect::Lzf, &data, out).ok_or("its LZF data is damaged".into())
                })?,
                ZSTD => filled(limit, |out| unzstd(&mut self.zstd, &data, out))?,
                FILTER_SHUFFLE => filled(data.len(), |out| {
                    shuffle::restore_bytes(&data, element_bytes, out);
                    Ok(out.len())
                })?,
                _ => self.standard.apply_with_limit(filter, &data, element_bytes, Some(limit)).map_err(|cause| {
                    match cause {
                        Error::UnsupportedFilter(_) => unsupported(filter),
                        cause => cause.to_string(),
                    }
                })?,
            });
        }
        Ok(data.into_owned())
    }
}

/// As much of a buffer of `limit` bytes as `fill` says that it wrote.
fn filled(limit: usize, fill: impl FnOnce(&mut [u8]) -> Parsed<usize>) -> Parsed<Vec<u8>> {
    let mut bytes = vec![0; limit];
    let length = fill(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}

fn unzstd(decoder: &mut FrameDecoder, packed: &[u8], out: &mut [u8]) -> Parsed<usize> {
    decoder.decode_all(packed, out).map_err(|cause| format!("its Zstandard data is damaged ({cause})"))
}

fn unsupported(filter: &FilterDescription) -> String {
    // Plugins follow their names with a web address.
    let name = filter.name.as_deref().and_then(|name| name.split(';').next()).unwrap_or("unnamed");
    format!("filter {} ({name}) is not supported; write the file again with gzip, LZF, Blosc or Zstandard", filter.id)
}

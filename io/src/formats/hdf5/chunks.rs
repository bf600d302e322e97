//! The rows of a chunked dataset, a band at a time. A band is the chunks that lie side by side across the same rows.

use hdf5_reader::{Dataset, chunk_index::ChunkEntry, messages::layout::ChunkIndexing};

use super::{container::Container, filters::Pipeline, index::Index};
use crate::{error::Parsed, limits};

/// The most chunks in a band.
const SIDE_BY_SIDE: u64 = 1 << 16;

pub(super) struct Chunks {
    index: Index,
    pipeline: Pipeline,
    shape: Vec<u64>,
    chunk_shape: Vec<u64>,
    element_bytes: usize,
    chunk_bytes: usize,
    /// The first row of the latest band, and its rows.
    band: Option<(u64, Vec<u8>)>,
}

/// The bytes of an array, if that is within the limit.
pub(super) fn array_bytes(shape: &[u64], element_bytes: usize) -> Parsed<usize> {
    limits::packet(shape.iter().fold(element_bytes as u64, |bytes, &side| bytes.saturating_mul(side)))
}

impl Chunks {
    /// The rows of `dataset` must be neither empty nor beyond the limit.
    pub(super) fn new(
        dataset: &Dataset,
        address: u64,
        kind: Option<ChunkIndexing>,
        pipeline: Pipeline,
    ) -> Parsed<Self> {
        let (shape, sides) = (dataset.shape().to_vec(), dataset.chunks().unwrap_or_default());
        let chunk_shape = Vec::from_iter(sides.iter().copied().map(u64::from));
        let across = shape.iter().zip(&chunk_shape).skip(1).map(|(side, &step)| side.div_ceil(step));
        if sides.is_empty()
            || sides.len() != shape.len()
            || sides.contains(&0)
            || across.product::<u64>() > SIDE_BY_SIDE
        {
            return Err(format!("chunks of {chunk_shape:?} do not suit its shape of {shape:?}"));
        }
        let element_bytes = dataset.raw_element_size().map_err(|cause| cause.to_string())?;
        let chunk_bytes = array_bytes(&chunk_shape, element_bytes).map_err(|cause| format!("a chunk: {cause}"))?;
        let index = Index::new(dataset.clone(), address, kind, sides);
        Ok(Self { index, pipeline, shape, chunk_shape, element_bytes, chunk_bytes, band: None })
    }

    /// The rows from `row` to the end of its band, which are none if the file lacks them.
    pub(super) fn rows_from(&mut self, container: &Container, row: u64) -> Parsed<&[u8]> {
        let first = self.first_of_band(row);
        let band = match self.band.take().filter(|(loaded, _)| *loaded == first) {
            Some(band) => band,
            None => (first, self.decode(container, first)?),
        };
        let skipped = (row - first) as usize * array_bytes(&self.shape[1..], self.element_bytes)?;
        Ok(self.band.insert(band).1.get(skipped..).unwrap_or_default())
    }

    /// The chunks of the band of `row`, if the file has them all.
    pub(super) fn locate(&mut self, container: &Container, row: u64) -> Parsed<Option<Vec<ChunkEntry>>> {
        let mut corner = vec![0; self.shape.len()];
        corner[0] = self.first_of_band(row);
        let mut entries = Vec::new();
        loop {
            let found = container.unless_cut(self.index.find(&container.file, &corner))?;
            let Some(mut entry) = found.flatten() else { return Ok(None) };
            if self.pipeline.is_empty() {
                entry.size = self.chunk_bytes as u64;
            }
            if container.present(entry.address, entry.size)? < entry.size {
                return Ok(None);
            }
            entries.push(entry);
            if !advance(&mut corner[1..], |axis| self.chunk_shape[axis + 1], &self.shape[1..]) {
                return Ok(Some(entries));
            }
        }
    }

    fn first_of_band(&self, row: u64) -> u64 {
        row - row % self.chunk_shape[0]
    }

    fn decode(&mut self, container: &Container, first: u64) -> Parsed<Vec<u8>> {
        let mut band = Vec::new();
        let band_shape = [&[self.chunk_shape[0].min(self.shape[0] - first)], &self.shape[1..]].concat();
        let band_bytes = array_bytes(&band_shape, self.element_bytes)?;
        for entry in self.locate(container, first)?.unwrap_or_default() {
            let fault = |cause: String| format!("the chunk at byte {}: {cause}", entry.address);
            let packed = container.bytes(entry.address, entry.size).map_err(fault)?;
            let unpacked = self.pipeline.undo(&packed, entry.filter_mask, self.element_bytes, self.chunk_bytes);
            let mut chunk = unpacked.map_err(fault)?;
            // Metavision's last chunk stops at the last event.
            let needed = self.chunk_bytes / self.chunk_shape[0] as usize * band_shape[0] as usize;
            if !(needed..=self.chunk_bytes).contains(&chunk.len()) {
                return Err(fault(format!("it unpacks to {} bytes, and not to {}", chunk.len(), self.chunk_bytes)));
            }
            if self.chunk_shape[1..] == self.shape[1..] {
                chunk.truncate(band_bytes);
                return Ok(chunk);
            }
            band.resize(band_bytes, 0);
            self.paste(&chunk, &[&[0], &entry.offsets[1..]].concat(), &mut band, &band_shape);
        }
        Ok(band)
    }

    /// Copies the part of a chunk that lies within the band, a line of the last axis at a time.
    fn paste(&self, chunk: &[u8], corner: &[u64], band: &mut [u8], band_shape: &[u64]) {
        let last = corner.len() - 1;
        let inside = Vec::from_iter((0..=last).map(|axis| self.chunk_shape[axis].min(band_shape[axis] - corner[axis])));
        let byte_of = |place: &[u64], shape: &[u64]| {
            place.iter().zip(shape).fold(0, |index, (at, side)| index * side + at) as usize * self.element_bytes
        };
        let (origin, length) = (byte_of(corner, band_shape), inside[last] as usize * self.element_bytes);
        let mut place = vec![0; corner.len()];
        loop {
            let line = &chunk[byte_of(&place, &self.chunk_shape)..][..length];
            band[origin + byte_of(&place, band_shape)..][..length].copy_from_slice(line);
            if !advance(&mut place[..last], |_| 1, &inside) {
                return;
            }
        }
    }
}

/// Counts on like an odometer, and says whether `place` is still within `ends`.
fn advance(place: &mut [u64], step: impl Fn(usize) -> u64, ends: &[u64]) -> bool {
    for axis in (0..place.len()).rev() {
        place[axis] += step(axis);
        if place[axis] < ends[axis] {
            return true;
        }
        place[axis] = 0;
    }
    false
}

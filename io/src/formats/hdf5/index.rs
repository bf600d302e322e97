//! Where a dataset's chunks are.
//!
//! Only the part of the index in use is loaded. Memory then does not grow with the file, and the chunks before a cut
//! are found although the rest of the index is lost.

use hdf5_reader::{
    Dataset, Hdf5File,
    btree_v1::{BTreeV1Key, BTreeV1Node},
    chunk_index::{ChunkEntry, collect_implicit_chunk_entries, collect_v2_chunk_entries_storage, single_chunk_entry},
    error::{Error, Result},
    extensible_array::collect_extensible_array_chunk_entries_storage,
    fixed_array::collect_fixed_array_chunk_entries_storage,
    io::Cursor,
    messages::layout::ChunkIndexing,
};

pub(super) struct Index {
    dataset: Dataset,
    address: u64,
    /// `None` is the B-tree of files in the old format.
    kind: Option<ChunkIndexing>,
    chunk_shape: Vec<u32>,
    /// In the order of their offsets.
    loaded: Vec<ChunkEntry>,
}

impl Index {
    /// About how many entries are loaded at once.
    const AHEAD: u64 = 1024;

    /// No side of `chunk_shape` may be zero.
    pub(super) fn new(dataset: Dataset, address: u64, kind: Option<ChunkIndexing>, chunk_shape: Vec<u32>) -> Self {
        Self { dataset, address, kind, chunk_shape, loaded: Vec::new() }
    }

    /// The chunk whose first element is at `corner`, unless it was never written.
    pub(super) fn find(&mut self, file: &Hdf5File, corner: &[u64]) -> Result<Option<ChunkEntry>> {
        let search = |loaded: &[ChunkEntry]| loaded.binary_search_by(|entry| entry.offsets[..].cmp(corner)).ok();
        if search(&self.loaded).is_none() && !Cursor::is_undefined_offset(self.address, file.superblock().offset_size) {
            // Looking ahead may run into a cut or damage that does not concern this chunk.
            self.loaded = self.load(file, corner, Self::AHEAD).or_else(|_| self.load(file, corner, 0))?;
            self.loaded.sort_by(|a, b| a.offsets.cmp(&b.offsets));
        }
        Ok(search(&self.loaded).map(|found| self.loaded[found].clone()))
    }

    fn load(&self, file: &Hdf5File, corner: &[u64], ahead: u64) -> Result<Vec<ChunkEntry>> {
        let Some(kind) = &self.kind else { return self.leaf(file, corner) };
        let (shape, limit, chunk) = (self.dataset.shape(), self.dataset.max_dims(), &self.chunk_shape[..]);
        let mut first = vec![0; shape.len()];
        let mut last = Vec::from_iter(shape.iter().zip(chunk).map(|(side, &step)| (side - 1) / u64::from(step)));
        let side_by_side: u64 = last[1..].iter().map(|last| last + 1).product();
        first[0] = corner[0] / u64::from(chunk[0]);
        last[0] = last[0].min(first[0].saturating_add(ahead / side_by_side));

        let (storage, at, bounds) = (file.storage(), self.address, Some((&first[..], &last[..])));
        let (offsets, lengths) = (file.superblock().offset_size, file.superblock().length_size);
        // An index of fixed size has a slot for each chunk that the dataset could grow to.
        let slots = limit.unwrap_or(shape);
        match *kind {
            ChunkIndexing::SingleChunk { filtered_size, filters } => {
                Ok(vec![single_chunk_entry(at, filtered_size, filters, shape.len())])
            }
            ChunkIndexing::Implicit => {
                collect_implicit_chunk_entries(at, slots, chunk, self.dataset.raw_element_size()?, bounds, u64::MAX)
            }
            ChunkIndexing::FixedArray { .. } => {
                collect_fixed_array_chunk_entries_storage(storage, at, offsets, lengths, slots, chunk, bounds)
            }
            ChunkIndexing::ExtensibleArray { .. } => collect_extensible_array_chunk_entries_storage(
                storage, at, offsets, lengths, shape, limit, chunk, bounds,
            ),
            ChunkIndexing::BTreeV2 => {
                collect_v2_chunk_entries_storage(storage, at, offsets, lengths, shape.len() as u32, chunk, bounds)
            }
        }
    }

    /// The one leaf of the old B-tree that would list `corner`. The library's own search visits them all.
    fn leaf(&self, file: &Hdf5File, corner: &[u64]) -> Result<Vec<ChunkEntry>> {
        let (mut address, mut level_above) = (self.address, None);
        loop {
            let (level, entries) = node(file, address, corner.len())?;
            if level_above.is_some_and(|above| level >= above) {
                return Err(Error::InvalidData(format!("the chunk index is out of order at byte {address}")));
            }
            match entries.iter().rfind(|entry| entry.offsets[..] <= *corner) {
                Some(child) if level > 0 => (address, level_above) = (child.address, Some(level)),
                Some(_) => return Ok(entries),
                None => return Ok(Vec::new()),
            }
        }
    }
}

/// A node's height above the leaves, and its children.
fn node(file: &Hdf5File, address: u64, rank: usize) -> Result<(u8, Vec<ChunkEntry>)> {
    let (offsets, lengths) = (file.superblock().offset_size, file.superblock().length_size);
    let start = file.storage().read_range(address, 8)?;
    let children = usize::from(u16::from_le_bytes([start[6], start[7]]));
    // Two siblings' addresses, then keys with a child's address between each two.
    let length = 8 + (2 + children) * usize::from(offsets) + (children + 1) * 8 * (rank + 2);
    let bytes = file.storage().read_range(address, length)?;
    let node = BTreeV1Node::parse(&mut Cursor::new(&bytes), offsets, lengths, Some(rank as u32))?;
    let entries = node.keys.into_iter().zip(node.children).map(|(key, child)| match key {
        BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } => {
            offsets.truncate(rank);
            Ok(ChunkEntry { address: child, size: chunk_size.into(), filter_mask, offsets })
        }
        BTreeV1Key::Group { .. } => Err(Error::InvalidData(format!("byte {address} is not in a chunk index"))),
    });
    Ok((node.level, entries.collect::<Result<_>>()?))
}

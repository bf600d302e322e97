//! Any range of a dataset's rows as bytes, however it is stored.

use hdf5_reader::{
    Dataset,
    io::Cursor,
    messages::{HdfMessage, layout::DataLayout},
};

use super::{
    chunks::{Chunks, array_bytes},
    container::Container,
    filters::Pipeline,
};
use crate::{error::Parsed, limits};

pub(super) struct Rows {
    /// How many the dataset claims. A single value is one row.
    pub(super) count: u64,
    /// The bytes of each, which are never none.
    pub(super) width: usize,
    /// How many are unpacked together.
    pub(super) band: u64,
    name: String,
    container: Container,
    store: Store,
    latest: Vec<u8>,
}

enum Store {
    /// In the dataset's header, or never written.
    Held(Vec<u8>),
    /// From an address.
    Contiguous(u64),
    Chunked(Box<Chunks>),
}

impl Rows {
    pub(super) fn open(container: &Container, dataset: &Dataset) -> Parsed<Self> {
        let name = dataset.name().to_owned();
        let fault = |cause: String| format!("the dataset {name}: {cause}");
        let (&count, row_shape) = dataset.shape().split_first().unwrap_or((&1, &[]));
        let element_bytes = dataset.raw_element_size().map_err(|cause| fault(cause.to_string()))?;
        let width = array_bytes(row_shape, element_bytes).map_err(fault)?;
        if width == 0 {
            return Err(fault("its rows are empty".into()));
        }
        let store = Store::of(container, dataset).map_err(fault)?;
        let band = dataset.chunks().unwrap_or_default().first().map_or(1, |&rows| rows.into());
        Ok(Self { count, width, band, name, container: container.clone(), store, latest: Vec::new() })
    }

    /// The `count` rows from `first`, or fewer where the dataset ends or the file lacks the rest.
    pub(super) fn read(&mut self, first: u64, count: usize) -> Parsed<&[u8]> {
        self.latest.clear();
        self.fill(first, self.count.saturating_sub(first).min(count as u64))
            .map_err(|cause| self.fault(first, &cause))?;
        Ok(&self.latest)
    }

    /// Whether reading would give `row`, without decoding it.
    pub(super) fn holds(&mut self, row: u64) -> Parsed<bool> {
        let (width, start) = (self.width as u64, row.saturating_mul(self.width as u64));
        let held = match &mut self.store {
            _ if row >= self.count => Ok(false),
            Store::Held(bytes) => Ok(start.saturating_add(width) <= bytes.len() as u64),
            Store::Contiguous(at) => self.container.present(at.saturating_add(start), width).map(|part| part == width),
            Store::Chunked(chunks) => chunks.locate(&self.container, row).map(|entries| entries.is_some()),
        };
        held.map_err(|cause| self.fault(row, &cause))
    }

    fn fault(&self, row: u64, cause: &str) -> String {
        format!("the dataset {}, from row {row}: {cause}", self.name)
    }

    fn fill(&mut self, first: u64, count: u64) -> Parsed<()> {
        let (start, length) = (first.saturating_mul(self.width as u64), limits::packet(count * self.width as u64)?);
        match &mut self.store {
            Store::Held(bytes) => self.latest.extend(bytes.iter().skip(start as usize).take(length)),
            Store::Contiguous(address) => {
                let address = address.saturating_add(start);
                let present = self.container.present(address, length as u64)?;
                if present > 0 {
                    self.latest.extend_from_slice(&self.container.bytes(address, present)?);
                }
            }
            Store::Chunked(chunks) => {
                while self.latest.len() < length {
                    let rows = chunks.rows_from(&self.container, first + (self.latest.len() / self.width) as u64)?;
                    if rows.is_empty() {
                        break;
                    }
                    self.latest.extend_from_slice(&rows[..rows.len().min(length - self.latest.len())]);
                }
            }
        }
        self.latest.truncate(self.latest.len() / self.width * self.width);
        Ok(())
    }
}

impl Store {
    fn of(container: &Container, dataset: &Dataset) -> Parsed<Self> {
        let header = container.file.get_or_parse_header(dataset.address()).map_err(|cause| cause.to_string())?;
        let (mut layout, mut filters) = (None, Vec::new());
        for message in &header.messages {
            match message {
                HdfMessage::DataLayout(message) => layout = Some(message.layout.clone()),
                HdfMessage::FilterPipeline(message) => filters.clone_from(&message.filters),
                HdfMessage::ExternalFiles(_) => return Err("its values are in other files; h5repack joins them".into()),
                _ => {}
            }
        }
        let is_unwritten = |address| Cursor::is_undefined_offset(address, container.file.superblock().offset_size);
        Ok(match layout.ok_or("it does not say where its values are")? {
            DataLayout::Compact { data } => Self::Held(data),
            DataLayout::Contiguous { address, .. } if is_unwritten(address) => Self::Held(Vec::new()),
            DataLayout::Contiguous { address, .. } => Self::Contiguous(address),
            DataLayout::Chunked { address, chunk_indexing, .. } => {
                Self::Chunked(Box::new(Chunks::new(dataset, address, chunk_indexing, Pipeline::new(filters))?))
            }
        })
    }
}

//! What the formats share that interleave packets of several named streams: AEDAT 4 and ROS bags.

pub(super) mod choice;
pub(super) mod codec;
pub(super) mod raster;

use std::path::Path;

use crate::{
    error::Parsed,
    limits,
    stream::{Batch, window::Window},
};

/// Whether a batch may end, `bytes` of packets after its start. Bytes count so that frames alone fill one too.
pub(super) fn is_full(batch: &Batch, bytes: u64) -> bool {
    batch.events.len() >= Batch::EVENTS || bytes >= 1 << 22
}

/// A file of packets, whose header says where they end unless the recorder crashed.
pub(super) struct PacketFile {
    window: Window,
    /// Where the packets end.
    pub(super) end: u64,
    /// Whether the file reaches the index that follows them. If so, a packet that passes `end` is damaged, not cut.
    pub(super) is_whole: bool,
}

impl PacketFile {
    pub(super) fn open(path: &Path) -> Parsed<Self> {
        let opened = Window::of_file(path).and_then(|window| Ok((window, path.metadata()?.len())));
        let (window, end) = opened.map_err(|cause| cause.to_string())?;
        Ok(Self { window, end, is_whole: false })
    }

    /// Takes the header's word for where the index is, if that lies between the `first` packet and the file's end.
    pub(super) fn end_at_index(&mut self, first: u64, index: u64) {
        if (first..=self.end).contains(&index) {
            (self.end, self.is_whole) = (index, true);
        }
    }

    /// Exactly `length` bytes.
    pub(super) fn bytes(&mut self, offset: u64, length: u64) -> Parsed<&[u8]> {
        let length = limits::packet(length)?;
        let bytes = self.window.at(offset, length).map_err(|cause| cause.to_string())?;
        if bytes.len() < length { Err("the file ends within it".into()) } else { Ok(bytes) }
    }

    pub(super) fn u32_at(&mut self, offset: u64) -> Parsed<u32> {
        self.bytes(offset, 4).map(bytemuck::pod_read_unaligned).map(u32::from_le)
    }
}

/// The warning for a file that has no whole packet from `offset` on.
pub(super) fn cut_short(offset: u64) -> String {
    format!("the recording was cut short at byte {offset}; all before that was read")
}

/// Gives a warning that may hold for every frame only once. `given` travels in the bookmark.
pub(super) fn warn_once(given: &mut u64, batch: &mut Batch, warning: impl FnOnce() -> String) {
    if std::mem::replace(given, 1) == 0 {
        batch.warnings.push(warning());
    }
}

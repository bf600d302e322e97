//! What a sample's headers say, which is cheap enough to ask of a whole dataset.

use std::path::Path;

use evsharp_core::Size;

use super::{Npz, frame_format, missing};
use crate::{
    Result,
    error::{InFile, Parsed},
    frames::same_format,
    python::{Archive, npy_shape},
};

/// Enough for the longest `.npy` header that is read.
const HEADER_BYTES: u64 = 4096 + 12;

/// A sample's sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleOutline {
    /// The size of its frames.
    pub frame: Size,
    /// The size of its event grid.
    pub sensor: Size,
    /// The ratio that it states. The grid is the frame over this, rounded down.
    pub scale_factor: f64,
    /// Whether it has the key `sharp_imgs`.
    pub has_sharp: bool,
}

impl SampleOutline {
    /// Reads the zip's directory and the start of each required key. Damage deeper in an array goes unseen.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Archive::open(path, "an .npz sample").and_then(|archive| Npz(archive).outline()).in_file(path)
    }
}

impl Npz {
    fn outline(&mut self) -> Parsed<SampleOutline> {
        let format = |npy: &[u8]| frame_format(&npy_shape(npy)?);
        let first @ (frame, _) = self.header("blur1", format)?;
        self.header("blur2", |npy| same_format(format(npy)?, first))?;
        self.exposure(1)?;
        self.exposure(2)?;
        let (scale_factor, sensor) = self.grid(frame)?;
        self.header("events", |_| Ok(()))?;
        let has_sharp = !matches!(self.0.read_start("sharp_imgs.npy", 0), Ok(None));
        Ok(SampleOutline { frame, sensor, scale_factor, has_sharp })
    }

    fn header<T>(&mut self, key: &str, parse: impl FnOnce(&[u8]) -> Parsed<T>) -> Parsed<T> {
        let start = self.0.read_start(&format!("{key}.npy"), HEADER_BYTES);
        let parsed = start.and_then(|bytes| bytes.as_deref().map(parse).transpose());
        parsed.map_err(|cause| format!("key {key}: {cause}"))?.ok_or_else(|| missing(key))
    }
}

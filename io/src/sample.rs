//! The `.npz` samples of GEM's authors.
use crate::{Image, Recording, Result};
use std::path::{Path, PathBuf};
/// A pair of blurry frames with their events and ground truth.
#[derive(Debug)]
pub struct Sample {
    /// The two frames and their events.
    pub recording: Recording,
    /// The ground truth.
    pub sharp: Vec<SharpFrame>,
}
/// The truth at one instant.
#[derive(Debug)]
pub struct SharpFrame {
    /// The blurry frame.
    pub frame: usize,
    /// The instant.
    pub time: i64,
    /// The image.
    pub image: Image,
}
impl Sample {
    /// Reads a sample.
    pub fn open(path: impl AsRef<Path>) -> Result<Sample> {
        Ok(Sample { recording: Recording::open(path, &Default::default())?, sharp: Vec::new() })
    }
}
/// The samples of a split.
pub fn list_samples(dataset: impl AsRef<Path>, split: &str) -> Result<Vec<PathBuf>> {
    Err(crate::Error::new(&dataset.as_ref().join(split), "datasets cannot be read yet"))
}

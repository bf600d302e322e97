//! Recordings, datasets, checkpoints and images for evsharp.

mod checkpoint;
mod error;
mod image;
mod options;
mod output;
mod recording;
mod sample;

pub use checkpoint::read_checkpoint;
pub use error::{Error, Result};
pub use image::{Image, Pixels};
pub use options::{ColumnOrder, ReadOptions, TimeUnit};
pub use output::{write_atomically, write_frame_table, write_recording};
pub use recording::Recording;
pub use sample::{Sample, SharpFrame, list_samples};

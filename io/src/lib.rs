//! Recordings, datasets, checkpoints and images for evsharp.
//!
//! Every reader gives validated values or an [`Error`] that names the file and the cause.
//! `docs/recordings.md` states the formats and the rules.

mod animation;
mod checkpoint;
mod clock;
mod coverage;
mod error;
mod folder;
mod formats;
mod grid;
mod image;
mod limits;
mod options;
mod output;
mod polarity;
mod python;
mod recording;
mod sample;
pub mod stream;
mod text;

pub use animation::write_animation;
pub use checkpoint::read_checkpoint;
pub use error::{Error, Result};
pub use image::{Image, Pixels};
pub use options::{ColumnOrder, ReadOptions, TimeUnit};
pub use output::{write_atomically, write_frame_table, write_recording};
pub use recording::Recording;
pub use sample::{NewSample, Sample, SampleOutline, SharpFrame, list_samples, samples_in};

//! Recordings, datasets, checkpoints and images for evsharp.
//!
//! Every reader gives validated values or an [`Error`] that names the file and the cause.
//! `docs/formats.md` and `docs/recordings.md` state the formats and the rules.

mod animation;
mod assembly;
mod checkpoint;
mod clock;
mod coverage;
mod error;
mod events;
mod ffmpeg;
mod formats;
mod frames;
mod grid;
mod image;
mod info;
mod limits;
mod listing;
mod movie;
mod options;
mod output;
mod polarity;
mod python;
mod recording;
mod sample;
mod sources;
pub mod stream;
mod survey;
mod text;
mod units;
mod view;

pub use animation::write_animation;
pub use checkpoint::read_checkpoint;
pub use coverage::Coverage;
pub use error::{Error, Result};
pub use events::Events;
pub use image::{Image, Pixels};
pub use info::{FrameInfo, Info};
pub use listing::has_extension;
pub use movie::Movie;
pub use options::{ColumnOrder, Edge, ReadOptions, Stamp, TimeUnit, parse_time};
pub use output::{write_atomically, write_frame_table, write_recording};
pub use recording::Recording;
pub use sample::{NewSample, Packing, Sample, SampleOutline, SharpFrame, list_samples, samples_in};
pub use sources::holds_recording;
pub use view::{Crop, Homography};

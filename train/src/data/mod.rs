//! From pairs of frames, in files or from the simulator, to the batches that a learner takes.

mod batches;
mod calibration;
mod crop;
mod dataset;
mod example;
mod focus;
mod footage;
mod frames;
mod gain;
mod gap;
mod pair;
mod random;
mod simulated;
mod store;
mod survey;
mod timeline;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use evsharp::Size;

pub use batches::{Batch, Batches};
pub use calibration::{measure_threshold, measure_time_offset};
pub use crop::Geometry;
pub use dataset::{Dataset, Thresholds};
pub use focus::Focus;
pub use footage::Footage;
pub use frames::Frames;
pub use pair::{Pair, Shots};
pub use simulated::Simulated;

use crate::Result;

/// An endless sequence of pairs.
pub trait Source: Sync {
    /// The sizes that fit into every pair, which bound a crop and set its ratio.
    fn geometry(&self) -> Geometry;

    /// Which pairs keep a crop below `wanted` event pixels, if the others would allow a larger one.
    fn too_small(&self, _wanted: Size) -> Option<String> {
        None
    }

    /// The ratios that its batches take in turn, if there are several. Its geometry is then that of ratio 1.
    fn ratios(&self) -> &'static [f64] {
        &[]
    }

    /// Where crops lie, if not just anywhere.
    fn focus(&self) -> Option<&Focus> {
        None
    }

    /// How many different pairs there are, if they repeat.
    fn pairs(&self) -> Option<usize>;

    /// If they do not repeat, the examples that each serves.
    fn uses(&self) -> u64 {
        1
    }

    /// Text that changes if the data does, but not if it is only moved.
    fn fingerprint(&self) -> String;

    /// The pair for the example with number `draw`. It depends on the arguments alone.
    fn pair(&self, seed: u64, draw: u64, crop: Geometry) -> Result<Arc<Pair>>;

    /// What the user should know about the pairs that were read since the last call.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

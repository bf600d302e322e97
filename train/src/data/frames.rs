//! A recording's consecutive frames, as pairs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use evsharp::Span;
use evsharp_io::Recording;

use super::{
    Geometry, Pair, Shots,
    gap::{UNLINKED, is_linked},
    store::Store,
};
use crate::{Error, Result};

pub(super) struct Frames {
    name: PathBuf,
    recording: Recording,
    threshold: f32,
    /// The indices of each pair's frames.
    pairs: Vec<[usize; 2]>,
    pub store: Store,
}

impl Frames {
    /// Takes the neighbours in time that have events from the start of one to the end of the other.
    pub fn new(
        name: &Path,
        recording: Recording,
        threshold: f32,
        cache_folder: &Path,
        cache_bytes: u64,
    ) -> Result<Self> {
        let Recording { exposures, events, .. } = &recording;
        let mut order = Vec::from_iter(0..exposures.len());
        order.sort_by_key(|&frame| exposures[frame].start);
        let is_whole = |pair: &[usize; 2]| {
            let both @ [first, second] = pair.map(|frame| exposures[frame]);
            both.iter().all(|exposure| !exposure.select(events).is_empty())
                && first.start < second.start
                && is_linked(both, events)
        };
        let pairs = Vec::from_iter(order.array_windows().copied().filter(is_whole));
        if pairs.is_empty() {
            let lack = match exposures.len() {
                ..2 => "there is only one frame",
                _ if exposures.iter().any(|exposure| exposure.select(events).is_empty()) => "some exposures have none",
                _ => UNLINKED,
            };
            let cause = format!("tuning needs two consecutive frames with events during and between them, but {lack}");
            return Err(Error::file(name, cause));
        }
        let store = Store::new(cache_folder, pairs.len(), cache_bytes)?;
        Ok(Self { name: name.to_owned(), recording, threshold, pairs, store })
    }

    pub fn geometry(&self) -> Geometry {
        Geometry { frame: self.recording.size, sensor: self.recording.sensor }
    }

    /// Each pair's events beyond most of those of the quietest, which may be only noise.
    pub fn activity(&self) -> Vec<f64> {
        let counts = (0..self.pairs.len()).map(|index| self.span(index).select(&self.recording.events).len());
        let least = counts.clone().min().unwrap_or(0) as f64;
        counts.map(|count| count as f64 - 0.9 * least).collect()
    }

    pub fn get(&self, index: usize) -> Result<Arc<Pair>> {
        let (Self { recording, .. }, frames @ [first, second]) = (self, self.pairs[index]);
        self.store.get(index, || {
            Pair::new(Shots {
                name: self.name.clone(),
                frames: [recording.frame(first)?, recording.frame(second)?],
                exposures: frames.map(|frame| recording.exposures[frame]),
                sensor: recording.sensor,
                events: self.span(index).select(&recording.events).to_vec(),
                sharp: Vec::new(),
                threshold: self.threshold,
            })
        })
    }

    fn span(&self, index: usize) -> Span {
        let [first, second] = self.pairs[index].map(|frame| self.recording.exposures[frame]);
        Span::new(first.start, first.end.max(second.end))
    }
}

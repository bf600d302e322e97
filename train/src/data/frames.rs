//! A recording's consecutive frames, as pairs.

use std::{path::Path, sync::Arc};

use evsharp::Span;
use evsharp_io::Recording;
use rand::{RngExt, distr::weighted::WeightedIndex};

use super::{
    Geometry, Pair, Shots, Source,
    gap::{UNLINKED, is_linked},
    random::Purpose,
    store::Store,
};
use crate::{Error, Result, error::InFile};

/// The neighbours in time that have events from the start of one to the end of the other. As a [`Source`], it gives
/// each as often as it has motion.
pub struct Frames {
    recording: Recording,
    threshold: f32,
    /// The indices of each pair's frames.
    pairs: Vec<[usize; 2]>,
    /// Each pair's events beyond most of those of the quietest, which may be only noise.
    pub(super) activity: Vec<f64>,
    chances: WeightedIndex<f64>,
    store: Store,
}

impl Frames {
    /// Decoded pairs go to a nameless file of at most `cache_bytes` in `cache_folder`.
    pub fn new(recording: Recording, threshold: f32, cache_folder: &Path, cache_bytes: u64) -> Result<Self> {
        let (mut pairs, mut counts, mut lack) = (Vec::new(), Vec::new(), "there is only one frame");
        for &pair in recording.frames_by_time().array_windows() {
            let both @ [first, second] = pair.map(|frame| recording.exposures[frame]);
            let events = recording.events.during(span(both))?;
            if both.iter().any(|exposure| exposure.select(&events).is_empty()) {
                lack = "some exposures have none";
            } else if first.start < second.start && is_linked(both, &events) {
                pairs.push(pair);
                counts.push(events.len() as f64);
            } else {
                lack = UNLINKED;
            }
        }
        let Some(least) = counts.iter().copied().reduce(f64::min) else {
            let cause =
                format!("learning needs two consecutive frames with events during and between them, but {lack}");
            return Err(Error::file(recording.path(), cause));
        };
        let activity = Vec::from_iter(counts.iter().map(|count| count - 0.9 * least));
        let chances = WeightedIndex::new(&activity).in_file(recording.path())?;
        let store = Store::new(cache_folder, pairs.len(), cache_bytes)?;
        Ok(Self { recording, threshold, pairs, activity, chances, store })
    }

    pub(super) fn get(&self, index: usize) -> Result<Arc<Pair>> {
        let (Self { recording, .. }, frames @ [first, second]) = (self, self.pairs[index]);
        let exposures = frames.map(|frame| recording.exposures[frame]);
        self.store.get(index, || {
            Pair::new(Shots {
                name: recording.path().to_owned(),
                frames: [recording.frame(first)?, recording.frame(second)?],
                exposures,
                sensor: recording.sensor,
                events: recording.events.during(span(exposures))?.into_owned(),
                sharp: Vec::new(),
                threshold: self.threshold,
            })
        })
    }
}

fn span([first, second]: [Span; 2]) -> Span {
    Span::new(first.start, first.end.max(second.end))
}

impl Source for Frames {
    fn geometry(&self) -> Geometry {
        Geometry { frame: self.recording.size, sensor: self.recording.sensor }
    }

    fn pairs(&self) -> Option<usize> {
        Some(self.pairs.len())
    }

    fn fingerprint(&self) -> String {
        let exposures = self.pairs.iter().flatten().map(|&frame| self.recording.exposures[frame]);
        let numbers = exposures
            .flat_map(|exposure| [exposure.start, exposure.end])
            .chain(self.activity.iter().map(|&events| events as i64));
        let checksum = numbers.fold(0, |checksum, number| crc32c::crc32c_append(checksum, &number.to_le_bytes()));
        format!("{} pairs of {} with checksum {checksum:08x}", self.pairs.len(), self.recording.size)
    }

    fn pair(&self, seed: u64, draw: u64, _crop: Geometry) -> Result<Arc<Pair>> {
        self.get(Purpose::Order.random(seed, draw).sample(&self.chances))
    }

    fn take_warnings(&self) -> Vec<String> {
        self.store.take_warning().into_iter().collect()
    }
}

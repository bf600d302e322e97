//! The pairs of a dataset's `train/` folder, in a new order on each pass. A file is decoded once, when first needed.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use evsharp::{San, Size, Span};
use evsharp_io::{Coverage, ReadOptions, Recording, Sample};
use rand::seq::SliceRandom;

use super::{
    Geometry, Pair, Shots, Source,
    gap::{UNLINKED, is_linked},
    lock, measure_threshold,
    random::Purpose,
    store::Store,
    survey::Survey,
};
use crate::{Result, error::InFile};

/// A fault in one file is usually in all of them.
const MOST_WARNINGS: usize = 8;
/// A zip file ends with the checksums of all its members, in less than this.
const DIRECTORY_BYTES: u64 = 4096;

/// What a network that takes the contrast threshold is told of each sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thresholds {
    /// This one.
    Fixed(f32),
    /// Its own estimate, or else the typical one.
    Measured,
}

/// The `.npz` files of a dataset.
pub struct Dataset {
    files: Vec<PathBuf>,
    with_sharp: bool,
    thresholds: Thresholds,
    survey: Survey,
    checksum: u32,
    store: Store,
    latest_pass: Mutex<Option<Pass>>,
    /// Those not yet taken, and how many there have been.
    warnings: Mutex<(Vec<String>, usize)>,
}

/// One time through the files.
struct Pass {
    seed: u64,
    number: u64,
    order: Vec<usize>,
}

impl Dataset {
    /// Lists `folder/train` and checks each file's headers. Sharp frames are read only `with_sharp`.
    ///
    /// Decoded pairs go to a nameless file of at most `cache_bytes` in `cache_folder`. The rest are decoded each time.
    pub fn open(folder: &Path, with_sharp: bool, cache_folder: &Path, cache_bytes: u64) -> Result<Self> {
        Self::of_files(evsharp_io::list_samples(folder, "train")?, with_sharp, cache_folder, cache_bytes)
    }

    /// The same for some files, of which there must be at least one.
    pub(super) fn of_files(
        paths: Vec<PathBuf>,
        with_sharp: bool,
        cache_folder: &Path,
        cache_bytes: u64,
    ) -> Result<Self> {
        let survey = Survey::of(&paths, with_sharp)?;
        let checksum = paths.iter().try_fold(0, |checksum, path| add_to_checksum(checksum, path).in_file(path))?;
        Ok(Self {
            store: Store::new(cache_folder, paths.len(), cache_bytes)?,
            files: paths,
            with_sharp,
            thresholds: Thresholds::Fixed(San::TYPICAL_THRESHOLD),
            survey,
            checksum,
            latest_pass: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// Sets its thresholds, which are otherwise all the typical one.
    pub fn with_thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }

    /// The pair of one file.
    pub(super) fn get(&self, index: usize) -> Result<Arc<Pair>> {
        self.store.get(index, || self.decode(&self.files[index]))
    }

    fn index(&self, seed: u64, draw: u64) -> usize {
        let count = self.files.len();
        let (number, place) = (draw / count as u64, (draw % count as u64) as usize);
        let mut latest = lock(&self.latest_pass);
        latest.take_if(|pass| (pass.seed, pass.number) != (seed, number));
        let pass = latest.get_or_insert_with(|| {
            let mut order = Vec::from_iter(0..count);
            order.shuffle(&mut Purpose::Order.random(seed, number));
            Pass { seed, number, order }
        });
        pass.order[place]
    }

    fn decode(&self, path: &Path) -> Result<Pair> {
        let Sample { recording, sharp } = match self.with_sharp {
            true => Sample::open(path)?,
            false => Sample { recording: Recording::open(path, &ReadOptions::default())?, sharp: Vec::new() },
        };
        // A sample with its truth has been checked for that already.
        let coverage = if self.with_sharp { Vec::new() } else { Coverage::of(&recording)?.warnings(&recording) };
        self.warn(&[&recording.warnings[..], &coverage].concat());
        let events = recording.events.all()?.into_owned();
        let is_linked = is_linked([recording.exposures[0], recording.exposures[1]], &events);
        let mut flaw = (!is_linked).then(|| UNLINKED.to_owned());
        let threshold = match self.thresholds {
            Thresholds::Fixed(threshold) => threshold,
            // The test of polarity is statistical, so among many samples one may fail it by chance.
            Thresholds::Measured => measure_threshold(&recording)?
                .inspect_err(|cause| self.warn(&[format!("{}: {}", path.display(), flaw.insert(cause.to_string()))]))
                .unwrap_or_default()
                .unwrap_or(San::TYPICAL_THRESHOLD),
        };
        Pair::new(Shots {
            name: path.to_owned(),
            frames: [recording.frame(0)?, recording.frame(1)?],
            exposures: [recording.exposures[0], recording.exposures[1]],
            sensor: recording.sensor,
            events,
            sharp: sharp.into_iter().map(|sharp| (Span::at(sharp.time), sharp.image)).collect(),
            threshold,
        })
        .map(|pair| pair.with_flaw(flaw))
    }

    fn warn(&self, warnings: &[String]) {
        let (pending, count) = &mut *lock(&self.warnings);
        for warning in warnings {
            *count += 1;
            if *count <= MOST_WARNINGS {
                pending.push(warning.clone());
            } else if *count == MOST_WARNINGS + 1 {
                pending.push("further warnings about the dataset are not shown".into());
            }
        }
    }
}

impl Source for Dataset {
    fn geometry(&self) -> Geometry {
        self.survey.geometry
    }

    fn too_small(&self, wanted: Size) -> Option<String> {
        self.survey.too_small(&self.files, wanted)
    }

    fn pairs(&self) -> Option<usize> {
        Some(self.files.len())
    }

    fn fingerprint(&self) -> String {
        format!("{} files with checksum {:08x}", self.files.len(), self.checksum)
    }

    fn pair(&self, seed: u64, draw: u64, _crop: Geometry) -> Result<Arc<Pair>> {
        self.get(self.index(seed, draw))
    }

    fn take_warnings(&self) -> Vec<String> {
        lock(&self.warnings).0.drain(..).chain(self.store.take_warning()).collect()
    }
}

fn add_to_checksum(checksum: u32, path: &Path) -> io::Result<u32> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    file.seek(SeekFrom::Start(length.saturating_sub(DIRECTORY_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    Ok(crc32c::crc32c_append(checksum, &bytes))
}

//! The readers of camera files, and what their tests share.

use std::{fs, io::Write, path::PathBuf};
mod aedat2;
mod aedat4;
mod bag;
mod evt3;
mod hdf5;
mod packets;
mod prophesee;

use evsharp_io::{
    Image, ReadOptions, Result,
    stream::{Batch, Bookmark, Description, Stream},
};
use proptest::{
    collection::vec,
    prelude::any,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

/// All that a file holds.
#[derive(Debug)]
pub struct Contents {
    pub description: Description,
    pub all: Batch,
    pub images: Vec<Image>,
}

/// A file under `tests/fixtures`.
pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    read_with(bytes, &ReadOptions::default())
}

/// Reads a file whose name says nothing, and checks that its batches are the same when read again backwards.
pub fn read_with(bytes: &[u8], options: &ReadOptions) -> Result<Contents> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let mut stream = Stream::open(&file, options)?;
    let (mut batches, mut next, mut all) = (Vec::new(), Some(Bookmark::default()), Batch::default());
    while let Some(place) = next {
        let mut batch = Batch::default();
        next = stream.read(place, &mut batch)?;
        all.events.extend(&batch.events);
        all.rows.extend(&batch.rows);
        all.frames.extend(&batch.frames);
        all.triggers.extend(&batch.triggers);
        all.warnings.extend_from_slice(&batch.warnings);
        batches.push((place, batch, next));
    }
    for (place, batch, next) in batches.into_iter().rev() {
        let mut again = Batch::default();
        assert!(stream.read(place, &mut again).unwrap() == next && again == batch, "the batch at {place:?} changed");
    }
    let images = all.frames.iter().map(|entry| stream.frame(entry)).collect::<Result<Vec<_>>>()?;
    for (image, entry) in images.iter().zip(&all.frames) {
        let values = entry.size.area() * entry.colour.channels();
        assert_eq!((image.size, image.colour, image.samples().count()), (entry.size, entry.colour, values));
    }
    Ok(Contents { description: stream.description().clone(), all, images })
}

/// Cuts and corrupts a good file in seeded ways. Each result must be read or refused, with no panic.
pub fn survives_damage(bytes: &[u8]) {
    read(bytes).unwrap();
    let config = Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    // Runs of one byte make the absurd sizes that single flips seldom do.
    let changes = vec((any::<Index>(), 1..=4_usize, any::<u8>()), 0..4);
    let outcome = TestRunner::new(config).run(&(any::<Option<Index>>(), changes), |(cut, changes)| {
        let mut damaged = bytes.to_vec();
        for (place, length, value) in changes {
            damaged.iter_mut().skip(place.index(bytes.len())).take(length).for_each(|byte| *byte = value);
        }
        damaged.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        if let Err(error) = read(&damaged) {
            assert!(!error.to_string().contains('\n'));
        }
        Ok(())
    });
    outcome.unwrap();
}

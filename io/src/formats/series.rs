//! A folder whose files hold one stream between them, as Time Lens has an `.npz` for each frame.

use std::path::{Path, PathBuf};

use crate::{
    ReadOptions,
    error::{Described, Parsed},
    listing::{files_in, has_extension},
    stream::{Batch, Bookmark, Description, Reader},
};

/// Only these, since their bookmarks leave room for the number of the file.
const EXTENSIONS: [&str; 4] = ["npz", "npy", "csv", "txt"];

struct Series {
    description: Description,
    files: Vec<PathBuf>,
    options: ReadOptions,
    open: (usize, Box<dyn Reader>),
}

pub(super) fn open(folder: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let files = files_in(folder, |path| has_extension(path, &EXTENSIONS)).described()?;
    let first = files.first().ok_or("this folder holds no .npz, .npy, .csv or .txt files of events")?;
    let first = super::open_table(first, options).map_err(|cause| named(first, cause))?;
    let format = format!("{}, in {} files", first.description().format, files.len());
    let description = Description { format, ..first.description().clone() };
    Ok(Box::new(Series { description, files, options: options.clone(), open: (0, first) }))
}

fn named(file: &Path, cause: String) -> String {
    format!("{}: {cause}", file.file_name().unwrap_or_default().display())
}

impl Reader for Series {
    fn description(&self) -> &Description {
        &self.description
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        let number = place.state[2] as usize;
        let file = &self.files[number];
        if self.open.0 != number {
            self.open = (number, super::open_table(file, &self.options).map_err(|cause| named(file, cause))?);
        }
        if let (Some(its), first) = (self.open.1.description().unit, self.description.unit)
            && Some(its) != first
        {
            return Err(named(file, format!("its times are in {its}, which the first file's do not say")));
        }
        let next = self.open.1.read(place, batch).map_err(|cause| named(file, cause))?;
        batch.warnings.iter_mut().for_each(|warning| *warning = named(file, warning.clone()));
        let next_file = Bookmark { position: 0, state: [0, 0, number as u64 + 1] };
        let next =
            next.map(|Bookmark { position, state: [own, ..] }| Bookmark { position, state: [own, 0, place.state[2]] });
        Ok(next.or((number + 1 < self.files.len()).then_some(next_file)))
    }
}

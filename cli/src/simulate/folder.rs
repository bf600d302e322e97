//! The dataset's folder. Samples gather under another name, so `train/` and `test/` are whole if they are there.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::Split;

const SPLITS: [Split; 2] = [Split::Test, Split::Train];
const UNFINISHED: &str = "unfinished-simulation";
/// Marks the samples that may be overwritten, since they can be made again.
const PREFIX: &str = "simulated_";

pub struct Folder {
    root: PathBuf,
    unfinished: PathBuf,
    overwrite: bool,
}

fn name(split: Split) -> &'static str {
    match split {
        Split::Train => "train",
        Split::Test => "test",
    }
}

fn naming<T>(path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    action(path).with_context(|| path.display().to_string())
}

/// What a folder holds, which is nothing if it is missing.
fn contents(folder: &Path) -> Result<Vec<PathBuf>> {
    naming(folder, |folder| match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    })
}

/// The samples of an earlier run, if they may all be removed.
fn replaceable(root: &Path, overwrite: bool) -> Result<Vec<PathBuf>> {
    let earlier = [contents(&root.join(name(Split::Train)))?, contents(&root.join(name(Split::Test)))?].concat();
    let is_ours = |path: &Path| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(|n| n.starts_with(PREFIX) && n.ends_with(".npz"))
    };
    if let Some(foreign) = earlier.iter().find(|path| !is_ours(path)) {
        bail!("{}: this is not a simulated sample, so it is never replaced; choose another folder", foreign.display());
    }
    ensure!(
        overwrite || earlier.is_empty(),
        "{}: there is a dataset here already; choose another folder, or pass --overwrite",
        root.display()
    );
    Ok(earlier)
}

impl Folder {
    /// An earlier dataset stays until [`Folder::finish`].
    pub fn begin(root: &Path, overwrite: bool) -> Result<Self> {
        naming(root, |root| fs::create_dir_all(root))?;
        replaceable(root, overwrite)?;
        let unfinished = root.join(UNFINISHED);
        if unfinished.exists() {
            let cause = "another run is writing here, or was stopped; pass --overwrite to start again";
            ensure!(overwrite, "{}: {cause}", unfinished.display());
            naming(&unfinished, |path| fs::remove_dir_all(path))?;
        }
        naming(&unfinished, |path| fs::create_dir(path))?;
        let folder = Self { root: root.to_owned(), unfinished, overwrite };
        for split in SPLITS {
            naming(&folder.unfinished.join(name(split)), |path| fs::create_dir(path))?;
        }
        Ok(folder)
    }

    pub fn sample(&self, split: Split, number: usize) -> PathBuf {
        self.unfinished.join(name(split)).join(format!("{PREFIX}{number:06}.npz"))
    }

    /// Puts the samples in place, and gives their size in bytes.
    pub fn finish(self) -> Result<u64> {
        for sample in replaceable(&self.root, self.overwrite)? {
            naming(&sample, |path| fs::remove_file(path))?;
        }
        let mut bytes = 0;
        for split in SPLITS {
            let place = self.root.join(name(split));
            if place.exists() {
                naming(&place, |path| fs::remove_dir(path))?;
            }
            naming(&place, |place| fs::rename(self.unfinished.join(name(split)), place))?;
            bytes += contents(&place)?.iter().flat_map(fs::metadata).map(|file| file.len()).sum::<u64>();
        }
        Ok(bytes)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // If this fails, the next run reports what is left.
        let _ = fs::remove_dir_all(&self.unfinished);
    }
}

//! A new dataset's folder. Samples gather under another name, so `train/` and `test/` are whole if they are there.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

const SPLITS: [Split; 2] = [Split::Test, Split::Train];

#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    Train,
    Test,
}

/// What makes the samples.
#[derive(Clone, Copy)]
pub struct Origin {
    /// Starts their names, and so marks those that may be overwritten, since they can be made again.
    adjective: &'static str,
    unfinished: &'static str,
}

impl Origin {
    pub const SIMULATED: Self = Self { adjective: "simulated", unfinished: "unfinished-simulation" };
    pub const PACKED: Self = Self { adjective: "packed", unfinished: "unfinished-packing" };
}

pub struct Folder {
    root: PathBuf,
    unfinished: PathBuf,
    origin: Origin,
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
fn replaceable(root: &Path, Origin { adjective, .. }: Origin, overwrite: bool) -> Result<Vec<PathBuf>> {
    let earlier = [contents(&root.join(name(Split::Train)))?, contents(&root.join(name(Split::Test)))?].concat();
    let is_ours = |path: &Path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|n| n.starts_with(&format!("{adjective}_")) && n.ends_with(".npz"))
    };
    if let Some(foreign) = earlier.iter().find(|path| !is_ours(path)) {
        bail!(
            "{}: this is not a {adjective} sample, so it is never replaced; choose another folder",
            foreign.display()
        );
    }
    ensure!(
        overwrite || earlier.is_empty(),
        "{}: there is a dataset here already; choose another folder, or pass --overwrite",
        root.display()
    );
    Ok(earlier)
}

impl Folder {
    /// Checks that a dataset may go to `root`, and changes nothing yet.
    pub fn check(root: &Path, origin: Origin, overwrite: bool) -> Result<()> {
        replaceable(root, origin, overwrite).map(drop)
    }

    /// An earlier dataset stays until [`Folder::finish`].
    pub fn begin(root: &Path, origin: Origin, overwrite: bool) -> Result<Self> {
        naming(root, |root| fs::create_dir_all(root))?;
        Self::check(root, origin, overwrite)?;
        let unfinished = root.join(origin.unfinished);
        if unfinished.exists() {
            let cause = "another run is writing here, or was stopped; pass --overwrite to start again";
            ensure!(overwrite, "{}: {cause}", unfinished.display());
            naming(&unfinished, |path| fs::remove_dir_all(path))?;
        }
        naming(&unfinished, |path| fs::create_dir(path))?;
        let folder = Self { root: root.to_owned(), unfinished, origin, overwrite };
        for split in SPLITS {
            naming(&folder.unfinished.join(name(split)), |path| fs::create_dir(path))?;
        }
        Ok(folder)
    }

    pub fn sample(&self, split: Split, number: usize) -> PathBuf {
        self.unfinished.join(name(split)).join(format!("{}_{number:06}.npz", self.origin.adjective))
    }

    /// Puts the samples in place, and gives their size in bytes.
    pub fn finish(self) -> Result<u64> {
        for sample in replaceable(&self.root, self.origin, self.overwrite)? {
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

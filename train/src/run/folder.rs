//! A run's folder, which one process holds at a time.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use super::checkpoint::Checkpoint;
use crate::{Error, Result, error::InFile};

const CHECKPOINT: &str = "checkpoint.safetensors";
const LOCK: &str = ".lock";
pub(super) const PREVIEWS: &str = "previews";
/// How the names of files start until they are whole, here and in `evsharp_io`.
const UNFINISHED: &str = ".tmp";

pub(super) struct Folder {
    pub path: PathBuf,
    /// The system lets go of it when the process ends, however it does.
    _lock: File,
}

impl Folder {
    /// Takes a new or empty folder, or one that holds a checkpoint.
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).in_file(path)?;
        let is_run = path.join(CHECKPOINT).exists();
        if !is_run && names(path)?.iter().any(|name| name != LOCK && !name.starts_with(UNFINISHED)) {
            return Err(Error::file(path, format!("it is not empty, and has no {CHECKPOINT}; choose another -o")));
        }
        let lock = File::create(path.join(LOCK)).in_file(path)?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::file(path, "another process is training here"));
        }
        for folder in [path.to_owned(), path.join(PREVIEWS)].iter().filter(|folder| is_run && folder.is_dir()) {
            for name in names(folder)?.iter().filter(|name| name.starts_with(UNFINISHED)) {
                fs::remove_file(folder.join(name)).in_file(folder)?;
            }
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn read_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let path = self.path.join(CHECKPOINT);
        path.exists().then(|| Checkpoint::decode(&fs::read(&path).in_file(&path)?).in_file(&path)).transpose()
    }

    pub fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.write(CHECKPOINT, &checkpoint.encode().in_file(&self.path.join(CHECKPOINT))?)
    }

    /// Removes the previews of an attempt that saved no step.
    pub fn clear_previews(&self) {
        // They are only misleading, so one that stays is no reason not to train.
        fs::remove_dir_all(self.path.join(PREVIEWS)).ok();
    }

    /// Replaces a file at once. The new one is on the disk first, so that even a power cut leaves one or the other.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (unfinished, path) = (self.path.join(UNFINISHED), self.path.join(name));
        let written =
            File::create(&unfinished).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_data()));
        written.and_then(|()| fs::rename(&unfinished, &path)).in_file(&path).inspect_err(|_| {
            // It holds space on a disk that may be full. The first failure is the one to report.
            fs::remove_file(&unfinished).ok();
        })
    }
}

fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).in_file(folder)?;
    entries.map(|entry| Ok(entry.in_file(folder)?.file_name().to_string_lossy().into_owned())).collect()
}

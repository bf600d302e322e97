//! Why a training run cannot start or go on.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a training run cannot start or go on. The message is complete: it includes that of any cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine failed, or refused the weights.
    #[error(transparent)]
    Engine(#[from] evsharp::Error),
    /// A sample cannot be read, or an image cannot be written.
    #[error(transparent)]
    Io(#[from] evsharp_io::Error),
    /// A file or a folder does not suit the run.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A setting is out of range, or at odds with another or with the data.
    #[error("{0}")]
    Settings(String),
    /// So many steps in a row were not finite that there is no hope for the next.
    #[error("{count} steps in a row, up to step {step}, were not finite; start again with a lower --lr, or in f32")]
    Diverged {
        /// How many.
        count: u64,
        /// The last of them.
        step: u64,
    },
    /// The final weights are saved, but what they compute is not finite.
    #[error(
        "training diverged: the final weights' output is not finite, and {skipped} of {steps} steps were skipped; \
        start again with a lower --lr, or in f32"
    )]
    DivergedAtEnd {
        /// The steps that were skipped.
        skipped: u64,
        /// All the steps.
        steps: u64,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Names the file that a failure concerns.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}

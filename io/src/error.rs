//! The one error type: a file, and what is wrong with it.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

/// A file that cannot be read or written. It displays as one line that names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: String,
}

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

/// The result of code that does not know which file it is reading. [`InFile`] adds that.
pub(crate) type Parsed<T> = std::result::Result<T, String>;

impl Error {
    pub(crate) fn new(path: &Path, cause: impl Display) -> Self {
        // Causes quote the file's own text and other libraries' messages, and either may hold line breaks.
        Self { path: path.to_owned(), cause: cause.to_string().trim_end().replace(char::is_control, " ") }
    }

    /// The file or folder at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Names the file that a failure concerns.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(path, cause))
    }
}

/// Turns another library's failure into a cause.
pub(crate) trait Described<T> {
    fn described(self) -> Parsed<T>;
}

impl<T, E: Display> Described<T> for std::result::Result<T, E> {
    fn described(self) -> Parsed<T> {
        self.map_err(|cause| cause.to_string())
    }
}

/// Warnings about a file, each with its name.
pub(crate) fn about<'a>(
    path: &'a Path,
    notes: impl IntoIterator<Item: Display> + 'a,
) -> impl Iterator<Item = String> + 'a {
    notes.into_iter().map(move |note| Error::new(path, note).to_string())
}

/// Text from a file, in quotes and cut to a length that suits a message.
pub(crate) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 60;
    let ellipsis = if text.len() > LONGEST { "..." } else { "" };
    format!("\"{}{ellipsis}\"", String::from_utf8_lossy(&text[..text.len().min(LONGEST)]))
}

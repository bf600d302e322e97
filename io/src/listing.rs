//! The files of a folder, in the order that people number them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Those that are `wanted`, with `9.png` before `10.png`.
pub(crate) fn files_in(folder: &Path, wanted: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // macOS leaves a hidden "._" twin beside each file that it copies.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|path| !is_hidden(path) && wanted(path));
    alphanumeric_sort::sort_path_slice(&mut files);
    Ok(files)
}

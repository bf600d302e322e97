//! The files of a folder, in the order that people number them.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use crate::text::Decimal;

/// Those that are `wanted`, with `9.png` before `10.png`, and `0.06.png` before `0.1.png`.
pub(crate) fn files_in(folder: &Path, wanted: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // macOS leaves a hidden "._" twin beside each file that it copies.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|path| !is_hidden(path) && wanted(path));
    alphanumeric_sort::sort_path_slice(&mut files);
    let number = |file: &PathBuf| number_of(file.file_stem()?);
    if files.iter().all(|file| number(file).is_some()) {
        files.sort_by_cached_key(number);
    }
    Ok(files)
}

/// The value of a name that is only a number.
pub(crate) fn number_of(name: &OsStr) -> Option<Decimal> {
    Decimal::parse(name.as_encoded_bytes(), false)
}

/// Whether a path ends in one of `extensions`, in any case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|its| extensions.iter().any(|extension| its.eq_ignore_ascii_case(extension)))
}

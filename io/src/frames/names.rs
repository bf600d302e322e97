//! Which frame each row of a table of times is for.

use std::{collections::HashMap, path::PathBuf};

use super::Timing;
use crate::{error::Parsed, listing::number_of};

/// The `files` that `names` mean, in their order, whatever their folders and extensions.
///
/// If the names are only numbers, or there are no files to name, the rows are for the frames in turn. It then sorts them
/// by those numbers, and gives `None`.
pub(super) fn resolve(names: &[PathBuf], files: &[PathBuf], timing: &mut Timing) -> Parsed<Option<Vec<PathBuf>>> {
    let by_stem = HashMap::<_, _>::from_iter(files.iter().map(|file| (file.file_stem(), file)));
    // A name with a decimal point and no extension is a stem already.
    let find = |name: &PathBuf| by_stem.get(&name.file_name()).or(by_stem.get(&name.file_stem())).copied().cloned();
    let Some(unknown) = names.iter().find(|name| find(name).is_none()) else {
        return Ok((!names.is_empty()).then(|| names.iter().filter_map(find).collect()));
    };
    let bare_number = |name: &PathBuf| number_of(name.file_name()?);
    if let Some(numbers) = names.iter().map(bare_number).collect::<Option<Vec<_>>>() {
        let mut rows = Vec::from_iter(numbers.into_iter().zip(timing.spans.iter().copied()));
        rows.sort();
        timing.spans = rows.into_iter().map(|(_, span)| span).collect();
    } else if !files.is_empty() {
        return Err(format!(
            "it names {}, which is not among the frames",
            unknown.file_name().unwrap_or_default().display()
        ));
    }
    Ok(None)
}

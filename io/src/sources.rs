//! Which files make up a recording, and the first pass over them.

use std::path::{Path, PathBuf};

use crate::{
    Error, ReadOptions, Result,
    error::{InFile, about},
    frames::{Frames, LISTS},
    listing::files_in,
    survey::Survey,
};

/// The second name of each is that of the HS-ERGB dataset.
const EVENT_STEMS: [&str; 2] = ["events", "events_aligned"];
const IMAGE_FOLDERS: [&str; 3] = ["images", "images_corrected", "frames"];
const LAYOUT: &str =
    "not found; a recording's folder holds images, frames.csv and events.csv, or --frames and --events name them";

/// Events and frames that have not been set beside each other yet.
pub(crate) struct Sources {
    pub(crate) path: PathBuf,
    pub(crate) events: Survey,
    pub(crate) frames: Option<Frames>,
    pub(crate) warnings: Vec<String>,
}

impl Sources {
    /// `path` holds whichever of the events and the frames the options do not name.
    pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let is_folder = path.metadata().in_file(path)?.is_dir();
        let events_path = match &options.events {
            Some(events) => events.clone(),
            None if is_folder => events_in(path)?,
            None => path.to_owned(),
        };
        let frames_path = match &options.frames {
            Some(frames) => Some(frames.clone()),
            None if events_path == path => None,
            None if is_folder => frames_in(path),
            None => Some(path.to_owned()),
        };
        let mut warnings = Vec::new();
        // Before the events, which may take long.
        let frames = frames_path.filter(|frames| *frames != events_path);
        let mut frames = frames.map(|frames| Frames::open(&frames, options, &mut warnings)).transpose()?;
        let mut events = Survey::of(&events_path, options)?;
        warnings.extend(about(&events_path, events.warnings.drain(..)));
        if frames.is_none() {
            frames = Frames::in_camera_file(&mut events, options, &mut warnings)?;
        }
        Ok(Self { path: path.to_owned(), events, frames, warnings })
    }

    /// The error for having no frames.
    pub(crate) fn no_frames(path: &Path) -> Error {
        match path.is_dir() {
            true => Error::new(&path.join(LISTS[0]), LAYOUT),
            false => Error::new(path, "it holds no frames; name the frame camera's images or video with --frames"),
        }
    }
}

/// Whether a folder holds a recording, and not a dataset.
pub fn holds_recording(folder: impl AsRef<Path>) -> bool {
    first_in(folder.as_ref(), &LISTS).is_some() || event_files(folder.as_ref()).is_ok_and(|files| !files.is_empty())
}

/// The first of `names` that exists in `folder`.
pub(crate) fn first_in(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

fn event_files(folder: &Path) -> Result<Vec<PathBuf>> {
    // Metavision leaves a .bias file beside a recording.
    let is_named = |path: &Path| {
        path.file_stem().is_some_and(|stem| EVENT_STEMS.iter().any(|wanted| stem.eq_ignore_ascii_case(wanted)))
            && path.extension().is_none_or(|extension| extension != "bias")
    };
    files_in(folder, is_named).in_file(folder)
}

fn events_in(folder: &Path) -> Result<PathBuf> {
    let usual = folder.join("events.csv");
    match &event_files(folder)?[..] {
        _ if usual.exists() => Ok(usual),
        [only] => Ok(only.clone()),
        [] if frames_in(folder).is_none() => Err(Sources::no_frames(folder)),
        [] => Err(Error::new(&usual, LAYOUT)),
        [a, b, ..] => Err(Error::new(a, format!("{} may hold the events too; choose with --events", b.display()))),
    }
}

fn frames_in(folder: &Path) -> Option<PathBuf> {
    let has_images = || files_in(folder, crate::frames::is_image).is_ok_and(|images| !images.is_empty());
    first_in(folder, &LISTS)
        .or_else(|| first_in(folder, &IMAGE_FOLDERS))
        .or_else(|| has_images().then(|| folder.to_owned()))
}

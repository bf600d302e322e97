//! The folder that `deblur` fills: its file names, and what may be replaced there.

use std::{
    collections::HashSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use evsharp_io::{Image, Recording};

use super::schedule::Output;

const TABLE: &str = "frames.csv";
pub const PREVIEWS: [&str; 2] = ["preview.png", "preview.gif"];

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// At the depth of the input: 8 or 16 bits
    #[default]
    Png,
    /// NumPy arrays: height x width x channels, f32, RGB, 0 to 1
    Npy,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Npy => "npy",
        }
    }
}

pub struct Folder {
    folder: PathBuf,
    pub format: Format,
    overwrite: bool,
    with_preview: bool,
}

impl Folder {
    /// Checks that results may go to `folder`, and changes nothing yet.
    pub fn check(folder: &Path, format: Format, overwrite: bool, with_preview: bool) -> Result<Self> {
        // An earlier run's pair would no longer match the images.
        let with_preview = with_preview || PREVIEWS.iter().chain([&TABLE]).all(|name| folder.join(name).exists());
        let results = Self { folder: folder.to_owned(), format, overwrite, with_preview };
        results.replaceable()?;
        Ok(results)
    }

    /// Creates the folder, and clears it of earlier results so that two runs are never mixed.
    pub fn begin(&self, input: &Recording) -> Result<()> {
        fs::create_dir_all(&self.folder).with_context(|| self.folder.display().to_string())?;
        // Checked again, since a path such as `new/..` leads somewhere only now.
        let earlier = self.replaceable()?;
        spare_input(input, &earlier)?;
        // The new table would be taken for the input's own.
        let homes = HashSet::<&Path>::from_iter(input.frame_files().filter_map(Path::parent).chain([input.path()]));
        let (name, here) = (self.folder.display(), fs::canonicalize(&self.folder).ok());
        if homes.into_iter().any(|home| fs::canonicalize(Path::new(".").join(home)).ok() == here) {
            bail!("{name}: this folder holds the input's frames; choose another");
        }
        earlier.iter().try_for_each(|path| fs::remove_file(path).with_context(|| path.display().to_string()))
    }

    /// What an earlier run left, if it may all be removed. The table comes first, since it marks a run as complete.
    fn replaceable(&self) -> Result<Vec<PathBuf>> {
        let (folder, mut earlier) = (self.folder.display(), Vec::new());
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(earlier),
            entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>),
        };
        for entry in entries.with_context(|| folder.to_string())? {
            match entry.file_name().to_string_lossy().to_lowercase().as_str() {
                name if name.split('.').next() == Some("events") => {
                    bail!("{folder}: this folder holds a recording, whose {TABLE} would be lost; choose another")
                }
                TABLE => earlier.insert(0, entry.path()),
                name if self.is_image_name(name) || self.with_preview && PREVIEWS.contains(&name) => {
                    earlier.push(entry.path())
                }
                _ => {}
            }
        }
        match earlier.first() {
            Some(path) if !self.overwrite => {
                bail!("{}: already exists; choose another folder, or pass --overwrite", path.display())
            }
            _ => Ok(earlier),
        }
    }

    fn image_name(&self, [frame, latent]: [usize; 2]) -> String {
        format!("{frame:06}_{latent:03}.{}", self.format.extension())
    }

    fn is_image_name(&self, name: &str) -> bool {
        let numbers = name.split_once('.').and_then(|(stem, _)| stem.split_once('_'));
        let numbers = numbers.and_then(|(frame, latent)| frame.parse().ok().zip(latent.parse().ok()));
        numbers.is_some_and(|(frame, latent)| name == self.image_name([frame, latent]))
    }

    pub fn write_image(&self, numbers: [usize; 2], image: &Image) -> evsharp_io::Result<()> {
        let path = self.folder.join(self.image_name(numbers));
        match self.format {
            Format::Png => image.write_png(path),
            Format::Npy => image.write_npy(path),
        }
    }

    /// Writes the table of times. It comes last, so a folder that has it is complete.
    pub fn finish(&self, outputs: &[Output], input: &Recording) -> Result<()> {
        let mut outputs = Vec::from_iter(outputs);
        outputs.sort_by_key(|output| output.numbers);
        let row = |&Output { numbers, target }| {
            (self.image_name(numbers), input.format_time(target.start), input.format_time(target.end))
        };
        Ok(evsharp_io::write_frame_table(self.folder.join(TABLE), &Vec::from_iter(outputs.into_iter().map(row)))?)
    }
}

/// Fails if any of the files that are to be replaced is one of the input's.
pub fn spare_input(input: &Recording, doomed: &[PathBuf]) -> Result<()> {
    let doomed: HashSet<_> = doomed.iter().flat_map(fs::canonicalize).collect();
    match input.files().filter(|_| !doomed.is_empty()).flat_map(fs::canonicalize).find(|path| doomed.contains(path)) {
        Some(path) => bail!("{}: this is a part of the input, and would be lost; choose another OUT", path.display()),
        None => Ok(()),
    }
}

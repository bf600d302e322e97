//! The folder that `deblur` fills: its file names, and what may be replaced there.

use std::{
    collections::HashSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use evsharp_io::{Image, Pixels, Recording};

const TABLE: &str = "frames.csv";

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

pub struct Results {
    folder: PathBuf,
    format: Format,
    /// What an earlier run left.
    earlier: Vec<PathBuf>,
}

impl Results {
    /// Checks that results may go to `folder`, and changes nothing yet.
    pub fn check(folder: &Path, format: Format, overwrite: bool) -> Result<Self> {
        let mut results = Self { folder: folder.to_owned(), format, earlier: Vec::new() };
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(results),
            entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>),
        };
        for entry in entries.with_context(|| folder.display().to_string())? {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            if name == "events.csv" {
                bail!(
                    "{}: this folder holds a recording, whose {TABLE} would be lost; choose another",
                    folder.display()
                );
            }
            if name == TABLE {
                // It is removed first, since it marks the folder as complete.
                results.earlier.insert(0, entry.path());
            } else if results.is_image_name(&name) {
                results.earlier.push(entry.path());
            }
        }
        match results.earlier.iter().min() {
            Some(path) if !overwrite => {
                bail!("{}: already exists; choose another folder, or pass --overwrite", path.display())
            }
            _ => Ok(results),
        }
    }

    /// Creates the folder, and clears it of earlier results so that two runs are never mixed.
    pub fn begin(&self, input: &Recording) -> Result<()> {
        let earlier: HashSet<_> = self.earlier.iter().flat_map(fs::canonicalize).collect();
        if let Some(path) = input.frame_files().flat_map(fs::canonicalize).find(|path| earlier.contains(path)) {
            bail!("{}: this is a frame of the input, and would be lost; choose another folder", path.display());
        }
        fs::create_dir_all(&self.folder).with_context(|| self.folder.display().to_string())?;
        self.earlier.iter().try_for_each(|path| fs::remove_file(path).with_context(|| path.display().to_string()))
    }

    pub fn image_name(&self, frame: usize, latent: usize) -> String {
        format!("{frame:06}_{latent:03}.{}", self.format.extension())
    }

    fn is_image_name(&self, name: &str) -> bool {
        let numbers = name.split_once('.').and_then(|(stem, _)| stem.split_once('_'));
        let numbers = numbers.and_then(|(frame, latent)| frame.parse().ok().zip(latent.parse().ok()));
        numbers.is_some_and(|(frame, latent)| name == self.image_name(frame, latent))
    }

    /// An image to render into, at the depth in which latent frames of `frame` are saved.
    pub fn blank_like(&self, frame: &Image) -> Image {
        match self.format {
            Format::Png => frame.clone(),
            Format::Npy => Image { pixels: Pixels::F32(vec![0.0; frame.samples().count()]), ..*frame },
        }
    }

    pub fn write_image(&self, name: &str, image: &Image) -> evsharp_io::Result<()> {
        match self.format {
            Format::Png => image.write_png(self.folder.join(name)),
            Format::Npy => image.write_npy(self.folder.join(name)),
        }
    }

    /// Writes the table of times. It comes last, so a folder that has it is complete.
    pub fn finish(&self, rows: &[(String, String, String)]) -> Result<()> {
        Ok(evsharp_io::write_frame_table(self.folder.join(TABLE), rows)?)
    }
}

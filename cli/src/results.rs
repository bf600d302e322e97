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
const PREVIEWS: [&str; 2] = ["preview.png", "preview.gif"];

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
    overwrite: bool,
    with_preview: bool,
}

impl Results {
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
        let doomed: HashSet<_> = earlier.iter().flat_map(fs::canonicalize).collect();
        if let Some(path) = input.frame_files().flat_map(fs::canonicalize).find(|path| doomed.contains(path)) {
            bail!("{}: this is a frame of the input, and would be lost; choose another folder", path.display());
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
                "events.csv" => {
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

    pub fn image_name(&self, frame: usize, latent: usize) -> String {
        format!("{frame:06}_{latent:03}.{}", self.format.extension())
    }

    /// The picture and the animation.
    pub fn preview_paths(&self) -> [PathBuf; 2] {
        PREVIEWS.map(|name| self.folder.join(name))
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

//! Where scenes come from. Files are loaded in batches, so a folder of any length fits in memory.

use std::{
    fmt, fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use evsharp_io::Image;
use evsharp_train::simulator::{Clip, Photograph, Settings, Simulator};
use rayon::prelude::*;

use crate::dataset::Split;

const EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "tif", "tiff", "bmp", "pgm", "ppm", "pnm"];
const PHOTOGRAPHS_PER_BATCH: usize = 16;
/// Neighbouring frames of a high-rate video correlate better than this, and different photographs worse.
const VIDEO_CORRELATION: f64 = 0.9;

#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct SourceOptions {
    /// A folder of photographs to use as textures, or of a high-rate video's frames [default: drawn scenes]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,

    /// What that folder holds [default: video if neighbouring files look alike]
    #[arg(long = "as", value_name = "KIND", value_enum, requires = "from")]
    kind: Option<Kind>,

    /// The frames of a video that pass during the first exposure
    #[arg(long, value_name = "N", default_value_t = 7, requires = "from")]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    frames_per_exposure: u32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Photos,
    Video,
}

pub enum Source {
    Drawn,
    Photographs(Vec<PathBuf>),
    Video {
        frames: Vec<PathBuf>,
        /// The frames in one clip.
        length: usize,
        /// How many crops it takes to cover a frame.
        crops: usize,
    },
}

/// What some of the samples are made from.
pub struct Batch<'a> {
    simulator: Simulator,
    video: Vec<Image>,
    files: &'a [PathBuf],
}

impl Source {
    pub fn open(options: &SourceOptions, settings: &Settings) -> Result<Self> {
        let Some(folder) = &options.from else { return Ok(Self::Drawn) };
        let (files, name) = (list_images(folder)?, folder.display());
        let count = files.len();
        ensure!(count >= 2, "{name}: training and testing need an image each, and this folder has {count}");
        if !options.kind.map_or_else(|| looks_like_video(&files), |kind| Ok(kind == Kind::Video))? {
            return Ok(Self::Photographs(files));
        }
        let [first, second] = settings.exposures;
        let exposures = (second.end - first.start) as f64 / first.duration() as f64;
        let length = (f64::from(options.frames_per_exposure) * exposures).round() as usize + 1;
        ensure!(
            count >= 2 * length,
            "{name}: training and testing need {length} video frames each, and there are {count} in all; \
             lower --frames-per-exposure, or pass --as photos"
        );
        let (whole, part) = (Image::read(&files[0])?.size, settings.frame);
        ensure!(
            whole.width >= part.width && whole.height >= part.height,
            "{name}: a video of {whole} is too small for frames of {part}; choose a smaller --size"
        );
        Ok(Self::Video { frames: files, length, crops: whole.area().div_ceil(part.area()) })
    }

    /// The number of training samples beyond which scenes would mostly repeat.
    pub fn most_scenes(&self) -> usize {
        match self {
            Self::Video { crops, .. } => 2 * crops * self.groups(Split::Train).len(),
            _ => usize::MAX,
        }
    }

    /// The sets of files that can be loaded together. The last tenth of the files is for testing alone.
    fn groups(&self, split: Split) -> Vec<&[PathBuf]> {
        let share = |count: usize, least: usize| {
            let boundary = count - least.max(count / 10);
            if split == Split::Train { 0..boundary } else { boundary..count }
        };
        match self {
            Self::Drawn => vec![&[]],
            Self::Photographs(files) => {
                let files = &files[share(files.len(), 1)];
                portions(files.len(), files.len().div_ceil(PHOTOGRAPHS_PER_BATCH)).map(|part| &files[part]).collect()
            }
            Self::Video { frames, length, .. } => {
                frames[share(frames.len(), *length)].windows(*length).step_by(length / 2).collect()
            }
        }
    }

    /// Spreads `count` samples evenly over the split's files, as the files and the numbers of their samples.
    pub fn batches(&self, split: Split, count: usize) -> impl Iterator<Item = (&[PathBuf], Range<usize>)> {
        let groups = self.groups(split);
        let numbers = portions(count, groups.len());
        groups.into_iter().zip(numbers).filter(|(_, numbers)| !numbers.is_empty())
    }

    pub fn load<'a>(&self, files: &'a [PathBuf], simulator: &Simulator) -> Result<Batch<'a>> {
        if let Self::Video { .. } = self {
            let video = files.par_iter().map(Image::read).collect::<Result<_, _>>()?;
            return Ok(Batch { simulator: simulator.clone(), video, files });
        }
        let photographs = read_photographs(files)?;
        Ok(Batch { simulator: simulator.clone().with_photographs(photographs), video: Vec::new(), files })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drawn => write!(f, "drawn scenes"),
            Self::Photographs(files) => write!(f, "{} photographs", files.len()),
            Self::Video { frames, .. } => write!(f, "a video of {} frames", frames.len()),
        }
    }
}

impl Batch<'_> {
    pub fn clip(&self, seed: u64) -> Result<Clip> {
        if self.video.is_empty() {
            return Ok(self.simulator.clip(seed));
        }
        let files = || format!("{} to {}", self.files[0].display(), self.files[self.files.len() - 1].display());
        self.simulator.clip_of_video(&self.video, seed).with_context(files)
    }
}

/// All the images of a folder, at once.
pub fn photographs_in(folder: &Path) -> Result<Vec<Photograph>> {
    let files = list_images(folder)?;
    ensure!(!files.is_empty(), "{}: there are no images here", folder.display());
    read_photographs(&files)
}

fn read_photographs(files: &[PathBuf]) -> Result<Vec<Photograph>> {
    files
        .par_iter()
        .map(|path| Photograph::new(&Image::read(path)?).with_context(|| path.display().to_string()))
        .collect()
}

/// Cuts `0..total` into `count` nearly equal ranges.
fn portions(total: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |index| index * total / count..(index + 1) * total / count)
}

/// In the order of their names, where 9 comes before 10.
fn list_images(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files = Vec::new();
    for entry in entries.with_context(|| folder.display().to_string())? {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && name.rsplit_once('.').is_some_and(|(_, ending)| EXTENSIONS.contains(&ending)) {
            files.push(entry.path());
        }
    }
    alphanumeric_sort::sort_path_slice(&mut files);
    Ok(files)
}

/// Judged by most of a few pairs, since a video may have a cut and photographs a near twin.
fn looks_like_video(files: &[PathBuf]) -> Result<bool> {
    let (pairs, mut alike) = (5.min(files.len() - 1), 0);
    for part in portions(files.len() - 1, pairs) {
        let [first, second] = [Image::read(&files[part.start])?, Image::read(&files[part.start + 1])?];
        if (first.size, first.colour) != (second.size, second.colour) {
            return Ok(false);
        }
        alike += usize::from(correlation(&first.to_floats(), &second.to_floats()) > VIDEO_CORRELATION);
    }
    Ok(2 * alike > pairs)
}

fn correlation(a: &[f32], b: &[f32]) -> f64 {
    let mean = |values: &[f32]| values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64;
    let covariance = |a: &[f32], b: &[f32]| {
        let (mean_a, mean_b) = (mean(a), mean(b));
        a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - mean_a) * (f64::from(b) - mean_b)).sum::<f64>()
    };
    covariance(a, b) / (covariance(a, a) * covariance(b, b)).sqrt()
}

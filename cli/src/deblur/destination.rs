//! Where the images go: into a folder, or into a movie.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, mpsc::Receiver},
    thread,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use evsharp_io::{Image, Movie, Pixels, Recording, has_extension};

use super::{
    folder::{self, Folder, Format},
    schedule::{Output, rate},
};

#[derive(Args, Default)]
pub struct OutputOptions {
    /// The folder for <frame>_<latent>.png and frames.csv, or a file that ends in .mp4
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    pub path: PathBuf,

    /// The kind of file to write into a folder [default: png]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The frames that an MP4 plays each second [default: 30]
    #[arg(long, value_name = "N", value_parser = rate)]
    play_fps: Option<f64>,

    /// Replace the results of an earlier run in OUT
    #[arg(long)]
    overwrite: bool,

    /// Also compare the methods on the busiest frame, in OUT/preview.png and OUT/preview.gif
    #[arg(long)]
    pub preview: bool,
}

pub enum Destination {
    Folder(Folder),
    Movie(Movie),
}

impl OutputOptions {
    fn is_movie(&self) -> bool {
        has_extension(&self.path, &["mp4"])
    }

    /// The picture and the animation.
    pub fn preview_paths(&self) -> [PathBuf; 2] {
        folder::PREVIEWS.map(|name| if self.is_movie() { self.path.with_extension(name) } else { self.path.join(name) })
    }

    /// Checks that the results may be written, and changes nothing yet.
    pub fn check(&self) -> Result<()> {
        let name = self.path.display();
        if !self.is_movie() {
            ensure!(self.play_fps.is_none(), "--play-fps is for an OUT that ends in .mp4");
            let is_other = has_extension(&self.path, &["avi", "gif", "m4v", "mkv", "mov", "webm"]);
            ensure!(!is_other || self.path.is_dir(), "{name}: the only kind of video that is written is .mp4");
            return self.folder().map(drop);
        }
        ensure!(self.format.is_none(), "--format is for a folder, and not for {name}");
        ensure!(!self.path.is_dir(), "{name}: this is a folder");
        let previews = self.preview_paths().into_iter().filter(|_| self.preview);
        for path in [self.path.clone()].into_iter().chain(previews).filter(|path| path.exists()) {
            ensure!(self.overwrite, "{}: already exists; choose another name, or pass --overwrite", path.display());
        }
        Ok(Movie::check_encoder(&self.path)?)
    }

    fn folder(&self) -> Result<Folder> {
        Folder::check(&self.path, self.format.unwrap_or_default(), self.overwrite, self.preview)
    }

    pub fn begin(&self, input: &Recording) -> Result<Destination> {
        if !self.is_movie() {
            let folder = self.folder()?;
            return folder.begin(input).map(|()| Destination::Folder(folder));
        }
        let folder = self.path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        self.check()?;
        folder::spare_input(input, std::slice::from_ref(&self.path))?;
        Ok(Destination::Movie(Movie::create(&self.path, input.size, input.colour, self.play_fps.unwrap_or(30.0))?))
    }
}

impl Destination {
    /// What makes an image to render into, at the depth in which latent frames of a frame are saved. It may be offered
    /// one that it made before.
    pub fn blank_like(&self) -> fn(&Image, Option<Image>) -> Image {
        fn filled(frame: &Image, pixels: impl Fn(usize) -> Pixels) -> Image {
            Image { pixels: pixels(frame.samples().count()), ..*frame }
        }
        match self {
            Self::Movie(_) => |frame, used| used.unwrap_or_else(|| filled(frame, |count| Pixels::U8(vec![0; count]))),
            Self::Folder(folder) if folder.format == Format::Png => |frame, used| {
                let is_alike =
                    |used: &Image| std::mem::discriminant(&used.pixels) == std::mem::discriminant(&frame.pixels);
                used.filter(is_alike).unwrap_or_else(|| frame.clone())
            },
            Self::Folder(_) => {
                |frame, used| used.unwrap_or_else(|| filled(frame, |count| Pixels::F32(vec![0.0; count])))
            }
        }
    }

    /// Takes images, with their places among `outputs`, until there are no more. `is_written` is given each afterwards.
    pub fn write(
        &mut self,
        outputs: &[Output],
        images: Receiver<(usize, Image)>,
        is_written: &(dyn Fn(Image) + Sync),
    ) -> Result<()> {
        let folder = match self {
            Self::Folder(folder) => &*folder,
            Self::Movie(movie) => {
                return Ok(images
                    .into_iter()
                    .try_for_each(|(_, image)| movie.push(&image).map(|()| is_written(image)))?);
            }
        };
        // These threads mostly wait, so they are not the pool's, which reads.
        let (images, failure) = (Mutex::new(images), OnceLock::new());
        let next = || images.lock().ok().filter(|_| failure.get().is_none())?.recv().ok();
        let write = || {
            while let Some((index, image)) = next() {
                match folder.write_image(outputs[index].numbers, &image) {
                    Ok(()) => is_written(image),
                    Err(error) => drop(failure.set(error)),
                }
            }
        };
        thread::scope(|scope| {
            (0..rayon::current_num_threads().min(outputs.len())).for_each(|_| drop(scope.spawn(write)))
        });
        Ok(failure.into_inner().map_or(Ok(()), Err)?)
    }

    /// Marks the results as complete.
    pub fn finish(self, outputs: &[Output], input: &Recording) -> Result<()> {
        match self {
            Self::Folder(folder) => folder.finish(outputs, input),
            Self::Movie(movie) => Ok(movie.finish()?),
        }
    }
}

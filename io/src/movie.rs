//! Writing an MP4 file.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
};

use evsharp_core::{Colour, Size};
use tempfile::TempPath;

use crate::{
    Error, Image, Pixels, Result,
    error::InFile,
    ffmpeg::{self, Process},
    frames::same_format,
};

/// Generous, since the point is sharpness. Unlike a quality setting, a rate suits whichever encoder ffmpeg has.
const BITS_PER_PIXEL: f64 = 1.0;

/// An MP4 file that ffmpeg is encoding. It appears whole or not at all.
pub struct Movie {
    // First, so that it has ended before its file is removed.
    encoder: Process,
    partial: TempPath,
    path: PathBuf,
    format: (Size, Colour),
}

impl Movie {
    /// Fails, in the name of `path`, unless ffmpeg can be run.
    pub fn check_encoder(path: impl AsRef<Path>) -> Result<()> {
        Process::start(ffmpeg::command("ffmpeg").arg("-version")).map(drop).in_file(path.as_ref())
    }

    /// Starts one that plays `rate` frames a second. An odd side gets one more line, as players need.
    pub fn create(path: impl AsRef<Path>, size: Size, colour: Colour, rate: f64) -> Result<Self> {
        let path = path.as_ref();
        // It stays if the program is killed, so it has a name that people see.
        let folder = path.parent().unwrap_or(path);
        let partial = tempfile::Builder::new()
            .prefix("unfinished-")
            .suffix(".mp4")
            .make_in(folder, |name| File::create_new(name))
            .in_file(path)?
            .into_temp_path();
        let (right, bottom) = (size.width % 2, size.height % 2);
        let filters = format!(
            "format=rgb24,pad=iw+{right}:ih+{bottom},fillborders=right={right}:bottom={bottom}:mode=smear,\
             scale=out_color_matrix=bt709:flags=accurate_rnd,format=yuv420p"
        );
        let bit_rate = (BITS_PER_PIXEL * size.area() as f64 * rate).clamp(1e5, 5e8) as u64;
        let mut command = ffmpeg::command("ffmpeg");
        command
            .args(["-f", "rawvideo", "-pix_fmt", if colour == Colour::Grey { "gray" } else { "rgb24" }])
            .args(["-video_size", &size.to_string(), "-framerate", &rate.to_string(), "-i", "pipe:0"])
            .args(["-vf", &filters, "-b:v", &bit_rate.to_string()])
            .args(["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"])
            .args(["-movflags", "+faststart", "-f", "mp4", "-y"])
            .arg(ffmpeg::url(&partial))
            .stdin(Stdio::piped());
        Ok(Self {
            encoder: Process::start(&mut command).in_file(path)?,
            partial,
            path: path.to_owned(),
            format: (size, colour),
        })
    }

    /// Adds a frame, which must have 8 bits and the movie's size and colour.
    pub fn push(&mut self, frame: &Image) -> Result<()> {
        same_format((frame.size, frame.colour), self.format).in_file(&self.path)?;
        let Pixels::U8(frame) = &frame.pixels else {
            return Err(Error::new(&self.path, "its frames must have 8 bits"));
        };
        if self.encoder.child.stdin.as_mut().is_some_and(|input| input.write_all(frame).is_ok()) {
            return Ok(());
        }
        Err(Error::new(&self.path, self.encoder.finish().err().unwrap_or("ffmpeg ended early".into())))
    }

    /// Waits for the encoder, and gives the file its name.
    pub fn finish(mut self) -> Result<()> {
        self.encoder.finish().in_file(&self.path)?;
        self.partial.persist(&self.path).map_err(|failure| Error::new(&self.path, failure.error))
    }
}

//! Animated GIFs.

use std::path::Path;

use evsharp_core::Colour;
use gif::{Encoder, Frame, Repeat};
use rayon::prelude::*;

use crate::{Error, Image, Pixels, Result, error::InFile, write_atomically};

/// The palette is fitted to one pixel in this many.
const SAMPLING: i32 = 15;

/// Writes 8-bit RGB `frames` of one size as a GIF that plays forth and back without end, at 20 frames a second.
pub fn write_animation(path: impl AsRef<Path>, frames: &[Image]) -> Result<()> {
    let path = path.as_ref();
    let size = frames.first().ok_or("an animation needs a frame").in_file(path)?.size;
    let (width, height) = (u16::try_from(size.width).in_file(path)?, u16::try_from(size.height).in_file(path)?);
    let encode = |image: &Image| match &image.pixels {
        Pixels::U8(values) if (image.size, image.colour, values.len()) == (size, Colour::Rgb, 3 * size.area()) => {
            let mut frame = Frame { delay: 5, ..Frame::from_rgb_speed(width, height, values, SAMPLING) };
            frame.make_lzw_pre_encoded();
            Ok(frame)
        }
        _ => Err(Error::new(path, "an animation's frames must be 8-bit RGB, and of one size")),
    };
    let frames = frames.par_iter().map(encode).collect::<Result<Vec<_>>>()?;
    let mut encoder = Encoder::new(Vec::new(), width, height, &[]).in_file(path)?;
    encoder.set_repeat(Repeat::Infinite).in_file(path)?;
    frames
        .iter()
        .chain(frames.iter().rev())
        .try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame))
        .in_file(path)?;
    write_atomically(path, &encoder.into_inner().in_file(path)?)
}

//! Frames in memory, and their files.

use std::{fs::File, io::BufReader, ops::Range, path::Path};

use evsharp_core::{Colour, Samples, SamplesMut, Size};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader,
    codecs::png::{CompressionType, FilterType, PngEncoder},
};
use npyz::WriterBuilder;

use crate::{Crop, Error, Result, error::InFile, write_atomically};

/// Values at the depth that the file had: H x W x C, in RGB order.
#[derive(Clone, Debug, PartialEq)]
pub enum Pixels {
    /// 255 is white.
    U8(Vec<u8>),
    /// 65535 is white.
    U16(Vec<u16>),
    /// 1 is white.
    F32(Vec<f32>),
}

/// One frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The width and height.
    pub size: Size,
    /// The channels.
    pub colour: Colour,
    /// `size.area() * colour.channels()` values.
    pub pixels: Pixels,
}

impl Image {
    /// The values, to read.
    pub fn samples(&self) -> Samples<'_> {
        match &self.pixels {
            Pixels::U8(values) => values.into(),
            Pixels::U16(values) => values.into(),
            Pixels::F32(values) => values.into(),
        }
    }

    /// The values, to write.
    pub fn samples_mut(&mut self) -> SamplesMut<'_> {
        match &mut self.pixels {
            Pixels::U8(values) => values.into(),
            Pixels::U16(values) => values.into(),
            Pixels::F32(values) => values.into(),
        }
    }

    /// Reads a PNG, JPEG, TIFF, BMP or PNM file, whatever its name. Alpha is dropped and palettes are expanded.
    pub fn read(path: impl AsRef<Path>) -> Result<Image> {
        let path = path.as_ref();
        let decoded = open(path)?.decode().in_file(path)?;
        let size = Size::new(decoded.width() as usize, decoded.height() as usize);
        let kind = decoded.color();
        let colour = colour_of(kind);
        let pixels = match (kind.bytes_per_pixel() / kind.channel_count(), colour) {
            (1, Colour::Grey) => Pixels::U8(decoded.into_luma8().into_raw()),
            (1, Colour::Rgb) => Pixels::U8(decoded.into_rgb8().into_raw()),
            (2, Colour::Grey) => Pixels::U16(decoded.into_luma16().into_raw()),
            (2, Colour::Rgb) => Pixels::U16(decoded.into_rgb16().into_raw()),
            _ => Pixels::F32(unit_floats(decoded, path)?),
        };
        Ok(Image { size, colour, pixels })
    }

    /// The size and colour that [`Image::read`] would give, from the file's header alone.
    pub(crate) fn read_format(path: &Path) -> Result<(Size, Colour)> {
        let decoder = open(path)?.into_decoder().in_file(path)?;
        let (width, height) = decoder.dimensions();
        let size = Size::new(width as usize, height as usize);
        if size.area() == 0 || image::Limits::default().reserve(decoder.total_bytes()).is_err() {
            return Err(Error::new(path, format!("a frame of {size} pixels is empty or too large")));
        }
        Ok((size, colour_of(decoder.color_type())))
    }

    /// Writes a PNG of the image's own depth. Floats are rounded to 16 bits.
    pub fn write_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.check_length(path)?;
        let (narrow, wide) = match self.colour {
            Colour::Grey => (ExtendedColorType::L8, ExtendedColorType::L16),
            Colour::Rgb => (ExtendedColorType::Rgb8, ExtendedColorType::Rgb16),
        };
        let mut rounded = Vec::new();
        let (bytes, kind) = match &self.pixels {
            Pixels::U8(values) => (values.as_slice(), narrow),
            Pixels::U16(values) => (bytemuck::cast_slice(values), wide),
            Pixels::F32(values) => {
                rounded.resize(values.len(), 0);
                SamplesMut::U16(&mut rounded).copy_from(values);
                (bytemuck::cast_slice(&rounded), wide)
            }
        };
        let width = u32::try_from(self.size.width).in_file(path)?;
        let height = u32::try_from(self.size.height).in_file(path)?;
        let mut file = Vec::new();
        PngEncoder::new_with_quality(&mut file, CompressionType::Fast, FilterType::Paeth)
            .write_image(bytes, width, height, kind)
            .in_file(path)?;
        write_atomically(path, &file)
    }

    /// Writes a NumPy array of H x W x C floats in [0, 1].
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.check_length(path)?;
        let shape = [self.size.height, self.size.width, self.colour.channels()].map(|side| side as u64);
        let mut file = Vec::new();
        let options = npyz::WriteOptions::<f32>::new().default_dtype().shape(&shape);
        let mut writer = options.writer(&mut file).begin_nd().in_file(path)?;
        writer.extend(self.to_floats().iter().map(|value| value.clamp(0.0, 1.0))).in_file(path)?;
        writer.finish().in_file(path)?;
        write_atomically(path, &file)
    }

    /// The values, with white at 1.
    pub fn to_floats(&self) -> Vec<f32> {
        let mut floats = vec![0.0; self.samples().count()];
        self.samples().copy_to(&mut floats);
        floats
    }

    /// `crop` must lie within it.
    pub(crate) fn cropped(&self, Crop { left, top, size }: Crop) -> Image {
        fn cut<T: Copy>(values: &[T], rows: impl Iterator<Item = Range<usize>>) -> Vec<T> {
            rows.map(|row| &values[row]).collect::<Vec<_>>().concat()
        }
        let at = |x: usize, y: usize| (y * self.size.width + x) * self.colour.channels();
        let rows = (top..top + size.height).map(|y| at(left, y)..at(left + size.width, y));
        let pixels = match &self.pixels {
            Pixels::U8(values) => Pixels::U8(cut(values, rows)),
            Pixels::U16(values) => Pixels::U16(cut(values, rows)),
            Pixels::F32(values) => Pixels::F32(cut(values, rows)),
        };
        Image { size, colour: self.colour, pixels }
    }

    /// The fields are public, so they can disagree.
    fn check_length(&self, path: &Path) -> Result<()> {
        let (count, channels) = (self.samples().count(), self.colour.channels());
        if count == self.size.area() * channels {
            return Ok(());
        }
        Err(Error::new(path, format!("{count} values do not make a {} image of {channels} channels", self.size)))
    }
}

fn open(path: &Path) -> Result<ImageReader<BufReader<File>>> {
    ImageReader::open(path).and_then(ImageReader::with_guessed_format).in_file(path)
}

fn colour_of(kind: image::ColorType) -> Colour {
    if kind.has_color() { Colour::Rgb } else { Colour::Grey }
}

/// A float file does not say what white is. Values up to 255 would pass through as a white frame.
fn unit_floats(decoded: DynamicImage, path: &Path) -> Result<Vec<f32>> {
    let values = decoded.into_rgb32f().into_raw();
    match values.iter().find(|value| !(0.0..=1.0).contains(*value)) {
        Some(value) => Err(Error::new(path, format!("float pixels must lie in 0 to 1, but one is {value}"))),
        None => Ok(values),
    }
}

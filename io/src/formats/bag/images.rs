//! A `sensor_msgs/Image` or `sensor_msgs/CompressedImage`.

use std::io::Cursor;

use evsharp_core::Size;
use image::{ImageDecoder, ImageReader};

use super::{topics::Content, wire::Wire};
use crate::{
    Image,
    error::{Parsed, quoted},
    formats::packets::raster::{Layout, Order, Raster, frame_size},
    limits,
    stream::{Bookmark, FrameEntry, FrameTime},
};

pub(super) fn entry(content: Content, message: &[u8], place: Bookmark) -> Parsed<FrameEntry> {
    let mut wire = Wire(message);
    let time = FrameTime::Stamp(wire.header()?);
    if content == Content::Image {
        return Ok(raster(wire)?.entry(time, place));
    }
    let file = Compressed::open(wire)?;
    match file.layout.depth {
        1 => Ok(FrameEntry { time, size: file.size, colour: file.layout.colour(), brightest: None, place }),
        _ => Ok(file.unpack(&mut Vec::new())?.entry(time, place)),
    }
}

pub(super) fn decode(content: Content, message: &[u8]) -> Parsed<Image> {
    let mut wire = Wire(message);
    wire.header()?;
    if content == Content::Image {
        return Ok(raster(wire)?.decode());
    }
    Ok(Compressed::open(wire)?.unpack(&mut Vec::new())?.decode())
}

fn raster(mut wire: Wire<'_>) -> Parsed<Raster<'_>> {
    let (height, width, encoding) = (wire.u32()?, wire.u32()?, wire.string()?);
    let (big_endian, step, bytes) = (wire.bytes()? != [0], wire.u32()? as usize, wire.string()?);
    let layout = layout(encoding, big_endian)
        .ok_or_else(|| format!("the encoding {} is not grey, RGB, BGR or Bayer of 8 or 16 bits", quoted(encoding)))?;
    // Scripts that write bags often leave the step at zero.
    Raster::new(bytes, frame_size(width, height)?, (step > 0).then_some(step), layout)
}

fn layout(encoding: &[u8], big_endian: bool) -> Option<Layout> {
    let encoding = str::from_utf8(encoding).ok()?;
    // OpenCV's types name no order, but BGR is its custom.
    let opencv = || encoding.strip_prefix("8U").map(|name| (name, 1)).or(encoding.strip_prefix("16U").zip(Some(2)));
    let named = || encoding.strip_suffix("8").map(|name| (name, 1)).or(encoding.strip_suffix("16").zip(Some(2)));
    let (name, depth) = opencv().or_else(named)?;
    let (order, channels) = match name {
        "mono" | "C1" => (Order::Grey, 1),
        "rgb" => (Order::Rgb, 3),
        "rgba" => (Order::Rgb, 4),
        "bgr" | "C3" => (Order::Bgr, 3),
        "bgra" | "C4" => (Order::Bgr, 4),
        "bayer_rggb" => (Order::Bayer([[0, 1], [1, 2]]), 1),
        "bayer_bggr" => (Order::Bayer([[2, 1], [1, 0]]), 1),
        "bayer_grbg" => (Order::Bayer([[1, 0], [2, 1]]), 1),
        "bayer_gbrg" => (Order::Bayer([[1, 2], [0, 1]]), 1),
        _ => return None,
    };
    Some(Layout { order, channels, depth, big_endian })
}

/// A PNG or JPEG file of which only the header has been read.
struct Compressed<'a> {
    decoder: Box<dyn ImageDecoder + 'a>,
    size: Size,
    layout: Layout,
}

impl<'a> Compressed<'a> {
    fn open(mut wire: Wire<'a>) -> Parsed<Self> {
        // Such as "rgb8; jpeg compressed bgr8": the camera's encoding, then the one that OpenCV was given as BGR.
        let (format, file) = (wire.string()?, wire.string()?);
        let reader = ImageReader::new(Cursor::new(file)).with_guessed_format().map_err(|cause| cause.to_string())?;
        let decoder = reader.into_decoder().map_err(|cause| format!("its format is {}: {cause}", quoted(format)))?;
        let ((width, height), kind) = (decoder.dimensions(), decoder.color_type());
        let (size, channels) = (frame_size(width, height)?, usize::from(kind.channel_count()));
        let depth = usize::from(kind.bytes_per_pixel()) / channels;
        if depth > 2 {
            return Err("its pixels are floats".into());
        }
        let original = format.split(|&byte| byte == b';').next().and_then(|encoding| layout(encoding, false));
        let order = match original.map(|layout| layout.order) {
            Some(mosaic @ Order::Bayer(_)) if channels == 1 => mosaic,
            _ if !kind.has_color() => Order::Grey,
            _ if String::from_utf8_lossy(format).contains("compressed rgb") => Order::Bgr,
            _ => Order::Rgb,
        };
        let layout = Layout { order, channels, depth, big_endian: cfg!(target_endian = "big") };
        Ok(Self { decoder: Box::new(decoder), size, layout })
    }

    fn unpack(self, bytes: &mut Vec<u8>) -> Parsed<Raster<'_>> {
        *bytes = vec![0; limits::packet(self.decoder.total_bytes())?];
        self.decoder.read_image(bytes).map_err(|cause| cause.to_string())?;
        Raster::new(bytes, self.size, None, self.layout)
    }
}

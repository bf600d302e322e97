//! Pictures side by side, with labels.

use evsharp::{Colour, SamplesMut, Size};
use evsharp_io::{Image, Pixels};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};

/// White pixels between the tiles.
const GUTTER: usize = 2;
const FONT: RasterHeight = RasterHeight::Size20;
const LABEL_MARGIN: usize = 3;

/// One picture of a sheet.
#[derive(Clone)]
pub struct Tile {
    /// ASCII text above it, which is cut at its edge.
    pub label: String,
    /// Grey or RGB values in [0, 1], row by row.
    pub values: Vec<f32>,
}

/// An 8-bit RGB picture of `tiles`, which are of `size`, in rows of `columns`.
pub fn draw(tiles: &[Tile], size: Size, columns: usize) -> Image {
    let heading = if tiles.iter().any(|tile| !tile.label.is_empty()) { FONT.val() + 2 * LABEL_MARGIN } else { 0 };
    let pitch = Size::new(size.width + GUTTER, heading + size.height + GUTTER);
    let whole = Size::new(columns * pitch.width - GUTTER, tiles.len().div_ceil(columns) * pitch.height - GUTTER);
    let mut sheet = vec![[u8::MAX; 3]; whole.area()];
    for (index, Tile { label, values }) in tiles.iter().enumerate() {
        let (left, top) = (index % columns * pitch.width, index / columns * pitch.height);
        let mut rows =
            Vec::from_iter(sheet.chunks_mut(whole.width).skip(top).map(|row| &mut row[left..][..size.width]));
        write(label, &mut rows[heading.min(LABEL_MARGIN)..heading]);

        let (mut bytes, channels) = (vec![0; values.len()], values.len() / size.area());
        SamplesMut::U8(&mut bytes).copy_from(values);
        for (pixel, value) in rows[heading..].iter_mut().flat_map(|row| row.iter_mut()).zip(bytes.chunks(channels)) {
            *pixel = [0, 1, 2].map(|channel| value[channel % channels]);
        }
    }
    Image { size: whole, colour: Colour::Rgb, pixels: Pixels::U8(sheet.into_flattened()) }
}

fn write(label: &str, rows: &mut [&mut [[u8; 3]]]) {
    for (index, letter) in label.chars().filter_map(|letter| get_raster(letter, FontWeight::Regular, FONT)).enumerate()
    {
        for (row, inks) in rows.iter_mut().zip(letter.raster()) {
            let pixels = row.iter_mut().skip(LABEL_MARGIN + index * letter.width());
            pixels.zip(*inks).for_each(|(pixel, ink)| *pixel = [u8::MAX - ink; 3]);
        }
    }
}

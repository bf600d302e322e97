//! Image files, and the folders that we write.

use std::fs;

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_io::{Image, Pixels, ReadOptions, Recording, write_atomically, write_frame_table, write_recording};
use image::{GrayAlphaImage, LumaA, Rgb, RgbImage, Rgba, RgbaImage};
use tempfile::TempDir;

use crate::all_events;
use crate::{
    assert_refused,
    clip::{Clip, FRAMES},
    damaged,
};

const SIZE: Size = Size::new(2, 1);

fn image(colour: Colour, pixels: Pixels) -> Image {
    Image { size: SIZE, colour, pixels }
}

#[test]
fn png_keeps_depth_and_colour() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("frame.png");
    for image in [
        image(Colour::Grey, Pixels::U8(vec![0, 255])),
        image(Colour::Grey, Pixels::U16(vec![0x0102, 65535])),
        image(Colour::Rgb, Pixels::U16(vec![1, 2, 3, 400, 500, 600])),
    ] {
        image.write_png(&path).unwrap();
        assert_eq!(Image::read(&path).unwrap(), image);
    }
    image(Colour::Grey, Pixels::F32(vec![0.25, 2.0])).write_png(&path).unwrap();
    assert_eq!(Image::read(&path).unwrap().pixels, Pixels::U16(vec![16384, 65535]));
    assert_refused(image(Colour::Rgb, Pixels::U8(vec![0])).write_png(&path), &["frame.png", "1 values"]);

    for bytes in damaged(&fs::read(&path).unwrap()) {
        fs::write(&path, bytes).unwrap();
        assert!(Image::read(&path).map_or(true, |image| image.pixels == Pixels::U16(vec![16384, 65535])));
    }
}

#[test]
fn red_stays_red_in_every_format() {
    let folder = TempDir::new().unwrap();
    for extension in ["png", "jpg", "tif", "bmp", "ppm"] {
        let path = folder.path().join("red").with_extension(extension);
        RgbImage::from_pixel(2, 1, Rgb([255, 0, 0])).save(&path).unwrap();
        let values = Image::read(&path).unwrap().to_floats();
        assert!(values.len() == 6 && values[0] > 0.98 && values[1].max(values[2]) < 0.02, "{extension}");
    }
}

#[test]
fn alpha_is_dropped_and_palettes_are_expanded() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("frame.png");
    RgbaImage::from_pixel(2, 1, Rgba([9, 8, 7, 128])).save(&path).unwrap();
    assert_eq!(Image::read(&path).unwrap(), image(Colour::Rgb, Pixels::U8(vec![9, 8, 7, 9, 8, 7])));
    GrayAlphaImage::from_pixel(2, 1, LumaA([9, 128])).save(&path).unwrap();
    assert_eq!(Image::read(&path).unwrap(), image(Colour::Grey, Pixels::U8(vec![9, 9])));

    let mut encoder = png::Encoder::new(fs::File::create(&path).unwrap(), 2, 1);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(vec![1, 2, 3, 4, 5, 6]);
    encoder.write_header().unwrap().write_image_data(&[1, 0]).unwrap();
    assert_eq!(Image::read(&path).unwrap(), image(Colour::Rgb, Pixels::U8(vec![4, 5, 6, 1, 2, 3])));
}

#[test]
fn npy_is_height_by_width_by_channels_in_the_unit_range() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("frame.npy");
    image(Colour::Grey, Pixels::F32(vec![0.2, 1.5])).write_npy(&path).unwrap();
    let array = npyz::NpyFile::new(fs::File::open(&path).unwrap()).unwrap();
    assert_eq!(array.shape(), [1, 2, 1]);
    assert_eq!(array.into_vec::<f32>().unwrap(), [0.2, 1.0]);
}

#[test]
fn frames_of_different_kinds_are_refused_on_opening() {
    let clip = Clip::new();
    image(Colour::Rgb, Pixels::U8(vec![0; 6])).write_png(clip.0.path().join("b.png")).unwrap();
    assert_refused(clip.open(FRAMES, ""), &["b.png", "2x1 colour", "48x32 grey"]);
}

#[test]
fn a_written_recording_reads_back_exactly() {
    // Nothing here could be inferred: a very short exposure, and one event in a corner of a coarser grid.
    let frame = Image { size: Size::new(8, 4), colour: Colour::Grey, pixels: Pixels::U16((1000..1032).collect()) };
    let (exposure, sensor) = (Span::new(-3, 9), Size::new(4, 2));
    let events = [Event { t: 2, x: 1, y: 0, brighter: false }];
    let folder = TempDir::new().unwrap();
    write_recording(folder.path().join("new"), &[(frame.clone(), exposure)], sensor, &events).unwrap();
    let recording = Recording::open(folder.path().join("new"), &ReadOptions::default()).unwrap();
    assert_eq!(recording.frame(0).unwrap(), frame);
    assert_eq!(
        (&recording.exposures, recording.sensor, all_events(&recording)),
        (&vec![exposure], sensor, events.to_vec())
    );
    assert!(recording.warnings.is_empty());
}

#[test]
fn writing_replaces_a_file_whole_and_leaves_no_other() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("frames.csv");
    write_atomically(&path, b"old").unwrap();
    write_frame_table(&path, &[("a,b.png".into(), "1.5".into(), "2".into())]).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "file,start,end\n\"a,b.png\",1.5,2\n");
    assert_refused(write_atomically(folder.path().join("absent/file"), b""), &["absent"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

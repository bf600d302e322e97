//! `evsharp demo`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use evsharp::{Colour, Size, Span};
use evsharp_io::{Image, Pixels};
use evsharp_train::{
    metrics::{Planes, Scores},
    scene::Scene,
};

use crate::{deblur, device::DeviceOptions, report};

const SCENE: Scene = Scene { size: Size::new(346, 260) };
const EXPOSURES: [Span; 2] = [Span::new(0, 40_000), Span::new(40_000, 80_000)];
const THRESHOLD: f32 = 0.15;

/// Draw a small recording and deblur it; needs no files
#[derive(Args)]
pub struct Arguments {
    /// A new or empty folder for the recording and the results [default: evsharp-demo, numbered if that is taken]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    #[command(flatten)]
    device: DeviceOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    arguments.device.check()?;
    let numbered = (2..).map(|number| PathBuf::from(format!("evsharp-demo-{number}")));
    let mut defaults = [PathBuf::from("evsharp-demo")].into_iter().chain(numbered);
    let folder =
        arguments.output.clone().or_else(|| defaults.find(|folder| !folder.exists())).context("no name is free")?;
    let in_use = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!in_use, "{}: the folder is not empty; choose another", folder.display());

    let (recording, sharp) = (folder.join("recording"), folder.join("sharp"));
    let frames = EXPOSURES.map(|exposure| (photograph(exposure), exposure));
    let events = SCENE.events(Span::new(EXPOSURES[0].start, EXPOSURES[1].end), THRESHOLD);
    evsharp_io::write_recording(&recording, &frames, SCENE.size, &events)?;
    report::result(format_args!(
        "Drew {} blurry frames and {} events in {}",
        frames.len(),
        events.len(),
        recording.display()
    ))?;
    deblur::run(&deblur::Arguments::new(&recording, &sharp, 7, arguments.device))?;

    let (blurry, truth) = (&frames[0].0, photograph(Span::at(EXPOSURES[0].time_at(0.5))));
    let deblurred = Image::read(sharp.join("000000_003.png"))?;
    let planes = |image: &Image| Planes::truncated(image.size, image.colour, &image.to_floats());
    let psnr = |image| Scores::new(&planes(image), &planes(&truth)).map(|scores| scores.psnr);
    report::result(format_args!("PSNR: {:.1} dB blurry, {:.1} dB deblurred", psnr(blurry)?, psnr(&deblurred)?))?;

    let comparison = folder.join("comparison.png");
    side_by_side(&[blurry, &deblurred, &truth]).write_png(&comparison)?;
    report::result(format_args!("Blurry, deblurred and true, side by side: {}", comparison.display()))
}

fn photograph(exposure: Span) -> Image {
    eight_bit(SCENE.size, &SCENE.frame(exposure))
}

fn side_by_side(images: &[&Image]) -> Image {
    let (Size { width, height }, images) = (SCENE.size, Vec::from_iter(images.iter().map(|image| image.to_floats())));
    let rows = (0..height).flat_map(|y| images.iter().flat_map(move |image| &image[3 * width * y..][..3 * width]));
    eight_bit(Size::new(width * images.len(), height), &Vec::from_iter(rows.copied()))
}

fn eight_bit(size: Size, values: &[f32]) -> Image {
    let mut image = Image { size, colour: Colour::Rgb, pixels: Pixels::U8(vec![0; values.len()]) };
    image.samples_mut().copy_from(values);
    image
}

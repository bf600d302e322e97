//! `evsharp demo`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use evsharp::{Config, Method, Size, Weights};
use evsharp_io::{Image, Pixels, ReadOptions, Recording};
use evsharp_train::{data::measure_threshold, scene::Scene};

use crate::{comparison::Comparison, deblur, device::DeviceOptions, report};

const SCENE: Scene = Scene { size: Size::new(288, 256) };
const SEED: u64 = 0;

/// Simulate a small recording and deblur it; needs no files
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
    let clip = SCENE.clip(SEED)?;
    let frames = [0, 1].map(|index| {
        let mut image =
            Image { size: clip.size, colour: clip.colour, pixels: Pixels::U8(vec![0; clip.frames[index].len()]) };
        image.samples_mut().copy_from(&clip.frames[index]);
        (image, clip.exposures[index])
    });
    evsharp_io::write_recording(&recording, &frames, clip.sensor, &clip.events)?;
    report::result(format_args!(
        "Simulated 2 blurry frames and {} events in {}",
        clip.events.len(),
        recording.display()
    ))?;
    deblur::run(&deblur::Arguments::new(&recording, &sharp, 7, arguments.device))?;

    // Both methods get the estimate, as they would on a real recording.
    let threshold = measure_threshold(&Recording::open(&recording, &ReadOptions::default())?)??;
    let (threshold, config) = (threshold.context("the scene shows no threshold")?, Config::new(clip.size, clip.sensor));
    let [edi, san] = [Method::Edi { threshold }, Weights::bundled().into()].map(|method| {
        let mut deblurrer = arguments.device.deblurrer(method, config)?;
        deblurrer.set_threshold(threshold).map(|()| deblurrer)
    });
    let ((frame, exposure), truth) = (&frames[0], |time| clip.sharp(time));
    let comparison = Comparison {
        frame,
        exposure: *exposure,
        sensor: clip.sensor,
        events: exposure.select(&clip.events),
        truth: Some(&truth),
    };
    let (picture, animation) = (folder.join("comparison.png"), folder.join("animation.gif"));
    let psnr = comparison.write([edi?, san?], 0.5, &picture, &animation)?;
    report::result(format_args!(
        "PSNR: {:.1} dB blurry, {:.1} dB deblurred (EDI: {:.1} dB)",
        psnr[0], psnr[2], psnr[1]
    ))?;
    report::result(format_args!("See {} and {}", picture.display(), animation.display()))
}

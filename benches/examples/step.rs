//! Times the engine's part of a training step, on seeded examples, and prints a line of JSON.

use std::time::Instant;

use clap::Parser;
use evsharp::{Device, Result, San, Size, Span};
use evsharp_benches::Workload;
use evsharp_train::{
    engine::compile,
    learner::{Course, Crop, Distance, Example, Losses, Optimiser, Progress, Sizes},
};

#[derive(Parser)]
struct Arguments {
    /// Of the square crops, in frame pixels.
    side: usize,
    ratio: usize,
    #[arg(long, default_value_t = 4)]
    batch: usize,
    /// Adds TG, and SG at half the side.
    #[arg(long)]
    second_stage: bool,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// 0 takes one for each core.
    #[arg(long, default_value_t = 0)]
    threads: usize,
    /// Takes the first GPU.
    #[arg(long)]
    cuda: bool,
}

fn main() -> Result<()> {
    let Arguments { side, ratio, batch, second_stage, steps, threads, cuda } = Arguments::parse();
    let (workload, second) = (Workload::new(Size::new(side, side), ratio), if second_stage { 50.0 } else { 0.0 });
    let course = Course {
        network: San::RELEASED,
        crops: vec![Crop {
            batch,
            frame: workload.camera.frame,
            sensor: workload.camera.sensor,
            small_frames: vec![Size::new(side / 2, side / 2)],
        }],
        optimiser: Optimiser::Adam,
        weights: Losses { brightness: 50.0, structure: 1.0, temporal: second, spatial: second, ..Losses::default() },
        distance: Distance::L1,
        weight_decay: 0.0,
        clip: f32::INFINITY,
    };
    let blur = Vec::from_iter(workload.frame.iter().map(|&value| f32::from(value) / 255.0));
    let example = Example {
        large_blur: blur.iter().rev().copied().collect(),
        blur,
        exposure: Span::new(0, Workload::EXPOSURE.end / 2),
        large_exposure: Workload::EXPOSURE,
        events: workload.events.clone(),
        target: Span::at(Workload::EXPOSURE.end / 5),
        ..Example::default()
    };
    let (examples, start) = (
        vec![example; batch],
        Progress { parameters: workload.weights()?.parameters().clone(), ..Progress::default() },
    );
    let config = workload.config().threads(threads).device(if cuda { Device::Cuda(0) } else { Device::Cpu });
    let mut learner = compile(&course, &start, Some(&start.parameters), config, None)?;

    let time = |_| {
        let start = Instant::now();
        learner.step(&examples, 1e-4, Sizes::default()).map(|_| start.elapsed().as_secs_f64())
    };
    let mut seconds = (0..=steps).map(time).collect::<Result<Vec<_>>>()?.split_off(1);
    seconds.sort_by(f64::total_cmp);
    println!("{}", serde_json::json!({ "seconds": seconds[seconds.len() / 2] }));
    Ok(())
}

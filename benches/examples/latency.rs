//! Times one method as the scripts in `peers` time the peers, and prints lines of JSON.

use std::{error::Error, fs, path::PathBuf, time::Instant};

use clap::{Parser, ValueEnum, value_parser};
use evsharp::{Config, Deblurrer, Device, InstructionSet, Placement, Precision, Size};
use evsharp_benches::{Kernels, Workload};
use evsharp_core::passes;
use evsharp_models::Pipeline;
use serde_json::json;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

#[derive(Parser)]
struct Arguments {
    width: usize,
    height: usize,
    ratio: usize,
    #[arg(long, default_value = "san", value_parser = ["san", "edi"])]
    method: String,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "whole")]
    measure: Vec<Measure>,
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u16).range(1..))]
    latents: u16,
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// cpu, or cuda for the first GPU.
    #[arg(long, default_value = "cpu", value_parser = device)]
    device: Device,
    /// auto, f32, f16 or bf16.
    #[arg(long, default_value = "auto", value_parser = precision)]
    precision: Precision,
    /// 0 takes one for each core.
    #[arg(long, default_value_t = 0)]
    threads: usize,
    /// avx512, avx2, neon or portable. The default is the fastest that the processor has.
    #[arg(long, value_parser = instruction_set)]
    instruction_set: Option<InstructionSet>,
    /// Where `--measure whole` writes its latent frames, as raw 8-bit RGB.
    #[arg(long)]
    save: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    /// Each latent frame's share of all that a user waits for, from host memory to host memory.
    Whole,
    /// Its share of the expose and render stages alone, with the frame and the grouped events already on the device.
    Device,
    /// Each node, run back to back. The caches are warm, a GPU's L2 too, and each run includes the launch of a graph.
    Kernels,
}

fn device(name: &str) -> Result<Device, &'static str> {
    match name {
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(Device::Cuda(0)),
        _ => Err("there is no such device"),
    }
}

fn precision(name: &str) -> Result<Precision, &'static str> {
    named(name, [Precision::Auto, Precision::F32, Precision::F16, Precision::Bf16]).ok_or("there is no such precision")
}

fn instruction_set(name: &str) -> Result<InstructionSet, &'static str> {
    named(name, InstructionSet::available()).ok_or("this processor lacks it")
}

fn named<T: std::fmt::Debug>(name: &str, values: impl IntoIterator<Item = T>) -> Option<T> {
    values.into_iter().find(|value| format!("{value:?}").eq_ignore_ascii_case(name))
}

struct Bench {
    arguments: Arguments,
    workload: Workload,
    config: Config,
}

impl Bench {
    fn whole(&self) -> Result<()> {
        let Self { arguments, workload, config } = self;
        let (_, method) =
            workload.methods()?.into_iter().find(|(name, _)| *name == arguments.method).expect("clap checked");
        let start = Instant::now();
        let mut deblurrer = Deblurrer::new(method, *config)?;
        let start_seconds = start.elapsed().as_secs_f64();

        let mut sharp = workload.frame.repeat(arguments.latents.into());
        let seconds = self.per_latent(|| Ok(workload.deblur(&mut deblurrer, &mut sharp)?))?;
        if let Some(path) = &arguments.save {
            fs::write(path, sharp)?;
        }
        let bytes = deblurrer.memory();
        let gpu = if let Placement::Gpu(name) = deblurrer.placement() { Some(name) } else { None };
        println!(
            "{}",
            json!({ "seconds": seconds, "start_seconds": start_seconds, "engine_bytes": bytes, "gpu": gpu })
        );
        Ok(())
    }

    fn device(&self) -> Result<()> {
        let (Pipeline { graph, frame, threshold, events, expose, render, .. }, parameters) = self.pipeline()?;
        let mut executor = self.config.compile(&passes::optimise(graph), &parameters)?;
        self.workload.load(&mut *executor, frame, threshold, events)?;
        let seconds = self.per_latent(|| {
            executor.run(expose)?;
            (0..self.arguments.latents).try_for_each(|_| executor.run(render))?;
            Ok(executor.finish()?)
        })?;
        println!("{}", json!({ "device_seconds": seconds }));
        Ok(())
    }

    fn kernels(&self) -> Result<()> {
        let ((pipeline, parameters), runs) = (self.pipeline()?, self.arguments.runs);
        let Kernels { mut executor, kernels } = Kernels::new(&self.workload, self.config, pipeline, &parameters)?;
        for kernel in kernels {
            let mut time = || kernel.time(&mut *executor, runs.into());
            let _warm_up = time()?;
            let seconds = time()?.as_secs_f64() / f64::from(runs);
            let (name, stage) = (kernel.name, if kernel.per_frame { "expose" } else { "render" });
            let (layer, operations) = (kernel.layer, kernel.operations);
            let line = json!({
                "name": name, "stage": stage, "layer": layer, "operations": operations, "seconds": seconds,
            });
            println!("{line}");
        }
        Ok(())
    }

    fn pipeline(&self) -> Result<(Pipeline, evsharp::Parameters)> {
        let mut pipelines = self.workload.pipelines()?.into_iter();
        let (_, pipeline, parameters) =
            pipelines.find(|(name, ..)| *name == self.arguments.method).expect("clap checked");
        Ok((pipeline, parameters))
    }

    /// The median seconds for each latent frame, after one run to warm up.
    fn per_latent(&self, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        run()?;
        let mut seconds = Vec::new();
        for _ in 0..self.arguments.runs {
            let start = Instant::now();
            run()?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[seconds.len() / 2] / f64::from(self.arguments.latents))
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let workload = Workload::new(Size::new(arguments.width, arguments.height), arguments.ratio);
    let mut config =
        workload.config().device(arguments.device).precision(arguments.precision).threads(arguments.threads);
    if let Some(set) = arguments.instruction_set {
        config = config.instruction_set(set);
    }
    let bench = Bench { arguments, workload, config };
    bench.arguments.measure.iter().try_for_each(|measure| match measure {
        Measure::Whole => bench.whole(),
        Measure::Device => bench.device(),
        Measure::Kernels => bench.kernels(),
    })
}

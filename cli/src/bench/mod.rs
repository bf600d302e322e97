//! `evsharp bench`: each op beside the machine's roofline, and then the totals.

mod ceilings;
mod cost;
mod findings;
mod inference;
mod stopwatch;
mod table;
mod training;
mod workload;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use evsharp::{Config, InstructionSet, Placement, Size, driver};
use evsharp_core::{Executor, Graph, Stage, cpu};
use evsharp_cuda::Nvidia;

use self::{
    ceilings::Ceilings,
    findings::{Findings, OpTime, Whole},
    inference::Inference,
    stopwatch::Stopwatch,
    training::Training,
    workload::Workload,
};
use crate::{
    device::{Device, Precision, warn_of_fallback},
    engine::{EngineOptions, MethodName},
    reading, report,
};

/// Time each op beside this machine's measured roofline, and then whole frames or training steps
#[derive(Args)]
#[command(mut_arg("threshold", |option| option.hide(true)))]
pub struct Arguments {
    /// The frame, or with --train the crop [default: 1280x640, or 256x256]
    #[arg(long, value_name = "WxH", value_parser = reading::size)]
    size: Option<Size>,

    /// How many times as wide and high as the event sensor the frame is
    #[arg(long, value_name = "R", default_value_t = 4.0)]
    ratio: f64,

    /// Latent frames for each blurry frame
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u16).range(1..))]
    latents: u16,

    /// Events for each sensor pixel
    #[arg(long, value_name = "N", default_value_t = 4.0)]
    events: f64,

    /// The method [default: san]
    #[arg(long, value_enum)]
    method: Option<MethodName>,

    /// Use the released network with random weights, whose deformable convs gather from far around
    #[arg(long, conflicts_with_all = ["weights", "method", "threshold"])]
    seeded: bool,

    /// Time a first-stage training step
    #[arg(long, conflicts_with_all = ["latents", "method", "threshold", "save"])]
    train: bool,

    /// Examples in a training step
    #[arg(long, value_name = "N", default_value_t = 4, requires = "train", value_parser = value_parser!(u16).range(1..))]
    batch: u16,

    /// What to time
    #[arg(long, value_enum, value_delimiter = ',', default_value = "ops,whole,device")]
    measure: Vec<Measure>,

    /// Runs for each median [default: at least 3 and a second's worth, but no more after 10 seconds]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    runs: Option<u32>,

    /// Write the latent frames, one after the other, as raw 8-bit RGB
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineOptions,

    /// Compute on the CPU with avx512, avx2, neon or portable [default: the fastest that it has]
    #[arg(long, value_name = "NAME", value_parser = instruction_set)]
    instruction_set: Option<InstructionSet>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// Each op, and the roofline
    Ops,
    /// Start-up, all that a caller waits for, and memory
    Whole,
    /// The same work with its inputs already on the device, and its results left there
    Device,
}

fn name_of(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn instruction_set(name: &str) -> Result<InstructionSet, String> {
    let known = || Vec::from_iter(InstructionSet::available().map(name_of)).join(", ");
    InstructionSet::available().find(|set| name_of(set) == name).ok_or_else(|| format!("this CPU has {}", known()))
}

/// Where to compute.
#[derive(Clone)]
struct Machine {
    config: Config,
    /// It overrides the configuration's device.
    gpu: Option<Arc<dyn driver::Device>>,
}

/// What is timed. A *unit* of it is a latent frame, or a training step.
trait Subject {
    /// Times it through the interface that a caller has.
    fn whole(&self, stopwatch: Stopwatch) -> Result<(Whole, Placement)>;

    /// Compiles its graph as `change` leaves it, and writes its inputs.
    fn load(&self, change: fn(Graph) -> Graph) -> Result<Loaded>;

    /// The events in each sample of a stream.
    fn events(&self) -> f64;
}

/// A compiled graph that is ready to run.
struct Loaded {
    graph: Graph,
    executor: Box<dyn Executor>,
    placement: Placement,
    /// The stages of one run, in order.
    turns: Vec<Turn>,
    /// In one run.
    units: usize,
    /// To be written before each run, untimed, since a conv on events would otherwise start from the last run's sums.
    events: Option<(evsharp_core::Stream, Vec<evsharp::Event>)>,
}

#[derive(Clone, Copy)]
struct Turn {
    name: &'static str,
    stage: Stage,
    /// To be set before the stage runs.
    target: Option<(evsharp_core::Stream, evsharp::Span)>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { engine, measure, train, .. } = arguments;
    ensure!(arguments.save.is_none() || measure.contains(&Measure::Whole), "--save needs --measure whole");
    ensure!(engine.threshold.is_none(), "the events are made up, so there is no --threshold to give");
    engine.device.check()?;
    engine.limit_threads()?;
    let frame = arguments.size.unwrap_or(if *train { Size::new(256, 256) } else { Size::new(1280, 640) });
    let workload = Workload::new(frame, arguments.ratio, arguments.events)?;
    let config = Config::new(frame, workload.camera.sensor).threads(engine.threads()).latents(arguments.latents.into());
    let (config, gpu) =
        engine.device.configure(arguments.instruction_set.map_or(config, |set| config.instruction_set(set)));
    let machine = Machine { config, gpu };

    let (loading, method) = stopwatch::once(|| match arguments.seeded {
        true => Ok(workload.weights()?.into()),
        false => engine.method(arguments.method),
    })?;
    let mut findings = Findings::new(arguments, &workload, &method);
    let subject: Box<dyn Subject> = match method {
        evsharp::Method::San(weights) if *train => {
            Box::new(Training::new(&workload, &weights, arguments.batch.into(), machine))
        }
        method => {
            let (latents, save) = (arguments.latents.into(), arguments.save.clone());
            Box::new(Inference { workload, method, latents, save, machine })
        }
    };

    // This comes first, so that the peak of memory is its own.
    let (stopwatch, mut placement) = (Stopwatch { runs: arguments.runs }, Placement::Cpu);
    if measure.contains(&Measure::Whole) {
        let whole;
        (whole, placement) = subject.whole(stopwatch)?;
        findings.whole = Some(Whole { weights_seconds: (!arguments.seeded).then_some(loading), ..whole });
    }
    if measure.contains(&Measure::Device) {
        let mut loaded = subject.load(|graph| graph)?;
        findings.device_seconds = Some(stopwatch.stages(&mut loaded)?);
        placement = loaded.placement;
    }
    let mut ops = None;
    if measure.contains(&Measure::Ops) {
        let mut loaded = subject.load(Graph::take_apart)?;
        let times = stopwatch.nodes(&mut loaded)?;
        (ops, placement) = (Some((loaded.graph, times)), loaded.placement);
    }

    warn_of_fallback(&placement);
    let nvidia = match (engine.device.device, &placement) {
        (Device::Cuda(ordinal), _) => Some(Nvidia::new(ordinal)?),
        (Device::Auto, Placement::Gpu(_)) => Some(Nvidia::new(0)?),
        _ => None,
    };
    let lacks_bf16 = nvidia.as_ref().is_some_and(|nvidia| driver::Device::gpu(nvidia).capability < 80);
    let precision = match (engine.device.precision, &placement) {
        _ if findings.method == "edi" => Precision::F32,
        (Precision::Auto, Placement::Gpu(_)) if *train && lacks_bf16 => Precision::F32,
        (Precision::Auto, Placement::Gpu(_)) if *train => Precision::Bf16,
        (Precision::Auto, Placement::Gpu(_)) => Precision::F16,
        (Precision::Auto, _) if config.cpu_precision()? == cpu::Precision::Bf16 => Precision::Bf16,
        (Precision::Auto, _) => Precision::F32,
        (precision, _) => precision,
    };
    let set = arguments.instruction_set.unwrap_or_else(InstructionSet::fastest);
    findings.place(&placement, precision, set);
    if let Some((graph, times)) = ops {
        let ceilings = match placement {
            // The interpreter has no roofline of any interest.
            Placement::Gpu(_) => nvidia.map(|nvidia| Ceilings::of_gpu(nvidia, precision)).transpose()?,
            _ => Some(Ceilings::of_cpu(set, precision)),
        };
        let is_narrow = precision != Precision::F32 && matches!(placement, Placement::Gpu(_));
        let costs = cost::Counter { graph: &graph, is_narrow, events: subject.events() };
        findings.ops = times.iter().map(|time| OpTime::new(&costs, time, ceilings)).collect();
        findings.ceilings = ceilings;
    }
    report::result(if arguments.json { serde_json::to_string(&findings)? } else { table::draw(&findings) })
}

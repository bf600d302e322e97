//! What was measured, under the keys of `--json`.

use evsharp::{InstructionSet, Method, Placement};
use serde::Serialize;

use super::{
    Arguments,
    ceilings::Ceilings,
    cost::{self, Counter},
    name_of,
    stopwatch::NodeTime,
    workload::Workload,
};
use crate::device::Precision;

#[derive(Default, Serialize)]
pub struct Findings {
    pub method: &'static str,
    pub frame: String,
    pub sensor: String,
    pub events: usize,
    pub latents: Option<u16>,
    pub batch: Option<u16>,
    pub precision: String,
    pub gpu: Option<String>,
    pub instruction_set: Option<String>,
    pub threads: Option<usize>,
    #[serde(flatten)]
    pub whole: Option<Whole>,
    pub device_seconds: Option<f64>,
    pub ceilings: Option<Ceilings>,
    pub ops: Vec<OpTime>,
}

#[derive(Serialize)]
pub struct Whole {
    pub weights_seconds: Option<f64>,
    pub start_seconds: f64,
    pub first_seconds: f64,
    pub seconds: f64,
    pub engine_bytes: Option<usize>,
    pub peak_bytes: Option<usize>,
}

#[derive(Serialize)]
pub struct OpTime {
    pub stage: &'static str,
    pub op: String,
    pub layer: Option<String>,
    pub shape: [usize; 4],
    pub seconds: f64,
    pub frequency: f64,
    pub operations: u64,
    pub bytes: u64,
    pub roofline: Option<f64>,
    pub bound: Option<&'static str>,
}

impl Findings {
    pub fn new(arguments: &Arguments, workload: &Workload, method: &Method) -> Self {
        Self {
            method: if matches!(method, Method::San(_)) { "san" } else { "edi" },
            frame: workload.camera.frame.to_string(),
            sensor: workload.camera.sensor.to_string(),
            events: workload.events.len(),
            latents: (!arguments.train).then_some(arguments.latents),
            batch: arguments.train.then_some(arguments.batch),
            ..Self::default()
        }
    }

    pub fn place(&mut self, placement: &Placement, precision: Precision, set: InstructionSet) {
        self.precision = name_of(precision);
        match placement {
            Placement::Gpu(name) => self.gpu = Some(name.clone()),
            _ => (self.instruction_set, self.threads) = (Some(name_of(set)), Some(rayon::current_num_threads())),
        }
    }
}

impl OpTime {
    pub fn new(counter: &Counter<'_>, time: &NodeTime, ceilings: Option<Ceilings>) -> Self {
        let (&NodeTime { stage, seconds, frequency, .. }, node) = (time, &counter.graph.nodes()[time.index]);
        let (operations, bytes, shape) =
            (counter.operations(node), counter.bytes(node), counter.graph.shape(node.output));
        let floors = ceilings.map(|ceilings| ceilings.floors(operations, bytes));
        Self {
            stage,
            op: cost::kind(&node.op),
            layer: cost::layer(&node.op),
            shape: [shape.batch, shape.width, shape.height, shape.channels],
            seconds,
            frequency,
            operations,
            bytes,
            roofline: floors.map(|[compute, memory]| compute.max(memory) / seconds),
            bound: floors.map(|[compute, memory]| if compute >= memory { "compute" } else { "memory" }),
        }
    }
}

/// The most that this process has had resident, where the system says.
pub fn peak_memory() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix("kB")?;
    Some(kibibytes.trim().parse::<usize>().ok()? * 1024)
}

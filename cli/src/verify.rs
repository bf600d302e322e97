//! `evsharp verify`: the property suite and the golden cases, from the installed binary.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use evsharp::{EngineError, driver};
use evsharp_cuda::{Nvidia, Precision};
use evsharp_verify::{
    Draws,
    interpreter::Interpreter,
    suite::{Outcome, Target, Topic},
};

use crate::{
    device::{Device, DeviceOptions},
    report,
};

/// Check a device's kernels against f64 references, and whole SAN against its authors' outputs
#[derive(Args)]
#[command(mut_arg("precision", |option| option.help("The precision to check; auto is each that the device has")))]
pub struct Arguments {
    #[command(flatten)]
    device: DeviceOptions,

    /// Check only these ops [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = topic())]
    op: Vec<Topic>,

    /// Random cases for each op, precision and kernel variant
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,

    /// Draws the same cases as an earlier run [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

fn topic() -> impl TypedValueParser<Value = Topic> {
    PossibleValuesParser::new(Topic::ALL.iter().map(|topic| topic.name())).try_map(|name| name.parse::<Topic>())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let devices = devices(arguments.device)?;
    let random = Draws::random(arguments.cases);
    let draws = Draws { seed: arguments.seed.unwrap_or(random.seed), ..random };
    let topics = Topic::ALL.iter().filter(|topic| arguments.op.is_empty() || arguments.op.contains(topic));

    let mut failures = 0;
    for (name, targets) in devices {
        report::result(format_args!("On {name}, with --seed {}:", draws.seed))?;
        report::result("op                precision  cases  worst error / bound")?;
        for (&topic, target) in topics.clone().flat_map(|topic| targets.iter().map(move |target| (topic, target))) {
            let (precision, Draws { count, seed }) = (target.precision(), draws);
            if !target.has(topic) {
                report::result(format_args!("{topic:17} {precision:9}         no training at this precision"))?;
                continue;
            }
            match target.check(topic, draws) {
                Ok(Outcome { cases, worst }) => {
                    report::result(format_args!("{topic:17} {precision:9} {cases:6}  {worst:.3}"))?
                }
                Err(failure) => {
                    failures += 1;
                    report::result(format_args!("{topic:17} {precision:9}         FAILED\n{}", failure.trim_end()))?;
                    report::result(format_args!(
                        "To repeat this: --op {topic} --precision {precision} --cases {count} --seed {seed}"
                    ))?;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of the checks failed");
    report::result("All checks passed.")
}

/// Each device's name, and a target for each of its precisions that was asked for.
fn devices(DeviceOptions { device, precision }: DeviceOptions) -> Result<Vec<(String, Vec<Target>)>> {
    let only = precision.chosen();
    let on_gpu = |gpu: Arc<dyn driver::Device>, only: Option<Precision>| -> Result<_, EngineError> {
        let mut targets = vec![Target::gpu(gpu.clone(), only.unwrap_or(Precision::F32))?];
        if only.is_none() {
            targets.extend(
                [Precision::F16, Precision::Bf16].into_iter().flat_map(|other| Target::gpu(gpu.clone(), other)),
            );
        }
        Ok((gpu.gpu().name.clone(), targets))
    };
    let nvidia = |ordinal| on_gpu(Arc::new(Nvidia::new(ordinal)?), only);
    let cpu = || match only {
        None => {
            Ok(vec![("the CPU".into(), [Precision::F32, Precision::Bf16].into_iter().flat_map(Target::cpu).collect())])
        }
        Some(precision) => match Target::cpu(precision) {
            Some(target) => Ok(vec![("the CPU".into(), vec![target])]),
            None => bail!("{precision} needs a GPU, but this CPU has no such products"),
        },
    };
    match device {
        Device::Cpu => cpu(),
        Device::Cuda(ordinal) => Ok(vec![nvidia(ordinal)?]),
        Device::Auto => match nvidia(0) {
            Err(EngineError::NoDevice(_)) => cpu(),
            outcome => Ok(vec![outcome?]),
        },
        Device::Interpreter => {
            let mut devices = vec![on_gpu(Arc::new(Interpreter::ampere()), only)?];
            // Only f16 has other code for sm_75.
            if matches!(only, None | Some(Precision::F16)) {
                devices.push(on_gpu(Arc::new(Interpreter::turing()), Some(Precision::F16))?);
            }
            Ok(devices)
        }
    }
}

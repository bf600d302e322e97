//! Times one method as `peers/compare.py` times the peers, and prints a line of JSON.

use std::time::Instant;

use clap::Parser;
use evsharp::{Deblurrer, InstructionSet, Size};
use evsharp_benches::Workload;

#[derive(Parser)]
struct Arguments {
    width: usize,
    height: usize,
    ratio: usize,
    #[arg(long, default_value = "san", value_parser = ["san", "edi"])]
    method: String,
    #[arg(long, default_value_t = 7)]
    latents: usize,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// 0 takes one for each core.
    #[arg(long, default_value_t = 0)]
    threads: usize,
    /// avx512, avx2, neon or portable. The default is the fastest that the processor has.
    #[arg(long, value_parser = instruction_set)]
    instruction_set: Option<InstructionSet>,
}

fn instruction_set(name: &str) -> Result<InstructionSet, &'static str> {
    InstructionSet::available()
        .find(|set| format!("{set:?}").eq_ignore_ascii_case(name))
        .ok_or("this processor lacks it")
}

fn main() -> evsharp::Result<()> {
    let arguments = Arguments::parse();
    let workload = Workload::new(Size::new(arguments.width, arguments.height), arguments.ratio);
    let mut config = workload.config().threads(arguments.threads);
    if let Some(set) = arguments.instruction_set {
        config = config.instruction_set(set);
    }
    let (_, method) =
        workload.methods()?.into_iter().find(|(name, _)| *name == arguments.method).expect("clap checked");

    let start = Instant::now();
    let mut deblurrer = Deblurrer::new(method, config)?;
    let start_seconds = start.elapsed().as_secs_f64();

    let (mut sharp, mut seconds) = (workload.frame.clone(), Vec::new());
    for _ in 0..=arguments.runs {
        let start = Instant::now();
        workload.deblur(&mut deblurrer, arguments.latents, &mut sharp)?;
        seconds.push(start.elapsed().as_secs_f64() / arguments.latents as f64);
    }
    let warm = &mut seconds[1..];
    warm.sort_by(f64::total_cmp);
    let (median, bytes) = (warm[warm.len() / 2], deblurrer.memory());
    println!("{}", serde_json::json!({ "seconds": median, "start_seconds": start_seconds, "engine_bytes": bytes }));
    Ok(())
}

//! Runs SAN in the interpreter, with the kernels that an H100 would be given, and prints what each launch of one
//! latent frame costs. The times are lower bounds from the counts, and not measurements.
//!
//! Usage: `counters WIDTH HEIGHT RATIO`

use std::{error::Error, sync::Arc};

use evsharp_core::{Backend, Colour, Size, Span, passes};
use evsharp_cuda::{Cuda, Precision, driver::Gpu};
use evsharp_models::{Camera, san::San};
use evsharp_verify::{
    Exposure,
    golden::san_case,
    interpreter::{Counters, Interpreter},
    seeded,
};

/// An H100 SXM at its base boost clock.
const MULTIPROCESSORS: u32 = 132;
const CLOCKS_PER_MICROSECOND: f64 = 1755.0;
const MEMORY_BYTES_PER_MICROSECOND: f64 = 3.35e6;

/// The least time that the tensor cores, L1 with shared memory, instruction issue and device memory each need.
fn bounds(counters: &Counters) -> [f64; 4] {
    let at =
        |count: u64, per_clock: f64| count as f64 / per_clock / f64::from(MULTIPROCESSORS) / CLOCKS_PER_MICROSECOND;
    let memory = counters.declared_bytes as f64 / MEMORY_BYTES_PER_MICROSECOND;
    [
        at(counters.mma, 2048.0),
        at(counters.shared_wavefronts + counters.global_lines, 1.0),
        at(counters.instructions, 4.0),
        memory,
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|number| number.parse()).collect::<Result<Vec<usize>, _>>()?;
    let &[width, height, ratio @ 1..=64] = &numbers[..] else {
        return Err("usage: counters WIDTH HEIGHT RATIO".into());
    };
    let sensor = Size::new(width / ratio, height / ratio);
    let events = seeded::events(1, 4 * sensor.area(), sensor, 40_000);
    let exposure = Exposure { events, span: Span::new(0, 40_000), target: Span::at(20_000) };
    let case =
        san_case(San::RELEASED, Camera { frame: Size::new(width, height), colour: Colour::Rgb, sensor }, 1, exposure);

    let gpu = Gpu { name: "an H100".into(), capability: 90, multiprocessors: MULTIPROCESSORS, shared_bytes: 227 << 10 };
    let (interpreter, graph) = (Interpreter::new(gpu), passes::optimise(case.graph.clone()));
    let mut executor = Cuda::new(Arc::new(interpreter.clone()), Precision::F16)?.compile(&graph, &case.parameters)?;
    case.write_to(&mut *executor)?;
    executor.run(case.schedule()[0])?;
    let interpreter = interpreter.counting();
    executor.run(case.schedule()[1])?;

    println!(
        "| kernel | G multiply-adds | bank conflicts | sectors used | tensor, µs | L1, µs | issue, µs | memory, µs |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut total = 0.0;
    for counters in interpreter.take_counters() {
        let Counters { kernel, mma, bank_conflicts, global_bytes, global_sectors, .. } = &counters;
        let (used, times) = (100.0 * *global_bytes as f64 / (32 * global_sectors) as f64, bounds(&counters));
        let shown = times.map(|time| format!("{time:.1}")).join(" | ");
        println!("| `{kernel}` | {:.2} | {bank_conflicts} | {used:.0}% | {shown} |", *mma as f64 / 1e9);
        total += times.into_iter().fold(0.0, f64::max);
    }
    println!("\nThe largest bounds sum to {total:.0} µs. The arena holds {} MB.", executor.memory() / 1_000_000);
    Ok(())
}

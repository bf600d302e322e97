//! Every kernel of SAN and EDI at its real shape, in GFLOP/s. With `EVSHARP_BENCH_GPU` set, on the first GPU.

#![allow(missing_docs, reason = "criterion's macros write public items")]

use std::time::{Duration, Instant};

use criterion::{
    Criterion, Throughput, criterion_group, criterion_main,
    measurement::{Measurement, ValueFormatter, WallTime},
};
use evsharp::Device;
use evsharp_benches::{Kernels, Workload};

/// Wall time, with elements of throughput reported as floating-point operations.
struct Flops;

impl Measurement for Flops {
    type Intermediate = Instant;
    type Value = Duration;

    fn start(&self) -> Instant {
        WallTime.start()
    }

    fn end(&self, start: Instant) -> Duration {
        WallTime.end(start)
    }

    fn add(&self, a: &Duration, b: &Duration) -> Duration {
        WallTime.add(a, b)
    }

    fn zero(&self) -> Duration {
        WallTime.zero()
    }

    fn to_f64(&self, duration: &Duration) -> f64 {
        WallTime.to_f64(duration)
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Flops {
    fn scale_values(&self, typical: f64, nanoseconds: &mut [f64]) -> &'static str {
        WallTime.formatter().scale_values(typical, nanoseconds)
    }

    fn scale_throughputs(&self, _: f64, throughput: &Throughput, nanoseconds: &mut [f64]) -> &'static str {
        let Throughput::Elements(operations) = *throughput else { unreachable!("only elements are counted") };
        nanoseconds.iter_mut().for_each(|value| *value = operations as f64 / *value);
        "GFLOP/s"
    }

    fn scale_for_machines(&self, nanoseconds: &mut [f64]) -> &'static str {
        WallTime.formatter().scale_for_machines(nanoseconds)
    }
}

fn kernels(criterion: &mut Criterion<Flops>) {
    let (device, suffix) =
        if std::env::var_os("EVSHARP_BENCH_GPU").is_some() { (Device::Cuda(0), " cuda") } else { (Device::Cpu, "") };
    for (frame, ratio) in Workload::HEADLINES {
        let workload = Workload::new(frame, ratio);
        for (method, pipeline, parameters) in workload.pipelines().unwrap() {
            let Kernels { mut executor, kernels } =
                Kernels::new(&workload, workload.config().device(device), pipeline, &parameters).unwrap();
            let mut group = criterion.benchmark_group(format!("{method} {frame}{suffix}"));
            for kernel in kernels {
                group.throughput(Throughput::Elements(kernel.operations));
                group.bench_function(&kernel.name, |bencher| {
                    bencher.iter_custom(|runs| kernel.time(&mut *executor, runs).unwrap())
                });
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .with_measurement(Flops)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(700));
    targets = kernels
}
criterion_main!(benches);

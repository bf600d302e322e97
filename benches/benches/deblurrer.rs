//! Each method on the processor, through the library's interface: start-up, and a frame with seven latent frames.

#![allow(missing_docs, reason = "criterion's macros write public items")]

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use evsharp::Deblurrer;
use evsharp_benches::Workload;

fn deblurrer(criterion: &mut Criterion) {
    for (frame, ratio) in Workload::HEADLINES {
        let workload = Workload::new(frame, ratio);
        let mut sharp = workload.frame.repeat(7);
        for (name, method) in workload.methods().unwrap() {
            let start = || Deblurrer::new(method.clone(), workload.config()).unwrap();
            let mut deblurrer = start();
            criterion
                .benchmark_group(format!("{name} {frame}"))
                .sampling_mode(SamplingMode::Flat)
                .sample_size(10)
                .bench_function("start", |bencher| bencher.iter(start))
                .bench_function("7 latents", |bencher| {
                    bencher.iter(|| workload.deblur(&mut deblurrer, &mut sharp).unwrap())
                });
        }
    }
}

criterion_group!(benches, deblurrer);
criterion_main!(benches);

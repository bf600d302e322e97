//! Nothing allocates in steady state. This is a program of its own, since a test runner's threads would be counted.

mod seeded;

use std::alloc::System;

use evsharp::{ChannelOrder, Config, Deblurrer, Method, Size, Span, Weights};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    let (frame_size, sensor) = (Size::new(50, 34), Size::new(25, 17));
    let frame = evsharp_verify::seeded::image(1, "blur", frame_size, 3);
    let events = evsharp_verify::seeded::events(1, 8 * sensor.area(), sensor, 1000);
    let mut sharp = frame.clone();
    let methods = [seeded::weights(ChannelOrder::Bgr, 16).into(), Method::Edi { threshold: 0.2 }];
    // All live to the end, since a pool's threads allocate as they stop.
    let mut deblurrers = [1, 3].map(|threads| {
        methods.clone().map(|method| {
            Deblurrer::new(method, Config::new(frame_size, sensor).device(evsharp::Device::Cpu).threads(threads))
                .unwrap()
        })
    });

    // It measures its threshold, which allocates, only until it has seen as busy a frame.
    let config = Config::new(frame_size, sensor).device(evsharp::Device::Cpu).threads(1);
    let mut measuring = Deblurrer::new(Weights::bundled(), config).unwrap();
    measuring.expose(&frame, Span::new(0, 700), &events).unwrap();

    let region = Region::new(ALLOCATOR);
    for deblurrer in deblurrers.as_flattened_mut() {
        // From the first frame on, with ever more events, and often enough to fill any queue.
        for end in (0..=1000).step_by(10) {
            let mut shot = deblurrer.expose(&frame, Span::new(0, end), &events).unwrap();
            shot.render(Span::at(end / 2), &mut sharp).unwrap();
        }
    }
    for _ in 0..3 {
        measuring.expose(&frame, Span::new(0, 900), &events).unwrap().render(Span::at(5), &mut sharp).unwrap();
    }
    let change = region.change();
    assert_eq!((change.allocations, change.reallocations), (0, 0));
    println!("no allocation in steady state ... ok");
}

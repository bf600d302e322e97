//! Whole SAN.

use std::sync::Arc;

use evsharp_core::{Colour, Event, Size, Span, cpu::Cpu, passes};
use evsharp_cuda::{Cuda, Precision, driver::Gpu};
use evsharp_models::{Camera, san::San};
use evsharp_verify::{
    Case, Draws, Exposure,
    golden::{Golden, forward_tolerance, san_case},
    interpreter::Interpreter,
    relative_error, seeded,
    suite::{Target, Topic},
};

use crate::cuda;

fn matches_the_golden_cases(precision: Precision) {
    let outcome = Target::gpu(Arc::new(Interpreter::ampere()), precision).unwrap().check(Topic::San, Draws::random(1));
    println!("{precision}: {:.1e}", outcome.unwrap().worst * forward_tolerance(precision));
}

#[test]
fn golden_in_f32() {
    matches_the_golden_cases(Precision::F32);
}

#[test]
fn golden_in_f16() {
    matches_the_golden_cases(Precision::F16);
}

/// The other builds share their source with those, so one case does for each. A large GPU is given other variants.
#[test]
fn golden_in_the_other_builds_and_with_no_passes() {
    let large = Gpu { name: "large".into(), capability: 90, multiprocessors: 132, shared_bytes: 227 << 10 };
    let golden = Golden::load().forward.into_iter().find(|case| case.name == "grey").unwrap();
    for (interpreter, precision, fused) in [
        (Interpreter::turing(), Precision::F16, true),
        (Interpreter::new(large), Precision::Bf16, true),
        (Interpreter::ampere(), Precision::F16, false),
    ] {
        let case = if fused { optimised(golden.case()) } else { golden.case() };
        let ratio = &case.run(&Cuda::new(Arc::new(interpreter), precision).unwrap()).unwrap()[0];
        assert!(relative_error(ratio, &golden.ratio()) <= forward_tolerance(precision), "{precision}, fused: {fused}");
    }
}

fn optimised(case: Case) -> Case {
    Case { graph: passes::optimise(case.graph), ..case }
}

fn case(frame: Size, sensor: Size, more: impl IntoIterator<Item = Event>) -> Case {
    let events = seeded::events(3, 3 * sensor.area(), sensor, 1000).into_iter().chain(more).collect();
    let exposure = Exposure { events, span: Span::new(0, 1000), target: Span::at(400) };
    optimised(san_case(San::RELEASED, Camera { frame, colour: Colour::Rgb, sensor }, 3, exposure))
}

#[test]
fn odd_and_tiny_sizes_match_the_cpu() {
    for [width, height, sensor_width, sensor_height] in [[1, 1, 1, 1], [21, 9, 7, 3], [3, 19, 6, 38]] {
        let case = case(Size::new(width, height), Size::new(sensor_width, sensor_height), []);
        let [found, expected] = [case.run(&cuda(Precision::F16)), case.run(&Cpu::new())].map(Result::unwrap);
        assert!(relative_error(&found[0], &expected[0]) <= forward_tolerance(Precision::F16), "{width}x{height}");
    }
}

/// Its count alone is beyond f16's range. Reading fails on any value that is not finite.
#[test]
fn a_hot_pixel_does_not_overflow_f16() {
    let size = Size::new(16, 16);
    let case = case(size, size, std::iter::repeat_n(Event { t: 7, x: 3, y: 5, brighter: true }, 100_000));
    assert!(case.run(&cuda(Precision::F16)).unwrap()[1].iter().all(|value| (0.0..=1.0).contains(value)));
}

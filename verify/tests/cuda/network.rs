//! Whole SAN.

use std::sync::{Arc, Mutex};

use evsharp::{Config, Deblurrer, Weights};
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

use crate::{
    cuda,
    spy::{Asked, Spy},
};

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

#[test]
fn targets_that_are_taken_at_once_give_the_frames_of_lone_ones() {
    let (size, exposure) = (Size::new(12, 9), Span::new(0, 1000));
    let (frames, targets) =
        ([1, 2].map(|seed| seeded::image(seed, "blur", size, 3)), [0, 200, 400, 600, 800].map(Span::at));
    let [(lone, lone_downloads), (batched, downloads)] = [1, 2].map(|latents| {
        let (spy, config) = (Spy::new(|_| {}), Config::new(size, size).latents(latents));
        let mut deblurrer = Deblurrer::on_gpu(Weights::bundled(), config, spy.clone()).unwrap();
        deblurrer.set_threshold(0.3).unwrap();
        let (mut results, mut bytes) = (Vec::new(), frames[0].clone());
        // The second exposure asks for a target that the first has left behind.
        for (seed, (frame, targets)) in (0..).zip(frames.iter().zip([&targets[..], &targets[4..]])) {
            let mut shot = deblurrer.expose(frame, exposure, &seeded::events(seed, 300, size, 1000)).unwrap();
            for (index, &target) in targets.iter().enumerate() {
                let mut latent = vec![0.0_f32; frame.len()];
                shot.render_before(target, targets[index + 1..].iter().copied(), &mut latent).unwrap();
                results.push(latent);
            }
            assert!(shot.render(targets[0], &mut bytes[1..]).is_err());
            shot.render(Span::at(800), &mut vec![0_u16; frame.len()]).unwrap();
            shot.render(Span::at(800), &mut bytes).unwrap();
            results.push(bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect());
        }
        (results, spy.take().iter().filter(|asked| matches!(asked, Asked::Download(_))).count())
    });
    assert_eq!([lone_downloads, downloads], [5 + 2 + 1 + 2, 3 + 2 + 1 + 2]);
    for (index, (found, expected)) in batched.iter().zip(&lone).enumerate() {
        assert!(relative_error(found, expected) <= forward_tolerance(Precision::F16), "frame {index}");
    }
    assert!(lone.windows(2).take(4).all(|pair| relative_error(&pair[0], &pair[1]) > forward_tolerance(Precision::F16)));
}

#[test]
fn the_finest_level_does_not_wait_for_the_coarse_ones() {
    let (recorded, size) = (Arc::new(Mutex::new(Vec::new())), Size::new(64, 48));
    let log = recorded.clone();
    let spy = Spy::new(move |launch| log.lock().unwrap().push(launch.clone()));
    Deblurrer::on_gpu(Weights::bundled(), Config::new(size, size).event_capacity(0), spy).unwrap();

    let recorded = recorded.lock().unwrap();
    let finest = recorded.iter().position(|launch| launch.kernel.starts_with("deform_staged")).unwrap();
    let mut awaited = vec![&recorded[finest]];
    for launch in recorded[..finest].iter().rev().take_while(|launch| launch.kernel != "eger") {
        let later = awaited.iter().flat_map(|later| &later.accesses);
        if later.clone().any(|one| launch.accesses.iter().any(|other| one.conflicts_with(other))) {
            awaited.push(launch);
        }
    }
    // Its sampler, and the event encoder's first level: two convs, their weighing and the projection.
    let kernels = Vec::from_iter(awaited.iter().map(|launch| launch.kernel.split('_').next().unwrap()));
    assert_eq!(kernels, ["deform", "implicit", "conv", "conv", "binary", "conv"]);
}

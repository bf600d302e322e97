//! Whole SAN, the references and the metrics against the GEM authors' own outputs.

use approx::assert_relative_eq;
use evsharp_core::{
    Colour, Size,
    cpu::{Algorithm, Cpu, InstructionSet},
    passes,
};
use evsharp_cuda::Precision;
use evsharp_train::metrics::{Planes, Scores};
use evsharp_verify::{
    Case, Rounding, Subject,
    golden::{FORWARD_TOLERANCE, Golden, forward_tolerance},
    reference, relative_error, seeded,
};

fn assert_golden(subjects: &[Subject], prepare: impl Fn(Case) -> Case) {
    for golden in Golden::load().forward {
        let case = prepare(golden.case());
        for Subject { name, backend, rounding } in subjects {
            let error = relative_error(&case.run(&**backend).unwrap()[0], &golden.ratio());
            println!("{}, {name}: {error:.1e}", golden.name);
            assert!(error <= forward_tolerance(rounding.precision), "{} on {name} is off by {error:e}", golden.name);
        }
    }
}

fn optimised(case: Case) -> Case {
    Case { graph: passes::optimise(case.graph), ..case }
}

#[test]
fn the_seeded_stream_is_the_one_that_made_the_cases() {
    let first: Vec<_> = seeded::uniform(1, "blur").take(3).collect();
    assert_eq!(first, [0.009197533130645752, 0.4489569664001465, 0.5177677869796753]);
}

#[test]
fn san_holds_on_every_instruction_set() {
    let subject = |set| Subject::new(format!("{set:?}"), Cpu::new().instruction_set(set), Rounding::SUMS);
    assert_golden(&InstructionSet::available().map(subject).collect::<Vec<_>>(), optimised);
}

#[test]
fn san_holds_with_every_algorithm_forced() {
    assert_golden(&Subject::cpus(&Algorithm::ALL), optimised);
}

#[test]
fn san_holds_in_bf16_where_the_processor_has_it() {
    assert_golden(&Subject::cpus_at(Precision::Bf16, &Algorithm::ALL), optimised);
}

#[test]
fn san_holds_with_no_passes() {
    assert_golden(&[Subject::new("the default", Cpu::new().poisoned(), Rounding::SUMS)], |case| case);
}

#[test]
fn the_references_hold() {
    let golden = Golden::load().forward.into_iter().find(|case| case.name == "grey").unwrap();
    let ratio = &reference::evaluate(&golden.case(), Rounding::SUMS)[0];
    let ratio: Vec<_> = ratio.values.iter().map(|ball| ball.value as f32).collect();
    assert!(relative_error(&ratio, &golden.ratio()) <= FORWARD_TOLERANCE);
}

#[test]
fn the_metrics_hold() {
    let golden = Golden::load().metrics;
    let (size, channels) = (Size::new(golden.shape[2], golden.shape[1]), golden.shape[0]);
    let [a, b] = ["a", "b"].map(|name| seeded::image(golden.seed, name, size, channels));
    let planes = |value: fn(u16, u16) -> u16| {
        let values: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| f32::from(value(a.into(), b.into())) / 255.0).collect();
        Planes::truncated(size, Colour::Rgb, &values)
    };
    let scores = Scores::new(&planes(|a, _| a), &planes(|a, b| (3 * a + b) / 4)).unwrap();
    assert_relative_eq!(scores.psnr, golden.psnr, max_relative = 1e-6);
    assert_relative_eq!(scores.ssim, golden.ssim_uniform, max_relative = 1e-6);
    assert_relative_eq!(scores.ssim_gaussian, golden.ssim_gaussian, max_relative = 1e-6);
}

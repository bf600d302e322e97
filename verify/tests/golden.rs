//! Whole SAN, the references and the metrics against the GEM authors' own outputs.

use evsharp_core::{
    cpu::{Algorithm, Cpu, InstructionSet},
    passes,
};
use evsharp_verify::{
    Case, Rounding, Subject,
    golden::{FORWARD_TOLERANCE, Golden},
    reference, relative_error, seeded,
};

fn assert_golden(subjects: &[Subject], prepare: impl Fn(Case) -> Case) {
    for golden in Golden::load().forward {
        let case = prepare(golden.case());
        for Subject { name, backend, .. } in subjects {
            let error = relative_error(&case.run(&**backend).unwrap()[0], &golden.ratio());
            println!("{}, {name}: {error:.1e}", golden.name);
            assert!(error <= FORWARD_TOLERANCE, "{} on {name} is off by {error:e}", golden.name);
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

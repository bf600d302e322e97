//! Faults planted in the shipped PTX, each of which must be noticed within a few of the harness's cases.

use evsharp_cuda::{Cuda, Precision};
use evsharp_verify::{
    Case, Draws, Rounding, Subject, cases, check,
    suite::{Target, Topic},
};
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};

use crate::{cuda, spy::Spy};

/// Edits the lines of one kernel.
type Fault = fn(&mut Vec<String>);

/// There are no gradients in f16.
fn precision(op: &str) -> Precision {
    if op.contains("gradient") { Precision::Bf16 } else { Precision::F16 }
}

/// The interpreter, with `fault` in every kernel whose name starts with `op`.
fn with_fault(op: &str, fault: Fault) -> std::sync::Arc<Spy> {
    let sound = cuda(precision(op)).ptx().into_iter().find(|module| module.contains(&format!(".entry {op}"))).unwrap();
    let edit = |kernel: &str| {
        let mut lines = kernel.lines().map(String::from).collect();
        if kernel.starts_with(op) {
            fault(&mut lines);
        }
        lines.join("\n")
    };
    let faulty: &'static str = Vec::from_iter(sound.split(".entry ").map(edit)).join(".entry ").leak();
    let op = op.to_owned();
    Spy::new(move |launch| launch.ptx = if launch.kernel.starts_with(&op) { faulty } else { launch.ptx })
}

/// The first failure must be for one of `causes`.
#[track_caller]
fn assert_caught(op: &str, fault: Fault, causes: &[&str]) {
    let cases = match op {
        "conv" => cases::conv().boxed(),
        "deform" => cases::deform().boxed(),
        "implicit" => cases::implicit().boxed(),
        "conv_gradient" => cases::conv_gradient().boxed(),
        "implicit_gradient" => cases::implicit_gradient().boxed(),
        _ => cases::deform_gradient().boxed(),
    };
    let is_narrow = |case: &Case| case.parameters.get("geometry.bias").is_none_or(|bias| bias.values.len() <= 128);
    let cases = cases.prop_filter("too wide", is_narrow);
    let backend = Cuda::new(with_fault(op, fault), precision(op)).unwrap().all_planar();
    let (subjects, mut runner) =
        ([Subject::new("faulty", backend, Rounding::at(precision(op)))], TestRunner::deterministic());
    let failure = (0..8).find_map(|_| check(&subjects, &cases.new_tree(&mut runner).unwrap().current()).err());
    let failure = failure.unwrap_or_else(|| panic!("the fault in {op} went unnoticed")).to_string();
    assert!(causes.iter().any(|cause| failure.contains(cause)), "{op}: {failure}");
}

const WRONG_VALUE: &[&str] = &["is right to within"];

#[test]
fn a_removed_barrier() {
    for op in ["conv", "deform", "conv_gradient"] {
        assert_caught(
            op,
            |lines| lines.retain(|line| !line.starts_with("bar.sync")),
            &["race", "async copy", "uninitialised"],
        );
    }
}

#[test]
fn a_wrong_wait_group() {
    let one_late: Fault =
        |lines| lines.iter_mut().for_each(|line| *line = line.replace("wait_group 1", "wait_group 2"));
    for op in ["conv", "deform"] {
        assert_caught(op, one_late, &["async copy"]);
    }
}

#[test]
fn an_unguarded_store() {
    let unguard: Fault = |lines| {
        let mut guard = None;
        for index in 0..lines.len() {
            match lines[index].as_str() {
                line if line.starts_with('@') && line.contains(" bra ") => guard = Some(index),
                line if line.starts_with("st.global") => {
                    guard.take().into_iter().for_each(|guard| lines[guard].clear())
                }
                _ => {}
            }
        }
    };
    for op in ["conv", "deform", "implicit"] {
        assert_caught(op, unguard, &["out of bounds", "race"]);
    }
}

/// The second and third registers of the first operand change places: the easiest way to misread the layout.
#[test]
fn swapped_fragments() {
    let swap: Fault = |lines| {
        for line in lines.iter_mut().filter(|line| line.starts_with("mma")) {
            let mut operands: Vec<_> = line.split(", ").collect();
            operands.swap(5, 6);
            *line = operands.join(", ");
        }
    };
    for op in ["conv", "deform", "implicit"] {
        assert_caught(op, swap, WRONG_VALUE);
    }
}

/// One mma multiplies by zero weights, which leaves a tap out of one tile of one row.
#[test]
fn a_dropped_tap() {
    let drop_first: Fault = |lines| {
        let index = lines.iter().position(|line| line.starts_with("mma")).unwrap();
        let mut operands: Vec<_> = lines[index].split(", ").collect();
        (operands[8], operands[9]) = ("{zero", "zero}");
        lines[index] = format!("{{ .reg .b32 zero; mov.b32 zero, 0; {} }}", operands.join(", "));
    };
    for op in ["conv", "deform", "implicit"] {
        assert_caught(op, drop_first, WRONG_VALUE);
    }
}

#[test]
fn operands_that_are_not_transposed() {
    let plain: Fault = |lines| lines.iter_mut().for_each(|line| *line = line.replace(".trans", ""));
    for op in ["conv_gradient", "deform_gradient"] {
        assert_caught(op, plain, WRONG_VALUE);
    }
}

/// One channel of four is not scattered to one corner.
#[test]
fn a_dropped_atomic() {
    let drop_first: Fault = |lines| {
        let index = lines.iter().position(|line| line.contains("red.global")).unwrap();
        lines.remove(index);
    };
    for op in ["deform_gradient_data", "implicit_gradient"] {
        assert_caught(op, drop_first, WRONG_VALUE);
    }
}

#[test]
fn a_failure_is_shrunk_and_repeats_with_its_seed() {
    let negate: Fault = |lines| lines.iter_mut().for_each(|line| *line = line.replace("sub.f32", "add.f32"));
    let target = Target::gpu(with_fault("binary", negate), Precision::F16).unwrap();
    let [first, second] = [(); 2].map(|()| target.check(Topic::Map, Draws { count: 64, seed: 5 }).unwrap_err());
    assert!(first.contains("Map(Binary(Subtract)) of [[1, 1, 1, 1], [1, 1, 1, 1]]"), "{first}");
    assert_eq!(first, second);
}

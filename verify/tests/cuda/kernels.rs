//! Every kernel of every build through the one harness.

use std::{collections::BTreeSet, sync::Arc};

use evsharp_cuda::{Cuda, Precision};
use evsharp_verify::{
    Draws,
    interpreter::Interpreter,
    suite::{Target, Topic},
};

/// Each is drawn for every variant.
fn count(topic: Topic) -> u32 {
    match topic {
        Topic::Conv => 4,
        Topic::Deform | Topic::Implicit | Topic::SparseConv => 6,
        Topic::ImplicitGradient | Topic::Transposed => 2,
        Topic::ConvGradient | Topic::Adam => 3,
        Topic::DeformGradient | Topic::Learned | Topic::Reduce => 4,
        Topic::Map => 32,
        _ => 12,
    }
}

fn passes_the_harness(interpreter: Interpreter, precision: Precision) {
    let interpreter = Arc::new(interpreter.counting());
    let target = Target::gpu(interpreter.clone(), precision).unwrap();
    for &topic in
        Topic::ALL.iter().filter(|&&topic| target.has(topic) && !matches!(topic, Topic::San | Topic::Pipeline))
    {
        let draws = Draws::from_environment(count(topic));
        if let Err(report) = target.check(topic, draws) {
            panic!("{report}PROPTEST_RNG_SEED={} repeats this.", draws.seed);
        }
    }

    let cuda = Cuda::new(interpreter.clone(), precision).unwrap();
    cuda.ceilings().unwrap();
    let (counters, modules) = (interpreter.take_counters(), cuda.ptx().concat());
    let shipped: BTreeSet<_> = modules.split(".entry ").skip(1).map(|rest| rest.split_once('(').unwrap().0).collect();
    assert_eq!(BTreeSet::from_iter(counters.iter().map(|launch| launch.kernel.as_str())), shipped);
    // Which of EGER's counts meet in a bank is up to the events.
    let conflicts = counters.iter().find(|launch| launch.bank_conflicts > 0 && launch.kernel != "eger");
    assert_eq!(conflicts, None);
    assert!(counters.iter().any(|launch| launch.shared_wavefronts > 0 && launch.kernel.starts_with("conv_k")));
}

#[test]
fn f32() {
    passes_the_harness(Interpreter::turing(), Precision::F32);
}

#[test]
fn f16() {
    passes_the_harness(Interpreter::ampere(), Precision::F16);
}

#[test]
fn f16_on_sm_75() {
    passes_the_harness(Interpreter::turing(), Precision::F16);
}

#[test]
fn bf16() {
    passes_the_harness(Interpreter::ampere(), Precision::Bf16);
}

//! The one harness: runs a case on back ends and holds each value to its own error bound.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use evsharp_core::{
    Backend, Shape, Size,
    cpu::{Algorithm, Cpu, InstructionSet, Threads},
};
use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestRunner, contextualize_config},
};

use crate::{Case, Rounding, reference};

/// A back end under test.
pub struct Subject {
    /// What failures call it.
    pub name: String,
    /// The back end.
    pub backend: Box<dyn Backend>,
    /// The rounding that its convolutions are allowed.
    pub rounding: Rounding,
}

impl Subject {
    /// A back end with a name.
    pub fn new(name: impl Into<String>, backend: impl Backend + 'static, rounding: Rounding) -> Self {
        Self { name: name.into(), backend: Box::new(backend), rounding }
    }

    /// The CPU back end with poisoned memory, for each of `algorithms`: on each instruction set that this processor
    /// has, and on three threads with windows so small that most cases have several each way.
    pub fn cpus(algorithms: &[Algorithm]) -> Vec<Self> {
        let mut subjects = Vec::new();
        for &algorithm in algorithms {
            let (cpu, rounding) = (Cpu::new().algorithm(algorithm).poisoned(), Rounding::of(algorithm));
            for set in InstructionSet::available() {
                subjects.push(Self::new(format!("{set:?} {algorithm:?}"), cpu.clone().instruction_set(set), rounding));
            }
            let threaded = cpu.threads(Arc::new(ThreeThreads)).largest_window(Size::new(5, 3));
            subjects.push(Self::new(format!("{algorithm:?} in small windows"), threaded, rounding));
        }
        subjects
    }
}

struct ThreeThreads;

impl Threads for ThreeThreads {
    fn count(&self) -> usize {
        3
    }

    fn join(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        std::thread::scope(|scope| {
            scope.spawn(first);
            second();
        });
    }
}

/// How a back end failed a case.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Failure {
    #[error("{subject} did not run: {cause}")]
    Run { subject: String, cause: evsharp_core::Error },
    #[error("{subject} gave {found} at {index:?} of {shape}, but {expected} is right to within {bound:e}")]
    Value { subject: String, shape: Shape, index: [usize; 4], found: f32, expected: f64, bound: f64 },
}

/// Runs `case` on each subject, and compares every output value with the reference.
pub fn check(subjects: &[Subject], case: &Case) -> Result<(), Failure> {
    for group in subjects.chunk_by(|a, b| a.rounding == b.rounding) {
        let references = reference::evaluate(case, group[0].rounding);
        for Subject { name, backend, .. } in group {
            let outputs = case.run(&**backend).map_err(|cause| Failure::Run { subject: name.clone(), cause })?;
            for (output, reference) in outputs.iter().zip(&references) {
                // Phrased as a pass, so that NaN fails.
                let passes =
                    |(found, ball): &(&f32, &reference::Ball)| (f64::from(**found) - ball.value).abs() <= ball.error;
                let mut pairs = reference::indices(reference.shape).zip(output.iter().zip(&reference.values));
                if let Some((index, (&found, ball))) = pairs.find(|(_, pair)| !passes(pair)) {
                    let (subject, shape) = (name.clone(), reference.shape);
                    return Err(Failure::Value {
                        subject,
                        shape,
                        index,
                        found,
                        expected: ball.value,
                        bound: ball.error,
                    });
                }
            }
        }
    }
    Ok(())
}

/// Checks `count` cases of a strategy. A failure is shrunk, and reported with its case.
///
/// `PROPTEST_RNG_SEED` fixes the cases, and `PROPTEST_CASES` overrides their number.
pub fn check_property(subjects: &[Subject], cases: impl Strategy<Value = Case>, count: u32) -> Result<(), String> {
    let config = Config { cases: count, max_shrink_iters: 64, failure_persistence: None, ..Config::default() };
    let config = contextualize_config(config);
    let seed = if let RngSeed::Fixed(seed) = config.rng_seed { seed } else { RandomState::new().hash_one(()) };
    TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..config })
        .run(&cases, |case| check(subjects, &case).map_err(|failure| TestCaseError::fail(failure.to_string())))
        .map_err(|error| format!("{error}PROPTEST_RNG_SEED={seed} repeats this."))
}

/// The L2 norm of the difference over that of `expected`: the measure for whole networks.
///
/// # Panics
/// If the lengths differ.
pub fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let difference: f64 = found.iter().zip(expected).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum();
    (difference / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt()
}

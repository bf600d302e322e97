//! The one harness: runs a case on back ends and holds each value to its own error bound.

use std::{
    cell::Cell,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use evsharp_core::{
    Backend, Shape, Size,
    cpu::{self, Algorithm, Cpu, InstructionSet, Threads},
};
use evsharp_cuda::Precision;
use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestRunner, contextualize_config},
};

use crate::{
    Case, Rounding,
    reference::{self, Array},
};

/// A back end under test.
pub struct Subject {
    /// What failures call it.
    pub name: String,
    /// The back end.
    pub backend: Box<dyn Backend>,
    /// The rounding that it is allowed.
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
        Self::cpus_at(Precision::F32, algorithms)
    }

    /// The same at any precision. There are none if this processor lacks it.
    pub fn cpus_at(precision: Precision, algorithms: &[Algorithm]) -> Vec<Self> {
        let products = match precision {
            Precision::F32 => cpu::Precision::F32,
            Precision::Bf16 if InstructionSet::fastest().has(cpu::Precision::Bf16) => cpu::Precision::Bf16,
            _ => return Vec::new(),
        };
        let mut subjects = Vec::new();
        for &algorithm in algorithms {
            let (cpu, name) = (
                Cpu::new().precision(products).algorithm(algorithm).poisoned(),
                format!("{algorithm:?} in {precision}"),
            );
            let rounding = Rounding { precision, ..Rounding::of(algorithm) };
            for set in InstructionSet::available().filter(|set| set.has(products)) {
                subjects.push(Self::new(format!("{set:?} {name}"), cpu.clone().instruction_set(set), rounding));
            }
            let threaded = cpu.threads(Arc::new(ThreeThreads)).largest_window(Size::new(5, 3));
            subjects.push(Self::new(format!("{name} in small windows"), threaded, rounding));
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
    measure(subjects, case).map(drop)
}

/// Checks a case, and gives the largest share of its bound that any error takes.
pub fn measure(subjects: &[Subject], case: &Case) -> Result<f64, Failure> {
    let mut worst = 0.0_f64;
    for group in subjects.chunk_by(|a, b| a.rounding == b.rounding) {
        let references = reference::evaluate(case, group[0].rounding);
        for Subject { name, backend, .. } in group {
            let outputs = case.run(&**backend).map_err(|cause| Failure::Run { subject: name.clone(), cause })?;
            for (output, Array { shape, values }) in outputs.iter().zip(&references) {
                for (index, (&found, ball)) in reference::indices(*shape).zip(output.iter().zip(values)) {
                    let (expected, bound, error) = (ball.value, ball.error, (f64::from(found) - ball.value).abs());
                    // Phrased as a pass, so that NaN fails.
                    if error <= bound {
                        worst = worst.max(error / bound);
                    } else {
                        return Err(Failure::Value {
                            subject: name.clone(),
                            shape: *shape,
                            index,
                            found,
                            expected,
                            bound,
                        });
                    }
                }
            }
        }
    }
    Ok(worst)
}

/// Checks `count` cases of a strategy. A failure is shrunk, and reported with its case.
///
/// `PROPTEST_RNG_SEED` fixes the cases, and `PROPTEST_CASES` overrides their number.
pub fn check_property(subjects: &[Subject], cases: impl Strategy<Value = Case>, count: u32) -> Result<(), String> {
    let draws = Draws::from_environment(count);
    draws
        .measure(subjects, cases)
        .map(drop)
        .map_err(|report| format!("{report}PROPTEST_RNG_SEED={} repeats this.", draws.seed))
}

/// Which cases of a strategy are drawn.
#[derive(Clone, Copy, Debug)]
pub struct Draws {
    /// How many.
    pub count: u32,
    /// The same seed gives the same ones.
    pub seed: u64,
}

impl Draws {
    /// `count` cases from a new seed.
    pub fn random(count: u32) -> Self {
        Self { count, seed: RandomState::new().hash_one(()) >> 32 }
    }

    /// The same, unless `PROPTEST_CASES` or `PROPTEST_RNG_SEED` says otherwise.
    pub fn from_environment(count: u32) -> Self {
        match contextualize_config(Config { cases: count, ..Config::default() }) {
            Config { cases, rng_seed: RngSeed::Fixed(seed), .. } => Self { count: cases, seed },
            Config { cases, .. } => Self::random(cases),
        }
    }

    /// The worst [`measure`] of the cases, or the report of a failure with its shrunk case.
    pub fn measure(self, subjects: &[Subject], cases: impl Strategy<Value = Case>) -> Result<f64, String> {
        let (rng_seed, worst) = (RngSeed::Fixed(self.seed), Cell::new(0.0_f64));
        let config = Config {
            cases: self.count,
            rng_seed,
            max_shrink_iters: 64,
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(Config { max_local_rejects: u32::MAX, ..config }).run(&cases, |case| {
            let share = measure(subjects, &case).map_err(|failure| TestCaseError::fail(failure.to_string()))?;
            worst.set(worst.get().max(share));
            Ok(())
        });
        outcome.map(|()| worst.get()).map_err(|error| error.to_string())
    }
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

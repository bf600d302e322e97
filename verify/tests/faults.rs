//! Planted faults, each of which the harness must notice under the loosest rounding that it ever allows.

use evsharp_core::{
    Backend, Event, Executor, Graph, Parameters, Result, Samples, SamplesMut, Span, Stage, Stream, Tensor,
    cpu::{Algorithm, Cpu},
};
use evsharp_verify::{Case, Failure, Rounding, Subject, cases, check};
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    DroppedTap,
    DroppedBias,
    /// Weights keep 10 bits, as in TF32.
    ShortWeights,
    /// Each pair of values in the last input changes places: dy and dx, in a field.
    SwappedPairs,
    LateTarget,
    LostEvent,
    NanInLastValue,
    /// Every result is too large by one part in 100,000.
    Gain,
}

impl Backend for Fault {
    fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        let mut parameters = parameters.clone();
        for parameter in parameters.values_mut() {
            let middle = parameter.values.len() / 2;
            match (self, parameter.shape.len()) {
                (Self::DroppedTap, 2..) | (Self::DroppedBias, 1) => parameter.values[middle] = 0.0,
                (Self::ShortWeights, _) => {
                    parameter.values.iter_mut().for_each(|w| *w = f32::from_bits(w.to_bits() & !0x1fff))
                }
                _ => {}
            }
        }
        let last_input = graph.nodes()[0].inputs.last().copied();
        Ok(Box::new(Faulty { fault: *self, last_input, inner: Cpu::new().compile(graph, &parameters)? }))
    }
}

struct Faulty {
    fault: Fault,
    last_input: Option<Tensor>,
    inner: Box<dyn Executor>,
}

impl Executor for Faulty {
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        let mut floats = vec![0.0; values.count()];
        values.copy_to(&mut floats);
        if self.fault == Fault::SwappedPairs && self.last_input == Some(tensor) {
            floats.chunks_exact_mut(2).for_each(<[f32]>::reverse);
        }
        self.inner.write(tensor, (&floats).into())
    }

    fn reserve_events(&mut self, stream: Stream, count: usize) -> Result<()> {
        self.inner.reserve_events(stream, count)
    }

    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> Result<usize> {
        let mut events = events.to_vec();
        if self.fault == Fault::LostEvent && !events.is_empty() {
            events.remove(events.len() / 2);
        }
        self.inner.write_events(stream, sample, &events, exposure)
    }

    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> Result<()> {
        let late = Span::new(target.start + 1, target.end + 1);
        if self.fault == Fault::LateTarget && self.inner.set_target(stream, sample, late).is_ok() {
            return Ok(());
        }
        self.inner.set_target(stream, sample, target)
    }

    fn run(&mut self, stage: Stage) -> Result<()> {
        self.inner.run(stage)
    }

    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> Result<()> {
        let mut floats = vec![0.0; values.count()];
        self.inner.read(tensor, (&mut floats).into())?;
        match self.fault {
            Fault::NanInLastValue => *floats.last_mut().unwrap() = f32::NAN,
            Fault::Gain => floats.iter_mut().for_each(|value| *value *= 1.000_01),
            _ => {}
        }
        values.copy_from(&floats);
        Ok(())
    }

    fn memory(&self) -> usize {
        self.inner.memory()
    }
}

/// Each fault must show within a few of the cases, far fewer than a kernel's test runs.
fn assert_caught(cases: impl Strategy<Value = Case>, faults: &[Fault]) {
    for &fault in faults {
        let subjects = [Subject::new("faulty", fault, Rounding::of(Algorithm::Winograd10))];
        let mut runner = TestRunner::deterministic();
        let mut outcomes = (0..24).map(|_| check(&subjects, &cases.new_tree(&mut runner).unwrap().current()));
        assert!(outcomes.any(|outcome| matches!(outcome, Err(Failure::Value { .. }))), "{fault:?} went unnoticed");
    }
}

use Fault::*;

#[test]
fn in_convolutions() {
    assert_caught(cases::conv(), &[DroppedTap, DroppedBias, ShortWeights, NanInLastValue]);
    assert_caught(cases::sparse_conv(), &[DroppedTap, DroppedBias, LateTarget, LostEvent]);
    assert_caught(cases::deform(), &[DroppedTap, DroppedBias, ShortWeights, SwappedPairs]);
}

#[test]
fn in_the_sampler() {
    assert_caught(cases::implicit(), &[DroppedTap, DroppedBias, ShortWeights, SwappedPairs]);
}

#[test]
fn in_event_ops() {
    assert_caught(cases::eger(), &[LateTarget, LostEvent, Gain]);
    assert_caught(cases::edi(), &[LateTarget, LostEvent, Gain]);
}

#[test]
fn in_ops_without_parameters() {
    assert_caught(cases::resample(), &[SwappedPairs, Gain]);
    assert_caught(cases::map(), &[SwappedPairs, Gain]);
    assert_caught(cases::mix(), &[SwappedPairs, Gain]);
}

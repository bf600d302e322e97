//! The check of the path that `deblur` takes: what it asks of a GPU, and the faults that it finds.

use evsharp_core::{
    Backend, Event, Executor, Graph, Parameters, Result, Samples, SamplesMut, Span, Stage, Stream, Tensor, cpu::Cpu,
};
use evsharp_cuda::{
    Precision,
    driver::{Device, Gpu},
};
use evsharp_verify::{
    interpreter::Interpreter,
    pipeline::{LARGE, SMALL, check, frame_for},
};

use crate::spy::{Asked, Spy};

/// A back end that is the CPU's but for this.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    RunsBeforeItReads,
    ImportsOnlyTheHighByte,
    ExportsABitWrong,
    KeepsTheFirstFrame,
    DropsEventsBeyondTheRoom,
    IgnoresTheTarget,
}

struct Faulty {
    fault: Fault,
    inner: Box<dyn Executor>,
    room: usize,
    exposed: bool,
}

impl Backend for Fault {
    fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        Ok(Box::new(Faulty { fault: *self, inner: Cpu::new().compile(graph, parameters)?, room: 0, exposed: false }))
    }
}

impl Executor for Faulty {
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        match (self.fault, values) {
            (Fault::KeepsTheFirstFrame, _) if self.exposed => Ok(()),
            (Fault::ImportsOnlyTheHighByte, Samples::U16(words)) => {
                self.inner.write(tensor, (&Vec::from_iter(words.iter().map(|word| word & 0xFF00))).into())
            }
            _ => self.inner.write(tensor, values),
        }
    }

    fn reserve_events(&mut self, _: Stream, count: usize) -> Result<()> {
        self.room = if self.fault == Fault::DropsEventsBeyondTheRoom { count } else { usize::MAX };
        Ok(())
    }

    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> Result<usize> {
        self.exposed = true;
        self.inner.write_events(stream, sample, &events[..events.len().min(self.room)], exposure)
    }

    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> Result<()> {
        if self.fault == Fault::IgnoresTheTarget { Ok(()) } else { self.inner.set_target(stream, sample, target) }
    }

    fn run(&mut self, stage: Stage) -> Result<()> {
        self.inner.run(stage)
    }

    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> Result<()> {
        match (self.fault, values) {
            (Fault::ExportsABitWrong, SamplesMut::U8(bytes)) => {
                self.inner.read(tensor, SamplesMut::U8(bytes)).map(|()| bytes[0] ^= 1)
            }
            (_, values) => self.inner.read(tensor, values),
        }
    }

    fn read_then_run(&mut self, tensor: Tensor, values: SamplesMut<'_>, next: Stage) -> Result<()> {
        if self.fault == Fault::RunsBeforeItReads {
            self.run(next)?;
        }
        self.read(tensor, values).and_then(|()| self.run(next))
    }

    fn memory(&self) -> usize {
        self.inner.memory()
    }
}

#[test]
fn each_fault_is_found() {
    assert_eq!(check(&Fault::None, Precision::F32, SMALL).unwrap().cases, 18);
    for (fault, exposure, symptom) in [
        (Fault::RunsBeforeItReads, "exposure 1", "other bits"),
        (Fault::ExportsABitWrong, "exposure 1", "other bits"),
        (Fault::ImportsOnlyTheHighByte, "exposure 2", "other bits"),
        (Fault::KeepsTheFirstFrame, "exposure 2", "other bits"),
        (Fault::DropsEventsBeyondTheRoom, "exposure 2", "other bits"),
        (Fault::IgnoresTheTarget, "exposure 1", "from the CPU's"),
    ] {
        let report = check(&fault, Precision::F32, SMALL).unwrap_err();
        assert!(
            report.starts_with("SAN") && report.contains(exposure) && report.contains(symptom),
            "{fault:?}: {report}"
        );
    }
}

#[test]
fn the_back_end_passes_and_its_room_grows_between_a_frame_and_its_events() {
    let spy = Spy::new(|_| {});
    let outcome = check(&evsharp_cuda::Cuda::new(spy.clone(), Precision::F32).unwrap(), Precision::F32, SMALL).unwrap();
    assert!(outcome.worst > 0.0);
    let after_the_frame = spy.take().into_iter().skip_while(|&asked| asked != Asked::Upload(2 * 3 * SMALL.area()));
    assert!(
        after_the_frame.take_while(|asked| !matches!(asked, Asked::Download(_))).any(|asked| asked == Asked::Allocate)
    );
}

#[test]
fn only_hardware_gets_large_frames() {
    let interpreter = Interpreter::ampere().gpu().clone();
    assert_eq!([frame_for(&interpreter), frame_for(&Gpu { multiprocessors: 14, ..interpreter })], [SMALL, LARGE]);
}

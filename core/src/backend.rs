//! What a device must do to run graphs. A back end knows ops, and nothing of models.

use alloc::boxed::Box;
use core::ops::Range;

use crate::{Error, Event, Graph, Parameters, Result, Samples, SamplesMut, Span, Stage, Stream, Tensor};

/// A device that compiles graphs.
pub trait Backend {
    /// Chooses kernels, packs the parameters and allocates. Whatever the device cannot run fails here.
    fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>>;
}

/// A compiled graph with its memory.
///
/// Nothing here allocates, except that a stream's buffer grows when an exposure has more events than there is room for,
/// and that the CPU packs filters that are being learned anew for each run.
pub trait Executor: Send {
    /// Sets an input or a state. It keeps its values until the next write.
    fn write(&mut self, tensor: Tensor, values: Samples<'_>) -> Result<()>;

    /// Makes room for exposures of up to `count` events in each sample of a stream.
    fn reserve_events(&mut self, stream: Stream, count: usize) -> Result<()>;

    /// Sets one sample of a stream to those `events`, in any order, that fall in `exposure`, and gives their number.
    /// The target becomes the whole exposure.
    fn write_events(&mut self, stream: Stream, sample: usize, events: &[Event], exposure: Span) -> Result<usize>;

    /// Does the same for several samples. A device may keep the events once for all.
    fn share_events(
        &mut self,
        stream: Stream,
        samples: Range<usize>,
        events: &[Event],
        exposure: Span,
    ) -> Result<usize> {
        let mut count = Err(Error::Handle("stream or sample"));
        for sample in samples {
            count = Ok(self.write_events(stream, sample, events, exposure)?);
        }
        count
    }

    /// Sets the target of one sample of a stream.
    fn set_target(&mut self, stream: Stream, sample: usize, target: Span) -> Result<()>;

    /// Runs the nodes of one stage. A device may still be at work when this returns, and report a failure later.
    fn run(&mut self, stage: Stage) -> Result<()>;

    /// Copies out an input, an output or a state. It fails, and leaves `values` alone, if any value is not finite.
    fn read(&mut self, tensor: Tensor, values: SamplesMut<'_>) -> Result<()>;

    /// Reads as [`Executor::read`] does, then runs `next`. A device may do both at once.
    fn read_then_run(&mut self, tensor: Tensor, values: SamplesMut<'_>, next: Stage) -> Result<()> {
        self.read(tensor, values)?;
        self.run(next)
    }

    /// Waits until all that was asked for is done. Only timing needs this: reading waits by itself.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// The bytes held for tensors, packed parameters, events and scratch space.
    fn memory(&self) -> usize;
}

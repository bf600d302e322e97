//! Streams and events. There is no null stream.

use std::ffi::c_uint;

use cudarc::driver::sys::{CUevent, CUresult::*, CUstream, CUstream_flags};

use crate::{
    call::{Outcome, State, entry_points},
    timeline::{Step, Work},
};

impl State {
    /// Puts `work` at the end of a stream, and also after some other steps.
    pub fn queue(&mut self, stream: CUstream, work: Work, after: impl IntoIterator<Item = Step>) {
        let latest = self.streams.get(stream);
        *latest = Some(self.timeline.add(work, after.into_iter().chain(*latest)));
    }

    /// The driver does not promise to wait before it frees something.
    pub fn check_unused(&mut self, what: &str, uses: impl Fn(&Work) -> bool) {
        if self.timeline.pending().any(uses) {
            assert!(self.excused, "{what} is freed while work that uses it is in flight");
            self.timeline.cancel();
        }
    }

    fn wait(&mut self, step: Option<Step>) -> Outcome {
        self.timeline.take(step).into_iter().try_for_each(|work| self.memory.run(work)).map_err(|fault| {
            eprintln!("stand-in: {fault}");
            self.faulted = true;
            CUDA_ERROR_LAUNCH_FAILED
        })
    }
}

entry_points! {
    #[needs(Context)]
    fn cuStreamCreate(state, stream: *mut CUstream, flags: c_uint) {
        assert_eq!(flags, CUstream_flags::CU_STREAM_NON_BLOCKING as u32, "the stream would wait for the null stream");
        *stream = state.streams.add(None);
    }

    #[needs(Context)]
    fn cuStreamDestroy_v2(state, stream: CUstream) {
        state.streams.remove(stream);
    }

    #[needs(Context)]
    fn cuStreamSynchronize(state, stream: CUstream) {
        let latest = *state.streams.get(stream);
        state.wait(latest)?;
    }

    #[needs(Context)]
    fn cuStreamWaitEvent(state, stream: CUstream, event: CUevent, flags: c_uint) {
        assert_eq!(flags, 0);
        let marked = *state.events.get(event);
        state.queue(stream, Work::Nothing, marked);
    }

    #[needs(Context)]
    fn cuEventCreate(state, event: *mut CUevent, _flags: c_uint) {
        *event = state.events.add(None);
    }

    #[needs(Context)]
    fn cuEventDestroy_v2(state, event: CUevent) {
        state.events.remove(event);
    }

    #[needs(Context)]
    fn cuEventRecord(state, event: CUevent, stream: CUstream) {
        *state.events.get(event) = *state.streams.get(stream);
    }

    #[needs(Context)]
    fn cuEventSynchronize(state, event: CUevent) {
        let marked = *state.events.get(event);
        state.wait(marked)?;
    }
}

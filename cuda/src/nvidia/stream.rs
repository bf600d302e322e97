//! Streams and events.

use std::sync::Arc;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};

use super::{
    api::{Api, Outcome},
    context::{Context, Owned},
};

pub type Stream = Owned<CUstream>;
pub type Event = Owned<CUevent>;

impl Stream {
    /// A stream that does not wait for the null stream, where the rest of the program may have work.
    pub fn create(context: &Arc<Context>) -> Outcome<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the two entry points are a pair.
        unsafe { Self::new(context, |api, stream| api.cuStreamCreate(stream, flags), Api::cuStreamDestroy_v2) }
    }

    /// Holds later work back until `event` passes the place where it is marked now.
    pub fn follow(&self, event: &Event) -> Outcome {
        // SAFETY: both objects are alive.
        self.enter(|api, stream| unsafe { api.cuStreamWaitEvent(stream, event.handle(), 0) })
    }

    /// Moves `event` behind the work so far.
    pub fn mark(&self, event: &Event) -> Outcome {
        // SAFETY: both objects are alive.
        self.enter(|api, stream| unsafe { api.cuEventRecord(event.handle(), stream) })
    }

    pub fn wait(&self) -> Outcome {
        // SAFETY: the stream is alive.
        self.enter(|api, stream| unsafe { api.cuStreamSynchronize(stream) })
    }
}

impl Event {
    pub fn create(context: &Arc<Context>) -> Outcome<Self> {
        // Events without time stamps are the cheapest to wait for.
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the two entry points are a pair.
        unsafe { Self::new(context, |api, event| api.cuEventCreate(event, flags), Api::cuEventDestroy_v2) }
    }

    /// Waits for the work before the latest mark, if there is one.
    pub fn wait(&self) -> Outcome {
        // SAFETY: the event is alive.
        self.enter(|api, event| unsafe { api.cuEventSynchronize(event) })
    }
}

//! Device memory and pinned host memory.

use std::{ffi::c_void, ops::Range, slice, sync::Arc};

use cudarc::driver::sys::CUdeviceptr;
use evsharp_core::Result;

use super::{
    api::{Api, Outcome},
    context::{Context, Owned},
    stream::Stream,
};

/// Device memory.
pub struct Allocation {
    memory: Owned<CUdeviceptr>,
    bytes: usize,
}

impl Allocation {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        // The driver refuses to allocate nothing.
        let bytes = bytes.max(1);
        // SAFETY: the two entry points are a pair.
        let memory =
            unsafe { Owned::new(context, |api, address| api.cuMemAlloc_v2(address, bytes), Api::cuMemFree_v2) };
        Ok(Self { memory: memory.map_err(|failure| failure.allocating(bytes))?, bytes })
    }

    pub fn addresses(&self) -> Range<u64> {
        self.memory.handle()..self.memory.handle() + self.bytes as u64
    }

    /// Copies `contents` to the start, and waits until they are there.
    ///
    /// The blocking `cuMemcpyHtoD` would not do: from pageable memory it may return before the data has arrived, and it
    /// uses the null stream, which ours do not wait for.
    pub fn fill(&self, contents: &[u8], stream: &Stream) -> Outcome {
        let bytes = contents.len().min(self.bytes);
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both sides hold `bytes` bytes, and stay borrowed until the wait below.
        let queued = stream.enter(|api, stream| unsafe {
            api.cuMemcpyHtoDAsync_v2(self.memory.handle(), contents.as_ptr().cast(), bytes, stream)
        });
        queued.and(stream.wait())
    }

    pub fn release(self) -> Outcome {
        self.memory.release()
    }
}

/// Host memory that the GPU copies to and from while the host goes on.
pub struct Pinned {
    memory: Owned<*mut c_void>,
    bytes: usize,
}

impl Pinned {
    pub fn zeroed(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        // No flags: write-combined memory is very slow to read, and the host may read any mirror.
        // SAFETY: the two entry points are a pair.
        let memory = unsafe {
            Owned::new(context, |api, pointer| api.cuMemHostAlloc(pointer, bytes.max(1), 0), Api::cuMemFreeHost)
        };
        let memory = memory.map_err(|failure| failure.allocating(bytes))?;
        // SAFETY: the memory is new, and this long.
        unsafe { memory.handle().cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { memory, bytes })
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn pointer(&self) -> *mut c_void {
        self.memory.handle()
    }

    /// # Safety
    /// No transfer to or from the memory may be in flight.
    pub unsafe fn contents(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialised and this long, and nothing else uses it.
        unsafe { slice::from_raw_parts_mut(self.pointer().cast(), self.bytes) }
    }

    pub fn release(self) -> Outcome {
        self.memory.release()
    }
}

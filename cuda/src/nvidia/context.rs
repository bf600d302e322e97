//! The primary context, and ownership of the objects in it.

use std::{ptr, sync::Arc};

use cudarc::driver::sys::{CUcontext, CUdevice};

use super::api::{Api, Outcome};

/// One reference to a GPU's primary context. Other users' references keep it alive when this one goes.
pub struct Context {
    api: Api,
    device: CUdevice,
    handle: CUcontext,
}

// SAFETY: the handle is opaque, and a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(api: Api, device: CUdevice) -> Outcome<Arc<Self>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { api.cuDevicePrimaryCtxRetain(&mut handle, device) }?;
        Ok(Arc::new(Self { api, device, handle }))
    }

    /// Runs `calls` with this context current, and then restores the thread's own.
    pub fn enter(&self, calls: impl FnOnce(&Api) -> Outcome) -> Outcome {
        // SAFETY: the context is retained.
        unsafe { self.api.cuCtxPushCurrent_v2(self.handle) }?;
        let outcome = calls(&self.api);
        // SAFETY: the pointer is to a temporary, and the context on top is the one pushed above.
        let restored = unsafe { self.api.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        outcome.and(restored)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes `retain`, and every object holds the context, so none is left.
        let _ = unsafe { self.api.cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// The entry point that destroys objects with handles of type `H`.
type Destroy<H> = unsafe fn(&Api, H) -> Outcome;

/// An object of the driver's, which is destroyed with this value.
pub struct Owned<H: Copy> {
    context: Arc<Context>,
    handle: H,
    destroy: Option<Destroy<H>>,
}

// SAFETY: the driver's objects belong to a context, not to a thread.
unsafe impl<H: Copy> Send for Owned<H> {}

impl<H: Copy + Default> Owned<H> {
    /// # Safety
    /// If `create` succeeds, it must have written the handle of a new object of the kind that `destroy` takes.
    pub unsafe fn new(
        context: &Arc<Context>,
        create: impl FnOnce(&Api, &mut H) -> Outcome,
        destroy: Destroy<H>,
    ) -> Outcome<Self> {
        let mut owned = Self { context: context.clone(), handle: H::default(), destroy: None };
        context.enter(|api| create(api, &mut owned.handle).map(|()| owned.destroy = Some(destroy)))?;
        Ok(owned)
    }
}

impl<H: Copy> Owned<H> {
    pub fn handle(&self) -> H {
        self.handle
    }

    /// Runs `calls` in the object's context.
    pub fn enter(&self, calls: impl FnOnce(&Api, H) -> Outcome) -> Outcome {
        self.context.enter(|api| calls(api, self.handle))
    }

    /// Destroys the object and, unlike dropping it, reports a failure.
    pub fn release(mut self) -> Outcome {
        self.destroy_once()
    }

    fn destroy_once(&mut self) -> Outcome {
        if self.destroy.is_none() {
            return Ok(());
        }
        // SAFETY: the promise made to `new`. Taking the entry point keeps it from running twice.
        self.context.enter(|api| self.destroy.take().map_or(Ok(()), |destroy| unsafe { destroy(api, self.handle) }))
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        let _ = self.destroy_once();
    }
}

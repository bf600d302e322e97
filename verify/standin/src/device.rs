//! The driver, its GPUs and the primary context.

use std::{
    ffi::{c_char, c_int, c_uint},
    ptr,
};

use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute, CUdevice_attribute::*, CUresult::*};

use crate::call::{DEPTH, State, entry_points, setting};

const PRIMARY: CUcontext = ptr::without_provenance_mut(0x100);

/// Devices are not their ordinals, so that mixing the two up shows.
const FIRST_DEVICE: CUdevice = 40;

fn check(device: CUdevice) {
    assert!((0..setting("GPUS", 1)).contains(&(device - FIRST_DEVICE)), "{device} is not a device");
}

fn check_for_leaks(state: &State) {
    let counts = [
        ("blocks of memory", state.memory.blocks()),
        ("modules", state.modules.0.len()),
        ("streams", state.streams.0.len()),
        ("events", state.events.0.len()),
        ("graphs", state.graphs.0.len() + state.executables.0.len()),
    ];
    for (kind, count) in counts {
        assert!(count == 0 || state.faulted || state.excused, "{count} {kind} have leaked");
    }
}

entry_points! {
    #[needs(Nothing)]
    fn cuDriverGetVersion(_, version: *mut c_int) {
        *version = setting("VERSION", 12_000);
    }

    #[needs(Nothing)]
    fn cuInit(state, flags: c_uint) {
        assert_eq!(flags, 0);
        if setting("GPUS", 1) == 0 {
            return Err(CUDA_ERROR_NO_DEVICE);
        }
        state.started = true;
    }

    #[needs(Init)]
    fn cuDeviceGetCount(_, count: *mut c_int) {
        *count = setting("GPUS", 1);
    }

    #[needs(Init)]
    fn cuDeviceGet(_, device: *mut CUdevice, ordinal: c_int) {
        *device = FIRST_DEVICE + ordinal;
        check(*device);
    }

    #[needs(Init)]
    fn cuDeviceGetName(_, name: *mut c_char, length: c_int, device: CUdevice) {
        check(device);
        write_text(&format!("Stand-in {}", device - FIRST_DEVICE), name, length as usize);
    }

    #[needs(Init)]
    fn cuDeviceGetAttribute(state, value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice) {
        check(device);
        *value = match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => state.gpu.capability / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => state.gpu.capability % 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => state.gpu.multiprocessors,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => state.gpu.shared_bytes as u32,
            _ => panic!("the stand-in does not model {attribute:?}"),
        } as c_int;
    }

    #[needs(Init)]
    fn cuDevicePrimaryCtxRetain(state, context: *mut CUcontext, device: CUdevice) {
        check(device);
        state.references += 1;
        *context = PRIMARY;
    }

    #[needs(Init)]
    fn cuDevicePrimaryCtxRelease_v2(state, device: CUdevice) {
        check(device);
        state.references = state.references.checked_sub(1).expect("the context is not retained");
        if state.references == 0 {
            check_for_leaks(state);
        }
    }

    #[needs(Init)]
    fn cuDevicePrimaryCtxGetState(state, device: CUdevice, flags: *mut c_uint, active: *mut c_int) {
        check(device);
        (*flags, *active) = (0, c_int::from(state.references > 0));
    }

    #[needs(Init)]
    fn cuCtxPushCurrent_v2(state, context: CUcontext) {
        assert!(context == PRIMARY && state.references > 0, "the context is not retained");
        DEPTH.set(DEPTH.get() + 1);
    }

    #[needs(Init)]
    fn cuCtxPopCurrent_v2(_, context: *mut CUcontext) {
        DEPTH.set(DEPTH.get().checked_sub(1).expect("no context is current"));
        *context = PRIMARY;
    }

    #[needs(Init)]
    fn cuCtxGetCurrent(_, context: *mut CUcontext) {
        *context = if DEPTH.get() > 0 { PRIMARY } else { ptr::null_mut() };
    }
}

/// # Safety
/// `buffer` must hold `size` bytes, and at least one.
pub unsafe fn write_text(text: &str, buffer: *mut c_char, size: usize) {
    let length = text.len().min(size - 1);
    // SAFETY: the text is cut so that the NUL fits.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        *buffer.add(length) = 0;
    }
}

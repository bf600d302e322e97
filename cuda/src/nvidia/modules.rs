//! Compiles PTX when one of its kernels is first needed.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::{CString, c_int, c_void},
    ptr,
    sync::{Arc, Mutex, PoisonError},
};

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUjit_option, CUmodule};
use evsharp_core::{Error, Result};

use super::{
    api::{Api, text},
    context::{Context, Owned},
};
use crate::driver::Launch;

const LOG_BYTES: usize = 8192;

/// The modules of one GPU, which its drivers share.
pub struct Modules {
    context: Arc<Context>,
    /// By their text's address and length.
    loaded: Mutex<HashMap<(usize, usize), Owned<CUmodule>>>,
}

impl Modules {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), loaded: Mutex::default() }
    }

    /// A launch's kernel, allowed as much shared memory as the launch asks for. It lives as long as `self`.
    pub fn function(&self, launch: &Launch) -> Result<CUfunction> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let module = match loaded.entry((launch.ptx.as_ptr().addr(), launch.ptx.len())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.load(launch.ptx)?),
        };

        let name = c_string(&launch.kernel)?;
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let needed = c_int::try_from(launch.shared_bytes).unwrap_or(c_int::MAX);
        let (mut function, mut allowed) = (ptr::null_mut(), 0);
        // SAFETY: the module is alive, the name ends in a NUL, and the other pointers are to locals.
        let found = module.enter(|api, module| unsafe {
            api.cuModuleGetFunction(&mut function, module, name.as_ptr())?;
            api.cuFuncGetAttribute(&mut allowed, limit, function)?;
            // The limit only rises, and under the lock, because other recordings rely on it.
            if needed > allowed { api.cuFuncSetAttribute(function, limit, needed) } else { Ok(()) }
        });
        found.map_err(|failure| failure.note(&outline(launch)))?;
        Ok(function)
    }

    fn load(&self, ptx: &str) -> Result<Owned<CUmodule>> {
        let image = c_string(ptx)?;
        let mut log = vec![0u8; LOG_BYTES];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // An option that is a number goes in place of a pointer.
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the entry points are a pair, the text ends in a NUL, and there are two options with their values.
        let module = unsafe {
            Owned::new(
                &self.context,
                |api, module| api.cuModuleLoadDataEx(module, image.as_ptr().cast(), 2, options, values),
                Api::cuModuleUnload,
            )
        };
        module.map_err(|failure| match text(&log).as_str() {
            "" => failure.into(),
            log => failure.note(log).into(),
        })
    }
}

/// What a message says about a launch that the driver refuses.
pub fn outline(launch: &Launch) -> String {
    let Launch { kernel, grid, block, shared_bytes, .. } = launch;
    format!("`{kernel}` with {grid:?} blocks of {block:?} threads and {shared_bytes} bytes of shared memory")
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Unsupported("a NUL character in PTX or in a kernel's name".into()))
}

//! Modules and their kernels.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr, slice,
};

use cudarc::driver::sys::{
    CUfunction, CUfunction_attribute, CUfunction_attribute::*, CUjit_option, CUjit_option::*, CUmodule, CUresult::*,
};

use crate::{call::entry_points, device::write_text, timeline::Work};

/// The dynamic shared memory that a kernel may have without asking. Its static shared memory is not counted here.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

pub struct Module {
    ptx: &'static str,
    /// Its functions' names and handles.
    functions: Vec<(String, usize)>,
}

pub struct Function {
    pub ptx: &'static str,
    pub name: String,
    pub shared_bytes: usize,
}

/// Why a GPU of this capability cannot load `ptx`. Other faults show when the interpreter is given a launch.
fn refusal(ptx: &str, capability: u32) -> Option<String> {
    let target = ptx.lines().find_map(|line| line.trim().strip_prefix(".target sm_")?.parse::<u32>().ok());
    match target {
        Some(target) if target <= capability => None,
        Some(target) => Some(format!("the target sm_{target} is newer than the GPU's sm_{capability}")),
        None => Some("the module has no target".into()),
    }
}

entry_points! {
    #[needs(Context)]
    fn cuModuleLoadDataEx(
        state, module: *mut CUmodule, image: *const c_void,
        count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void,
    ) {
        let ptx = CStr::from_ptr(image.cast()).to_str().unwrap();
        if let Some(reason) = refusal(ptx, state.gpu.capability) {
            let options = slice::from_raw_parts(options, count as usize);
            let value = |wanted| options.iter().position(|&option| option == wanted).map(|index| *values.add(index));
            if let Some((log, size)) = value(CU_JIT_ERROR_LOG_BUFFER).zip(value(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)) {
                write_text(&reason, log.cast(), size.addr());
            }
            return Err(CUDA_ERROR_INVALID_PTX);
        }
        // The interpreter refuses `.nc` on writable memory, which here is all memory.
        let ptx = ptx.replace("ld.global.nc.", "ld.global.").leak();
        *module = state.modules.add(Module { ptx, functions: Vec::new() });
    }

    #[needs(Context)]
    fn cuModuleUnload(state, module: CUmodule) {
        let Module { ptx, functions } = state.modules.remove(module);
        state.check_unused("a module", |work| matches!(work, Work::Kernel(launch) if ptr::eq(launch.ptx, ptx)));
        for (_, handle) in functions {
            state.functions.0.remove(&handle);
        }
    }

    #[needs(Context)]
    fn cuModuleGetFunction(state, function: *mut CUfunction, module: CUmodule, name: *const c_char) {
        let (Module { ptx, functions }, name) = (state.modules.get(module), CStr::from_ptr(name).to_str().unwrap());
        if !ptx.contains(&format!(".entry {name}(")) {
            return Err(CUDA_ERROR_NOT_FOUND);
        }
        if let Some(&(_, handle)) = functions.iter().find(|(known, _)| known == name) {
            *function = ptr::without_provenance_mut(handle);
        } else {
            *function = state.functions.add(Function { ptx, name: name.into(), shared_bytes: DEFAULT_SHARED_BYTES });
            functions.push((name.into(), (*function).addr()));
        }
    }

    #[needs(Context)]
    fn cuFuncGetAttribute(state, value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction) {
        assert_eq!(attribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        *value = state.functions.get(function).shared_bytes as c_int;
    }

    #[needs(Context)]
    fn cuFuncSetAttribute(state, function: CUfunction, attribute: CUfunction_attribute, value: c_int) {
        assert_eq!(attribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        if value as usize > state.gpu.shared_bytes {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        state.functions.get(function).shared_bytes = value as usize;
    }
}

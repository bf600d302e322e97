//! The driver's entry points, and its errors.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_ulonglong, c_void},
    ptr,
};

use cudarc::driver::sys::{
    self, CUDA_KERNEL_NODE_PARAMS, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction,
    CUfunction_attribute, CUgraph, CUgraphExec, CUgraphNode, CUjit_option, CUkernelNodeAttrID, CUkernelNodeAttrValue,
    CUmodule, CUresult, CUstream,
};
use evsharp_core::{Error, Result};

use super::library::{broken, symbol};

/// CUDA 12.0, which came with driver 525. Older drivers cannot read the embedded PTX.
const OLDEST_VERSION: c_int = 12_000;

pub const NO_GPU: &str = "NVIDIA's driver finds no GPU";

/// A `CUresult`. It stays a number, because a newer driver may return one that cudarc's enum does not have.
type Code = u32;

const SUCCESS: Code = CUresult::CUDA_SUCCESS as Code;
const OUT_OF_MEMORY: Code = CUresult::CUDA_ERROR_OUT_OF_MEMORY as Code;
const STUB_LIBRARY: Code = CUresult::CUDA_ERROR_STUB_LIBRARY as Code;
const NO_DEVICE: Code = CUresult::CUDA_ERROR_NO_DEVICE as Code;
const DRIVER_MISMATCH: Code = CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH as Code;
const NOT_FORWARD_COMPATIBLE: Code = CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE as Code;

/// The result of calling the driver.
pub type Outcome<T = ()> = std::result::Result<T, Failure>;

/// A call that failed.
pub struct Failure {
    ordinal: usize,
    code: Code,
    cause: String,
}

impl Failure {
    fn new(ordinal: usize, call: &str, code: Code) -> Self {
        let ask = |entry_point| {
            // SAFETY: both entry points have this signature, and give a static C string if they succeed.
            unsafe {
                let ask: unsafe extern "system" fn(Code, *mut *const c_char) -> Code = symbol(entry_point).ok()?;
                let mut answer = ptr::null();
                (ask(code, &mut answer) == SUCCESS && !answer.is_null())
                    .then(|| CStr::from_ptr(answer).to_string_lossy().into_owned())
            }
        };
        let cause = match (ask("cuGetErrorName"), ask("cuGetErrorString")) {
            (Some(name), Some(text)) => format!("{call} failed with {name} ({text})"),
            _ => format!("{call} failed with error {code}"),
        };
        Self { ordinal, code, cause }
    }

    /// Adds to the message.
    pub fn note(self, note: &str) -> Self {
        Self { cause: format!("{}: {note}", self.cause), ..self }
    }

    /// The error of a call that allocates `bytes` bytes.
    pub fn allocating(self, bytes: usize) -> Error {
        if self.code == OUT_OF_MEMORY { Error::OutOfMemory { bytes } } else { self.into() }
    }

    /// The error of a call that starts the driver.
    fn starting(self) -> Error {
        match self.code {
            NO_DEVICE => Error::NoDevice(NO_GPU.into()),
            STUB_LIBRARY => broken("the library that was found is only the toolkit's stub".into()),
            DRIVER_MISMATCH | NOT_FORWARD_COMPATIBLE => {
                broken(format!("its library does not match its kernel module: {}", self.cause))
            }
            _ => self.into(),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Device { device: format!("NVIDIA GPU {}", failure.ordinal), cause: failure.cause }
    }
}

fn check(ordinal: usize, call: &str, code: Code) -> Outcome {
    if code == SUCCESS { Ok(()) } else { Err(Failure::new(ordinal, call, code)) }
}

macro_rules! entry_points {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        // cudarc's bindings are generated from cuda.h, so a wrong signature below does not compile.
        $(const _: unsafe fn($($type),*) -> CUresult = sys::$name;)*

        /// The entry points. Each is a method, with the safety conditions that cuda.h gives it.
        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        pub struct Api {
            ordinal: usize,
            $($name: unsafe extern "system" fn($($type),*) -> Code,)*
        }

        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        impl Api {
            fn resolve(ordinal: usize) -> Result<Self> {
                // SAFETY: the types are checked above.
                unsafe { Ok(Self { ordinal, $($name: symbol(stringify!($name))?,)* }) }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Outcome {
                // SAFETY: the caller's promise.
                check(self.ordinal, stringify!($name), unsafe { (self.$name)($($argument),*) })
            })*
        }
    };
}

// All of these are in CUDA 12.0.
entry_points! {
    cuInit(flags: c_uint);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);

    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);

    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);

    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);

    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        parameters: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphKernelNodeSetAttribute(node: CUgraphNode, attribute: CUkernelNodeAttrID, value: *const CUkernelNodeAttrValue);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: c_ulonglong);
    cuGraphUpload(executable: CUgraphExec, stream: CUstream);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

impl Api {
    /// Loads and starts the driver. Failures will name the GPU with this number.
    pub fn load(ordinal: usize) -> Result<Self> {
        // The version comes first, because it explains why an old driver lacks entry points.
        let mut version = 0;
        // SAFETY: this is the signature, and the call needs no `cuInit`.
        let code =
            unsafe { symbol::<unsafe extern "system" fn(*mut c_int) -> Code>("cuDriverGetVersion")?(&mut version) };
        check(ordinal, "cuDriverGetVersion", code).map_err(Failure::starting)?;
        if version < OLDEST_VERSION {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(broken(format!(
                "it is for CUDA {major}.{minor}, but driver 525 (CUDA 12.0) or later is needed"
            )));
        }

        let api = Self::resolve(ordinal)?;
        // SAFETY: any thread may call it, any number of times.
        unsafe { api.cuInit(0) }.map_err(Failure::starting)?;
        Ok(api)
    }
}

/// The text that the driver wrote into a buffer of zeros.
pub fn text(buffer: &[u8]) -> String {
    let written = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(written).trim().into()
}

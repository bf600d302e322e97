//! The state, and what every entry point does first and last.

use std::{
    cell::Cell,
    collections::BTreeMap,
    env,
    ffi::{CStr, c_char},
    fmt::Debug,
    ptr,
    str::FromStr,
    sync::{LazyLock, Mutex},
};

use cudarc::driver::sys::CUresult::{self, *};
use evsharp_cuda::driver::{Device, Gpu};
use evsharp_verify::interpreter::Interpreter;

use crate::{
    graph::Node,
    memory::Memory,
    module::{Function, Module},
    timeline::{Step, Timeline},
};

pub type Outcome = Result<(), CUresult>;

pub fn setting<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(format!("EVSHARP_STANDIN_{name}")).map_or(default, |value| value.parse().expect(name))
}

/// Objects of one kind, by handle. No two objects of any kinds ever have the same handle.
pub struct Objects<T>(pub BTreeMap<usize, T>);

impl<T> Objects<T> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn add<H>(&mut self, object: T) -> *mut H {
        let handle = new_handle::<H>();
        self.0.insert(handle.addr(), object);
        handle
    }

    #[track_caller]
    pub fn get<H>(&mut self, handle: *mut H) -> &mut T {
        self.0.get_mut(&handle.addr()).expect("the handle is not a live object of this kind")
    }

    #[track_caller]
    pub fn remove<H>(&mut self, handle: *mut H) -> T {
        self.0.remove(&handle.addr()).expect("the handle is not a live object of this kind")
    }
}

pub fn new_handle<H>() -> *mut H {
    static LATEST: Mutex<usize> = Mutex::new(0x1000);
    let mut latest = LATEST.lock().unwrap();
    *latest += 8;
    ptr::without_provenance_mut(*latest)
}

pub struct State {
    pub gpu: Gpu,
    pub started: bool,
    /// References to the primary context.
    pub references: usize,
    /// Set once a kernel has faulted, after which the context is useless.
    pub faulted: bool,
    /// Set once the caller has been kept from entering the context, and so perhaps from tidying up.
    pub excused: bool,
    pub memory: Memory,
    pub timeline: Timeline,
    pub modules: Objects<Module>,
    pub functions: Objects<Function>,
    /// With their latest steps.
    pub streams: Objects<Option<Step>>,
    /// With the steps that they mark.
    pub events: Objects<Option<Step>>,
    pub graphs: Objects<Vec<Node>>,
    pub executables: Objects<Vec<Node>>,
    calls: usize,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let capability = setting("CAPABILITY", 86);
    let similar = if capability < 80 { Interpreter::turing() } else { Interpreter::ampere() };
    let interpreter = Interpreter::new(Gpu { capability, ..similar.gpu().clone() });
    Mutex::new(State {
        gpu: interpreter.gpu().clone(),
        started: false,
        references: 0,
        faulted: false,
        excused: false,
        memory: Memory::new(interpreter.open().unwrap()),
        timeline: Timeline::default(),
        modules: Objects::new(),
        functions: Objects::new(),
        streams: Objects::new(),
        events: Objects::new(),
        graphs: Objects::new(),
        executables: Objects::new(),
        calls: 0,
    })
});

thread_local! {
    /// How often the primary context is on this thread's stack.
    pub static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// What must be true before a call.
#[derive(PartialEq)]
pub enum Needs {
    Nothing,
    Init,
    Context,
}

pub fn call(name: &str, needs: Needs, body: impl FnOnce(&mut State) -> Outcome) -> u32 {
    let state = &mut *STATE.lock().unwrap();
    assert!(needs == Needs::Nothing || state.started, "{name} before cuInit");
    assert!(needs != Needs::Context || (DEPTH.get() > 0 && state.references > 0), "{name} without a current context");

    state.calls += 1;
    if [name, &state.calls.to_string()].contains(&setting("FAIL", String::new()).as_str()) {
        eprintln!("stand-in: failing {name}");
        state.excused |= name == "cuCtxPushCurrent_v2";
        // Calls that tidy up still take effect, so that leaks and early frees remain the caller's fault.
        if ["Destroy", "Free", "Unload", "Release", "Pop", "Synchronize"].iter().any(|verb| name.contains(verb)) {
            let _ = body(state);
        }
        return setting("CODE", CUDA_ERROR_UNKNOWN as u32);
    }
    if needs == Needs::Context && state.faulted {
        return CUDA_ERROR_LAUNCH_FAILED as u32;
    }
    body(state).err().unwrap_or(CUDA_SUCCESS) as u32
}

/// Exports entry points. Their bodies may use their pointers as cuda.h allows.
macro_rules! entry_points {
    ($(#[needs($needs:ident)] fn $name:ident($state:tt $(, $argument:ident: $type:ty)* $(,)?) $body:block)*) => {$(
        const _: unsafe fn($($type),*) -> cudarc::driver::sys::CUresult = cudarc::driver::sys::$name;

        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "not every body has pointers")]
        unsafe extern "system" fn $name($($argument: $type),*) -> u32 {
            $crate::call::call(stringify!($name), $crate::call::Needs::$needs, |$state| {
                // SAFETY: the caller keeps to the entry point's documentation.
                unsafe { $body };
                Ok(())
            })
        }
    )*};
}
pub(crate) use entry_points;

const ERRORS: [(CUresult, &CStr, &CStr); 7] = [
    (CUDA_ERROR_INVALID_VALUE, c"CUDA_ERROR_INVALID_VALUE", c"an argument is invalid"),
    (CUDA_ERROR_OUT_OF_MEMORY, c"CUDA_ERROR_OUT_OF_MEMORY", c"memory ran out"),
    (CUDA_ERROR_INVALID_PTX, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile"),
    (CUDA_ERROR_NOT_FOUND, c"CUDA_ERROR_NOT_FOUND", c"nothing has that name"),
    (CUDA_ERROR_LAUNCH_FAILED, c"CUDA_ERROR_LAUNCH_FAILED", c"a kernel faulted"),
    (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", c"the versions differ"),
    (CUDA_ERROR_UNKNOWN, c"CUDA_ERROR_UNKNOWN", c"the stand-in was told to fail"),
];

fn describe(code: u32, answer: &mut *const c_char, pick: fn(&'static CStr, &'static CStr) -> &'static CStr) -> u32 {
    let known = ERRORS.iter().find(|(error, ..)| *error as u32 == code);
    *answer = known.map_or(ptr::null(), |(_, name, text)| pick(name, text).as_ptr());
    (if known.is_some() { CUDA_SUCCESS } else { CUDA_ERROR_INVALID_VALUE }) as u32
}

#[unsafe(no_mangle)]
extern "system" fn cuGetErrorName(code: u32, answer: &mut *const c_char) -> u32 {
    describe(code, answer, |name, _| name)
}

#[unsafe(no_mangle)]
extern "system" fn cuGetErrorString(code: u32, answer: &mut *const c_char) -> u32 {
    describe(code, answer, |_, text| text)
}

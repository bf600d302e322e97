//! Device memory, which is the interpreter's, pinned memory, and the work that uses them.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    ffi::{c_uint, c_void},
    ptr, slice,
};

use cudarc::driver::sys::{CUdeviceptr, CUresult::*, CUstream};
use evsharp_core::Result;
use evsharp_cuda::driver::{Access, Driver, Launch, Mirror, Mode};

use crate::{
    call::{Outcome, entry_points, setting},
    timeline::Work,
};

pub struct Memory {
    interpreter: Box<dyn Driver>,
    /// Sizes by address.
    device: BTreeMap<u64, usize>,
    /// Sizes and storage by address.
    pinned: BTreeMap<usize, (usize, Vec<u64>)>,
    /// The ways into the interpreter's memory, by address. Each reaches to the end of its allocation.
    mirrors: HashMap<u64, Mirror>,
}

impl Memory {
    pub fn new(interpreter: Box<dyn Driver>) -> Self {
        Self { interpreter, device: BTreeMap::new(), pinned: BTreeMap::new(), mirrors: HashMap::new() }
    }

    pub fn blocks(&self) -> usize {
        self.device.len() + self.pinned.len()
    }

    /// Has the interpreter check a launch without running it.
    pub fn check(&mut self, launch: &Launch) -> Result<()> {
        let recording = self.interpreter.record(slice::from_ref(launch))?;
        self.interpreter.forget(recording)
    }

    pub fn run(&mut self, work: Work) -> Result<()> {
        match work {
            Work::Nothing => Ok(()),
            Work::Kernel(launch) => self.launch(launch),
            Work::StagedUpload { contents, device } => self.upload(&contents, device),
            Work::Upload { host, device, bytes } => {
                // SAFETY: the range was pinned when it was queued, and freeing it since would have ended the process.
                self.upload(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(host), bytes) }, device)
            }
            Work::Download { host, device, bytes } => {
                let mirror = self.mirror(device, bytes)?;
                self.interpreter.download(mirror, bytes)?;
                let contents = self.interpreter.host(mirror)?;
                // SAFETY: as above.
                unsafe { ptr::with_exposed_provenance_mut::<u8>(host).copy_from(contents.as_ptr(), bytes) };
                Ok(())
            }
        }
    }

    fn launch(&mut self, launch: Launch) -> Result<()> {
        // A driver is not told what a kernel touches.
        let all =
            self.device.iter().map(|(&start, &size)| Access { bytes: start..start + size as u64, mode: Mode::Update });
        let recording = self.interpreter.record(&[Launch { accesses: all.collect(), ..launch }])?;
        self.interpreter.replay(recording)?;
        self.interpreter.finish()?;
        self.interpreter.forget(recording)
    }

    fn upload(&mut self, contents: &[u8], device: u64) -> Result<()> {
        let mirror = self.mirror(device, contents.len())?;
        self.interpreter.host(mirror)?[..contents.len()].copy_from_slice(contents);
        self.interpreter.upload(mirror, contents.len())
    }

    fn mirror(&mut self, device: u64, bytes: usize) -> Result<Mirror> {
        let end = self.end_of_allocation(device, bytes);
        Ok(match self.mirrors.entry(device) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(self.interpreter.mirror(device..end)?),
        })
    }

    /// The end of the allocation that a copy must lie in.
    fn end_of_allocation(&self, device: u64, bytes: usize) -> u64 {
        let end = self.device.range(..=device).next_back().map_or(0, |(start, &size)| start + size as u64);
        assert!(bytes > 0 && device + bytes as u64 <= end, "a copy of {bytes} bytes is empty or leaves its allocation");
        end
    }

    fn is_pinned(&self, host: usize, bytes: usize) -> bool {
        let end = self.pinned.range(..=host).next_back().map_or(0, |(start, (size, _))| start + size);
        assert!(host >= end || host + bytes <= end, "a copy of {bytes} bytes leaves its pinned memory");
        host < end
    }
}

fn admit(bytes: usize, used: usize, limit: &str) -> Outcome {
    match bytes {
        0 => Err(CUDA_ERROR_INVALID_VALUE),
        _ if bytes > setting(limit, isize::MAX as usize) - used => Err(CUDA_ERROR_OUT_OF_MEMORY),
        _ => Ok(()),
    }
}

entry_points! {
    #[needs(Context)]
    fn cuMemAlloc_v2(state, address: *mut CUdeviceptr, bytes: usize) {
        let memory = &mut state.memory;
        admit(bytes, memory.device.values().sum(), "MEMORY")?;
        *address = memory.interpreter.allocate(bytes, &[]).map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?;
        memory.device.insert(*address, bytes);
    }

    #[needs(Context)]
    fn cuMemFree_v2(state, address: CUdeviceptr) {
        let range = address..address + state.memory.device.remove(&address).expect("not an allocation") as u64;
        state.check_unused("device memory", |work| work.uses_device(&range));
        state.memory.mirrors.retain(|start, _| !range.contains(start));
        state.memory.interpreter.free(address).unwrap();
    }

    #[needs(Context)]
    fn cuMemHostAlloc(state, pointer: *mut *mut c_void, bytes: usize, flags: c_uint) {
        assert_eq!(flags, 0, "only plain pinned memory is quick to read");
        admit(bytes, state.memory.pinned.values().map(|(size, _)| size).sum(), "PINNED")?;
        let mut storage = vec![u64::MAX; bytes.div_ceil(8)];
        *pointer = storage.as_mut_ptr().cast();
        state.memory.pinned.insert((*pointer).expose_provenance(), (bytes, storage));
    }

    #[needs(Context)]
    fn cuMemFreeHost(state, pointer: *mut c_void) {
        let (size, _) = state.memory.pinned.remove(&pointer.addr()).expect("not pinned memory");
        state.check_unused("pinned memory", |work| work.uses_host(&(pointer.addr()..pointer.addr() + size)));
    }

    #[needs(Context)]
    fn cuMemcpyHtoDAsync_v2(state, device: CUdeviceptr, host: *const c_void, bytes: usize, stream: CUstream) {
        state.memory.end_of_allocation(device, bytes);
        let work = if state.memory.is_pinned(host.addr(), bytes) {
            Work::Upload { host: host.addr(), device, bytes }
        } else {
            Work::StagedUpload { contents: slice::from_raw_parts(host.cast(), bytes).to_vec(), device }
        };
        state.queue(stream, work, None);
    }

    #[needs(Context)]
    fn cuMemcpyDtoHAsync_v2(state, host: *mut c_void, device: CUdeviceptr, bytes: usize, stream: CUstream) {
        state.memory.end_of_allocation(device, bytes);
        assert!(state.memory.is_pinned(host.addr(), bytes), "a download to pageable memory would block");
        state.queue(stream, Work::Download { host: host.addr(), device, bytes }, None);
    }
}

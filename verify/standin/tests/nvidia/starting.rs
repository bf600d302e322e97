//! What `Nvidia::new` finds.

use std::{fs, path::Path};

use cudarc::driver::sys;
use evsharp_core::Error;
use evsharp_cuda::{Nvidia, driver::Device};

use crate::child::*;

fn missing(ordinal: usize) -> String {
    match Nvidia::new(ordinal) {
        Err(Error::NoDevice(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_gpu_is_described() {
    on_standin(&[("GPUS", "2"), ("CAPABILITY", "75")], || {
        let nvidia = Nvidia::new(1).unwrap();
        let gpu = nvidia.gpu();
        assert_eq!((gpu.name.as_str(), gpu.capability, gpu.shared_bytes), ("Stand-in 1", 75, 64 << 10));
        assert_eq!(missing(2), "there is no NVIDIA GPU 2: the driver finds 2, numbered from 0");
        assert!(missing(1 << 32).contains("GPU 4294967296"));
    });
}

#[test]
fn no_library() {
    // SAFETY: at most, this loads the real driver.
    if unsafe { sys::is_culib_present() } {
        return eprintln!("skipped: this machine has a driver");
    }
    assert_eq!(missing(0), "NVIDIA's driver is not installed: libcuda.so.1 cannot be loaded");
}

#[test]
fn a_library_that_is_not_the_driver() {
    if is_child() {
        return assert_eq!(missing(0), "NVIDIA's driver library lacks cuDriverGetVersion");
    }
    let loaded = fs::read_to_string("/proc/self/maps").unwrap();
    spawn_with(Path::new(loaded.split_whitespace().find(|path| path.contains("/libgcc_s")).unwrap()), &[]);
}

#[test]
fn a_stub() {
    on_standin(&[("FAIL", "1"), ("CODE", "34")], || assert!(missing(0).contains("the toolkit's stub")));
}

#[test]
fn a_mismatch_with_the_kernel_module() {
    on_standin(&[("FAIL", "cuInit"), ("CODE", "803")], || assert!(missing(0).contains("match its kernel module")));
}

#[test]
fn an_old_driver() {
    on_standin(&[("VERSION", "11080")], || {
        assert_eq!(missing(0), "NVIDIA's driver is for CUDA 11.8, but driver 525 (CUDA 12.0) or later is needed");
    });
}

#[test]
fn no_gpu() {
    on_standin(&[("GPUS", "0")], || assert_eq!(missing(0), "NVIDIA's driver finds no GPU"));
}

//! What `Nvidia::new` finds.

use std::{fs, path::PathBuf};

use evsharp_core::Error;
use evsharp_cuda::{Nvidia, driver::Device};

use crate::child::*;

fn missing(ordinal: usize) -> String {
    match Nvidia::new(ordinal) {
        Err(Error::NoDevice(message)) => message,
        other => panic!("{other:?}"),
    }
}

fn unusable() -> String {
    match Nvidia::new(0) {
        Err(Error::Device { cause, .. }) => cause,
        other => panic!("{other:?}"),
    }
}

fn other_library() -> PathBuf {
    let loaded = fs::read_to_string("/proc/self/maps").unwrap();
    loaded.split_whitespace().find(|path| path.contains("/libgcc_s")).unwrap().into()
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
    if unsafe { libloading::Library::new("libcuda.so.1") }.is_ok() {
        return eprintln!("skipped: this machine has a driver");
    }
    assert_eq!(missing(0), "NVIDIA's driver is not installed: libcuda.so.1 cannot be loaded");
}

#[test]
fn a_library_that_is_not_the_driver() {
    if is_child() {
        return assert_eq!(unusable(), "its library lacks cuDriverGetVersion");
    }
    spawn_with(&other_library(), &standin(), &[]);
}

#[test]
fn a_library_that_is_an_empty_file() {
    if is_child() {
        return assert!(unusable().contains("/libcuda.so.1: "));
    }
    spawn_with(tempfile::NamedTempFile::new().unwrap().path(), &standin(), &[]);
}

#[test]
fn a_library_with_the_name_of_the_toolkits_stub_does_not_hide_the_driver() {
    if is_child() {
        return assert_eq!(Nvidia::new(0).unwrap().gpu().name, "Stand-in 0");
    }
    spawn_with(&standin(), &other_library(), &[]);
}

#[test]
fn a_stub() {
    on_standin(&[("FAIL", "1"), ("CODE", "34")], || assert!(unusable().contains("the toolkit's stub")));
}

#[test]
fn a_mismatch_with_the_kernel_module() {
    for code in ["803", "804"] {
        on_standin(&[("FAIL", "cuInit"), ("CODE", code)], || assert!(unusable().contains("match its kernel module")));
    }
}

#[test]
fn an_old_driver() {
    on_standin(&[("VERSION", "11080")], || {
        assert_eq!(unusable(), "it is for CUDA 11.8, but driver 525 (CUDA 12.0) or later is needed");
    });
}

#[test]
fn an_old_gpu_is_refused_before_its_context_is_made() {
    on_standin(&[("CAPABILITY", "70"), ("FAIL", "cuDevicePrimaryCtxRetain")], || {
        assert!(unusable().ends_with("has compute capability 7.0"));
    });
}

#[test]
fn no_gpu() {
    on_standin(&[("GPUS", "0")], || assert_eq!(missing(0), "NVIDIA's driver finds no GPU"));
}

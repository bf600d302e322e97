//! The driver's shared library.

use std::{error::Error as _, sync::OnceLock};

use evsharp_core::{Error, Result};
use libloading::Library;

/// Not `libcuda.so`, which cudarc tries first: that is also the name of the toolkit's stub, which would hide a driver.
const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The error of a driver that is there but cannot be used. Unlike [`Error::NoDevice`], it is never passed over silently.
pub fn broken(cause: String) -> Error {
    Error::Device { device: "NVIDIA's driver".into(), cause }
}

/// # Safety
/// `F` must be the entry point's type.
pub unsafe fn symbol<F: Copy>(name: &str) -> Result<F> {
    let library = library()?;
    // SAFETY: the caller's promise. The library is never unloaded, so the pointer stays valid.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found.map(|entry_point| *entry_point).map_err(|_| broken(format!("its library lacks {name}")))
}

fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    // SAFETY: this runs the initialisers of a library that has the driver's name, as every CUDA program does.
    let library = unsafe { Library::new(NAME) }.map_err(|error| match error.source().map(ToString::to_string) {
        // The loader has no error codes, but it gives a whole path only for a file that it found.
        Some(cause) if cause.contains(&format!("/{NAME}")) => broken(cause),
        _ => Error::NoDevice(format!("NVIDIA's driver is not installed: {NAME} cannot be loaded")),
    })?;
    Ok(LIBRARY.get_or_init(|| library))
}

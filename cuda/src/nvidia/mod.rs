//! A GPU behind NVIDIA's driver, which is loaded at run time.
//!
//! cudarc supplies its types. Its wrappers are not used: they panic where a symbol is missing,
//! allocate on their first call, and change the thread's current context.

#![allow(unsafe_code, reason = "the driver has a C interface")]

mod api;
mod context;
mod driver;
mod graph;
mod library;
mod memory;
mod modules;
mod order;
mod stream;

use std::{ffi::c_int, fmt, sync::Arc};

use cudarc::driver::sys::{CUdevice, CUdevice_attribute as Attribute};
use evsharp_core::{Error, Result};

use self::{
    api::{Api, text},
    context::Context,
    driver::NvidiaDriver,
    modules::Modules,
};
use crate::{
    backend::check_capability,
    driver::{Device, Driver, Gpu},
};

/// One of NVIDIA's GPUs.
///
/// It works in the GPU's primary context, which it shares with the CUDA runtime and the rest of the program, and it
/// leaves every thread's current context as it was. Its drivers may outlive it.
pub struct Nvidia {
    gpu: Gpu,
    context: Arc<Context>,
    modules: Arc<Modules>,
}

impl Nvidia {
    /// Opens the GPU with this number, counted from 0 among those that `CUDA_VISIBLE_DEVICES` leaves.
    ///
    /// The error is [`Error::NoDevice`] only if there is no such GPU or no driver. A driver that is broken or older
    /// than version 525, and a GPU that is too old, give [`Error::Device`].
    pub fn new(ordinal: usize) -> Result<Self> {
        let api = Api::load(ordinal)?;
        let device = find(&api, ordinal)?;
        let gpu = describe(&api, device)?;
        // A context takes time and much of the GPU's memory.
        check_capability(&gpu)?;
        let context = Context::retain(api, device)?;
        Ok(Self { gpu, modules: Arc::new(Modules::new(&context)), context })
    }
}

impl Device for Nvidia {
    fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn open(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(NvidiaDriver::new(&self.context, &self.modules)?))
    }
}

impl fmt::Debug for Nvidia {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Nvidia").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}

fn find(api: &Api, ordinal: usize) -> Result<CUdevice> {
    let (mut count, mut device) = (0, 0);
    // SAFETY: the pointer is to a local.
    unsafe { api.cuDeviceGetCount(&mut count) }?;
    let Some(index) = c_int::try_from(ordinal).ok().filter(|&index| index < count) else {
        return Err(Error::NoDevice(match count {
            0 => api::NO_GPU.into(),
            1 => format!("there is no NVIDIA GPU {ordinal}: the driver finds 1, numbered 0"),
            _ => format!("there is no NVIDIA GPU {ordinal}: the driver finds {count}, numbered from 0"),
        }));
    };
    // SAFETY: the pointer is to a local.
    unsafe { api.cuDeviceGet(&mut device, index) }?;
    Ok(device)
}

fn describe(api: &Api, device: CUdevice) -> Result<Gpu> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { api.cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value as u32)
    };
    let mut name = [0; 256];
    // SAFETY: the length is the buffer's.
    unsafe { api.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device) }?;
    Ok(Gpu {
        name: text(&name),
        capability: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
    })
}

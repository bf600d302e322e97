//! Compiles graphs for one GPU at one precision.

use std::{fmt, sync::Arc};

use evsharp_core::{Backend, Error, Executor, Graph, Parameters, Result};

use crate::{
    Variant,
    driver::{Device, Gpu},
    executor::CudaExecutor,
    interface::F16_LIMIT,
    ptx::{Learning, Modules},
};

/// How features and weights are stored and multiplied.
///
/// Sums are f32, but for the four terms of a deformable conv's bilinear blend. So are offsets, and all tensors but the
/// features that learned layers read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// True single precision, without tensor cores.
    F32,
    /// Half precision, for inference only. Features saturate at [`Precision::F16_LIMIT`].
    F16,
    /// bfloat16, from compute capability 8.0 on.
    Bf16,
}

impl Precision {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::F32, Self::F16, Self::Bf16];

    /// The largest magnitude of a feature in f16.
    pub const F16_LIMIT: f32 = F16_LIMIT as f32;

    /// The size of a value.
    pub const fn bytes(self) -> usize {
        if matches!(self, Self::F32) { 4 } else { 2 }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The back end for NVIDIA GPUs of compute capability 7.5 and up.
#[derive(Clone)]
pub struct Cuda {
    pub(crate) device: Arc<dyn Device>,
    pub(crate) precision: Precision,
    pub(crate) modules: &'static Modules,
    pub(crate) variant: Option<Variant>,
    pub(crate) all_planar: bool,
}

impl Cuda {
    /// Fails if the GPU is too old for any kernel, or lacks the precision.
    pub fn new(device: Arc<dyn Device>, precision: Precision) -> Result<Self> {
        let gpu = device.gpu();
        check_capability(gpu)?;
        let modules = Modules::find(gpu.capability, precision).ok_or_else(|| too_old(gpu, precision, "8.0"))?;
        Ok(Self { device, precision, modules, variant: None, all_planar: false })
    }

    /// Forces a variant on every node that it can compute.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self }
    }

    /// For tests: has every op that can do so read and write features at the back end's precision, as it does deep in a
    /// network, even where its tensors are a graph's inputs and outputs.
    pub fn all_planar(self) -> Self {
        Self { all_planar: true, ..self }
    }

    /// The text of each module that it may load.
    pub fn ptx(&self) -> Vec<&'static str> {
        self.modules.all(self.learning().ok())
    }

    /// Whether it has the gradients of learned layers, and takes filters that are being learned.
    pub fn learns(&self) -> bool {
        self.learning().is_ok()
    }

    pub(crate) fn learning(&self) -> Result<&'static Learning> {
        let refusal = || Error::Unsupported(format!("training in {}, whose gradients underflow,", self.precision));
        Learning::find(self.precision).ok_or_else(refusal)
    }
}

/// Fails if the GPU is too old for any kernel.
pub fn check_capability(gpu: &Gpu) -> Result<()> {
    if gpu.capability < 75 { Err(too_old(gpu, "evsharp", "7.5")) } else { Ok(()) }
}

fn too_old(gpu: &Gpu, what: impl fmt::Display, needed: &str) -> Error {
    let has = format!("has compute capability {}.{}", gpu.capability / 10, gpu.capability % 10);
    let cause = format!("{what} needs compute capability {needed} or later, but this device {has}");
    Error::Device { device: gpu.name.clone(), cause }
}

impl Backend for Cuda {
    fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        Ok(Box::new(CudaExecutor::new(self, graph, parameters)?))
    }
}

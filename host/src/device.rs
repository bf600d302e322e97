//! From a configuration to a back end.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use evsharp_core::{
    Backend, Executor, Graph, Parameters,
    cpu::{self, Cpu, Region},
    passes,
};
use evsharp_cuda::{Cuda, Nvidia, driver};
use evsharp_models::{Pipeline, edi};

use crate::{Config, Device, EngineError, Error, InstructionSet, Method, Precision, Result, Span, pool::Pool};

/// About as many as keep a large GPU busy.
const FILLING_PIXELS: usize = 1 << 20;
const MOST_LATENTS_AT_ONCE: usize = 16;

/// A compiled graph, and where it is.
pub struct Compiled {
    /// What runs it.
    pub executor: Box<dyn Executor>,
    /// Where.
    pub placement: Placement,
}

/// Where a [`Deblurrer`](crate::Deblurrer) works.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Placement {
    /// On the processor.
    Cpu,
    /// On the GPU of this name.
    Gpu(String),
    /// On the processor, because [`Device::Auto`] found a GPU or a driver that failed in this way: it may be full,
    /// taken, too old or broken.
    CpuAfter(EngineError),
}

impl Config {
    /// For users of `evsharp-core`: compiles any graph for this configuration's device, precision and threads.
    pub fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        Ok(self.compile_on(None, graph, parameters)?.executor)
    }

    /// The same, on `gpu` if there is one, and says where the graph has gone.
    pub fn compile_on(
        &self,
        gpu: Option<Arc<dyn driver::Device>>,
        graph: &Graph,
        parameters: &Parameters,
    ) -> Result<Compiled> {
        self.compile_then(gpu, [graph; 2], parameters, |_, _| Ok(()))
    }

    /// For timing: compiles what a [`Deblurrer`](crate::Deblurrer) would, as `change` leaves it after the passes, and
    /// gives the pipeline with that graph.
    pub fn compile_method(
        &self,
        gpu: Option<Arc<dyn driver::Device>>,
        method: &Method,
        change: impl Fn(Graph) -> Graph,
    ) -> Result<(Compiled, Pipeline)> {
        let pipeline = |latents| {
            let pipeline = match method {
                Method::San(weights) => weights.network().batched_pipeline(self.camera, latents)?,
                Method::Edi { .. } => edi::pipeline(self.camera)?,
            };
            Ok::<_, Error>(Pipeline { graph: change(passes::optimise(pipeline.graph)), ..pipeline })
        };
        let (lone, none) = (pipeline(1)?, Parameters::new());
        let batched = Some(self.latents_at_once()).filter(|&count| count > 1).map(pipeline).transpose()?;
        let parameters = if let Method::San(weights) = method { weights.parameters() } else { &none };
        let reserve = |executor: &mut dyn Executor, graph: &Graph| {
            {
                // Targets that share their events need room for them only once.
                let stream = graph.streams()[0];
                if stream.shape().batch > 1 {
                    executor.share_events(stream, 0..stream.shape().batch, &[], Span::new(0, 1))?;
                }
                executor.reserve_events(stream, self.event_capacity)
            }
        };
        let compiled =
            self.compile_then(gpu, [&lone.graph, &batched.as_ref().unwrap_or(&lone).graph], parameters, reserve)?;
        let is_on_gpu = matches!(compiled.placement, Placement::Gpu(_));
        Ok((compiled, batched.filter(|_| is_on_gpu).unwrap_or(lone)))
    }

    /// As few runs as it takes, of about equal size.
    fn latents_at_once(&self) -> usize {
        let pixels = self.camera.frame.width.saturating_mul(self.camera.frame.height);
        let most = (FILLING_PIXELS / pixels.max(1)).clamp(1, MOST_LATENTS_AT_ONCE);
        self.latents.div_ceil(self.latents.div_ceil(most))
    }

    /// `gpu` overrides the device. `reserve` takes more memory, so it too decides whether a GPU has room.
    fn compile_then(
        &self,
        gpu: Option<Arc<dyn driver::Device>>,
        [for_cpu, for_gpu]: [&Graph; 2],
        parameters: &Parameters,
        reserve: impl Fn(&mut dyn Executor, &Graph) -> evsharp_core::Result<()>,
    ) -> Result<Compiled> {
        let reserved = |mut compiled: Compiled, graph| Ok(reserve(&mut *compiled.executor, graph).map(|()| compiled)?);
        let on_cpu = || reserved(self.compile_for_cpu(for_cpu, parameters)?, for_cpu);
        let on_gpu = |gpu| reserved(self.compile_for(gpu, for_gpu, parameters)?, for_gpu);
        match (gpu, self.device) {
            (Some(gpu), _) => on_gpu(gpu),
            (None, Device::Cuda(ordinal)) => on_nvidia(ordinal, on_gpu),
            (None, Device::Auto) if self.instruction_set.is_none() => match on_nvidia(0, on_gpu) {
                Err(Error::Engine(EngineError::NoDevice(cause))) if !self.suits_cpu() => {
                    Err(Error::Precision { precision: self.precision, cause: format!("there is none: {cause}") })
                }
                Err(Error::Engine(EngineError::NoDevice(_))) => on_cpu(),
                Err(Error::Engine(cause)) if self.suits_cpu() => {
                    Ok(Compiled { placement: Placement::CpuAfter(cause), ..on_cpu()? })
                }
                outcome => outcome,
            },
            (None, Device::Auto | Device::Cpu) => on_cpu(),
        }
    }

    fn compile_for(&self, gpu: Arc<dyn driver::Device>, graph: &Graph, parameters: &Parameters) -> Result<Compiled> {
        let learns = graph.filters().any(|filter| filter.home().is_some());
        let precision = match self.precision {
            Precision::Auto if learns && gpu.gpu().capability < 80 => evsharp_cuda::Precision::F32,
            Precision::Auto if learns => evsharp_cuda::Precision::Bf16,
            Precision::F32 => evsharp_cuda::Precision::F32,
            Precision::Auto | Precision::F16 => evsharp_cuda::Precision::F16,
            Precision::Bf16 => evsharp_cuda::Precision::Bf16,
        };
        let name = gpu.gpu().name.clone();
        Ok(Compiled {
            executor: Cuda::new(gpu, precision)?.compile(graph, parameters)?,
            placement: Placement::Gpu(name),
        })
    }

    fn suits_cpu(&self) -> bool {
        self.cpu_precision().is_ok()
    }

    fn cpu_instruction_set(&self) -> InstructionSet {
        self.instruction_set.unwrap_or_else(InstructionSet::fastest)
    }

    /// The precision that this configuration comes to on the processor.
    pub fn cpu_precision(&self) -> Result<cpu::Precision> {
        let (set, refusal) =
            (self.cpu_instruction_set(), |cause| Error::Precision { precision: self.precision, cause });
        match self.precision {
            Precision::Auto => Ok(set.fastest_precision()),
            Precision::F32 => Ok(cpu::Precision::F32),
            Precision::Bf16 if set.has(cpu::Precision::Bf16) => Ok(cpu::Precision::Bf16),
            Precision::Bf16 => Err(refusal(format!("the CPU, with {set:?}, lacks AVX-512 BF16"))),
            Precision::F16 => Err(refusal("the CPU has no such products".into())),
        }
    }

    fn compile_for_cpu(&self, graph: &Graph, parameters: &Parameters) -> Result<Compiled> {
        let precision = self.cpu_precision()?;
        let cpu = Cpu::new().arena(map_arena).instruction_set(self.cpu_instruction_set()).precision(precision);
        let executor = match self.threads {
            1 => cpu.compile(graph, parameters)?,
            threads => Pool::new(threads)?.compile(cpu, graph, parameters)?,
        };
        Ok(Compiled { executor, placement: Placement::Cpu })
    }
}

/// A GPU stays open once it has taken work, since making its context and loading the kernels take far longer than a
/// frame. One that has only failed is closed, since its context holds memory that others may need.
fn on_nvidia(ordinal: usize, compile: impl FnOnce(Arc<dyn driver::Device>) -> Result<Compiled>) -> Result<Compiled> {
    static OPEN: Mutex<BTreeMap<usize, Arc<Nvidia>>> = Mutex::new(BTreeMap::new());
    let open = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let known = open().get(&ordinal).cloned();
    let gpu = known.map_or_else(|| Nvidia::new(ordinal).map(Arc::new), Ok)?;
    let compiled = compile(gpu.clone())?;
    open().entry(ordinal).or_insert(gpu);
    Ok(compiled)
}

fn map_arena(bytes: usize) -> Option<Region> {
    let map = memmap2::MmapMut::map_anon(bytes).ok()?;
    // A window's rows lie far apart, so with small pages each one misses the TLB. The advice may be declined.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some(Box::new(map))
}

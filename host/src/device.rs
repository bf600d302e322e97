//! From a configuration to a back end.

use evsharp_core::{
    Backend, Executor, Graph, Parameters,
    cpu::{Cpu, Region},
};

use crate::{Config, Device, Precision, Result, pool::Pool};

impl Config {
    /// For users of `evsharp-core`: compiles any graph for this configuration's device, precision and threads.
    pub fn compile(&self, graph: &Graph, parameters: &Parameters) -> Result<Box<dyn Executor>> {
        let (Device::Auto | Device::Cpu, Precision::Auto | Precision::F32) = (self.device, self.precision);
        let mut cpu = Cpu::new().arena(map_arena);
        if let Some(instruction_set) = self.instruction_set {
            cpu = cpu.instruction_set(instruction_set);
        }
        match self.threads {
            1 => Ok(cpu.compile(graph, parameters)?),
            threads => Pool::new(threads)?.compile(cpu, graph, parameters),
        }
    }
}

fn map_arena(bytes: usize) -> Option<Region> {
    let map = memmap2::MmapMut::map_anon(bytes).ok()?;
    // A window's rows lie far apart, so with small pages each one misses the TLB. The advice may be declined.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some(Box::new(map))
}

//! The options that say where to compute, and how precisely.

use std::{
    str::FromStr,
    sync::{Arc, Once},
};

use clap::{Args, ValueEnum};
use evsharp::{Config, Deblurrer, Method, Placement, Size, driver};
use evsharp_verify::interpreter::Interpreter;

use crate::report;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
    Interpreter,
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            "interpreter" => Ok(Self::Interpreter),
            _ => (name.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda))
                .ok_or("the devices are auto, cpu, cuda, cuda:N and interpreter"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Precision {
    #[default]
    Auto,
    F32,
    F16,
    Bf16,
}

impl Precision {
    /// None for `auto`.
    pub fn chosen(self) -> Option<evsharp_cuda::Precision> {
        match self {
            Self::Auto => None,
            Self::F32 => Some(evsharp_cuda::Precision::F32),
            Self::F16 => Some(evsharp_cuda::Precision::F16),
            Self::Bf16 => Some(evsharp_cuda::Precision::Bf16),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct DeviceOptions {
    /// Where to compute: auto, cpu, cuda, cuda:N, or interpreter, which runs the GPU's kernels on the CPU
    #[arg(long, default_value = "auto")]
    pub device: Device,

    /// How SAN's features and weights are stored and multiplied; auto is f16 on a GPU, and bf16 on a CPU that is faster with it
    #[arg(long, value_enum, default_value_t)]
    pub precision: Precision,
}

impl DeviceOptions {
    /// Fails if the device or the precision is not to be had, so that a command can do so before any slow work.
    pub fn check(self) -> evsharp::Result<()> {
        if (self.device, self.precision) != Default::default() {
            let pixel = Size::new(1, 1);
            self.build(Method::Edi { threshold: 1.0 }, Config::new(pixel, pixel).threads(1))?;
        }
        Ok(())
    }

    pub fn deblurrer(self, method: Method, config: Config) -> evsharp::Result<Deblurrer> {
        self.build(method, config).inspect(|deblurrer| warn_of_fallback(deblurrer.placement()))
    }

    fn build(self, method: Method, config: Config) -> evsharp::Result<Deblurrer> {
        match self.configure(config) {
            (config, Some(gpu)) => Deblurrer::on_gpu(method, config, gpu),
            (config, None) => Deblurrer::new(method, config),
        }
    }

    /// Sets the device and the precision. The interpreter is no [`evsharp::Device`], so it comes beside them.
    pub fn configure(self, config: Config) -> (Config, Option<Arc<dyn driver::Device>>) {
        let config = config.precision(match self.precision {
            Precision::Auto => evsharp::Precision::Auto,
            Precision::F32 => evsharp::Precision::F32,
            Precision::F16 => evsharp::Precision::F16,
            Precision::Bf16 => evsharp::Precision::Bf16,
        });
        let device = match self.device {
            Device::Auto => evsharp::Device::Auto,
            Device::Cpu => evsharp::Device::Cpu,
            Device::Cuda(ordinal) => evsharp::Device::Cuda(ordinal),
            Device::Interpreter => return (config, Some(Arc::new(Interpreter::ampere()))),
        };
        (config.device(device), None)
    }
}

/// Says so, once, if `auto` has had to give up a GPU.
pub fn warn_of_fallback(placement: &Placement) {
    static WARNING: Once = Once::new();
    if let Placement::CpuAfter(cause) = placement {
        WARNING.call_once(|| report::remark("warning", format_args!("using the CPU, since the GPU failed: {cause}")));
    }
}

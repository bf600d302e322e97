//! What a [`Deblurrer`](crate::Deblurrer) is built for.

use evsharp_models::Camera;

use crate::{Colour, InstructionSet, Size};

/// Where the work is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU, if there is one and it takes the work, and otherwise the processor.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// The NVIDIA GPU with this number, from 0.
    Cuda(usize),
}

/// How a network's features and weights are multiplied, and on a GPU stored.
///
/// Sums are f32, but for the four terms of a deformable conv's bilinear blend. All of EDI is f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// The fastest that costs no visible quality: f16 on a GPU, bf16 on AMD's processors that have it, and else f32.
    #[default]
    Auto,
    /// Single precision.
    F32,
    /// Half precision, on a GPU.
    F16,
    /// bfloat16, on a GPU of compute capability 8.0 or later, or a processor with AVX-512 BF16.
    Bf16,
}

/// The sizes and resources of a deblurrer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    pub(crate) camera: Camera,
    pub(crate) device: Device,
    pub(crate) precision: Precision,
    pub(crate) threads: usize,
    pub(crate) instruction_set: Option<InstructionSet>,
    pub(crate) event_capacity: usize,
    pub(crate) latents: usize,
}

impl Config {
    /// For RGB frames of one size, and an event sensor that covers the same view with any other.
    pub fn new(frame: Size, sensor: Size) -> Self {
        Self {
            camera: Camera { frame, colour: Colour::Rgb, sensor },
            device: Device::Auto,
            precision: Precision::Auto,
            threads: 0,
            instruction_set: None,
            event_capacity: sensor.width.saturating_mul(sensor.height).saturating_mul(8),
            latents: 1,
        }
    }

    /// Sets the channels of the frames that go in and come out.
    pub fn colour(self, colour: Colour) -> Self {
        Self { camera: Camera { colour, ..self.camera }, ..self }
    }

    /// Sets the device.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets the precision.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Sets the number of threads on the processor. 0, the default, takes one for each core; 1 works on the calling thread.
    /// The results are the same bits for any number.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Uses this instruction set on the processor, and not the fastest that it has. [`Device::Auto`] then means the
    /// processor.
    pub fn instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set: Some(instruction_set), ..self }
    }

    /// Says how many latent frames an exposure usually gets. The default is 1. On small frames a GPU then has SAN take
    /// several of the targets that [`Shot::render_before`](crate::Shot::render_before) names at once.
    pub fn latents(self, latents: usize) -> Self {
        Self { latents: latents.max(1), ..self }
    }

    /// Sets how many events of one exposure there is room for at the start. The default is 8 for each sensor pixel.
    /// An exposure with more makes the room grow, which allocates.
    pub fn event_capacity(self, event_capacity: usize) -> Self {
        Self { event_capacity, ..self }
    }
}

//! The outputs of the GEM authors' own code, which catch what a kernel and its reference both misread.

use evsharp_core::{Colour, Size, Span};
use evsharp_cuda::Precision;
use evsharp_models::{Camera, ChannelOrder, san::San};
use safetensors::SafeTensors;
use serde::Deserialize;

use crate::{Case, Exposure, seeded};

/// The relative L2 error that a ratio computed in f32 may have.
pub const FORWARD_TOLERANCE: f64 = 1e-4;

/// That at any precision. bf16 has three bits fewer than f16, and so eight times its tolerance.
pub fn forward_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => FORWARD_TOLERANCE,
        Precision::F16 => 5e-3,
        Precision::Bf16 => 4e-2,
    }
}

/// The cases.
#[derive(Debug, Deserialize)]
pub struct Golden {
    /// Whole runs of SAN.
    pub forward: Vec<Forward>,
    /// The image metrics.
    pub metrics: Metrics,
}

impl Golden {
    /// Parses the embedded list.
    pub fn load() -> Self {
        serde_json::from_str(include_str!("../golden/cases.json")).expect("the embedded cases parse")
    }
}

/// The scores of the seeded image "a" against `(3a + b) / 4`, rounded down.
#[derive(Debug, Deserialize)]
pub struct Metrics {
    /// The images' seed.
    pub seed: u64,
    /// Channels, height and width.
    pub shape: [usize; 3],
    /// In decibels.
    pub psnr: f64,
    /// With the authors' uniform window.
    pub ssim_uniform: f64,
    /// With the usual Gaussian window.
    pub ssim_gaussian: f64,
}

/// One run of SAN with seeded weights, frame and events.
#[derive(Debug, Deserialize)]
pub struct Forward {
    /// The case's name.
    pub name: String,
    seed: u64,
    channels: usize,
    frame: [usize; 2],
    sensor: [usize; 2],
    events: usize,
    duration: i64,
    exposure: [i64; 2],
    target: [i64; 2],
}

impl Forward {
    /// The case, before any pass. Its first output is the ratio.
    pub fn case(&self) -> Case {
        let [frame, sensor] = [self.frame, self.sensor].map(|[height, width]| Size::new(width, height));
        let [span, target] = [self.exposure, self.target].map(|[start, end]| Span::new(start, end));
        let (colour, channel_order) =
            if self.channels == 1 { (Colour::Grey, ChannelOrder::Grey) } else { (Colour::Rgb, ChannelOrder::Rgb) };
        let exposure = Exposure { events: seeded::events(self.seed, self.events, sensor, self.duration), span, target };
        san_case(San { channel_order, ..San::RELEASED }, Camera { frame, colour, sensor }, self.seed, exposure)
    }

    /// The authors' ratio, H x W x C.
    pub fn ratio(&self) -> Vec<f32> {
        let file = SafeTensors::deserialize(include_bytes!("../golden/forward.safetensors"));
        let tensor = file.and_then(|file| file.tensor(&self.name)).expect("each case has an embedded ratio");
        let planes: Vec<f32> = tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        seeded::interleave(&planes, self.channels)
    }
}

/// SAN with seeded weights on a seeded frame, before any pass. The outputs are the ratio and the latent frame.
///
/// # Panics
/// If the camera's sizes are empty or too large.
pub fn san_case(network: San, camera: Camera, seed: u64, exposure: Exposure) -> Case {
    let mut pipeline = network.pipeline(camera).expect("the camera has valid sizes");
    pipeline.graph.keep(pipeline.ratio);
    let frame = seeded::image(seed, "blur", camera.frame, camera.colour.channels());
    Case {
        parameters: seeded::parameters(seed, &pipeline.graph),
        inputs: [(pipeline.frame, frame.into_iter().map(|value| f32::from(value) / 255.0).collect())].into(),
        exposures: vec![vec![exposure]],
        graph: pipeline.graph,
    }
}

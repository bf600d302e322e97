//! The weights that training starts from.

use std::f32::consts::PI;

use evsharp::{Parameter, Parameters, Result, San};
use evsharp_core::ops::Eger;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

use crate::learner::Start;

/// What softplus takes to 1.
const UNCHANGED: f32 = 0.541_324_85;

/// SAN's parameters before any training.
pub fn initial_parameters(network: San, start: Start, seed: u64) -> Result<Parameters> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    match start {
        Start::Release => as_released(network, random),
        Start::Direct => direct(network, &mut random),
    }
}

/// The encoders and the decoder are Kaiming normal with zero biases. The samplers and the deformable convs are uniform
/// within one over the root of the fan-in. The offset convs are zero.
fn as_released(network: San, mut random: Xoshiro256PlusPlus) -> Result<Parameters> {
    let shapes = network.parameter_shapes()?;
    let parameters = shapes.iter().map(|(name, shape)| {
        let fan_in = shapes[&name.replace(".bias", ".weight")][1..].iter().product::<usize>() as f32;
        let draw = |_| match name {
            _ if name.contains("conv_offset_mask") => 0.0,
            _ if name.starts_with("msff") => random.random_range(-1.0..1.0) / fan_in.sqrt(),
            _ if name.ends_with(".bias") => 0.0,
            _ => random.sample::<f32, _>(StandardNormal) * (2.0 / fan_in).sqrt(),
        };
        (name.clone(), Parameter { shape: shape.clone(), values: (0..shape.iter().product()).map(draw).collect() })
    });
    Ok(parameters.collect())
}

/// Layers that mostly pass their input on, so that the events reach the output from the first step. As released, the
/// fusion lets about a hundredth of them through.
fn direct(network: San, random: &mut Xoshiro256PlusPlus) -> Result<Parameters> {
    let parameters = network.parameter_shapes()?.into_iter().map(|(name, shape)| {
        // The shares of the identity and of Kaiming's noise.
        let (identity, noise) = match &name {
            name if name.ends_with(".bias") || name.contains("conv_offset_mask") => (0.0, 0.0),
            name if name == "dec.conv.weight" || name == "ev_enc.conv1.weight" => (0.0, 0.05),
            name if name.contains("layers.0") => (0.7, 0.3),
            name if name.contains("layers") => (1.0, 0.2),
            // Its mask starts at a half.
            name if name.contains("dcn") => (2.0, 0.2),
            name if name.contains("conv2") => (0.9, 0.3),
            name if name.starts_with("dec") => (0.0, 0.5),
            _ => (0.0, 1.0),
        };
        let (fan_in, taps) = (shape[1..].iter().product::<usize>(), shape.iter().skip(2).product::<usize>());
        let deviation = noise * (2.0 / fan_in as f32).sqrt();
        let mut values =
            Vec::from_iter((0..shape[0] * fan_in).map(|_| deviation * random.sample::<f32, _>(StandardNormal)));
        for (output, row) in values.chunks_mut(fan_in).enumerate() {
            match name.as_str() {
                "dec.conv.bias" => row[0] = UNCHANGED,
                // The image features come last.
                name if name.ends_with("layers.0.weight") => row[fan_in - shape[0] + output] += 1.0 - identity,
                _ => {}
            }
            if identity != 0.0 {
                row[output * taps + taps / 2] += identity;
            }
        }
        if name == "ev_enc.conv1.weight" {
            add_integrals(&mut values, network.bins, shape[2], random);
        }
        (name, Parameter { shape, values })
    });
    Ok(parameters.collect())
}

/// Makes pairs of opposite filters that sum signed events smoothly in time and place. The first three are EDI's linear
/// part, which is the target's level less the exposure's mean, at three widths.
fn add_integrals(filters: &mut [f32], bins: usize, side: usize, random: &mut Xoshiro256PlusPlus) {
    let (taps, channels) = (side * side, bins * Eger::CHANNELS_PER_BIN);
    for (index, pair) in filters.chunks_mut(2 * channels * taps).enumerate() {
        let waves: [[f32; 3]; 3] = [(); 3].map(|()| [(); 3].map(|()| random.sample::<f32, _>(StandardNormal) / 3.0));
        let deviation: f32 = [0.4, 0.8, 1.4][index % 3];
        let bell = |at: usize| (-0.5 * ((at as f32 - (side / 2) as f32) / deviation).powi(2)).exp();
        let total = (0..side).map(bell).sum::<f32>().powi(2);
        for (at, value) in pair.iter_mut().enumerate() {
            let (twin, channel, tap) = (at / taps / channels, at / taps % channels, at % taps);
            let (time, part) = (((channel / Eger::CHANNELS_PER_BIN) as f32 + 0.5) / bins as f32, channel / 2 % 3);
            let wave = |(number, amplitude): (usize, &f32)| amplitude * (PI * number as f32 * time).cos();
            let weight =
                if index < 3 { time - part as f32 / 2.0 } else { waves[part].iter().enumerate().map(wave).sum() };
            let sign = if channel % 2 == twin { -0.7 } else { 0.7 };
            *value += sign * weight * bell(tap / side) * bell(tap % side) / total;
        }
    }
}

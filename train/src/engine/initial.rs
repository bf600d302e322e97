//! The weights that training starts from.

use evsharp::{Parameter, Parameters, Result, San};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

/// SAN's parameters as the GEM release draws them.
///
/// The encoders and the decoder are Kaiming normal with zero biases. The samplers and the deformable convs are uniform
/// within one over the root of the fan-in. The offset convs are zero.
pub fn initial_parameters(network: San, seed: u64) -> Result<Parameters> {
    let (shapes, mut random) = (network.parameter_shapes()?, Xoshiro256PlusPlus::seed_from_u64(seed));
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

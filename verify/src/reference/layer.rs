//! A learned layer's sums.

use evsharp_core::{Parameters, ops::Filter};

use super::{Ball, Rounding};

pub struct Layer {
    pub rounding: Rounding,
    /// By output, then input, then tap, as the back end stores them.
    weights: Vec<Vec<Vec<f64>>>,
    biases: Vec<f32>,
}

impl Layer {
    pub fn new(filter: &Filter, parameters: &Parameters, rounding: Rounding) -> Self {
        let values = filter.values(parameters).expect("the case has its parameters");
        let stored = |kernel: &[f32]| kernel.iter().map(|&weight| rounding.stored(Ball::exact(weight)).value).collect();
        let kernels = |output| (0..filter.inputs()).map(|input| stored(values.kernel(output, input))).collect();
        let outputs = 0..filter.outputs();
        Self {
            rounding,
            weights: outputs.clone().map(kernels).collect(),
            biases: outputs.map(|output| values.bias(output)).collect(),
        }
    }

    pub fn weight(&self, output: usize, input: usize, tap: usize) -> f64 {
        self.weights[output][input][tap]
    }

    /// One output, given the input channels under each tap.
    pub fn output<T: AsRef<[Ball]>>(&self, output: usize, taps: impl Iterator<Item = T>) -> Ball {
        let mut pairs = vec![(Ball::exact(self.biases[output]), Ball::exact(1.0))];
        for (tap, channels) in taps.enumerate() {
            let weight = |input| Ball::exact(self.weight(output, input, tap));
            pairs.extend(channels.as_ref().iter().enumerate().map(|(input, &value)| (weight(input), value)));
        }
        Ball::dot_with(self.rounding.sum_unit(), pairs)
    }
}

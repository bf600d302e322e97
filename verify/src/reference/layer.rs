//! A learned layer's sums.

use evsharp_core::ops::{Filter, FilterValues};

use super::{Ball, Rounding};

pub struct Layer {
    pub rounding: Rounding,
    /// By output, then input, then tap, as the back end stores them.
    weights: Vec<Vec<Vec<f64>>>,
    biases: Vec<f32>,
}

impl Layer {
    pub fn new(filter: &Filter, values: FilterValues<'_>, rounding: Rounding) -> Self {
        let stored = |output, input, tap| rounding.stored(Ball::exact(values.weight(output, input, tap))).value;
        let kernels = |output| {
            (0..filter.inputs())
                .map(|input| (0..filter.taps()).map(|tap| stored(output, input, tap)).collect())
                .collect()
        };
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

    /// The largest magnitude among an output's weights and bias.
    pub fn largest(&self, output: usize) -> f64 {
        self.weights[output]
            .iter()
            .flatten()
            .fold(self.biases[output].abs().into(), |max, weight| weight.abs().max(max))
    }

    /// All outputs of a layer with one tap, for inputs that are stored first.
    pub fn linear(&self, x: &[Ball]) -> Vec<Ball> {
        let x: Vec<_> = x.iter().map(|&ball| self.rounding.stored(ball)).collect();
        (0..self.biases.len()).map(|output| self.output(output, [&x].iter())).collect()
    }

    /// The gradient of one input under one tap, given that of the outputs.
    pub fn input_gradient(&self, input: usize, tap: usize, gradient: &[Ball]) -> Ball {
        let pairs =
            gradient.iter().enumerate().map(|(output, &ball)| (Ball::exact(self.weight(output, input, tap)), ball));
        Ball::dot_with(self.rounding.sum_unit(), pairs)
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

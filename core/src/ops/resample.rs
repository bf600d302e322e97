use alloc::{format, vec, vec::Vec};
use core::ops::Range;

use super::Inferred;
use crate::{Shape, Size};

/// A separable linear filter that may change the size: pooling, interpolation or smoothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Resample {
    /// Down the image.
    pub rows: Taps,
    /// Across it.
    pub columns: Taps,
}

impl Resample {
    /// Repeats a tensor of one pixel over `size`.
    pub fn spread(size: Size) -> Self {
        Self::between(Size::new(1, 1), size, |from, to| Taps::cubic(from, to, 0.0))
    }

    /// Filters both axes by one rule, which is given the lengths before and after.
    pub fn between(from: Size, to: Size, taps: impl Fn(usize, usize) -> Taps) -> Self {
        Self { rows: taps(from.height, to.height), columns: taps(from.width, to.width) }
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let from = Size::new(self.columns.inputs, self.rows.inputs);
        match *inputs {
            [x] if x.size() == from => Ok(Shape { width: self.columns.outputs(), height: self.rows.outputs(), ..x }),
            _ => Err(format!("one tensor of size {from}")),
        }
    }
}

/// Along one axis, each output as a weighted sum of the same number of neighbouring inputs.
///
/// Pixel centres lie at half-integers, and the edge pixel stands in for whatever lies beyond it.
#[derive(Clone, Debug, PartialEq)]
pub struct Taps {
    inputs: usize,
    width: usize,
    firsts: Vec<usize>,
    weights: Vec<f32>,
}

impl Taps {
    /// The mean of each pair. With `outputs` rounded up, an odd last input is its own pair.
    pub fn pairs(inputs: usize, outputs: usize) -> Self {
        Self::from_kernel(inputs, outputs, 2.0, 1.0, |_| 1.0)
    }

    /// PyTorch's bicubic interpolation (a = -0.75, no antialiasing), with outputs `step` inputs apart.
    pub fn cubic(inputs: usize, outputs: usize, step: f64) -> Self {
        const A: f64 = -0.75;
        Self::from_kernel(inputs, outputs, step, 2.0, |d| {
            if d <= 1.0 { ((A + 2.0) * d - (A + 3.0)) * d * d + 1.0 } else { A * (((d - 5.0) * d + 8.0) * d - 4.0) }
        })
    }

    /// Gaussian smoothing that keeps the length, cut off beyond three deviations.
    pub fn gaussian(length: usize, sigma: f64) -> Self {
        let reach = libm::ceil(3.0 * sigma) + 0.5;
        Self::from_kernel(length, length, 1.0, reach, |distance| {
            libm::exp(-0.5 * distance * distance / (sigma * sigma))
        })
    }

    /// The length before.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The taps that take a gradient from the outputs back to the inputs.
    pub fn transposed(&self) -> Self {
        let readers = |input: usize| {
            self.firsts.partition_point(|first| first + self.width <= input)
                ..self.firsts.partition_point(|&first| first <= input)
        };
        let width = (0..self.inputs).map(|input| readers(input).len()).max().unwrap_or(1);
        let firsts: Vec<_> = (0..self.inputs).map(|input| readers(input).start.min(self.outputs() - width)).collect();
        let weight = |input: usize, (first, weights): (usize, &[f32])| {
            input.checked_sub(first).and_then(|tap| weights.get(tap).copied()).unwrap_or(0.0)
        };
        let weights = firsts
            .iter()
            .enumerate()
            .flat_map(|(input, &first)| (first..first + width).map(move |output| weight(input, self.of(output))));
        Self { inputs: self.outputs(), width, weights: weights.collect(), firsts }
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.firsts.len()
    }

    /// The first input that an output reads, and the weights from there on. Later outputs never start earlier.
    #[inline(always)]
    pub fn of(&self, output: usize) -> (usize, &[f32]) {
        (self.firsts[output], &self.weights[output * self.width..][..self.width])
    }

    /// The same for each of `outputs`.
    #[inline(always)]
    pub(crate) fn of_each(&self, outputs: Range<usize>) -> impl Iterator<Item = (usize, &[f32])> {
        let weights = self.weights[outputs.start * self.width..].chunks_exact(self.width);
        self.firsts[outputs].iter().copied().zip(weights)
    }

    /// Samples `kernel` at the inputs within `reach` of each output's centre, and normalises it.
    fn from_kernel(inputs: usize, outputs: usize, step: f64, reach: f64, kernel: impl Fn(f64) -> f64) -> Self {
        let (support, last) = ((2.0 * reach) as usize, inputs.saturating_sub(1));
        let width = support.min(last + 1);
        let mut taps = Self { inputs, width, firsts: Vec::new(), weights: Vec::new() };
        for output in 0..outputs {
            let centre = (output as f64 + 0.5) * step - 0.5;
            let start = libm::floor(centre - reach) as isize + 1;
            let first = (start.max(0) as usize).min(last + 1 - width);
            let mut weights = vec![0.0; width];
            for input in (start..).take(support) {
                weights[(input.max(0) as usize).min(last) - first] += kernel((input as f64 - centre).abs());
            }
            let total: f64 = weights.iter().sum();
            taps.firsts.push(first);
            taps.weights.extend(weights.iter().map(|weight| (weight / total) as f32));
        }
        taps
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn apply(taps: &Taps, values: &[f32]) -> Vec<f32> {
        let sum = |(first, weights): (usize, &[f32])| weights.iter().zip(&values[first..]).map(|(w, v)| w * v).sum();
        (0..taps.outputs()).map(|output| sum(taps.of(output))).collect()
    }

    #[test]
    fn pairs_drop_or_keep_an_odd_last_input() {
        let values = [1.0, 3.0, 5.0, 9.0, 20.0];
        assert_eq!(apply(&Taps::pairs(5, 2), &values), [2.0, 7.0]);
        assert_eq!(apply(&Taps::pairs(5, 3), &values), [2.0, 7.0, 20.0]);
        assert_eq!(apply(&Taps::pairs(1, 1), &[4.0]), [4.0]);
    }

    #[test]
    fn cubic_matches_pytorch() {
        let expected = [-0.105_468_75, 0.261_718_75, 0.878_906_25, 0.878_906_25, 0.261_718_75, -0.105_468_75];
        assert_abs_diff_eq!(apply(&Taps::cubic(3, 6, 0.5), &[0.0, 1.0, 0.0])[..], expected[..], epsilon = 1e-7);
    }

    #[test]
    fn gaussian_spreads_an_impulse_and_keeps_a_constant() {
        let mut impulse = [0.0; 9];
        impulse[4] = 1.0;
        let expected = [0.0, 0.004_433, 0.054_006, 0.242_036, 0.399_050];
        assert_abs_diff_eq!(apply(&Taps::gaussian(9, 1.0), &impulse)[..5], expected[..], epsilon = 1e-6);
        assert_abs_diff_eq!(apply(&Taps::gaussian(3, 2.0), &[5.0; 3])[..], [5.0; 3][..], epsilon = 1e-6);
    }
}

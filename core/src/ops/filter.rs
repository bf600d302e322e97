//! How an op refers to a learned layer.

use alloc::{format, string::String, vec, vec::Vec};
use core::ops::Range;

use crate::{Parameter, Parameters, Result, Shape, Size, Tensor};

/// The tensors `{layer}.weight` and `{layer}.bias`, or the part of them that applies to some input channels.
///
/// A layer on concatenated tensors is the sum of its parts on each, so nothing needs to be concatenated.
///
/// Its numbers come from the [`Parameters`] that a graph is compiled with, unless it has a *home*: a place in a state
/// that an optimiser changes. There it is a matrix, with a row for each tap and input channel, then one for the bias.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    layer: String,
    weight_shape: Vec<usize>,
    channels: Range<usize>,
    biased: bool,
    transposed: bool,
    home: Option<(Tensor, usize)>,
}

impl Filter {
    /// A convolution layer with a square kernel of `side` taps each way.
    pub fn square(layer: impl Into<String>, inputs: usize, outputs: usize, side: usize) -> Self {
        Self { weight_shape: vec![outputs, inputs, side, side], ..Self::linear(layer, inputs, outputs) }
    }

    /// A linear layer, which acts as a 1x1 convolution.
    pub fn linear(layer: impl Into<String>, inputs: usize, outputs: usize) -> Self {
        let weight_shape = vec![outputs, inputs];
        Self { layer: layer.into(), weight_shape, channels: 0..inputs, biased: true, transposed: false, home: None }
    }

    /// The part for some of the layer's input channels. Exactly one part of a layer should be `biased`.
    ///
    /// # Panics
    /// If the layer has no such channels.
    pub fn part(&self, channels: Range<usize>, biased: bool) -> Self {
        assert!(channels.end <= self.weight_shape[1], "{} has no channels {channels:?}", self.layer);
        Self { channels, biased, home: None, ..self.clone() }
    }

    /// The filter that takes a gradient from this one's outputs to its inputs: mirrored, and with no bias.
    pub fn transposed(&self) -> Self {
        Self { transposed: !self.transposed, ..self.clone() }
    }

    /// The same, with its matrix at `offset` among the values of `state`.
    pub fn at_home(&self, state: Tensor, offset: usize) -> Self {
        Self { home: Some((state, offset)), ..self.clone() }
    }

    /// The state that holds it, and its values there.
    pub fn home(&self) -> Option<(Tensor, Range<usize>)> {
        self.home.map(|(state, offset)| (state, offset..offset + self.matrix().elements()))
    }

    /// The shape of its matrix, which is also that of its gradient. Transposing does not change it.
    pub fn matrix(&self) -> Shape {
        let rows = self.taps() * self.channels.len() + usize::from(self.biased);
        Shape::new(1, Size::new(rows, 1), self.weight_shape[0])
    }

    /// The number of channels that it reads.
    pub fn inputs(&self) -> usize {
        if self.transposed { self.weight_shape[0] } else { self.channels.len() }
    }

    /// The number of channels that it gives.
    pub fn outputs(&self) -> usize {
        if self.transposed { self.channels.len() } else { self.weight_shape[0] }
    }

    /// Whether it is a layer's [transpose](Self::transposed).
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// Whether it adds a bias.
    pub fn is_biased(&self) -> bool {
        self.biased && !self.transposed
    }

    /// The side of the kernel.
    pub fn side(&self) -> usize {
        self.weight_shape.get(2).copied().unwrap_or(1)
    }

    /// The number of taps in the kernel.
    pub fn taps(&self) -> usize {
        self.side() * self.side()
    }

    /// The names and shapes of the whole layer's weight and bias.
    pub fn tensors(&self) -> [(String, &[usize]); 2] {
        [("weight", &self.weight_shape[..]), ("bias", &self.weight_shape[..1])]
            .map(|(suffix, shape)| (format!("{}.{suffix}", self.layer), shape))
    }

    /// Finds the layer in `parameters`, and checks its shapes.
    pub fn values<'a>(&self, parameters: &'a Parameters) -> Result<FilterValues<'a>> {
        let [weight, bias] = self.tensors().map(|(name, shape)| Parameter::find(parameters, &name, shape));
        Ok(FilterValues { weights: weight?, biases: bias?, positions: self.named_positions() })
    }

    /// Its numbers in `matrix`, which holds the values of its home.
    pub fn values_in<'a>(&self, matrix: &'a [f32]) -> FilterValues<'a> {
        FilterValues { weights: matrix, biases: matrix, positions: self.positions() }
    }

    /// Where its numbers lie in its matrix.
    pub fn positions(&self) -> Positions {
        let (inputs, outputs) = (self.channels.len(), self.weight_shape[0]);
        self.oriented(0, [1, outputs, inputs * outputs], self.taps() * inputs * outputs)
    }

    /// Where they lie in the layer's two tensors.
    pub(crate) fn named_positions(&self) -> Positions {
        self.oriented(self.channels.start * self.taps(), [self.weight_shape[1] * self.taps(), self.taps(), 1], 0)
    }

    fn oriented(&self, first: usize, [output, input, tap]: [usize; 3], first_bias: usize) -> Positions {
        let first_bias = self.is_biased().then_some(first_bias);
        if self.transposed {
            Positions {
                first: first + (self.taps() - 1) * tap,
                output: input,
                input: output,
                tap: -(tap as isize),
                first_bias,
            }
        } else {
            Positions { first, output, input, tap: tap as isize, first_bias }
        }
    }

    /// Whether it has a centre tap and reads `channels` channels.
    pub(super) fn accepts(&self, channels: usize) -> bool {
        self.side() % 2 == 1 && self.inputs() == channels
    }
}

/// The indices of a [`Filter`]'s numbers.
#[derive(Clone, Copy, Debug)]
pub struct Positions {
    first: usize,
    output: usize,
    input: usize,
    tap: isize,
    first_bias: Option<usize>,
}

impl Positions {
    /// That of a weight. Taps count row by row.
    #[inline]
    pub fn weight(&self, output: usize, input: usize, tap: usize) -> usize {
        (self.first + output * self.output + input * self.input).wrapping_add_signed(tap as isize * self.tap)
    }

    /// That of a bias, if the filter has any.
    #[inline]
    pub fn bias(&self, output: usize) -> Option<usize> {
        self.first_bias.map(|first| first + output)
    }
}

/// The numbers of a [`Filter`].
#[derive(Clone, Copy, Debug)]
pub struct FilterValues<'a> {
    weights: &'a [f32],
    biases: &'a [f32],
    positions: Positions,
}

impl FilterValues<'_> {
    /// The weight from one input channel to one output channel. Taps count row by row.
    #[inline]
    pub fn weight(&self, output: usize, input: usize, tap: usize) -> f32 {
        self.weights[self.positions.weight(output, input, tap)]
    }

    /// The bias of an output channel; zero for a filter without one.
    #[inline]
    pub fn bias(&self, output: usize) -> f32 {
        self.positions.bias(output).map_or(0.0, |at| self.biases[at])
    }
}

//! How an op refers to a learned layer.

use alloc::{format, string::String, vec, vec::Vec};
use core::ops::Range;

use crate::{Parameter, Parameters, Result};

/// The tensors `{layer}.weight` and `{layer}.bias`, or the part of them that applies to some input channels.
///
/// A layer on concatenated tensors is the sum of its parts on each, so nothing needs to be concatenated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    layer: String,
    weight_shape: Vec<usize>,
    channels: Range<usize>,
    biased: bool,
}

impl Filter {
    /// A convolution layer with a square kernel of `side` taps each way.
    pub fn square(layer: impl Into<String>, inputs: usize, outputs: usize, side: usize) -> Self {
        Self { weight_shape: vec![outputs, inputs, side, side], ..Self::linear(layer, inputs, outputs) }
    }

    /// A linear layer, which acts as a 1x1 convolution.
    pub fn linear(layer: impl Into<String>, inputs: usize, outputs: usize) -> Self {
        Self { layer: layer.into(), weight_shape: vec![outputs, inputs], channels: 0..inputs, biased: true }
    }

    /// The part for some of the layer's input channels. Exactly one part of a layer should be `biased`.
    ///
    /// # Panics
    /// If the layer has no such channels.
    pub fn part(&self, channels: Range<usize>, biased: bool) -> Self {
        assert!(channels.end <= self.weight_shape[1], "{} has no channels {channels:?}", self.layer);
        Self { channels, biased, ..self.clone() }
    }

    /// The number of channels that it reads.
    pub fn inputs(&self) -> usize {
        self.channels.len()
    }

    /// The number of channels that it gives.
    pub fn outputs(&self) -> usize {
        self.weight_shape[0]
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
        Ok(FilterValues {
            weight: &weight?[self.channels.start * self.taps()..],
            bias: Some(bias?).filter(|_| self.biased),
            layer_inputs: self.weight_shape[1],
            taps: self.taps(),
        })
    }

    /// Whether it has a centre tap and reads `channels` channels.
    pub(super) fn accepts(&self, channels: usize) -> bool {
        self.side() % 2 == 1 && self.inputs() == channels
    }
}

/// The numbers of a [`Filter`].
#[derive(Clone, Copy, Debug)]
pub struct FilterValues<'a> {
    weight: &'a [f32],
    bias: Option<&'a [f32]>,
    layer_inputs: usize,
    taps: usize,
}

impl<'a> FilterValues<'a> {
    /// The taps from one input channel to one output channel, row by row.
    pub fn kernel(&self, output: usize, input: usize) -> &'a [f32] {
        &self.weight[(output * self.layer_inputs + input) * self.taps..][..self.taps]
    }

    /// The bias of an output channel; zero for a part without the bias.
    pub fn bias(&self, output: usize) -> f32 {
        self.bias.map_or(0.0, |bias| bias[output])
    }
}

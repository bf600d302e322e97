//! The Scale-Aware Network of GEM (Zhang et al., ICCV 2023), under the tensor names of the authors' checkpoints.

use alloc::{collections::BTreeMap, format, string::String, vec, vec::Vec};

use evsharp_core::{
    Colour, Graph, Result, Shape, Size, Stream, Tensor,
    ops::{Binary, Conv, Deform, Eger, Excerpt, Filter, Implicit, Resample, Taps, Unary},
};

use crate::{
    Camera, ChannelOrder, Pipeline,
    pyramid::{LEVELS, Pyramid},
};

const WIDTHS: [usize; LEVELS] = [16, 32, 64, 128, 128];
const ENCODER_KERNELS: [usize; LEVELS] = [7, 5, 3, 3, 3];
const DEFORM_KERNELS: [usize; LEVELS] = [5, 3, 3, 3, 3];

/// The sampler's inputs besides features: dy, dx and the cell's height and width.
const GEOMETRY_INPUTS: usize = 4;

/// What varies between trained networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct San {
    /// The frame channels that it takes, and gives a ratio for.
    pub channel_order: ChannelOrder,
    /// Time bins in its event representation.
    pub bins: usize,
    /// Whether it takes the sensor's contrast threshold, and weighs each event by it. Otherwise it sees plain counts, and
    /// suits only the thresholds that it was trained on.
    pub takes_threshold: bool,
}

impl San {
    /// The network of the authors' checkpoints.
    pub const RELEASED: Self = Self { channel_order: ChannelOrder::Bgr, bins: 16, takes_threshold: false };

    /// In the middle of what cameras use. An event of this threshold weighs 1.
    pub const TYPICAL_THRESHOLD: f32 = 0.25;

    /// The graph that deblurs one frame of `camera`. All that depends on the frame alone runs once for it.
    pub fn pipeline(self, camera: Camera) -> Result<Pipeline> {
        self.batched_pipeline(camera, 1)
    }

    /// The same for several targets at once: its stream and its result have a sample for each.
    pub fn batched_pipeline(self, camera: Camera, latents: usize) -> Result<Pipeline> {
        let (mut graph, frame, events) = camera.inputs(latents)?;
        let image = self.encode_image(&mut graph, frame, camera.colour, camera.sensor)?;
        let threshold = self.takes_threshold.then(|| graph.input(Shape::flat(1))).transpose()?;
        let mut repeat = |tensor| match latents {
            1 => Ok(tensor),
            batch => graph.apply(Excerpt::all(Shape { batch, ..graph.shape(tensor) }), &vec![tensor; batch]),
        };
        let image = image.into_iter().map(&mut repeat).collect::<Result<Vec<_>>>()?;
        let (frames, thresholds) = (repeat(frame)?, threshold.map(repeat).transpose()?);
        let render = graph.next_stage();
        let mut ratio = self.ratio(&mut graph, events, thresholds, &image)?;
        if let Some(mix) = self.channel_order.ratio_mix(camera.colour) {
            ratio = graph.apply(mix, &[ratio])?;
        }
        Ok(Pipeline { frame, threshold, ..Pipeline::finish(graph, frames, events, render, ratio)? })
    }

    /// The name and shape of every parameter.
    pub fn parameter_shapes(self) -> Result<BTreeMap<String, Vec<usize>>> {
        let size = Size::new(1, 1);
        let graph = self.pipeline(Camera { frame: size, colour: Colour::Rgb, sensor: size })?.graph;
        Ok(graph.filters().flat_map(Filter::tensors).map(|(name, shape)| (name, shape.to_vec())).collect())
    }

    /// Each level's image features, already through their part of the sampler's first layer.
    pub fn encode_image(self, graph: &mut Graph, frame: Tensor, colour: Colour, sensor: Size) -> Result<Vec<Tensor>> {
        let pyramid = Pyramid { frame: graph.shape(frame).size(), sensor };
        let input = graph.apply(self.channel_order.input_mix(colour), &[frame])?;
        encode(graph, "im_enc", input, None, pyramid, |width| width + GEOMETRY_INPUTS)
    }

    /// The paper's SAN^E, in the network's own channel order, from the levels of [`San::encode_image`].
    ///
    /// A network that [takes one](San::takes_threshold) needs `thresholds`, with one value for each sample.
    pub fn ratio(
        self,
        graph: &mut Graph,
        events: Stream,
        thresholds: Option<Tensor>,
        image: &[Tensor],
    ) -> Result<Tensor> {
        let pyramid = Pyramid { frame: graph.shape(image[0]).size(), sensor: events.shape().size() };
        let weigh = |thresholds| {
            let weights = graph.apply(Unary::Scale(Self::TYPICAL_THRESHOLD.recip()), &[thresholds])?;
            graph.apply(Resample::spread(pyramid.sensor), &[weights])
        };
        let weights = thresholds.map(weigh).transpose()?;
        let eger = graph.apply(Eger { stream: events, bins: self.bins }, &[])?;
        let events = encode(graph, "ev_enc", eger, weights, pyramid, |_| 0)?;

        // Each level is fused just before the decoder needs it, so few tensors are alive at once.
        let fused = |graph: &mut Graph, level: usize| fuse(graph, level, events[level], image[level], pyramid);
        let mut x = fused(graph, LEVELS - 1)?;
        for level in (0..LEVELS - 1).rev() {
            let (block, skip) = (format!("dec.up{}", LEVELS - 1 - level), fused(graph, level)?);
            let doubling = |from, to| Taps::cubic(from, to, 0.5);
            x = graph.apply(Resample::between(graph.shape(x).size(), graph.shape(skip).size(), doubling), &[x])?;
            x = conv_relu(graph, format!("{block}.conv1"), x, WIDTHS[level], 3)?;
            x = graph.apply(Binary::Add, &[x, skip])?;
            x = conv_relu(graph, format!("{block}.conv2"), x, WIDTHS[level], 3)?;
        }
        x = conv(graph, "dec.conv".into(), x, self.channel_order.channels(), 3)?;
        graph.apply(Unary::Softplus, &[x])
    }
}

fn conv(graph: &mut Graph, layer: String, x: Tensor, outputs: usize, side: usize) -> Result<Tensor> {
    graph.apply(Conv::new(Filter::square(layer, graph.shape(x).channels, outputs, side)), &[x])
}

fn conv_relu(graph: &mut Graph, layer: String, x: Tensor, outputs: usize, side: usize) -> Result<Tensor> {
    let sums = conv(graph, layer, x, outputs, side)?;
    graph.apply(Unary::Relu, &[sums])
}

/// A layer of a level's MLP. The first reads the event features, the geometry and the image features.
fn sampler_layer(level: usize, layer: usize) -> Filter {
    let width = WIDTHS[level];
    let inputs = if layer == 0 { 2 * width + GEOMETRY_INPUTS } else { width };
    Filter::linear(format!("msff{}.mlp.imnet.layers.{}", level + 1, 2 * layer), inputs, width)
}

/// Runs an encoder. Each level's features then go through the sampler's first layer, from its input `first(width)` on.
///
/// `weights` multiply the first layer's result, which leaves its input as counts for the sparse kernels. They scale its
/// bias too, and so tell the network how coarse an event is.
fn encode(
    graph: &mut Graph,
    name: &str,
    mut x: Tensor,
    mut weights: Option<Tensor>,
    pyramid: Pyramid,
    first: fn(usize) -> usize,
) -> Result<Vec<Tensor>> {
    let full = graph.shape(x).size();
    let mut levels = Vec::new();
    for (level, (width, side)) in WIDTHS.into_iter().zip(ENCODER_KERNELS).enumerate() {
        let mut block = String::from(name);
        if level > 0 {
            block = format!("{name}.down{level}");
            x = graph.apply(Resample::between(graph.shape(x).size(), pyramid.at(full, level), Taps::pairs), &[x])?;
        }
        x = conv_relu(graph, format!("{block}.conv1"), x, width, side)?;
        if let Some(weights) = weights.take() {
            x = graph.apply(Binary::Multiply, &[x, weights])?;
        }
        x = conv_relu(graph, format!("{block}.conv2"), x, width, side)?;
        let projection = sampler_layer(level, 0).part(first(width)..first(width) + width, false);
        levels.push(graph.apply(Conv::new(projection), &[x])?);
    }
    Ok(levels)
}

/// One level's multi-scale feature fusion: the implicit sampler, then a deformable conv.
fn fuse(graph: &mut Graph, level: usize, events: Tensor, image: Tensor, pyramid: Pyramid) -> Result<Tensor> {
    let (width, side, [rows, columns]) = (WIDTHS[level], DEFORM_KERNELS[level], pyramid.scales(level));
    let geometry = sampler_layer(level, 0).part(width..width + GEOMETRY_INPUTS, true);
    let layers = (1..4).map(|layer| sampler_layer(level, layer)).collect();
    let sampled = graph.apply(Implicit { geometry, layers, rows, columns }, &[events, image])?;

    let layer = format!("msff{}.dcn", level + 1);
    let field = conv(graph, format!("{layer}.conv_offset_mask"), sampled, 3 * side * side, side)?;
    graph.apply(Deform::new(Filter::square(layer, width, width, side)), &[sampled, field])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_network_has_the_published_size() {
        let shapes = San::RELEASED.parameter_shapes().unwrap();
        assert_eq!(shapes.values().map(|shape| shape.iter().product::<usize>()).sum::<usize>(), 2_421_882);
    }

    #[test]
    fn the_image_encoder_runs_once_per_frame() {
        let camera = Camera { frame: Size::new(346, 260), colour: Colour::Grey, sensor: Size::new(346, 260) };
        let Pipeline { graph, expose, .. } = San::RELEASED.pipeline(camera).unwrap();
        let is_encoder = |filter: &&Filter| filter.tensors()[0].0.starts_with("im_enc");
        let encoder = graph.nodes().iter().filter(|node| node.op.filters().iter().any(is_encoder));
        assert_eq!(encoder.map(|node| node.stage).collect::<Vec<_>>(), [expose; 2 * LEVELS]);
    }
}

//! What an op costs by its definition, whatever a kernel makes of it.

use evsharp_core::{
    Graph, Node, Role, Shape, Stream, Tensor,
    ops::{Conv, ConvGradient, Filter, Op, Resample, Source},
};

/// Once events are grouped by pixel, a time and a polarity are left.
const EVENT_BYTES: f64 = 4.0;
/// Narrower tensors are images or maps, which stay in f32.
const FEATURE_CHANNELS: usize = 8;

pub struct Counter<'a> {
    pub graph: &'a Graph,
    /// Whether features and filters are stored in 16 bits, as only a GPU does.
    pub is_narrow: bool,
    /// In each sample of a stream.
    pub events: f64,
}

/// A multiply-add is two operations.
fn per_pixel(filter: &Filter) -> f64 {
    (2 * filter.taps() * filter.inputs() * filter.outputs()) as f64
}

fn pixels(shape: Shape) -> f64 {
    (shape.batch * shape.size().area()) as f64
}

/// Down each column, and then along each row.
fn resampling(Resample { rows, columns }: &Resample, input: Shape) -> f64 {
    let [down, along] =
        [rows, columns].map(|taps| (0..taps.outputs()).map(|output| taps.of(output).1.len()).sum::<usize>());
    (2 * input.batch * input.channels * (down * input.width + along * rows.outputs())) as f64
}

fn stream_of(op: &Op) -> Option<Stream> {
    match op {
        Op::Conv(Conv { source: Source::Eger(eger), .. })
        | Op::ConvGradient(ConvGradient { events: Some(eger), .. })
        | Op::Eger(eger) => Some(eger.stream),
        Op::Edi(edi) => Some(edi.stream),
        _ => None,
    }
}

impl Counter<'_> {
    fn events_of(&self, node: &Node) -> f64 {
        stream_of(&node.op).map_or(0.0, |stream| self.events * stream.shape().batch as f64)
    }

    /// Floating-point operations. A conv on events counts only the inputs that are not zero.
    pub fn operations(&self, node: &Node) -> u64 {
        let (output, events) = (self.graph.shape(node.output), self.events_of(node));
        let input = |index: usize| self.graph.shape(node.inputs[index]);
        let layers = |over| pixels(over) * node.op.filters().into_iter().map(per_pixel).sum::<f64>();
        let blends = |filter: &Filter| pixels(input(0)) * (8 * filter.taps() * filter.inputs()) as f64;
        (match &node.op {
            Op::Conv(Conv { source: Source::Eger(_), filter, .. })
            | Op::ConvGradient(ConvGradient { events: Some(_), filter }) => {
                events * per_pixel(filter) / filter.inputs() as f64
            }
            Op::Conv(Conv { source: Source::Resampled(resample), .. }) => {
                resampling(resample, input(0)) + layers(output)
            }
            Op::Conv(_) => layers(output),
            Op::ConvGradient(gradient) => pixels(input(0)) * per_pixel(&gradient.filter),
            Op::Deform(deform) => layers(output) + blends(&deform.filter),
            // A product for the samples and one for the filter; a gather, a scatter and the field's derivatives.
            Op::DeformGradient(gradient) => 2.0 * layers(output) + 3.0 * blends(&gradient.filter),
            Op::Implicit(_) => 4.0 * layers(output),
            // At each corner: the MLP again, and the gradients of its inputs and of its layers.
            Op::ImplicitGradient(_) => 12.0 * layers(input(1)),
            Op::Resample(resample) => resampling(resample, input(0)),
            Op::Mix(mix) => (2 * output.elements() * mix.matrix[0].len()) as f64,
            Op::Edi(_) | Op::Eger(_) => 2.0 * events,
            Op::Map(_) => output.elements() as f64,
            Op::Reduce(_) => 2.0 * input(0).elements() as f64,
            Op::Adam(_) => 16.0 * output.elements() as f64,
            Op::Excerpt(_) => 0.0,
        }) as u64
    }

    /// The least traffic with memory: each operand, filter and result once.
    pub fn bytes(&self, node: &Node) -> u64 {
        let narrow = if self.is_narrow { 2 } else { 4 };
        let size = |tensor: Tensor| {
            let (shape, internal) = (self.graph.shape(tensor), self.graph.role(tensor) == Role::Internal);
            let is_feature = internal && shape.channels >= FEATURE_CHANNELS && shape.height > 1;
            shape.elements() * if is_feature { narrow } else { 4 }
        };
        let inputs: usize = node.inputs.iter().copied().map(size).sum();
        let outputs: usize = node.outputs().map(size).sum();
        let filters: usize = node.op.filters().iter().map(|filter| filter.matrix().elements() * narrow).sum();
        let read = match node.op {
            Op::Excerpt(_) => inputs.min(outputs),
            Op::Adam(_) => inputs + outputs,
            _ => inputs,
        };
        (read + filters + outputs) as u64 + (self.events_of(node) * EVENT_BYTES) as u64
    }
}

/// The op, with what is fused into it or sets its cost.
pub fn kind(op: &Op) -> String {
    let sides = |filter: &Filter| format!("{0}x{0}", filter.side());
    match op {
        Op::Conv(Conv { filter, source, .. }) => {
            let name = if filter.is_transposed() { "Conv transposed" } else { "Conv" };
            let source = match source {
                Source::Tensor => "",
                Source::Resampled(_) => ", resampled",
                Source::Eger(_) => ", events",
            };
            format!("{name} {}{source}", sides(filter))
        }
        Op::ConvGradient(ConvGradient { filter, events }) => {
            format!("ConvGradient {}{}", sides(filter), if events.is_some() { ", events" } else { "" })
        }
        Op::Deform(deform) => {
            format!("Deform {}{}", sides(&deform.filter), if deform.field.is_some() { ", offsets" } else { "" })
        }
        op => op.name().into(),
    }
}

/// The last learned layer that it applies, or takes the gradient of.
pub fn layer(op: &Op) -> Option<String> {
    let filter = if let Op::ConvGradient(gradient) = op { &gradient.filter } else { *op.filters().last()? };
    Some(filter.tensors()[0].0.replace(".weight", ""))
}

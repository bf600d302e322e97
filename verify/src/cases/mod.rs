//! Strategies that give one-op graphs. They favour size 1, tile sizes and their neighbours, and SAN's odd channel counts.

mod learning;

use evsharp_core::{
    Graph, Shape, Size, Span, Tensor,
    ops::{Binary, Conv, Deform, Edi, Eger, Filter, Implicit, Interval, Mix, Op, Resample, Scale, Source, Taps, Unary},
};
pub use learning::{adam, conv_gradient, deform_gradient, excerpt, implicit_gradient, learned, reduce, transposed};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{Case, Exposure, Values, seeded};

/// The multiply-adds that a case may cost, since the references are slow.
const WORK: usize = 4_000_000;

fn side() -> impl Strategy<Value = usize> {
    prop_oneof![6 => select(&[1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 23, 24, 25, 47, 48, 49, 63, 64, 65][..]), 5 => 1..100_usize, 1 => 250..265_usize]
}

fn channels() -> impl Strategy<Value = usize> {
    prop_oneof![3 => select(&[1, 3, 15, 16, 17, 27, 32, 48, 64, 75, 96, 128][..]), 1 => 1..140_usize]
}

fn kernel_side() -> impl Strategy<Value = usize> {
    select(&[1, 3, 3, 5, 5, 7, 9][..])
}

fn shape() -> impl Strategy<Value = Shape> {
    let batch = prop_oneof![12 => Just(1), 4 => 2..4_usize, 1 => select(&[33, 66][..])];
    (batch, side(), side(), channels()).prop_map(|(batch, height, width, channels)| Shape {
        batch,
        height,
        width,
        channels,
    })
}

/// The seed and kind of a case's numbers.
fn fill() -> impl Strategy<Value = (u32, Values)> {
    (any::<u32>(), select(&[Values::Real, Values::Integers][..]))
}

fn unary() -> impl Strategy<Value = Unary> {
    use Unary::*;
    select(&[Relu, Relu, Softplus, Exp, Clamp(-0.5, 1.0), Sigmoid, Scale(-1.7), Sign(0.3)][..])
}

/// Shrinks a shape until `work` for each of its pixels is affordable.
fn affordable(mut shape: Shape, work: usize) -> Shape {
    while shape.batch * shape.size().area() * work > WORK.max(work) {
        let longest = [&mut shape.width, &mut shape.height, &mut shape.batch].into_iter().max_by_key(|length| **length);
        *longest.expect("there are three axes") /= 2;
    }
    shape
}

/// Ends `graph` with one op on new inputs of `shapes`.
fn single(mut graph: Graph, op: impl Into<Op>, shapes: &[Shape], (seed, values): (u32, Values)) -> Case {
    let inputs: Vec<Tensor> = shapes.iter().map(|&shape| graph.input(shape).expect("the shape is valid")).collect();
    graph.apply_all(op, &inputs).expect("the op takes these shapes").into_iter().for_each(|output| graph.keep(output));
    Case::seeded(graph, seed, values)
}

fn last_input(case: &mut Case) -> &mut Vec<f32> {
    case.inputs.values_mut().last().expect("the case has an input")
}

/// A rule for [`Resample::between`].
fn taps() -> impl Strategy<Value = fn(usize, usize) -> Taps> {
    let rules: [fn(usize, usize) -> Taps; 4] = [
        Taps::pairs,
        |from, to| Taps::cubic(from, to, 0.5),
        |from, to| Taps::cubic(from, to, from as f64 / to as f64),
        |from, to| Taps::cubic(from, to, 1.0),
    ];
    select(rules.to_vec())
}

/// Convolutions of a tensor, with every kind of source and epilogue, and with parts of layers.
pub fn conv() -> impl Strategy<Value = Case> {
    let resampling = option::weighted(0.3, (side(), side(), taps()));
    let options = (resampling, option::weighted(0.4, unary()), any::<bool>(), 0..3_usize);
    // A decoder's: 3x3, on its input doubled. Back ends have code for just that.
    let sides = (kernel_side(), proptest::bool::weighted(0.2));
    (shape(), channels(), sides, options, fill()).prop_map(|(shape, outputs, (side, decodes), options, fill)| {
        let ((mut resampling, activation, skip, unused), side) = (options, if decodes { 3 } else { side });
        let shape = affordable(shape, shape.channels * (outputs * side * side).max(200));
        if decodes {
            resampling =
                Some((shape.width.div_ceil(2), shape.height.div_ceil(2), |from, to| Taps::cubic(from, to, 0.5)));
        }
        let filter = Filter::square("layer", shape.channels + 2 * unused, outputs, side);
        let (mut source, mut shapes) = (Source::Tensor, vec![shape]);
        if let Some((width, height, taps)) = resampling {
            shapes[0] = Shape { width, height, ..shape };
            source = Source::Resampled(Resample::between(shapes[0].size(), shape.size(), taps));
        }
        shapes.extend(skip.then_some(shape.with_channels(outputs)));
        let filter = filter.part(unused..unused + shape.channels, unused < 2);
        single(Graph::new(), Conv { filter, source, activation, skip }, &shapes, fill)
    })
}

/// Deformable convolutions: with a fused field, or a given one with offsets that are small, large and not finite.
pub fn deform() -> impl Strategy<Value = Case> {
    let reach = option::weighted(0.6, select(&[0.0, 0.5, 1.0, 3.0, 40.0][..]));
    (shape(), channels(), kernel_side(), reach, fill()).prop_map(|(shape, outputs, side, reach, fill)| {
        let (taps, filter) = (side * side, Filter::square("layer", shape.channels, outputs, side));
        let shape = affordable(shape, shape.channels * taps * (outputs + 3 * taps + 16));
        let Some(reach) = reach else {
            let field = Some(Filter::square("field", shape.channels, 3 * taps, side));
            let case = single(Graph::new(), Deform { filter, field }, &[shape], fill);
            return with_far_taps(
                if fill.1 == Values::Integers { with_exact_field(case, taps) } else { case },
                taps,
                fill.0.into(),
            );
        };
        let mut case = single(Graph::new(), Deform::new(filter), &[shape, shape.with_channels(3 * taps)], fill);
        const WILD: [f32; 6] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e9, -1e9, -1e-30];
        for ((at, value), chance) in
            last_input(&mut case).iter_mut().enumerate().zip(seeded::uniform(fill.0.into(), "wild"))
        {
            *value = match (at % (3 * taps) < 2 * taps, fill.1) {
                (true, _) => WILD.get((chance * 300.0) as usize).copied().unwrap_or(*value * reach),
                (false, Values::Integers) => 0.0,
                (false, Values::Real) => value.powi(7),
            };
        }
        case
    })
}

/// Moves a few taps by up to 12 pixels, so that some samples lie near the pixel, some far away, and some just between.
fn with_far_taps(mut case: Case, taps: usize, seed: u64) -> Case {
    let biases = &mut case.parameters.get_mut("field.bias").expect("the case has a field").values;
    for (bias, chance) in biases[..2 * taps].iter_mut().zip(seeded::uniform(seed, "far")) {
        *bias += if chance < 0.1 { (chance * 250.0).floor() as f32 - 12.0 } else { 0.0 };
    }
    case
}

/// Thins a field's layer of small integers until its offsets are a few halves, and makes every mask one half.
fn with_exact_field(mut case: Case, taps: usize) -> Case {
    for name in ["field.weight", "field.bias"] {
        let values = &mut case.parameters.get_mut(name).expect("the case has a field").values;
        let fan_in = values.len() / (3 * taps);
        for ((at, value), chance) in values.iter_mut().enumerate().zip(seeded::uniform(0, name)) {
            *value *= if at / fan_in < 2 * taps && chance * (fan_in as f64) < 2.0 { 0.5 } else { 0.0 };
        }
    }
    case
}

/// The sampler at whole, fractional and equal scales, which need not be those of the tensors' sizes.
pub fn implicit() -> impl Strategy<Value = Case> {
    let scale = || option::of(select(&[(1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (346, 173), (2, 3)][..]));
    (shape(), (side(), side()), (scale(), scale()), 1..4_usize, fill()).prop_map(
        |(shape, sides, scales, depth, fill)| {
            let width = shape.channels;
            let fine = affordable(shape, 4 * depth * width * (width + 8));
            let axis = |scale: Option<(usize, usize)>, length: usize, free: usize| match scale {
                Some((fine, coarse)) => (Scale { fine, coarse }, (length * coarse).div_ceil(fine)),
                None => (Scale { fine: length, coarse: free }, free),
            };
            let ((rows, height), (columns, across)) =
                (axis(scales.0, fine.height, sides.0), axis(scales.1, fine.width, sides.1));
            let layers = (0..depth).map(|layer| Filter::linear(format!("layer{layer}"), width, width)).collect();
            let op = Implicit { geometry: Filter::linear("geometry", 4, width), layers, rows, columns };
            single(Graph::new(), op, &[Shape { height, width: across, ..fine }, fine], fill)
        },
    )
}

/// Pooling, interpolation and smoothing.
pub fn resample() -> impl Strategy<Value = Case> {
    (shape(), (side(), side()), taps(), option::weighted(0.2, 0.3..2.0), fill()).prop_map(
        |(shape, from, taps, sigma, fill)| {
            let output = affordable(shape, 64 * shape.channels);
            let (op, input) = match sigma {
                Some(sigma) => {
                    (Resample::between(output.size(), output.size(), |n, _| Taps::gaussian(n, sigma)), output)
                }
                None => (
                    Resample::between(Size::new(from.0, from.1), output.size(), taps),
                    Shape { width: from.0, height: from.1, ..output },
                ),
            };
            single(Graph::new(), op, &[input], fill)
        },
    )
}

/// Every function of one or two values, over small and very large ranges.
pub fn map() -> impl Strategy<Value = Case> {
    let binary = select(
        &[Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Gate(-1.0, 1.0), Binary::POSITIVE][..],
    );
    (shape(), unary(), option::of((binary, any::<bool>())), select(&[1e-3, 1.0, 12.0, 60.0][..]), fill()).prop_map(
        |(shape, unary, binary, scale, fill)| {
            let shape = affordable(shape, 32 * shape.channels);
            let mut case = match binary {
                Some((op, true)) => single(Graph::new(), op, &[shape, shape.with_channels(1)], fill),
                Some((op, false)) => single(Graph::new(), op, &[shape, shape], fill),
                None => single(Graph::new(), unary, &[shape], fill),
            };
            last_input(&mut case).iter_mut().for_each(|value| *value *= scale);
            if matches!(binary, Some((Binary::Divide, _))) {
                last_input(&mut case).iter_mut().for_each(|value| *value += 1e-3_f32.copysign(*value));
            }
            case
        },
    )
}

/// Maps between one and three channels.
pub fn mix() -> impl Strategy<Value = Case> {
    let channels = || select(&[1, 3][..]);
    (shape(), channels(), channels(), vec(-2.0..2.0_f32, 10), fill()).prop_map(|(shape, from, to, numbers, fill)| {
        let matrix = numbers.chunks(from).take(to).map(<[f32]>::to_vec).collect();
        single(Graph::new(), Mix { matrix, offset: numbers[9] }, &[affordable(shape, 64).with_channels(from)], fill)
    })
}

/// What a sample's events are drawn from.
#[derive(Clone, Debug)]
struct Activity {
    start: i64,
    duration: i64,
    target: [f64; 2],
    per_pixel: f64,
    /// Events of one polarity at one pixel.
    hot: usize,
    sorted: bool,
}

fn activity() -> impl Strategy<Value = Activity> {
    let start = select(&[0, -1000, 1_615_007_563_987_736_000][..]);
    // In short exposures, events fall exactly on the edges of bins, of the target and of the exposure.
    let duration = select(&[0, 1, 7, 16, 33, 40_000, (1 << 47) + 1][..]);
    let position = || prop_oneof![Just(0.0), Just(1.0), 0.0..1.0, 0.0..1.0];
    let target = (position(), option::of(position()))
        .prop_map(|(a, b): (f64, _)| [a.min(b.unwrap_or(a)), a.max(b.unwrap_or(a))]);
    (start, duration, target, select(&[0.0, 0.05, 1.0, 4.0, 20.0][..]), select(&[0, 0, 1, 1500][..]), any::<bool>())
        .prop_map(|(start, duration, target, per_pixel, hot, sorted)| Activity {
            start,
            duration,
            target,
            per_pixel,
            hot,
            sorted,
        })
}

impl Activity {
    fn exposure(&self, seed: u64, sensor: Size) -> Exposure {
        let (span, margin) = (Span::new(self.start, self.start + self.duration), self.duration / 8 + 1);
        let count = (self.per_pixel * sensor.area() as f64) as usize;
        let mut events = seeded::events(seed, count, sensor, self.duration + 2 * margin);
        let hot = seeded::events(seed + 1, self.hot, Size::new(1, 1), self.duration + 2 * margin);
        events.extend(hot.into_iter().map(|event| evsharp_core::Event { brighter: seed.is_multiple_of(2), ..event }));
        events.iter_mut().for_each(|event| event.t += self.start - margin);
        events.sort_by_key(|event| if self.sorted { event.t } else { event.t % 5 });
        Exposure { events, span, target: Span::new(span.time_at(self.target[0]), span.time_at(self.target[1])) }
    }
}

/// A case of one op on a new stream. `op` gives the op and the shapes of its inputs.
fn on_events(
    shape: Shape,
    activity: &Activity,
    fill: (u32, Values),
    op: impl Fn(evsharp_core::Stream) -> (Op, Vec<Shape>),
) -> Case {
    let mut graph = Graph::new();
    let (op, shapes) = op(graph.stream(shape.batch, shape.size()).expect("the shape is valid"));
    let samples =
        (0..shape.batch as u64).map(|sample| activity.exposure((u64::from(fill.0) + sample) % (1 << 31), shape.size()));
    Case { exposures: vec![samples.collect()], ..single(graph, op, &shapes, fill) }
}

fn bins() -> impl Strategy<Value = usize> {
    select(&[1, 2, 5, 16][..])
}

/// The event representation on its own.
pub fn eger() -> impl Strategy<Value = Case> {
    (shape(), bins(), activity(), fill()).prop_map(|(shape, bins, activity, fill)| {
        on_events(affordable(shape, 200 * bins), &activity, fill, |stream| (Eger { stream, bins }.into(), vec![]))
    })
}

/// Convolutions straight from events.
pub fn sparse_conv() -> impl Strategy<Value = Case> {
    let layer = (select(&[1, 3, 16, 17, 33][..]), kernel_side(), option::of(unary()), any::<bool>());
    (shape(), bins(), layer, activity(), fill()).prop_map(
        |(shape, bins, (outputs, side, activation, skip), activity, fill)| {
            let shape = affordable(shape, 3 * bins * outputs * side * side).with_channels(outputs);
            on_events(shape, &activity, fill, |stream| {
                let (filter, source) =
                    (Filter::square("layer", 6 * bins, outputs, side), Source::Eger(Eger { stream, bins }));
                (Conv { filter, source, activation, skip }.into(), Vec::from_iter(skip.then_some(shape)))
            })
        },
    )
}

/// The double integral, hot pixels included.
pub fn edi() -> impl Strategy<Value = Case> {
    let over = select(&[Interval::Exposure, Interval::Target][..]);
    (shape(), over, activity(), fill()).prop_map(|(shape, over, activity, fill)| {
        let shape = affordable(shape, 4000);
        let thresholds = Shape::new(shape.batch, Size::new(1, 1), 1);
        let mut case = on_events(shape, &activity, fill, |stream| (Edi { stream, over }.into(), vec![thresholds]));
        last_input(&mut case).iter_mut().for_each(|threshold| *threshold = threshold.abs() * 0.4);
        case
    })
}

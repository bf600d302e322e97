//! The ops that only training has, and filters that are being learned.

use evsharp_core::{
    Graph, Learned, Node, Shape,
    ops::{
        Adam, Conv, ConvGradient, Deform, DeformGradient, Excerpt, ImplicitGradient, Measure, Op, Reduce, Resample,
        Source, Unary,
    },
};
use proptest::{collection::vec, prelude::*, sample::select};

use super::{affordable, conv, deform, fill, implicit, resample, shape, single, sparse_conv};
use crate::{Case, Values};

/// A forward case's only node.
fn node(case: &Case) -> &Node {
    &case.graph.nodes()[0]
}

/// A case of `op` on the first `kept` inputs of a forward case, with its values, and then a gradient of its result.
fn backward(forward: &Case, op: impl Into<Op>, kept: usize) -> Case {
    let (mut graph, Node { inputs, output, .. }) = (Graph::new(), node(forward));
    for stream in forward.graph.streams() {
        graph.stream(stream.shape().batch, stream.shape().size()).expect("the shape is valid");
    }
    let is_whole = |values: &Vec<f32>| values.iter().all(|value| value.fract() == 0.0);
    let values = if forward.parameters.values().all(|parameter| is_whole(&parameter.values)) {
        Values::Integers
    } else {
        Values::Real
    };
    let shapes = forward.graph.shapes(&[&inputs[..kept], &[*output]].concat());
    let mut case = single(graph, op, &shapes, (shapes[0].elements() as u32, values));
    case.inputs.values_mut().zip(forward.inputs.values()).take(kept).for_each(|(to, from)| to.clone_from(from));
    Case { exposures: forward.exposures.clone(), ..case }
}

/// For half of the cases: passes the first two results through a map, so that a GPU may store them as features.
fn maybe_mapped(cases: impl Strategy<Value = Case>) -> impl Strategy<Value = Case> {
    let mapped = |case: &Case| -> evsharp_core::Result<Graph> {
        let (mut graph, Node { op, inputs, .. }) = (Graph::new(), node(case));
        inputs.iter().try_for_each(|&input| graph.input(case.graph.shape(input)).map(drop))?;
        let mut outputs = graph.apply_all(op.clone(), inputs)?;
        for output in &mut outputs[..2] {
            *output = graph.apply(Unary::Clamp(f32::NEG_INFINITY, f32::INFINITY), &[*output])?;
        }
        outputs.into_iter().for_each(|output| graph.keep(output));
        Ok(graph)
    };
    (cases, any::<bool>()).prop_map(move |(case, maps)| {
        if maps { Case { graph: mapped(&case).expect("the shapes are the same"), ..case } } else { case }
    })
}

/// The gradients of convolutions' filters, on tensors and on events.
pub fn conv_gradient() -> impl Strategy<Value = Case> {
    prop_oneof![3 => conv(), 1 => sparse_conv()].prop_filter_map("plain", |case| match node(&case).op.clone() {
        Op::Conv(Conv { filter, source: Source::Tensor, .. }) => {
            Some(backward(&case, ConvGradient { filter, events: None }, 1))
        }
        Op::Conv(Conv { filter, source: Source::Eger(eger), .. }) => {
            Some(backward(&case, ConvGradient { filter, events: Some(eger) }, 0))
        }
        _ => None,
    })
}

/// The gradients of deformable convolutions, with offsets on kinks, beyond the edges and not finite.
pub fn deform_gradient() -> impl Strategy<Value = Case> {
    maybe_mapped(deform().prop_filter_map("with a given field", |case| match node(&case).op.clone() {
        Op::Deform(Deform { filter, field: None }) => Some(backward(&case, DeformGradient { filter }, 2)),
        _ => None,
    }))
}

/// The gradients of the sampler.
pub fn implicit_gradient() -> impl Strategy<Value = Case> {
    maybe_mapped(implicit().prop_filter_map("the sampler", |case| match node(&case).op.clone() {
        Op::Implicit(op) => Some(backward(&case, ImplicitGradient(op), 2)),
        _ => None,
    }))
}

/// The gradients that forward ops give: convs with their filters transposed, and resamplings with their taps transposed.
pub fn transposed() -> impl Strategy<Value = Case> {
    prop_oneof![conv(), resample()].prop_filter_map("a conv or a resampling", |case| match &node(&case).op {
        Op::Conv(Conv { filter, .. }) => Some(backward(&case, Conv::new(filter.transposed()), 0)),
        Op::Resample(Resample { rows, columns }) => {
            Some(backward(&case, Resample { rows: rows.transposed(), columns: columns.transposed() }, 0))
        }
        _ => None,
    })
}

/// Ops whose filters lie in a state. A second stage changes it, and the first then runs again.
pub fn learned() -> impl Strategy<Value = Case> {
    let ops =
        prop_oneof![conv(), sparse_conv(), transposed(), deform(), deform_gradient(), implicit(), implicit_gradient()];
    ops.prop_filter("with filters", |case| case.graph.filters().next().is_some()).prop_map(|mut case| {
        let upright = |filter: &evsharp_core::ops::Filter| {
            if filter.is_transposed() { filter.transposed() } else { filter.clone() }
        };
        let filters = Vec::from_iter(case.graph.filters().map(upright));
        let learned = Learned::new(&mut case.graph, &filters).expect("the filters are not empty");
        learned.bind(&mut case.graph, 0);
        let (state, flat) = (learned.state(), learned.flatten(&case.parameters).expect("the case has its parameters"));

        case.graph.next_stage();
        let later = case.graph.input(case.graph.shape(state)).expect("the shape is valid");
        case.graph.assign(state, Excerpt::all(case.graph.shape(state)), &[later]).expect("the shapes agree");
        case.inputs.extend([(state, vec![0.0; flat.len()]), (later, flat)]);
        case.parameters.clear();
        case
    })
}

/// Parts of one or several tensors, whole samples among them, and zeros around them.
pub fn excerpt() -> impl Strategy<Value = Case> {
    let cut = (any::<bool>(), -0.3..1.1_f64, shape());
    (vec(shape(), 1..4), cut, fill()).prop_map(|(shapes, (whole_samples, start, output), fill)| {
        let mut shapes = Vec::from_iter(shapes.into_iter().map(|shape| affordable(shape, 32 * shape.channels)));
        let total: usize = shapes.iter().map(|shape| shape.elements()).sum();
        let mut op =
            Excerpt { start: (start * total as f64) as isize, shape: affordable(output, 32 * output.channels) };
        if whole_samples {
            let sample = Shape { batch: 1, ..shapes[0] };
            shapes.iter_mut().for_each(|shape| *shape = Shape { batch: shape.batch.min(3), ..sample });
            op = Excerpt {
                start: (start * 4.0 - 1.0) as isize * sample.elements() as isize,
                shape: Shape { batch: output.batch.min(4), ..sample },
            };
        }
        single(Graph::new(), op, &shapes, fill)
    })
}

/// Sums of magnitudes and of squares.
pub fn reduce() -> impl Strategy<Value = Case> {
    (shape(), select(&[Measure::Magnitude, Measure::Square][..]), 1e-6..2.0_f32, fill()).prop_map(
        |(shape, measure, scale, fill)| {
            single(Graph::new(), Reduce { measure, scale }, &[affordable(shape, 16 * shape.channels)], fill)
        },
    )
}

/// Two steps of Adam, with and without clipping and decay, on gradients of every size, and steps that must be skipped.
pub fn adam() -> impl Strategy<Value = Case> {
    let (clip, decay) = (select(&[f32::INFINITY, 0.5, 100.0][..]), select(&[0.0, 0.01][..]));
    let (square, scale) =
        (select(&[0.0, 9.0, 9.0, 1e9, f32::NAN, f32::INFINITY][..]), select(&[1.0, 1e-4, 1e-9, 1e-20][..]));
    (shape(), (clip, decay), square, scale, 1..2000_u64, fill()).prop_map(
        |(shape, (clip, decay), square, scale, step, fill)| {
            let (mut graph, shape) = (Graph::new(), Shape::flat(affordable(shape, 50 * shape.channels).elements()));
            let inputs =
                [shape, Shape::flat(1), Shape::flat(2)].map(|shape| graph.input(shape).expect("the shape is valid"));
            let states = [(); 3].map(|()| graph.state(shape).expect("the shape is valid"));
            graph.assign_all(&states, Adam { clip, decay }, &inputs).expect("the op takes these shapes");
            let mut case = Case::seeded(graph, fill.0, fill.1);
            case.inputs.extend([(inputs[1], vec![square]), (inputs[2], Adam::schedule(1e-2, step).to_vec())]);
            for (tensor, power) in [(inputs[0], 1), (states[1], 1), (states[2], 2)] {
                let values = case.inputs.get_mut(&tensor).expect("inputs and states have values");
                values.iter_mut().for_each(|value| *value = f32::powi(*value * scale, power));
            }
            case
        },
    )
}

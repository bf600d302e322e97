//! Muon (Jordan et al., 2024), applied to Adam's direction: each filter's step gets singular values that are all near 1.
//!
//! A gradient is dominated by a few directions, and this lets the others learn as fast. It needs no kernel of its own:
//! with a filter's rows as pixels, `X'Y` is the gradient of a 1x1 conv, and `XP` is that conv.

use evsharp_core::{
    Graph, Learned, Result, Shape, Size, Stage, Tensor,
    ops::{Binary, Conv, ConvGradient, Excerpt, Filter, Measure, Mix, Reduce, Resample, Unary},
};

/// Each round maps a singular value `s` to `a s + b s^3 + c s^5`. Five take any from 0.002 to 1 into 0.68 to 1.21.
const POLYNOMIAL: [f32; 3] = [3.4445, -4.775, 2.0315];
const ROUNDS: i32 = 5;
/// The usual root mean square of Adam's direction. The result has it too, so that rates mean the same to both.
const ADAM_SIZE: f32 = 0.2;
/// The share of the rate for the convs that give offsets. At the full rate, those of the coarse levels can drift
/// outside the image, where they get no gradient, and the levels are lost for good.
const FIELD_PACE: f32 = 0.1;
/// The channels of the picture in which all steps are multiplied by the rate.
const ROW: usize = 256;

/// `rate` times `direction`, with the weights of each filter orthogonalised and its biases as they are, and
/// less `decay` times the parameters.
///
/// A conv's filter is fixed during a stage, so each round adds one to `stages`.
pub fn step(
    graph: &mut Graph,
    learned: &Learned,
    direction: Tensor,
    rate: Tensor,
    decay: f32,
    stages: &mut Vec<Stage>,
) -> Result<Tensor> {
    let places = Vec::from_iter(learned.filters().filter_map(|filter| Some((filter.home()?.1, filter))));
    let mut matrices = Vec::new();
    for (place, filter) in &places {
        let shape = Shape::new(1, Size::new(filter.inputs(), filter.taps()), filter.outputs());
        let weights = graph.apply(Excerpt { start: place.start as isize, shape }, &[direction])?;
        matrices.push(shrunk(graph, weights)?);
    }
    for round in 0..ROUNDS {
        let factors = matrices.iter().map(|&x| correction(graph, x, round)).collect::<Result<Vec<_>>>()?;
        stages.push(graph.next_stage());
        for (x, factor) in matrices.iter_mut().zip(factors) {
            let change = graph.apply(Conv::new(factor), &[*x])?;
            *x = graph.apply(Binary::Add, &[change, *x])?;
        }
    }

    let mut pieces = Vec::new();
    for ((place, filter), x) in places.iter().zip(matrices) {
        let (longer_side, biases) = ((filter.inputs() * filter.taps()).max(filter.outputs()), filter.outputs());
        let pace = if filter.tensors()[0].0.contains("conv_offset_mask") { FIELD_PACE } else { 1.0 };
        let scale = pace * POLYNOMIAL[0].powi(ROUNDS) * ADAM_SIZE * (longer_side as f32).sqrt();
        pieces.push(graph.apply(Unary::Scale(scale), &[x])?);
        if filter.is_biased() {
            let excerpt = Excerpt { start: (place.end - biases) as isize, shape: Shape::flat(biases) };
            pieces.push(graph.apply(excerpt, &[direction])?);
        }
    }
    let rows = Size::new(learned.count().div_ceil(ROW), 1);
    let as_rows = Excerpt::all(Shape::new(1, rows, ROW));
    let mut joined = graph.apply(as_rows, &pieces)?;
    if decay != 0.0 {
        let parameters = graph.apply(as_rows, &[learned.state()])?;
        let pull = graph.apply(Unary::Scale(decay), &[parameters])?;
        joined = graph.apply(Binary::Subtract, &[joined, pull])?;
    }
    let rates = graph.apply(Resample::spread(rows), &[rate])?;
    let step = graph.apply(Binary::Multiply, &[joined, rates])?;
    graph.apply(Excerpt::all(Shape::flat(learned.count())), &[step])
}

/// `x` over a bound on its norm `n`. For a guess `g`, `(g + n^2 / g) / 2` is never below `n`, and never zero.
fn shrunk(graph: &mut Graph, x: Tensor) -> Result<Tensor> {
    let shape = graph.shape(x);
    let guess = ADAM_SIZE * (shape.elements() as f32).sqrt();
    let square = graph.apply(Reduce { measure: Measure::Square, scale: 1.0 }, &[x])?;
    let bound = graph.apply(Mix { matrix: vec![vec![0.5 / guess]], offset: 0.5 * guess }, &[square])?;
    let bounds = graph.apply(Resample::spread(shape.size()), &[bound])?;
    graph.apply(Binary::Divide, &[x, bounds])
}

/// The `P` for which `x + x P` is the next round's matrix. Each round leaves out its factor `a`, which saves a pass.
fn correction(graph: &mut Graph, x: Tensor, round: i32) -> Result<Filter> {
    let ([a, b, c], side) = (POLYNOMIAL, graph.shape(x).channels);
    let filter = Filter::linear("muon", side, side).part(0..side, false);
    let mut gram = |x| graph.apply(ConvGradient { filter: filter.clone(), events: None }, &[x, x]);
    let square = gram(x)?;
    let fourth = gram(square)?;
    let square = graph.apply(Unary::Scale(b * a.powi(2 * round - 1)), &[square])?;
    let fourth = graph.apply(Unary::Scale(c * a.powi(4 * round - 1)), &[fourth])?;
    let state = graph.state(filter.matrix())?;
    graph.assign(state, Binary::Add, &[square, fourth])?;
    Ok(filter.at_home(state, 0))
}

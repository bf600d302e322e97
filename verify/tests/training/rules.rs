//! Each rule of differentiation against finite differences of the f64 references.

use evsharp_core::{
    Error, Graph, Learned, Result, Shape, Size, Span, Tensor,
    cpu::Cpu,
    ops::{Binary, Conv, Deform, Eger, Excerpt, Filter, Implicit, Measure, Mix, Reduce, Resample, Scale, Taps, Unary},
    passes,
};
use evsharp_verify::{Case, Exposure, Rounding, Values, reference, relative_error, seeded};

const SHAPE: Shape = Shape::new(2, Size::new(5, 4), 3);

/// What lies between two tensors that depend on parameters and the loss.
type Middle = fn(&mut Graph, Tensor, Tensor) -> Result<Tensor>;

fn conv(graph: &mut Graph, layer: &str, x: Tensor, outputs: usize) -> Result<Tensor> {
    graph.apply(Conv::new(Filter::square(layer, graph.shape(x).channels, outputs, 3)), &[x])
}

/// The case's outputs are the loss, which weighs 3, and the gradient. Its last input is the parameters.
fn differentiate(middle: Middle, measure: Measure) -> Result<Case> {
    let mut graph = Graph::new();
    let (input, stream) = (graph.input(SHAPE)?, graph.stream(SHAPE.batch, SHAPE.size())?);
    let events = graph.apply(Eger { stream, bins: 1 }, &[])?;
    let (a, b) = (conv(&mut graph, "a", input, 3)?, conv(&mut graph, "b", events, 3)?);
    let (product, result) = (graph.apply(Binary::Multiply, &[a, b])?, middle(&mut graph, a, b)?);
    let both = Shape::flat(SHAPE.elements() + graph.shape(result).elements());
    let both = graph.apply(Excerpt::all(both), &[product, result])?;
    let loss = graph.apply(Reduce { measure, scale: 0.1 }, &[both])?;
    graph.keep(loss);

    let (parameters, filters) = (seeded::parameters(1, &graph), Vec::from_iter(graph.filters().cloned()));
    let learned = Learned::new(&mut graph, &filters)?;
    learned.bind(&mut graph, 0);
    let gradient = learned.gradient(&mut graph, &[(loss, 3.0)])?;
    graph.keep(gradient);

    let mut case = Case::seeded(graph, 1, Values::Real);
    let flat = learned.flatten(&parameters)?;
    assert_eq!(learned.unflatten(&flat), parameters);
    case.inputs.insert(learned.state(), flat);
    let exposure = |seed| Exposure {
        events: seeded::events(seed, 30, SHAPE.size(), 100),
        span: Span::new(0, 100),
        target: Span::new(30, 60),
    };
    Ok(Case { exposures: vec![vec![exposure(1), exposure(2)]], ..case })
}

#[track_caller]
fn assert_rule(middle: Middle, measure: Measure) {
    let case = differentiate(middle, measure).unwrap();
    let gradient = Vec::from_iter(reference::evaluate(&case, Rounding::SUMS)[2].values.iter().map(|ball| ball.value));
    let (&state, start) = case.inputs.last_key_value().unwrap();
    for seed in 0..3 {
        let moved = |sign: f64| {
            let steps = seeded::uniform(seed, "direction").map(|u| sign * 1e-6 * (u - 0.5));
            Vec::from_iter(start.iter().zip(steps).map(|(&value, step)| (f64::from(value) + step) as f32))
        };
        let loss = |values: &Vec<f32>| {
            let mut case = case.clone();
            case.inputs.insert(state, values.clone());
            3.0 * reference::evaluate(&case, Rounding::SUMS)[0].values[0].value
        };
        let (after, before) = (moved(1.0), moved(-1.0));
        let terms =
            after.iter().zip(&before).zip(&gradient).map(|((&a, &b), slope)| (f64::from(a) - f64::from(b)) * slope);
        let (predicted, scale) = (terms.clone().sum::<f64>(), terms.fold(0.0, f64::hypot));
        let measured = loss(&after) - loss(&before);
        assert!((measured - predicted).abs() < 1e-5 * scale, "{measured:e} for {predicted:e}");
    }
    let fused = Case { graph: passes::optimise(case.graph.clone()), ..case }.run(&Cpu::new().poisoned()).unwrap();
    assert!(relative_error(&fused[2], &Vec::from_iter(gradient.iter().map(|&value| value as f32))) < 1e-5);
}

#[test]
fn functions_of_each_value() {
    let middles: [Middle; 9] = [
        |graph, a, _| graph.apply(Unary::Relu, &[a]),
        |graph, a, _| graph.apply(Unary::Softplus, &[a]),
        |graph, a, _| graph.apply(Unary::Clamp(-0.5, 1.0), &[a]),
        |graph, a, _| graph.apply(Unary::Scale(-2.5), &[a]),
        |graph, a, b| graph.apply(Binary::Add, &[a, b]),
        |graph, a, b| graph.apply(Binary::Subtract, &[a, b]),
        |graph, a, _| graph.apply(Binary::Multiply, &[a, a]),
        |graph, a, b| graph.apply(Unary::Softplus, &[b]).and_then(|b| graph.apply(Binary::Divide, &[a, b])),
        |graph, a, _| graph.apply(Mix { matrix: vec![vec![0.3, -1.0, 2.0]], offset: 0.5 }, &[a]),
    ];
    middles.into_iter().for_each(|middle| assert_rule(middle, Measure::Square));
    assert_rule(middles[5], Measure::Magnitude);
}

#[test]
fn resampling_and_excerpts() {
    let middles: [Middle; 4] = [
        |graph, a, _| graph.apply(Resample::between(SHAPE.size(), Size::new(2, 2), Taps::pairs), &[a]),
        |graph, a, _| {
            graph.apply(Resample::between(SHAPE.size(), Size::new(9, 8), |from, to| Taps::cubic(from, to, 0.5)), &[a])
        },
        |graph, a, _| graph.apply(Excerpt::samples(SHAPE, 1..2), &[a]),
        |graph, a, b| graph.apply(Excerpt { start: 17, shape: Shape::flat(300) }, &[a, b, a]),
    ];
    middles.into_iter().for_each(|middle| assert_rule(middle, Measure::Square));
}

#[test]
fn a_layer_that_is_used_twice() {
    assert_rule(|graph, a, _| conv(graph, "twice", a, 3).and_then(|x| conv(graph, "twice", x, 3)), Measure::Square);
}

#[test]
fn a_conv_of_an_enlargement() {
    let middle: Middle = |graph, a, _| {
        let doubled = Resample::between(SHAPE.size(), Size::new(10, 8), |from, to| Taps::cubic(from, to, 0.5));
        graph.apply(doubled, &[a]).and_then(|x| conv(graph, "after", x, 2))
    };
    assert_rule(middle, Measure::Square);
}

#[test]
fn the_deformable_conv() {
    let middle: Middle = |graph, a, b| {
        let field = conv(graph, "field", b, 27)?;
        graph.apply(Deform::new(Filter::square("deform", 3, 2, 3)), &[a, field])
    };
    assert_rule(middle, Measure::Square);
}

#[test]
fn the_sampler() {
    let middle: Middle = |graph, a, b| {
        let coarse = graph.apply(Resample::between(SHAPE.size(), Size::new(2, 2), Taps::pairs), &[b])?;
        let layers = (0..3).map(|layer| Filter::linear(format!("layer{layer}"), 3, 3)).collect();
        let (rows, columns) = (Scale { fine: 4, coarse: 2 }, Scale { fine: 5, coarse: 2 });
        graph.apply(Implicit { geometry: Filter::linear("geometry", 4, 3), layers, rows, columns }, &[coarse, a])
    };
    assert_rule(middle, Measure::Square);
}

#[test]
fn a_missing_rule_is_an_error_and_not_a_zero() {
    let refusal = |middle| differentiate(middle, Measure::Square).err().map(|error: Error| error.to_string()).unwrap();
    assert!(refusal(|graph, a, _| graph.apply(Unary::Exp, &[a])).contains("the gradient of Unary(Exp)"));
    assert!(
        refusal(|graph, a, b| conv(graph, "one", b, 1).and_then(|b| graph.apply(Binary::Add, &[a, b]))).contains("Add")
    );
    assert!(
        refusal(|graph, a, b| conv(graph, "unused", b, 1).map(|_| a))
            .contains("`unused.weight`, which no loss depends on")
    );
}

//! On random small graphs, each pass on gives what that pass off gives.

use evsharp_core::{
    Graph, Result, Shape, Size, Span, Tensor,
    cpu::{Algorithm, Cpu},
    ops::{Binary, Conv, Deform, Eger, Filter, Resample, Taps, Unary},
    passes::{self, Pass},
};
use evsharp_models::{Camera, san::San};
use evsharp_verify::{Case, Exposure, Rounding, Subject, Values, check, relative_error, seeded};
use proptest::{collection::vec, prelude::*};

const SHAPE: Shape = Shape::new(2, Size::new(7, 5), 6);

/// One step of a random program: what it does, and how far back its two operands lie.
type Step = (u8, usize, usize);

/// Every tensor has the same shape, so any can feed any op.
fn build(steps: &[Step], seed: u32) -> Result<Case> {
    let mut graph = Graph::new();
    let stream = graph.stream(SHAPE.batch, SHAPE.size())?;
    let state = graph.state(SHAPE)?;
    let mut tensors = vec![graph.input(SHAPE)?, state];
    for (index, &(kind, first, second)) in steps.iter().enumerate() {
        let back = |distance: usize| -> Tensor { tensors[tensors.len().saturating_sub(1 + distance)] };
        let (a, b) = (back(first), back(second));
        let filter = |name, outputs| Filter::square(format!("{name}{index}"), SHAPE.channels, outputs, 3);
        tensors.push(match kind {
            0..=3 => graph.apply(Conv::new(filter("conv", SHAPE.channels)), &[a])?,
            4 | 5 => graph.apply(Unary::Relu, &[a])?,
            6 => graph.apply(Unary::Softplus, &[a])?,
            7 | 8 => graph.apply(Binary::Add, &[a, b])?,
            9 => graph.apply(Binary::Subtract, &[a, b])?,
            10 => graph.apply(Resample::between(SHAPE.size(), SHAPE.size(), |n, _| Taps::cubic(n, n, 0.5)), &[a])?,
            11 => graph.apply(Eger { stream, bins: 1 }, &[])?,
            12 => {
                let field = graph.apply(Conv::new(filter("field", 27)), &[b])?;
                graph.apply(Deform::new(filter("deform", SHAPE.channels)), &[a, field])?
            }
            13 => {
                graph.next_stage();
                continue;
            }
            14 | 15 if a != state => {
                graph.assign(state, Unary::Clamp(-1.0, 1.0), &[a])?;
                state
            }
            _ => {
                graph.keep(a);
                continue;
            }
        });
    }
    let last = graph.apply(Binary::Subtract, &[tensors[tensors.len() - 1], tensors[0]])?;
    graph.keep(last);
    let events = seeded::events(seed.into(), 100, SHAPE.size(), 100);
    let exposure = Exposure { events, span: Span::new(0, 100), target: Span::new(30, 60) };
    Ok(Case { exposures: vec![vec![exposure; SHAPE.batch]], ..Case::seeded(graph, seed, Values::Real) })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passes_keep_the_outputs(
        steps in vec((0..17_u8, prop_oneof![3 => Just(0), 1 => 0..4_usize], 0..3_usize), 1..10),
        seed: u32,
    ) {
        let cpu = Cpu::new().algorithm(Algorithm::Direct).poisoned();
        let case = build(&steps, seed).unwrap();
        let unfused = case.run(&cpu).unwrap();
        let alone = Pass::ALL.map(|pass| pass.apply(case.graph.clone()));
        for graph in alone.into_iter().chain([passes::optimise(case.graph.clone())]) {
            let fused = Case { graph, ..case.clone() };
            // This also checks the planner: the references keep every tensor apart.
            check(&[Subject::new("fused", cpu.clone(), Rounding::SUMS)], &fused).unwrap();
            for (on, off) in fused.run(&cpu).unwrap().iter().zip(&unfused) {
                prop_assert!(on == off || relative_error(on, off) <= 1e-4, "{fused:?}");
            }
        }
    }
}

#[test]
fn each_pass_does_its_part_of_san() {
    let size = Size::new(64, 64);
    let graph =
        San::RELEASED.pipeline(Camera { frame: size, colour: evsharp_core::Colour::Rgb, sensor: size }).unwrap().graph;
    let removed = Pass::ALL.map(|pass| graph.nodes().len() - pass.apply(graph.clone()).nodes().len());
    // Five fields; four doublings, with EGER and eight poolings; 28 ReLUs, four skips and the softplus.
    assert_eq!(removed, [0, 5, 13, 33]);
}

#[test]
fn pruning_drops_what_no_output_needs() {
    let case = build(&[(0, 0, 0), (4, 0, 0), (6, 2, 0)], 0).unwrap();
    assert_eq!(Pass::Prune.apply(case.graph.clone()).nodes(), &case.graph.nodes()[2..]);
}

#[test]
fn a_state_carries_over_and_is_read_before_it_is_overwritten() {
    let mut graph = Graph::new();
    let shape = Shape::new(1, Size::new(1, 1), 1);
    let (state, step) = (graph.state(shape).unwrap(), graph.input(shape).unwrap());
    let doubled = graph.apply(Conv::new(Filter::linear("double", 1, 1)), &[state]).unwrap();
    let sum = graph.apply(Binary::Add, &[state, step]).unwrap();
    graph.assign(state, Unary::Relu, &[sum]).unwrap();
    let output = graph.apply(Unary::Relu, &[doubled]).unwrap();
    graph.keep(output);
    assert!(graph.assign(state, Unary::Relu, &[state]).is_err() && graph.assign(step, Unary::Relu, &[sum]).is_err());

    let mut case = Case::seeded(passes::optimise(graph), 0, Values::Integers);
    case.inputs = [(state, vec![1.0]), (step, vec![10.0])].into();
    case.parameters.get_mut("double.weight").unwrap().values = vec![2.0];
    case.parameters.get_mut("double.bias").unwrap().values = vec![0.0];
    assert_eq!(case.run(&Cpu::new().poisoned()).unwrap(), [[21.0], [22.0]]);
}

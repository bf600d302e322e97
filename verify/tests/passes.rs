//! On random small graphs, each pass on gives what that pass off gives.

use evsharp_core::{
    Graph, Shape, Size,
    cpu::{Algorithm, Cpu},
    ops::{Binary, Conv, Filter, Unary},
    passes::{self, Pass},
};
use evsharp_models::{Camera, san::San};
use evsharp_verify::{Case, Rounding, Subject, Values, check, graphs, relative_error};
use proptest::prelude::*;

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passes_keep_the_outputs(case in graphs::random()) {
        let cpu = Cpu::new().algorithm(Algorithm::Direct).poisoned();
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
    let case = graphs::build(&[(0, 0, 0), (4, 0, 0), (6, 2, 0)], 0).unwrap();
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

//! What the back end does for a whole training graph. `tests/training` has its golden cases.

use std::sync::{Arc, Mutex};

use evsharp::{Config, San, Size};
use evsharp_core::{
    Graph, Shape,
    ops::{Binary, ConvGradient, Filter, Measure, Reduce},
};
use evsharp_cuda::{Precision, driver::Launch};
use evsharp_train::{
    engine::{compile, initial_parameters},
    learner::{Course, Crop, Distance, Losses, Optimiser, Progress, Start},
};
use evsharp_verify::{Case, Rounding, Subject, Values, check};

use crate::{cuda, spy::Spy};

/// Whether one of a launch's first two views is a plain tensor of features. A filter's matrix has one row.
fn has_plain_features(launch: &Launch) -> bool {
    launch.arguments.as_chunks::<24>().0[..2].iter().any(|view| {
        let [_, _, _, height, channels, flags] =
            [0, 1, 2, 3, 4, 5].map(|at| u32::from_le_bytes(view.as_chunks().0[at]));
        height > 1 && channels > 4 && flags as u16 == 0
    })
}

#[test]
fn a_step_keeps_its_features_planar_and_shares_its_work() {
    let (frame, sensor) = (Size::new(64, 64), Size::new(32, 32));
    let course = Course {
        network: San::RELEASED,
        crops: vec![Crop { batch: 1, frame, sensor, small_frames: vec![sensor] }],
        optimiser: Optimiser::Adam,
        weights: Losses { brightness: 1.0, structure: 1.0, temporal: 0.0, spatial: 1.0, ..Losses::default() },
        distance: Distance::L1,
        weight_decay: 0.0,
        clip: 1.0,
    };
    let recorded = Arc::new(Mutex::new(Vec::new()));
    let log = recorded.clone();
    let spy = Spy::new(move |launch| log.lock().unwrap().push(launch.clone()));
    let start =
        Progress { parameters: initial_parameters(San::RELEASED, Start::Release, 1).unwrap(), ..Progress::default() };
    compile(&course, &start, Some(&start.parameters), Config::new(frame, sensor), Some(spy)).unwrap();

    let recorded = recorded.lock().unwrap();
    let of = |kernel: &'static str| recorded.iter().filter(move |launch| launch.kernel == kernel);
    for kernel in ["unary", "binary", "resample"] {
        assert!(of(kernel).count() > 0 && !of(kernel).any(has_plain_features), "{kernel}");
    }
    // One each for the teacher, the student and SG, and none for a gradient.
    assert_eq!(Vec::from_iter(of("eger").map(|launch| launch.grid[2])), [1, 3, 1]);
    // Both sizes read the same copies: the filters and their transposes, in quads and with some padding.
    let threads = Vec::from_iter(of("pack_weights").map(|launch| launch.grid[0] * launch.block[0]));
    assert!(threads.len() == 2 && 4 * threads[0] < 3 * 2_421_882, "{threads:?}");
}

/// It has more planes than a grid can.
#[test]
fn a_flat_tensor_of_a_million_values_is_mapped_and_summed() {
    let mut graph = Graph::new();
    let inputs = [(); 2].map(|()| graph.input(Shape::flat(1_050_001)).unwrap());
    let sum = graph.apply(Binary::Add, &inputs).unwrap();
    let square = graph.apply(Reduce { measure: Measure::Square, scale: 1.0 }, &[sum]).unwrap();
    graph.keep(square);
    let subject = Subject::new("bf16", cuda(Precision::Bf16), Rounding::SUMS);
    check(&[subject], &Case::seeded(graph, 0, Values::Real)).unwrap();
}

#[test]
fn f16_is_refused() {
    let mut graph = Graph::new();
    let x = graph.input(Shape::flat(1)).unwrap();
    graph.apply(ConvGradient { filter: Filter::linear("layer", 1, 1), events: None }, &[x, x]).unwrap();
    let refusal = Case::seeded(graph, 0, Values::Real).run(&cuda(Precision::F16)).unwrap_err();
    assert!(refusal.to_string().contains("training in f16"), "{refusal}");
}

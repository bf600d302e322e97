//! What a learner promises beyond its gradients.

use evsharp::{Precision, San, Size, Span};
use evsharp_train::{
    engine::{compile, initial_parameters},
    learner::{Course, Crop, Distance, Example, Learner, Losses, Optimiser, Progress, Sizes, Start},
};
use evsharp_verify::seeded;

use crate::golden::{config, weights};

pub const FRAME: Size = Size::new(36, 20);
pub const SENSOR: Size = Size::new(18, 10);
const ALL: Losses =
    Losses { brightness: 50.0, structure: 1.0, temporal: 50.0, spatial: 50.0, supervised: 5.0, reblur: 5.0, seam: 5.0 };

pub fn course(losses: Losses) -> Course {
    Course {
        network: San::RELEASED,
        crops: vec![Crop { batch: 2, frame: FRAME, sensor: SENSOR, small_frames: vec![SENSOR, Size::new(27, 15)] }],
        optimiser: Optimiser::Adam,
        weights: losses,
        distance: Distance::Mse,
        weight_decay: 1e-4,
        clip: 1.0,
    }
}

fn learner(losses: Losses, start: &Progress, threads: usize) -> Box<dyn Learner> {
    compile(&course(losses), start, Some(&weights(9)), config().threads(threads), None).unwrap()
}

fn small_frame(small_frame: usize) -> Sizes {
    Sizes { crop: 0, small_frame }
}

fn start() -> Progress {
    Progress { parameters: initial_parameters(San::RELEASED, Start::Release, 1).unwrap(), ..Progress::default() }
}

pub fn batch() -> Vec<Example> {
    let example = |seed| {
        let image = |name| {
            Vec::from_iter(seeded::image(seed, name, FRAME, 3).into_iter().map(|value| f32::from(value) / 255.0))
        };
        let (exposure, large_exposure, events) =
            (Span::new(0, 400), Span::new(0, 1000), seeded::events(seed, 500, SENSOR, 1000));
        Example {
            blur: image("blur"),
            exposure,
            other_blur: image("other"),
            large_blur: image("large"),
            large_exposure,
            events,
            target: Span::at(100),
            threshold: 0.1 + 0.2 * seed as f32,
            sharp: image("sharp"),
        }
    };
    vec![example(1), example(2)]
}

#[test]
fn a_learner_goes_on_from_its_progress_with_the_same_bits_on_any_threads() {
    let configs = [Precision::F32, Precision::Bf16].map(|precision| config().precision(precision));
    for config in configs.into_iter().filter(|config| config.cpu_precision().is_ok()) {
        let learner = |start: &_, threads| {
            compile(&course(ALL), start, Some(&weights(9)), config.threads(threads), None).unwrap()
        };
        let (mut unbroken, mut first) = (learner(&start(), 1), learner(&start(), 3));
        let steps = [1, 0].map(|small| unbroken.step(&batch(), 1e-3, small_frame(small)).unwrap());
        assert_eq!(first.step(&batch(), 1e-3, small_frame(1)).unwrap(), steps[0]);
        let mut resumed = learner(&first.progress().unwrap(), 2);
        assert_eq!(resumed.step(&batch(), 1e-3, small_frame(0)).unwrap(), steps[1]);
        assert!(resumed.progress().unwrap() == unbroken.progress().unwrap() && steps[0].losses != steps[1].losses);
    }
}

#[test]
fn each_loss_is_the_same_alone_as_among_the_others() {
    let losses = |weights| learner(weights, &start(), 2).step(&batch(), 1e-3, small_frame(1)).unwrap().losses;
    let all = losses(ALL);
    let fields: [fn(&mut Losses) -> &mut f32; 7] = [
        |of| &mut of.brightness,
        |of| &mut of.structure,
        |of| &mut of.temporal,
        |of| &mut of.spatial,
        |of| &mut of.supervised,
        |of| &mut of.reblur,
        |of| &mut of.seam,
    ];
    for field in fields {
        let (mut weights, mut expected) = (Losses::default(), Losses::default());
        (*field(&mut weights), *field(&mut expected)) = (1.0, *field(&mut { all }));
        assert!(losses(weights) == expected && *field(&mut expected) > 0.0, "{weights:?}");
    }
}

#[test]
fn a_step_that_is_not_finite_changes_nothing() {
    let mut learner = learner(ALL, &start(), 2);
    learner.step(&batch(), 1e-3, small_frame(0)).unwrap();
    let before = learner.progress().unwrap();
    let spoil: [fn(&mut Example); 2] =
        [|example| example.blur[7] = f32::NAN, |example| example.sharp[7] = f32::INFINITY];
    for spoil in spoil {
        let mut spoilt = batch();
        spoil(&mut spoilt[1]);
        let step = learner.step(&spoilt, 1e-3, small_frame(0)).unwrap();
        assert!(step.skipped && step.gradient_norm.is_nan() && learner.progress().unwrap() == before);
    }
    assert!(!learner.step(&batch(), 1e-3, small_frame(0)).unwrap().skipped && learner.progress().unwrap().steps == 2);
}

#[test]
fn a_ratio_that_underflows_leaves_sc_finite() {
    let mut dark = start();
    dark.parameters.get_mut("dec.conv.bias").unwrap().values.fill(-200.0);
    let step =
        learner(Losses { structure: 1.0, ..Losses::default() }, &dark, 2).step(&batch(), 1e-3, small_frame(0)).unwrap();
    assert!(!step.skipped && step.losses.structure < 1e-6, "{step:?}");
}

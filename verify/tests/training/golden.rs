//! Both stages and Adam against the GEM authors' own code.

use std::sync::Arc;

use evsharp::{Colour, Config, Device, Parameters, Precision, San, Size, Span, driver};
use evsharp_core::{Graph, Shape, Stage, ops::Adam};
use evsharp_models::Camera;
use evsharp_train::{
    engine::compile,
    learner::{Course, Crop, Distance, Example, Losses, Optimiser, Progress, Sizes},
};
use evsharp_verify::{interpreter::Interpreter, relative_error, seeded};
use safetensors::SafeTensors;
use serde::Deserialize;

#[derive(Deserialize)]
struct Cases {
    training: [Training; 2],
    adam: AdamCase,
}

#[derive(Deserialize)]
struct Training {
    stage: u32,
    seed: u64,
    teacher_seed: Option<u64>,
    event_seeds: Vec<u64>,
    frame: [usize; 2],
    sensor: [usize; 2],
    small_frame: Option<[usize; 2]>,
    events: usize,
    duration: i64,
    large_exposure: [i64; 2],
    exposure: [i64; 2],
    time: i64,
    learning_rate: f32,
    losses_before_each_step: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct AdamCase {
    seed: u64,
    steps: u64,
    learning_rate: f32,
    scales: [f64; 6],
    parameters_after: [f32; 6],
}

fn cases() -> Cases {
    serde_json::from_str(include_str!("../../golden/cases.json")).unwrap()
}

fn size([height, width]: [usize; 2]) -> Size {
    Size::new(width, height)
}

pub fn weights(seed: u64) -> Parameters {
    let pixel = Size::new(1, 1);
    seeded::parameters(
        seed,
        &San::RELEASED.pipeline(Camera { frame: pixel, colour: Colour::Rgb, sensor: pixel }).unwrap().graph,
    )
}

pub fn config() -> Config {
    Config::new(Size::new(1, 1), Size::new(1, 1)).device(Device::Cpu).precision(Precision::F32)
}

impl Training {
    fn course(&self) -> Course {
        let second = if self.stage == 2 { 50.0 } else { 0.0 };
        Course {
            network: San::RELEASED,
            crops: vec![Crop {
                batch: self.event_seeds.len(),
                frame: size(self.frame),
                sensor: size(self.sensor),
                small_frames: Vec::from_iter(self.small_frame.map(size)),
            }],
            optimiser: Optimiser::Adam,
            weights: Losses {
                brightness: 50.0,
                structure: 1.0,
                temporal: second,
                spatial: second,
                ..Losses::default()
            },
            distance: Distance::L1,
            weight_decay: 0.0,
            clip: f32::INFINITY,
        }
    }

    fn batch(&self) -> Vec<Example> {
        let count = 3 * size(self.frame).area();
        let image = |name, sample: usize| {
            let planes = seeded::uniform(self.seed, name).skip(sample * count).take(count);
            seeded::interleave(&Vec::from_iter(planes.map(|u| (256.0 * u).floor() as f32 / 255.0)), 3)
        };
        let example = |(sample, &seed)| Example {
            blur: image("blur", sample),
            exposure: Span::new(self.exposure[0], self.exposure[1]),
            large_blur: image("large_blur", sample),
            large_exposure: Span::new(self.large_exposure[0], self.large_exposure[1]),
            events: seeded::events(seed, self.events, size(self.sensor), self.duration),
            target: Span::at(self.time),
            ..Example::default()
        };
        self.event_seeds.iter().enumerate().map(example).collect()
    }

    /// The first moment after one step is a tenth of the gradient.
    fn worst_gradient(&self, moments: &Parameters) -> f64 {
        let file = SafeTensors::deserialize(include_bytes!("../../golden/gradients.safetensors")).unwrap();
        assert_eq!(2 * moments.len(), file.len());
        let errors = moments.iter().flat_map(|(name, moment)| {
            let tensor = file.tensor(&format!("stage{}.{name}", self.stage)).unwrap();
            let expected = Vec::from_iter(tensor.data().as_chunks().0.iter().copied().map(f64::from_le_bytes));
            let gradient = moment.values.iter().map(|&value| 10.0 * f64::from(value));
            let norm = gradient.clone().map(|value| value * value).sum::<f64>().sqrt();
            let dot = |seed| {
                gradient.clone().zip(seeded::uniform(seed, name)).map(|(value, u)| value * (2.0 * u - 1.0)).sum()
            };
            let found = [norm, dot(1000), dot(1001), dot(1002)];
            [0, 1, 2, 3].map(|at| ((found[at] - expected[at]).abs() / expected[0], name))
        });
        let (error, name) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("stage {}: the worst gradient, of {name}, is off by {error:.1e}", self.stage);
        error
    }
}

fn stage_holds(stage: usize, gpu: Option<Arc<dyn driver::Device>>) {
    let case = &cases().training[stage - 1];
    let start = Progress { parameters: weights(case.seed), ..Progress::default() };
    let mut learner = compile(&case.course(), &start, case.teacher_seed.map(weights).as_ref(), config(), gpu).unwrap();
    for (index, expected) in case.losses_before_each_step.iter().enumerate() {
        let Losses { brightness, structure, temporal, spatial, .. } =
            learner.step(&case.batch(), case.learning_rate, Sizes::default()).unwrap().losses;
        for (found, expected) in [brightness, structure, temporal, spatial].into_iter().zip(expected) {
            let error = (found / expected - 1.0).abs();
            println!("stage {stage}, before step {}: a loss is off by {error:.1e}", index + 1);
            assert!(error <= if index == 0 { 1e-5 } else { 1e-3 });
        }
        assert!(index > 0 || case.worst_gradient(&learner.progress().unwrap().moments[0]) <= 5e-3);
    }
}

fn adam_holds(gpu: Option<Arc<dyn driver::Device>>) {
    let (case, mut graph) = (cases().adam, Graph::new());
    let inputs = [6, 1, 2].map(|count| graph.input(Shape::flat(count)).unwrap());
    let states = [(); 3].map(|()| graph.state(Shape::flat(6)).unwrap());
    graph.assign_all(&states, Adam { clip: f32::INFINITY, decay: 0.0 }, &inputs).unwrap();

    let mut executor = config().compile_on(gpu, &graph, &Parameters::new()).unwrap().executor;
    let mut parameters =
        Vec::from_iter(seeded::uniform(case.seed, "parameters").take(6).map(|u| (2.0 * u - 1.0) as f32));
    executor.write(states[0], (&parameters).into()).unwrap();
    let mut draws = seeded::uniform(case.seed, "gradients");
    for step in 1..=case.steps {
        let gradient = case.scales.map(|scale| ((2.0 * draws.next().unwrap() - 0.8) * scale) as f32);
        executor.write(inputs[0], gradient[..].into()).unwrap();
        executor.write(inputs[2], Adam::schedule(case.learning_rate, step)[..].into()).unwrap();
        executor.run(Stage::FIRST).unwrap();
    }
    executor.read(states[0], (&mut parameters).into()).unwrap();
    approx::assert_abs_diff_eq!(parameters[..], case.parameters_after[..], epsilon = 1e-4);
}

#[test]
fn first_stage() {
    stage_holds(1, None);
}

#[test]
fn second_stage() {
    stage_holds(2, None);
}

#[test]
fn adam() {
    adam_holds(None);
}

#[test]
fn adam_interpreted() {
    adam_holds(Some(Arc::new(Interpreter::turing())));
}

#[test]
#[ignore = "slow; .ci/run runs it"]
fn first_stage_interpreted() {
    stage_holds(1, Some(Arc::new(Interpreter::turing())));
}

#[test]
#[ignore = "slow; .ci/run runs it"]
fn second_stage_interpreted() {
    stage_holds(2, Some(Arc::new(Interpreter::ampere())));
}

/// A rounding to bf16 is off by up to 2^-8. The longest path has 25 layers, which each round weights and features, and
/// these add in squares. About that share of the ReLUs and of L1's signs then flips. Each that does changes its whole
/// term of a gradient, so the gradient's L2 error is the root of the share.
///
/// The golden gradients are only a few projections, so the whole ones come from the CPU in f32, which `first_stage` checks.
fn first_stage_holds_in_bf16(gpu: Option<Arc<dyn driver::Device>>) {
    let (case, drift) = (&cases().training[0], 0.5_f64.powi(8) * f64::sqrt(2.0 * 25.0));
    let step = |precision, gpu| {
        let start = Progress { parameters: weights(case.seed), ..Progress::default() };
        let mut learner = compile(&case.course(), &start, None, config().precision(precision), gpu).unwrap();
        let losses = learner.step(&case.batch(), case.learning_rate, Sizes::default()).unwrap().losses;
        (losses, learner.progress().unwrap().moments[0].clone())
    };
    let (_, expected) = step(Precision::F32, None);
    let (losses, moments) = step(Precision::Bf16, gpu);
    for (found, expected) in [losses.brightness, losses.structure].into_iter().zip(&case.losses_before_each_step[0]) {
        let error = f64::from(found / expected - 1.0).abs();
        println!("bf16: a loss is off by {error:.1e}");
        assert!(error <= drift);
    }
    let errors = expected.iter().map(|(name, moment)| (relative_error(&moments[name].values, &moment.values), name));
    let (error, name) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("bf16: the worst gradient, of {name}, is off by {error:.1e}");
    assert!(error <= drift.sqrt());
}

#[test]
fn first_stage_in_bf16_where_the_processor_has_it() {
    if config().precision(Precision::Bf16).cpu_precision().is_ok() {
        first_stage_holds_in_bf16(None);
    }
}

#[test]
#[ignore = "slow; .ci/run runs it"]
fn first_stage_interpreted_in_bf16() {
    first_stage_holds_in_bf16(Some(Arc::new(Interpreter::ampere())));
}

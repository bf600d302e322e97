//! What a general model is trained with: thresholds, several crops, the relative loss, the direct start and Muon.

use std::sync::Arc;

use approx::assert_relative_eq;
use evsharp::{ChannelOrder, Config, Deblurrer, Device, Parameters, Precision, San, Size, Span, Weights};
use evsharp_train::{
    engine::{compile, initial_parameters},
    learner::{Course, Crop, Distance, Example, Learner, Losses, Optimiser, Progress, Sizes, Start},
};
use evsharp_verify::{interpreter::Interpreter, seeded};

use crate::{
    engine::{FRAME, SENSOR, batch, course},
    golden::config,
};

const NETWORK: San = San { channel_order: ChannelOrder::Rgb, takes_threshold: true, ..San::RELEASED };
const RATE: f32 = 1e-3;

fn supervised() -> Course {
    Course { network: NETWORK, weight_decay: 0.0, ..course(Losses { supervised: 1.0, ..Losses::default() }) }
}

fn start() -> Progress {
    Progress { parameters: initial_parameters(NETWORK, Start::Direct, 1).unwrap(), ..Progress::default() }
}

fn learner(course: &Course, start: &Progress) -> Box<dyn Learner> {
    compile(course, start, None, config(), None).unwrap()
}

fn deblurrer(weights: Weights) -> Deblurrer {
    Deblurrer::new(weights, Config::new(FRAME, SENSOR).device(Device::Cpu).precision(Precision::F32)).unwrap()
}

fn square(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / a.len() as f32
}

#[test]
fn each_example_is_learnt_at_its_own_threshold_and_target() {
    let mut batch = batch();
    batch[1].target = Span::new(50, 300);
    let weights = Weights::new(NETWORK, start().parameters).unwrap();
    let mut deblurrer = deblurrer(weights);
    let errors = [&batch[0], &batch[1]].map(|Example { blur, exposure, events, target, sharp, threshold, .. }| {
        let mut latent = blur.clone();
        deblurrer.set_threshold(*threshold).unwrap();
        deblurrer.expose(blur, *exposure, events).unwrap().render(*target, &mut latent).unwrap();
        (square(&latent, sharp), square(blur, sharp))
    });
    let relative = errors.map(|(error, blurry)| error / (blurry + 2e-4));
    for (distance, each) in [(Distance::Mse, errors.map(|(error, _)| error)), (Distance::Relative, relative)] {
        let step =
            learner(&Course { distance, ..supervised() }, &start()).step(&batch, RATE, Sizes::default()).unwrap();
        assert_relative_eq!(step.losses.supervised, (each[0] + each[1]) / 2.0, max_relative = 1e-5);
    }
}

#[test]
fn rb_compares_the_mean_of_six_sharp_frames_with_the_blur() {
    let weights = Weights::new(NETWORK, start().parameters).unwrap();
    let mut deblurrer = deblurrer(weights);
    let mut error = |example: &Example| {
        deblurrer.set_threshold(example.threshold).unwrap();
        let mut shot = deblurrer.expose(&example.large_blur, example.large_exposure, &example.events).unwrap();
        let (mut latent, mut mean) = (example.blur.clone(), vec![0.0; example.blur.len()]);
        // The target is a quarter of the way through the exposure of 400.
        for time in [17, 83, 150, 217, 283, 350] {
            shot.render(Span::at(time), &mut latent).unwrap();
            mean.iter_mut().zip(&latent).for_each(|(mean, value)| *mean += value / 6.0);
        }
        square(&mean, &example.blur)
    };
    let course = Course { weights: Losses { reblur: 1.0, ..Losses::default() }, ..supervised() };
    let step = learner(&course, &start()).step(&batch(), RATE, Sizes::default()).unwrap();
    assert_relative_eq!(step.losses.reblur, batch().iter().map(&mut error).sum::<f32>() / 2.0, max_relative = 1e-5);
}

#[test]
fn sm_compares_what_both_frames_give_where_they_meet() {
    let (mut batch, early, late) = (batch(), Span::new(0, 400), Span::new(400, 1000));
    (batch[1].exposure, batch[1].target) = (late, Span::at(500));
    let weights = Weights::new(NETWORK, start().parameters).unwrap();
    let mut deblurrer = deblurrer(weights);
    let errors = [(&batch[0], early, late), (&batch[1], late, early)].map(|(example, own, other)| {
        deblurrer.set_threshold(example.threshold).unwrap();
        let [own, other] = [(&example.blur, own), (&example.other_blur, other)].map(|(blur, exposure)| {
            let mut latent = blur.clone();
            deblurrer.expose(blur, exposure, &example.events).unwrap().render(Span::at(400), &mut latent).unwrap();
            latent
        });
        square(&own, &other)
    });
    let course = Course { weights: Losses { seam: 1.0, ..Losses::default() }, ..supervised() };
    let step = learner(&course, &start()).step(&batch, RATE, Sizes::default()).unwrap();
    assert_relative_eq!(step.losses.seam, (errors[0] + errors[1]) / 2.0, max_relative = 1e-5);
}

#[test]
fn several_crops_take_the_steps_that_each_would_alone() {
    let other = Crop { batch: 1, frame: FRAME, sensor: Size::new(20, 11), small_frames: Vec::new() };
    let (crops, batches) = ([supervised().crops.remove(0), other], [batch(), batch().split_off(1)]);
    let (mut both, mut progress) = (learner(&Course { crops: crops.to_vec(), ..supervised() }, &start()), start());
    for crop in [1, 0, 1] {
        let mut alone = learner(&Course { crops: vec![crops[crop].clone()], ..supervised() }, &progress);
        let step = both.step(&batches[crop], RATE, Sizes { crop, small_frame: 0 }).unwrap();
        assert_eq!(step, alone.step(&batches[crop], RATE, Sizes::default()).unwrap());
        progress = alone.progress().unwrap();
    }
    assert!(both.progress().unwrap() == progress);
}

/// Muon in f64, on a matrix with a row for each output.
fn orthogonalised(values: &[f64], outputs: usize) -> Vec<f64> {
    let (length, guess) = (values.len() / outputs, 0.2 * (values.len() as f64).sqrt());
    let bound = (guess + values.iter().map(|value| value * value).sum::<f64>() / guess) / 2.0;
    let mut x = Vec::from_iter(values.iter().map(|value| value / bound));
    for _ in 0..5 {
        let dot = |at: usize| (0..length).map(|k| x[at / outputs * length + k] * x[at % outputs * length + k]).sum();
        let gram: Vec<f64> = (0..outputs * outputs).map(dot).collect();
        let times_gram = |x: &[f64]| -> Vec<f64> {
            let value =
                |at: usize| (0..outputs).map(|k| gram[at / length * outputs + k] * x[k * length + at % length]).sum();
            (0..x.len()).map(value).collect()
        };
        let third = times_gram(&x);
        let fifth = times_gram(&third);
        x = (0..x.len()).map(|at| 3.4445 * x[at] - 4.775 * third[at] + 2.0315 * fifth[at]).collect();
    }
    x.iter().map(|value| value * 0.2 * (length.max(outputs) as f64).sqrt()).collect()
}

const DECAY: f64 = 0.3;

/// A first step over the rate, without the decay.
fn direction(after: &Parameters, name: &str, decay: f64) -> Vec<f64> {
    let pairs = start().parameters.remove(name).unwrap().values.into_iter().zip(&after[name].values);
    pairs.map(|(old, &new)| f64::from(new - old) / f64::from(RATE) + decay * f64::from(old)).collect()
}

/// The worst relative error of a first step of Muon, among some filters, given Adam's direction for each.
fn muon_error(after: &Parameters, adam: impl Fn(&str) -> Vec<f64>) -> f64 {
    let error = |(name, outputs): (&str, usize)| {
        let expected = if outputs > 0 { orthogonalised(&adam(name), outputs) } else { adam(name) };
        let pace = if name.contains("conv_offset_mask") { 0.1 } else { 1.0 };
        let expected = Vec::from_iter(expected.iter().map(|step| pace * step));
        let pairs = direction(after, name, DECAY).into_iter().zip(&expected);
        (pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>() / expected.iter().map(|b| b * b).sum::<f64>()).sqrt()
    };
    let filters = [
        ("ev_enc.conv1.weight", 16),
        ("im_enc.down2.conv2.weight", 64),
        ("msff1.dcn.conv_offset_mask.weight", 75),
        ("msff2.mlp.imnet.layers.2.weight", 32),
        ("dec.conv.weight", 3),
        ("dec.up4.conv1.bias", 0),
    ];
    filters.map(error).into_iter().max_by(f64::total_cmp).unwrap()
}

#[test]
fn muon_orthogonalises_adams_step_and_decays_unless_it_skips() {
    let mut learners = [(Optimiser::Adam, 0.0), (Optimiser::Muon, DECAY as f32)]
        .map(|(optimiser, weight_decay)| learner(&Course { optimiser, weight_decay, ..supervised() }, &start()));
    let [adam, muon] = learners.each_mut().map(|learner| {
        learner.step(&batch(), RATE, Sizes::default()).unwrap();
        learner.progress().unwrap()
    });
    assert!(adam.moments == muon.moments);
    assert!(muon_error(&muon.parameters, |name| direction(&adam.parameters, name, 0.0)) < 2e-3);

    let mut spoilt = batch();
    spoilt[0].blur[0] = f32::NAN;
    assert!(learners[1].step(&spoilt, RATE, Sizes::default()).unwrap().skipped);
    assert!(learners[1].progress().unwrap() == muon);
}

/// What `tune` runs on a GPU. A rounding to bf16 is off by up to 2^-8. The losses pass about 50, which add in squares.
/// Muon's five rounds have three each, and may multiply an error by 3.4 as they do small singular values.
#[test]
#[ignore = "slow; .ci/run runs it"]
fn a_step_of_tuning_interpreted_in_bf16() {
    let size = Size::new(12, 8);
    let course = Course {
        crops: vec![Crop { batch: 1, frame: size, sensor: size, small_frames: Vec::new() }],
        weights: Losses { reblur: 50.0, seam: 10.0, ..Losses::default() },
        distance: Distance::Relative,
        optimiser: Optimiser::Muon,
        weight_decay: DECAY as f32,
        ..supervised()
    };
    let mut example = Example { events: seeded::events(1, 400, size, 1000), ..batch().remove(0) };
    for image in [&mut example.blur, &mut example.other_blur, &mut example.large_blur, &mut example.sharp] {
        image.truncate(3 * size.area());
    }
    let gpu = Arc::new(Interpreter::ampere());
    let mut interpreted = compile(&course, &start(), None, config().precision(Precision::Bf16), Some(gpu)).unwrap();
    let [found, expected] = [&mut interpreted, &mut learner(&course, &start())]
        .map(|learner| learner.step(std::slice::from_ref(&example), RATE, Sizes::default()).unwrap().losses);
    let rounding = 0.5_f32.powi(8);
    assert_relative_eq!(
        [found.reblur, found.seam][..],
        [expected.reblur, expected.seam],
        max_relative = rounding * 50_f32.sqrt()
    );

    // After one step the first moment is a tenth of the gradient.
    let Progress { parameters, moments: [first, _], .. } = interpreted.progress().unwrap();
    let adam = |name: &str| first[name].values.iter().map(|&m| f64::from(-m / (m.abs() + 1e-9))).collect();
    let error = muon_error(&parameters, adam);
    println!("bf16: Muon's step is off by {error:.1e}");
    assert!(error < f64::from(rounding * 15.0 * 3.4));
}

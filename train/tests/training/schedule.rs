//! The paper's schedule, and its fit into a time limit.

use approx::assert_relative_eq;
use evsharp::San;
use evsharp_train::learner::Crop;
use evsharp_train::{
    Result,
    run::{Cost, Phase, Plan, Settings, fit},
};
use serde_json::{Value, json};

use crate::{Copies, assert_refused, overrides, square, still};

fn planned(ratio: usize, changes: Value) -> Result<(Settings, Plan, Copies)> {
    let source = Copies::new(still(square(320), square(320 / ratio)), 39);
    let settings = Settings::default().with(&overrides(changes))?;
    Ok((settings.clone(), Plan::new(&settings, &source)?, source))
}

#[test]
fn the_default_is_the_papers_schedule() {
    let (settings, plan, _) = planned(4, json!({})).unwrap();
    let phases = Vec::from_iter(plan.phases());
    assert_eq!((plan.frame, plan.sensor, phases.len()), ([256; 2], [64; 2], 16));
    assert_eq!([&phases[0].steps, &phases[1].steps, &phases[15].steps], [&(0..2100), &(2100..2400), &(6300..6600)]);
    let rates = [(0, 0, 1e-4), (0, 9, 1e-4), (0, 90, 1e-3), (0, 1100, 5.05e-4), (0, 2099, 1.006e-5)];
    for (phase, step, rate) in rates.into_iter().chain([(1, 2100, 5e-4), (1, 2250, 2.55e-4), (2, 2400, 5e-4)]) {
        assert_relative_eq!(plan.rate(&settings, &phases[phase], step), rate, epsilon = 0.0, max_relative = 1e-3);
    }
    let crops = [64, 16].map(|side| Crop { batch: 1, frame: square(64), sensor: square(side), small_frames: vec![] });
    let weights =
        |phase: usize| plan.course(&settings, San::RELEASED, &phases[phase], crops.to_vec()).weights.to_array();
    assert_eq!(
        [weights(0), weights(1)],
        [[50.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0], [50.0, 1.0, 50.0, 50.0, 0.0, 0.0, 0.0]]
    );
}

#[test]
fn at_ratio_1_tg_takes_sgs_weight() {
    let (settings, plan, _) = planned(1, json!({})).unwrap();
    let crop = Crop { batch: 1, frame: square(64), sensor: square(64), small_frames: vec![square(64)] };
    let course = plan.course(&settings, San::RELEASED, &plan.phases().last().unwrap(), vec![crop]);
    assert_eq!(
        (course.weights.temporal, course.weights.spatial, course.crops[0].small_frames.clone()),
        (100.0, 0.0, vec![])
    );
}

#[test]
fn schedules_that_cannot_work_are_refused() {
    assert_refused(planned(4, json!({ "scale_factor": 2 })), "scale_factor is 2, but the dataset's is 4.00");
    assert_refused(planned(4, json!({ "roi_size": [64, 96] })), "the data has only 80x80 event pixels");
    assert_refused(planned(4, json!({ "loss_weight": [0, 0, 1, 1] })), "every loss of stage 1");
    assert_refused(planned(4, json!({ "first_stage_epoch": 0, "second_stage_epoch": 0 })), "nothing to train");
}

/// The plan for a machine that takes `per_pixel` seconds in stage 1. It must fill the time.
fn fitted(seconds: f64, per_pixel: f64, changes: Value) -> Plan {
    let (settings, full, source) = planned(1, changes).unwrap();
    let step = |plan: &Plan, phase: &Phase| {
        per_pixel * 4.0 * plan.crop().frame.area() as f64 * [1.0, 1.5][phase.stage() as usize - 1]
    };
    let measure = |plan: &Plan, phase: &Phase| Ok((Cost { step: step(plan, phase), decoding: 0.0 }, seconds));
    let plan = fit(&full, &settings, source.geometry, measure).unwrap();
    let time: f64 = plan.phases().map(|phase| step(&plan, &phase) * phase.steps.count() as f64).sum();
    assert!((0.9 * seconds..=seconds).contains(&time), "{time} s for {plan:?}");
    let last = plan.phases().next().unwrap();
    assert!(plan.rate(&settings, &last, last.steps.end - 1) < 2e-5, "{plan:?}");
    plan
}

#[test]
fn a_short_run_takes_small_crops_and_one_cycle() {
    for seconds in [30.0, 600.0] {
        let plan = fitted(seconds, 7e-6, json!({}));
        assert_eq!((plan.frame, plan.cycles, plan.keeps_best), ([64; 2], 1, false));
        assert!(plan.first_epochs > 3 * plan.cycle_epochs && plan.warmup_epochs < plan.first_epochs / 10);
    }
}

#[test]
fn a_long_run_takes_the_papers_shape() {
    let plan = fitted(7200.0, 1e-7, json!({}));
    assert_eq!((plan.frame, plan.cycles, plan.first_epochs, plan.cycle_epochs), ([256; 2], 15, 210, 30));
}

#[test]
fn a_fit_keeps_a_fixed_crop_and_a_single_stage() {
    assert_eq!(fitted(600.0, 7e-6, json!({ "roi_size": [96, 96], "shrink_roi": false })).frame, [96; 2]);
    assert_eq!(fitted(600.0, 7e-6, json!({ "second_stage_cycle": 0 })).cycles, 0);
    assert_eq!(fitted(600.0, 7e-6, json!({ "first_stage_epoch": 0 })).first_epochs, 0);
}

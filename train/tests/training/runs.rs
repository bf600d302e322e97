//! Whole runs: teachers, skipped steps, stopping and resuming.

use std::{cell::RefCell, fs};

use evsharp_train::run::{Outcome, Run};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};

use crate::{
    assert_refused, overrides,
    trial::{Trial, steps_behind, zero_weights},
};

#[test]
fn each_cycle_starts_student_and_teacher_from_the_lowest_loss_with_fresh_moments() {
    let folder = tempfile::tempdir().unwrap();
    // Lowest in stage 1's second epoch, and rising from then on.
    let trial = Trial { loss: |steps, _| (steps - 2.5).abs(), ..Trial::large() };
    assert_eq!(trial.run(folder.path()).unwrap(), Outcome { steps: 14, skipped: 0, finished: true });
    assert_eq!(trial.learners.take(), [(0.0, None, 0), (4.0, Some(4.0), 0), (6.0, Some(6.0), 0)]);
    assert_eq!(
        ["stage1", "weights"].map(|name| steps_behind(folder.path().join(format!("{name}.safetensors")))),
        [4.0, 8.0]
    );
    assert_eq!(trial.kept.take(), [2, 1, 1]);
}

#[test]
fn a_small_dataset_keeps_the_last_epoch() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial { loss: |steps, _| steps, ..Trial::default() };
    trial.run(folder.path()).unwrap();
    assert_eq!((steps_behind(folder.path().join("weights.safetensors")), trial.kept.take()), (14.0, vec![3, 2, 2]));
}

#[test]
fn a_run_that_stops_anywhere_ends_like_an_unbroken_one() {
    let [whole, broken] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let expected = Trial::large().run(whole.path()).unwrap();
    assert!((1..7).contains(&expected.skipped));
    // Within an epoch, at its end, at the end of stage 1, and within a cycle.
    for stop_after in [3, 4, 6, 9] {
        let outcome = Trial { stop_after, ..Trial::large() }.run(broken.path()).unwrap();
        assert_eq!((outcome.steps, outcome.finished), (stop_after, false));
        for log in ["log.csv", "events.out.tfevents.evsharp"].map(|name| broken.path().join(name)) {
            fs::write(&log, [fs::read(&log).unwrap(), b"99,1,0,a row that was lost\n100,1,".repeat(99)].concat())
                .unwrap();
        }
    }
    assert_eq!(Trial { settings: json!({}), ..Trial::large() }.run(broken.path()).unwrap(), expected);
    for name in ["weights.safetensors", "checkpoint.safetensors", "log.csv", "run.json"] {
        assert!(fs::read(whole.path().join(name)).unwrap() == fs::read(broken.path().join(name)).unwrap(), "{name}");
    }
}

#[test]
fn endless_skipping_is_an_error_and_leaves_the_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial { loss: |_, _| f32::NAN, ..Trial::default() }.with(json!({ "first_stage_epoch": 40 }));
    assert_refused(trial.run(folder.path()), "50 steps in a row, up to step 50, were not finite");
    let outcome = Trial { loss: |_, _| 1.0, stop_after: 1, ..trial }.run(folder.path()).unwrap();
    assert_eq!((outcome.steps, outcome.skipped), (1, 0));
}

#[test]
fn values_that_overflow_unnoticed_never_reach_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial { loss: |_, _| 1.0, stop_after: 1, ..Trial::default() }.with(json!({ "lr": 3e38 }));
    assert_refused(trial.run(folder.path()), "student/dec.conv.bias is no longer finite");
    assert!(!folder.path().join("weights.safetensors").exists());
}

#[test]
fn a_run_is_only_resumed_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let run = |trial: Trial| trial.run(folder.path());
    run(Trial { stop_after: 1, ..Trial::default() }).unwrap();
    assert_refused(run(Trial { resume: false, ..Trial::default() }), "there is a run here; pass --resume");
    assert_refused(run(Trial::default().with(json!({ "lr": 0.01 }))), "with lr 0.01, which was 0.001");
    assert_refused(run(Trial { pairs: 3, ..Trial::default() }), "other data: 3 copies, and not 2 copies");
    assert_refused(run(Trial { weights: Some(zero_weights()), ..Trial::default() }), "these --weights");
    let held = Run::open(folder.path(), &overrides(json!({})), None, true).unwrap();
    assert_refused(run(Trial::default()), "another process is training here");
    drop(held);

    let checkpoint = folder.path().join("checkpoint.safetensors");
    fs::write(&checkpoint, "half").unwrap();
    assert_refused(run(Trial::default()), "checkpoint.safetensors: this is not a checkpoint");
    fs::remove_file(checkpoint).unwrap();
    assert_refused(run(Trial::default()), "it is not empty");
}

#[test]
fn stage_2_runs_alone_from_weights() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial::default().with(json!({ "first_stage_epoch": 0, "second_stage_cycle": 1 }));
    assert_refused(trial.run(folder.path()), "stage 2 alone needs --weights");
    let trial = Trial { weights: Some(zero_weights()), ..trial }.with(json!({ "num_bins": 8 }));
    assert_refused(trial.run(folder.path()), "num_bins is 8, but the weights have 16");
    let trial = trial.with(json!({ "num_bins": 16 }));
    assert_eq!(trial.run(folder.path()).unwrap().steps, 4);
    assert_eq!(trial.learners.take(), [(0.0, Some(0.0), 0)]);
}

#[test]
fn a_fitted_schedule_is_not_fitted_again() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial { stop_after: 1, ..Trial::default() }.with(json!({ "minutes": 0.5 }));
    trial.run(folder.path()).unwrap();
    let described = fs::read(folder.path().join("run.json")).unwrap();
    assert!(serde_json::from_slice::<Value>(&described).unwrap()["plan"]["epoch_steps"].as_u64() > Some(2));
    let trial = Trial { stop_after: 2, learners: RefCell::default(), ..trial };
    trial.run(folder.path()).unwrap();
    assert_eq!((trial.learners.take().len(), fs::read(folder.path().join("run.json")).unwrap()), (1, described));
}

#[test]
fn a_checkpoint_of_the_first_format_resumes_and_one_of_a_later_format_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let (weights, bytes) = (zero_weights(), vec![0; 1 << 20]);
    let resume = |record: &str| {
        let tensors = weights.parameters().iter().map(|(name, parameter)| {
            let view = TensorView::new(Dtype::F32, parameter.shape.clone(), &bytes[..4 * parameter.values.len()]);
            (format!("student/{name}"), view.unwrap())
        });
        let file = safetensors::serialize(tensors, Some([("evsharp_run".into(), record.into())].into())).unwrap();
        fs::write(folder.path().join("checkpoint.safetensors"), file).unwrap();
        let trial = Trial { settings: json!({}), loss: |_, _| 1.0, ..Trial::default() };
        trial.run(folder.path()).map(|outcome| (outcome, trial.learners.take()))
    };
    let expected = (Outcome { steps: 6, skipped: 1, finished: true }, vec![(0.0, None, 4)]);
    assert_eq!(resume(include_str!("../fixtures/record_v1.json")).unwrap(), expected);
    assert_refused(resume(r#"{"format_version": 2}"#), "format version 2, which needs a newer evsharp");
}

#[test]
fn a_configs_crop_may_be_repeated_as_a_flag_unless_minutes_shrank_it() {
    let resumed = |settings| {
        let (folder, trial) =
            (tempfile::tempdir().unwrap(), Trial { stop_after: 1, ..Trial::default() }.with(settings));
        trial.run(folder.path()).unwrap();
        Trial { stop_after: 2, ..trial }.with(json!({ "shrink_roi": false })).run(folder.path())
    };
    assert_eq!(resumed(json!({})).unwrap().steps, 2);
    assert_refused(resumed(json!({ "minutes": 0.1, "roi_size": [99, 99] })), "--roi-size, since --minutes chose 16,16");
}

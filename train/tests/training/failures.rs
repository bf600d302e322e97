//! What a failure costs, and how it is reported.

use std::{fs, path::PathBuf, sync::Arc};

use evsharp::{Event, San, Weights};
use evsharp_train::{
    Error, Result,
    data::{Geometry, Pair, Shots, Source},
};
use serde_json::json;

use crate::{
    Copies, assert_refused, square, still,
    trial::{Trial, steps_behind, zero_weights},
};

/// Its third pair is unreadable, and by then a folder stands where the weights are saved.
struct Breaking(Copies, PathBuf);

impl Source for Breaking {
    fn geometry(&self) -> Geometry {
        self.0.geometry()
    }

    fn pairs(&self) -> Option<usize> {
        self.0.pairs()
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    fn pair(&self, seed: u64, draw: u64, crop: Geometry) -> Result<Arc<Pair>> {
        if draw < 2 {
            return self.0.pair(seed, draw, crop);
        }
        fs::create_dir_all(self.1.join("weights.safetensors")).unwrap();
        Err(Error::Settings("the pair is unreadable".into()))
    }
}

#[test]
fn a_failed_save_hides_no_earlier_error_and_leaves_no_part() {
    let (folder, trial) = (tempfile::tempdir().unwrap(), Trial::default().with(json!({ "second_stage_cycle": 0 })));
    let source = Breaking(Copies::new(still(square(32), square(16)), 2), folder.path().into());
    assert_refused(trial.run_on(&source, folder.path()), "the pair is unreadable");
    assert!(trial.warnings.take()[0].contains("could not be saved"));
    assert!(!folder.path().join(".tmp").exists());
}

#[test]
fn a_failed_preview_is_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let trial = Trial { loss: |_, _| 1.0, stop_after: 1, ..Trial::default() }.with(json!({ "first_stage_epoch": 50 }));
    trial.run(folder.path()).unwrap();
    fs::write(folder.path().join("previews"), "in the way").unwrap();
    assert!(trial.run(folder.path()).unwrap().finished);
    let warnings = trial.warnings.take();
    assert!(warnings[0].contains("no preview of step 100") && warnings[1].contains("no preview of step 108"));
}

#[test]
fn final_weights_that_overflow_are_saved_and_called_diverged() {
    let (folder, mut parameters) = (tempfile::tempdir().unwrap(), zero_weights().parameters().clone());
    // The last block overflows, and the zeros of the layer after it make that NaN.
    let last_block = parameters.keys().rfind(|name| name.starts_with("dec.up")).unwrap().replace(".conv2.weight", "");
    for tensor in ["conv1.bias", "conv2.weight"] {
        parameters.get_mut(&format!("{last_block}.{tensor}")).unwrap().values.fill(1e30);
    }
    let weights = Some(Weights::new(San::RELEASED, parameters).unwrap());
    let trial = Trial { weights, loss: |steps, _| if steps < 9.0 { 1.0 } else { f32::NAN }, ..Trial::default() };
    // Without events a preview never runs the network.
    let events = vec![Event { t: 500, x: 4, y: 4, brighter: true }, Event { t: 1500, x: 4, y: 4, brighter: true }];
    let source = Copies::new(Shots { events, ..still(square(16), square(8)) }, 2);
    assert_refused(trial.run_on(&source, folder.path()), "output is not finite, and 5 of 14 steps were skipped");
    assert_eq!(steps_behind(folder.path().join("weights.safetensors")), 9.0);
}

#[test]
fn a_run_that_took_no_step_has_not_begun() {
    for (resume, settings, pairs, steps) in [
        (false, json!({ "batch_size": 1, "first_stage_epoch": 1, "second_stage_cycle": 0 }), 2, 2),
        (true, json!({ "batch_size": 1 }), 2, 8),
        (true, json!({}), 4, 8),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let first = Trial { largest_batch: 1, weights: Some(zero_weights()), ..Trial::default() };
        let first = first.with(json!({ "batch_size": 2, "first_stage_epoch": 0 }));
        assert_refused(first.run(folder.path()), "memory");
        assert_eq!(Trial { resume, settings, pairs, ..Trial::default() }.run(folder.path()).unwrap().steps, steps);
    }
}

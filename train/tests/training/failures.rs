//! What a failure costs, and how it is reported.

use std::{fs, path::PathBuf, sync::Arc};

use evsharp_train::{
    Error, Result,
    data::{Geometry, Pair, Source},
};
use serde_json::json;

use crate::{Copies, assert_refused, square, still, trial::Trial};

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
fn a_failed_save_hides_no_earlier_error() {
    let (folder, trial) = (tempfile::tempdir().unwrap(), Trial::default().with(json!({ "second_stage_cycle": 0 })));
    let source = Breaking(Copies::new(still(square(32), square(16)), 2), folder.path().into());
    assert_refused(trial.run_on(&source, folder.path()), "the pair is unreadable");
    assert!(trial.warnings.take()[0].contains("could not be saved"));
}

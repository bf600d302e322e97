//! Config files.

use std::fs;

use evsharp_train::{
    Result,
    learner::Distance,
    run::{ConfigFile, Scheduler, Settings},
};

use crate::assert_refused;

const CLEAN: &str = "root_path: data/mine\nhas_gt: false\npredict_ts: null\nbatch_size: 3\nlr: 0.002\nloss: mse\n\
    lr_decay_min_lr: 2.0e-05\nloss_weight:\n- 5\n- 1\n- 0\n- 2.5\nroi_size:\n- 32\n- 32\nlr_scheduler: null\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Settings> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.yaml");
    fs::write(&path, bytes).unwrap();
    let config = ConfigFile::read(&path)?;
    assert_eq!((config.dataset, config.run), (Some("data/mine".into()), None));
    Settings::default().with(&config.overrides)
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let expected = Settings {
        batch_size: 3,
        lr: 2e-3,
        loss: Distance::Mse,
        lr_decay_min_lr: 2e-5,
        loss_weight: [5.0, 1.0, 0.0, 2.5],
        roi_size: Some([32, 32]),
        lr_scheduler: Scheduler::Constant,
        ..Settings::default()
    };
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let variants = [
        CLEAN.to_owned(),
        windows.clone(),
        format!("---\n# Mine\n{}\n", CLEAN.replace("0.002", "2e-3  # faster")),
        CLEAN.replace("0.002", "'2e-3'").replace("3\nlr", "3.0\nlr").replace("mse", "MSE"),
        CLEAN.replace("\n- 32\n- 32", " !!python/tuple [32, 32]"),
        CLEAN.replace("\n- 32\n- 32", " 32"),
    ];
    for text in variants {
        assert_eq!(read(&text).unwrap(), expected, "{text}");
    }
    assert_eq!(read(Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))).unwrap(), expected);
}

#[test]
fn a_fault_is_named_with_its_file_and_key() {
    for (from, to, cause) in [
        ("batch_size", "batchsize", "run.yaml: there is no setting called batchsize"),
        ("batch_size: 3", "batch_size: 0", "batch_size is 0, but must be from 1"),
        ("batch_size: 3", "batch_size: 2.5", "batch_size cannot be 2.5"),
        ("0.002", "0,002", "lr cannot be \"0,002\""),
        ("0.002", ".nan", "lr cannot be"),
        ("- 2.5\n", "", "loss_weight cannot be [5,1,0]"),
        ("- 2.5", "- -1", "loss_weight is [5,1,0,-1], but must be 0 or more"),
        ("mse", "huber", "expected one of `l1`, `mse`"),
        ("loss: mse", "lr: 0.1", "duplicated key"),
        (CLEAN, "", "a config must be"),
    ] {
        assert_refused(read(CLEAN.replace(from, to)), cause);
    }
}

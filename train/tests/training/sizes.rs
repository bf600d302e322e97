//! Datasets whose files differ from the first.

use std::{fs, path::Path};

use evsharp::{Size, Span};
use evsharp_io::NewSample;
use evsharp_train::{
    Result,
    data::{Dataset, Source},
};
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_refused, image, square, trial::Trial};

/// A file for each frame side and sensor side.
fn written(sides: &[(usize, usize)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("train")).unwrap();
    for (number, &(frame, sensor)) in sides.iter().enumerate() {
        let frames = &[(); 2].map(|()| image(square(frame), vec![0.5; frame * frame]));
        let exposures = [Span::new(0, 1000), Span::new(1000, 2000)];
        let sample = NewSample { frames, exposures, sensor: square(sensor), events: &[], sharp: &[] };
        sample.write(folder.path().join(format!("train/{number}.npz"))).unwrap();
    }
    folder
}

fn open(folder: &Path, with_sharp: bool) -> Result<Dataset> {
    Dataset::open(folder, with_sharp, folder, 0)
}

#[test]
fn the_crop_fits_the_smallest_sample_which_is_named() {
    let folder = written(&[(32, 16), (12, 6), (32, 16)]);
    let (dataset, run) = (open(folder.path(), false).unwrap(), folder.path().join("run"));
    assert_refused(Trial::default().run_on(&dataset, &run), "1.npz with 6x6 event pixels");
    let trial = Trial::default().with(json!({ "roi_size": null }));
    assert!(trial.run_on(&dataset, &run).unwrap().finished);
    assert!(trial.warnings.take()[0].starts_with("the crop is only 12x12: it is limited by 1 of the 3 samples"));
    assert_eq!(dataset.too_small(square(6)), None);
}

#[test]
fn an_unusable_file_is_refused_before_it_is_drawn() {
    assert_refused(open(written(&[(32, 8), (32, 16)]).path(), false), "1.npz: its scale_factor is 2, but");
    let folder = written(&[(8, 8); 2]);
    assert_refused(open(folder.path(), true), "0.npz: the supervised loss needs sharp_imgs");
    let path = folder.path().join("train/1.npz");
    fs::write(&path, &fs::read(&path).unwrap()[..400]).unwrap();
    assert_refused(open(folder.path(), false), "1.npz: this is not an .npz sample, or it is cut short");
}

#[test]
fn frames_that_do_not_divide_by_the_ratio_give_square_crops_beside_those_that_do() {
    let folder = written(&[(256, 64); 2]);
    // Flat frames of 347x260 at a scale_factor of 4, from NumPy.
    fs::write(folder.path().join("train/0.npz"), include_bytes!("../fixtures/undivided.npz")).unwrap();
    let trial = Trial::default().with(json!({ "roi_size": null }));
    assert!(trial.run_on(&open(folder.path(), false).unwrap(), &folder.path().join("run")).unwrap().finished);
    fs::remove_file(folder.path().join("train/1.npz")).unwrap();
    let whole = open(folder.path(), false).unwrap().geometry();
    assert_eq!([square(64), Size::new(80, 8)].map(|roi| whole.crop(roi).frame), [square(256), Size::new(320, 32)]);
}

use approx::assert_abs_diff_eq;
use serde_json::Value;

use crate::Desk;

fn scores(options: &str) -> Value {
    serde_json::from_str(&Desk::new().with_dataset().run(&format!("eval set --json {options}"))).unwrap()
}

#[test]
fn the_blurry_frames_are_off_by_twenty() {
    let flat_ssim = |a: f64, b: f64| (2.0 * a * b + 6.5025) / (a * a + b * b + 6.5025);
    for scores in [scores("--method blur"), scores("--method blur --grey")] {
        assert_eq!(scores["images"], 4);
        assert_abs_diff_eq!(scores["psnr"].as_f64().unwrap(), 20.0 * (255.0_f64 / 20.0).log10(), epsilon = 1e-9);
        for key in ["ssim", "ssim_gaussian"] {
            let expected = (flat_ssim(100.0, 80.0) + flat_ssim(100.0, 120.0)) / 2.0;
            assert_abs_diff_eq!(scores[key].as_f64().unwrap(), expected, epsilon = 1e-9);
        }
    }
}

#[test]
fn latent_frames_are_truncated_and_scored_one_by_one() {
    // EDI gives 82.68 for 80 and 117.32 for 120.
    let expected = 10.0 * ((255.0_f64 / 2.0).log10() + (255.0_f64 / 3.0).log10());
    assert_abs_diff_eq!(scores("--threshold 0.35")["psnr"].as_f64().unwrap(), expected, epsilon = 1e-9);
}

#[test]
fn the_default_is_the_bundled_model() {
    let desk = Desk::new().with_dataset();
    desk.write("bundled", evsharp::Weights::bundled().to_safetensors().unwrap());
    let [default, named, edi] =
        ["", " --weights bundled", " --method edi"].map(|option| desk.run(&format!("eval set{option}")));
    assert!(default == named && default != edi);
}

#[test]
fn bad_datasets_and_options_are_refused() {
    let desk = Desk::new().with_dataset();
    desk.refuses("eval clip", "test");
    desk.refuses("eval set --method blur --threshold 0.2", "takes no");
    desk.write("set/test/tail.npz", &desk.read("set/test/step.npz")[..300]);
    desk.refuses("eval set --method blur", "tail.npz");
}

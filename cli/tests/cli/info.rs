use serde_json::{Value, json};

use crate::Desk;

fn info(desk: &Desk, line: &str) -> Value {
    serde_json::from_str(&desk.run(&format!("info {line} --json"))).unwrap()
}

fn essentials(info: &Value) -> Value {
    ["events", "positive", "first_us", "last_us", "width", "height", "frames"]
        .iter()
        .map(|&key| info[key].clone())
        .collect()
}

#[test]
fn a_cameras_file_is_described_with_or_without_frames() {
    let desk = Desk::new().with_camera_file("aedat4/lz4.aedat4");
    let epoch = 1_700_000_000_000_000_i64;
    assert_eq!(essentials(&info(&desk, "camera")), json!([40, 14, epoch, epoch + 390, 6, 4, 1]));
    let text = desk.run("info camera");
    assert!(["AEDAT 4, LZ4", "1 of 6x4 grey", "0.1 ms", "4 edges"].iter().all(|part| text.contains(part)), "{text}");

    let desk = desk.with_camera_file("prophesee/evt3.raw");
    assert_eq!(essentials(&info(&desk, "camera")), json!([240, 120, 16_757_216, 16_796_255, 320, 240, 0]));
    desk.refuses("deblur camera -o out", "--frames");
}

#[test]
fn values_are_as_the_file_has_them() {
    let desk = Desk::new();
    desk.write("clip/events.csv", "21 13\nt,x,y,p\n0.0017,1,1,1\n0.0015,99,1,0\n0.0036,2,2,1\n0.0035,3,2,1\n");
    let found = info(&desk, "clip --time-offset 0.1ms");
    assert_eq!(essentials(&found), json!([4, 3, 1700, 3500, 21, 13, 2]));
    assert!(
        ["sorted", "1 of 4 events lie outside"].iter().all(|part| found["problems"].to_string().contains(part)),
        "{found}"
    );
    assert_eq!(info(&desk.with_dataset(), "set/test/step.npz")["frames"], 2);
}

#[test]
fn what_would_stop_deblurring_is_a_problem_and_not_an_error() {
    let desk = Desk::new();
    desk.write("clip/frames.csv", "file,time_us\n000000.png,1000\n000001.png,3000\n");
    let found = info(&desk, "clip");
    assert!(
        found["problems"][0].as_str().unwrap().contains("--exposure") && found["frames_per_second"] == 500.0,
        "{found}"
    );
    desk.refuses("info missing.raw", "missing.raw");
}

use std::fs;

use evsharp::{Event, Size};
use evsharp_io::{Image, Pixels};
use evsharp_train::scene::Scene;

use crate::Desk;

impl Desk {
    /// Adds one of the files that the cameras' own tools wrote.
    pub fn with_camera_file(self, name: &str) -> Self {
        self.write("camera", fs::read(format!("{}/../io/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap());
        self
    }

    /// Adds the recording `name` of a moving scene, whose events are `delay` microseconds late.
    pub fn with_scene(self, name: &str, delay: i64) -> Self {
        let clip = Scene { size: Size::new(96, 64) }.clip(0).unwrap();
        let frame = |index: usize| Image {
            size: clip.size,
            colour: clip.colour,
            pixels: Pixels::F32(clip.frames[index].clone()),
        };
        let events = Vec::from_iter(clip.events.iter().map(|&event| Event { t: event.t + delay, ..event }));
        let frames = [0, 1].map(|index| (frame(index), clip.exposures[index]));
        evsharp_io::write_recording(self.path(name), &frames, clip.sensor, &events).unwrap();
        self
    }
}

#[test]
fn a_red_frame_of_a_davis_stays_red() {
    let desk = Desk::new().with_camera_file("aedat4/red.aedat4");
    desk.run("deblur camera -o out");
    let values = Image::read(desk.path("out/000001_000.png")).unwrap().to_floats();
    assert!(values.as_chunks().0.iter().all(|&[red, green, blue]| red > 0.4 && green + blue == 0.0));
    assert!(desk.read("out/frames.csv").ends_with(b"1700000000000250,1700000000000250\n"));
}

#[test]
fn ten_bits_are_scaled_and_stay_deep() {
    let desk = Desk::new().with_camera_file("aedat4/ten_bits.aedat4");
    // The whole exposure is the frame itself.
    desk.run("deblur camera -o out --method edi --exposure-out 100us");
    let expected = (0..24).map(|index| (f64::from(44 * index) * 65535.0 / 1023.0).round() as u16);
    assert_eq!(Image::read(desk.path("out/000000_000.png")).unwrap().pixels, Pixels::U16(expected.collect()));
}

#[test]
fn cropping_the_frames_of_a_davis_crops_its_events() {
    let desk = Desk::new().with_camera_file("aedat4/red.aedat4");
    let deblur = "deblur camera --threshold 0.3 --at 1 --crop-frames 3x2+2+1";
    desk.run(&format!("{deblur} -o alone"));
    desk.run(&format!("{deblur} -o both --crop-events 3x2+2+1"));
    assert_eq!(desk.read("alone/000000_000.png"), desk.read("both/000000_000.png"));
    desk.refuses("deblur clip -o out --crop-frames 16x10+1+1", "add --crop-events 16x10+1+1");
}

#[test]
fn results_never_go_among_the_input_frames() {
    let desk = Desk::new();
    desk.write("images/0.png", desk.read("clip/000000.png"));
    desk.write("times.txt", "1000 2200\n");
    desk.refuses(
        "deblur --events clip/events.csv --frames images --times times.txt --threshold 0.3 -o images",
        "holds the input's frames",
    );
    assert_eq!(desk.list("images"), ["0.png"]);
}

#[test]
fn a_lag_is_estimated_applied_and_reported() {
    let desk = Desk::new().with_scene("prompt", 0).with_scene("late", 12_000);
    let run = |line: &str| {
        let log =
            String::from_utf8(desk.output(&format!("deblur {line} -o out --overwrite --method edi")).stderr).unwrap();
        (log, Image::read(desk.path("out/000000_000.png")).unwrap().to_floats())
    };
    let [(quiet, truth), (log, found), (_, given), (_, ignored)] =
        ["prompt", "late", "late --time-offset 12ms", "late --time-offset 0"].map(run);
    assert!(!quiet.contains("offset") && log.contains("the events lag the frames by 1"), "{quiet} {log}");
    let error = |image: &[f32]| image.iter().zip(&truth).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    assert!(error(&given) == 0.0 && 10.0 * error(&found) < error(&ignored));
}

#[test]
fn training_takes_a_recording() {
    let desk = Desk::new().with_scene("scene", 0);
    let train = "train scene -o run --stage 1 --first-stage-epoch 1 --epoch-steps 2 --roi-size 16 --batch-size 1";
    desk.refuses(&format!("{train} --supervised-weight 1"), "pack --average");
    assert!(desk.run(train).starts_with("Trained for 2 steps"));
}

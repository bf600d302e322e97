use evsharp::{Colour, Size, Span};
use evsharp_io::{Image, Pixels, Sample};
use serde_json::Value;

use crate::Desk;

const SMALL: &str = "--size 32x24 --train 3 --test 2";

impl Desk {
    fn samples(&self, dataset: &str, split: &str) -> Vec<Sample> {
        let paths = evsharp_io::list_samples(self.path(dataset), split).unwrap();
        paths.iter().map(|path| Sample::open(path).unwrap()).collect()
    }

    fn draw(&self, name: &str, size: Size, pixel: impl Fn(usize, usize) -> [u8; 3]) {
        let pixels = (0..size.area()).flat_map(|at| pixel(at % size.width, at / size.width)).collect();
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        Image { size, colour: Colour::Rgb, pixels: Pixels::U8(pixels) }.write_png(self.path(name)).unwrap();
    }
}

#[test]
fn eval_reads_the_dataset_and_edi_sharpens_it() {
    let desk = Desk::new();
    desk.run("simulate -o set --size 64x48 --train 0 --test 6 --ideal --threshold 0.1 --blur 10..20");
    let [blurry, edi] = ["--method blur", "--threshold 0.1"]
        .map(|method| serde_json::from_str::<Value>(&desk.run(&format!("eval set --json {method}"))).unwrap());
    assert_eq!(edi["images"], 6 * 14);
    assert!(edi["psnr"].as_f64().unwrap() > blurry["psnr"].as_f64().unwrap() + 4.0, "{blurry} {edi}");
}

#[test]
fn the_options_reach_the_files() {
    let desk = Desk::new();
    desk.run("simulate -o set --train 2 --ratio 2.5 --grey --exposure 9000 --gap 500 --second-exposure 3000 --sharp 3");
    assert_eq!(desk.list("set"), ["test", "train"]);
    for (split, count, sharp) in [("train", 2, 3), ("test", 4, 7)] {
        let samples = desk.samples("set", split);
        assert_eq!(samples.len(), count);
        for Sample { recording, sharp: truth } in samples {
            assert_eq!((recording.size, recording.sensor), (Size::new(160, 160), Size::new(64, 64)));
            assert_eq!(recording.colour, Colour::Grey);
            assert_eq!(recording.exposures, [Span::new(0, 9000), Span::new(9500, 12_500)]);
            assert!(truth.iter().map(|truth| truth.frame).eq([0, 1].into_iter().flat_map(|frame| vec![frame; sharp])));
        }
    }
}

#[test]
fn the_seed_alone_fixes_the_files_and_no_scene_is_shared() {
    let desk = Desk::new();
    let [one, three, other] = ["one --threads 1", "three --threads 3", "other --seed 1"].map(|line| {
        desk.run(&format!("simulate {SMALL} -o {line}"));
        let name = line.split(' ').next().unwrap();
        let paths = ["train", "test"].map(|split| evsharp_io::list_samples(desk.path(name), split).unwrap());
        paths.concat()
    });
    assert!(one.iter().zip(&three).all(|(a, b)| std::fs::read(a).unwrap() == std::fs::read(b).unwrap()));
    let frame = |path| Sample::open(path).unwrap().recording.frame(0).unwrap();
    let frames = Vec::from_iter(one.iter().chain(&other).map(frame));
    assert!((0..10).all(|index| !frames[..index].contains(&frames[index])));
}

#[test]
fn only_its_own_dataset_is_replaced_and_only_on_request() {
    let desk = Desk::new().with_dataset();
    desk.refuses(&format!("simulate -o set {SMALL} --overwrite"), "step.npz: this is not a simulated sample");
    assert_eq!(desk.list("set"), ["test"]);

    desk.run(&format!("simulate -o ours {SMALL}"));
    desk.refuses(&format!("simulate -o ours {SMALL}"), "pass --overwrite");
    desk.write("bad/1.png", "not");
    desk.write("bad/2.png", "images");
    desk.refuses("simulate -o ours --overwrite --from bad --as photos", "2.png");
    assert_eq!((desk.list("ours").len(), desk.list("ours/train").len()), (2, 3));
    desk.run("simulate -o ours --size 32x24 --train 1 --overwrite");
    assert_eq!(desk.list("ours/train").len(), 1);

    desk.write("stopped/unfinished-simulation/train/simulated_000009.npz", "");
    desk.refuses(&format!("simulate -o stopped {SMALL}"), "was stopped");
    desk.run(&format!("simulate -o stopped {SMALL} --overwrite"));
    assert_eq!(desk.list("stopped/train").len(), 3);
}

#[test]
fn test_photographs_are_kept_from_training() {
    let desk = Desk::new();
    for (name, colour) in [("8", [200, 0, 0]), ("9", [200, 90, 0]), ("10", [0, 0, 200])] {
        desk.draw(&format!("photos/{name}.png"), Size::new(20, 30), |_, _| colour);
    }
    desk.write("photos/notes.txt", "ignored");
    assert!(desk.run(&format!("simulate -o set {SMALL} --ideal --from photos")).contains("3 photographs"));
    for (split, is_blue) in [("train", false), ("test", true)] {
        for sample in desk.samples("set", split) {
            let values = sample.recording.frame(1).unwrap().to_floats();
            assert!(values.chunks(3).all(|rgb| (rgb[0] == 0.0, rgb[2] > 0.0) == (is_blue, is_blue)));
        }
    }
}

#[test]
fn a_video_is_recognised_played_in_order_and_split_in_time() {
    let desk = Desk::new();
    for number in 0..20 {
        // Red tells the frame's number.
        desk.draw(&format!("video/{number}.png"), Size::new(40, 30), |x, y| [number, 6 * x as u8, 8 * y as u8]);
    }
    let line = format!("simulate {SMALL} --from video");
    assert!(desk.run(&format!("{line} -o set --frames-per-exposure 3")).contains("a video of 20 frames"));
    let numbers = |sample: &Sample| {
        Vec::from_iter(sample.sharp.iter().map(|sharp| (sharp.image.to_floats()[0] * 255.0).round() as u8))
    };
    let test = numbers(&desk.samples("set", "test")[0]);
    assert!(test.is_sorted() && [test[0], test[6], test[13]] == [13, 16, 19], "{test:?}");
    assert!(desk.samples("set", "train").iter().flat_map(numbers).all(|number| number < 13));

    assert!(desk.run(&format!("{line} -o stills --as photos")).contains("20 photographs"));
    desk.refuses(&format!("{line} -o long"), "lower --frames-per-exposure");
    desk.refuses("simulate -o large --from video --frames-per-exposure 3", "smaller --size");
}

#[test]
fn bad_options_are_refused_before_anything_is_written() {
    let desk = Desk::new();
    desk.write("empty/notes.txt", "");
    for (options, cause) in [
        ("--ratio 0.5", "--ratio must lie in"),
        ("--ratio 4 --size 30x30", "do not divide"),
        ("--size 9000x9000", "each side"),
        ("--threshold 0.1-0.3", "a range such as"),
        ("--threshold 0", "the threshold must lie in"),
        ("--noise 3..1", "the noise runs backwards"),
        ("--exposure 0", "last some time"),
        ("--train 0 --test 0", "nothing to write"),
        ("--from missing", "missing"),
        ("--from empty", "this folder has 0"),
    ] {
        desk.refuses(&format!("simulate -o set {options}"), cause);
    }
    assert!(!desk.path("set").exists());
}

#[test]
fn the_ranges_in_the_help_are_the_defaults() {
    let desk = Desk::new();
    let help = desk.run("simulate --help");
    let stated = |entry: &str| {
        let (name, rest) = entry.split_once(" <RANGE>")?;
        Some(format!("--{name}={}", rest.split_once("[default: ")?.1.split_once(']')?.0))
    };
    let options = Vec::from_iter(help.split("  --").filter_map(stated));
    assert_eq!(options.len(), 17);
    desk.run("simulate --train 0 -o plain");
    desk.run(&format!("simulate --train 0 -o stated {}", options.join(" ")));
    for name in desk.list("plain/test") {
        assert!(desk.read(&format!("plain/test/{name}")) == desk.read(&format!("stated/test/{name}")));
    }
}

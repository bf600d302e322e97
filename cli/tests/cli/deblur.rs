use approx::assert_abs_diff_eq;
use evsharp::{Colour, Size, Span};
use evsharp_io::{Image, Pixels};

use crate::{Desk, SIZE};

/// At this threshold an event is a step of 1.5, so a frame of 100 was 80 before it and 120 after.
const DEBLUR: &str = "deblur clip -o out --threshold 0.405465";

fn pixels(desk: &Desk, name: &str) -> Pixels {
    Image::read(desk.path("out").join(name)).unwrap().pixels
}

fn times(desk: &Desk) -> Vec<String> {
    let table = String::from_utf8(desk.read("out/frames.csv")).unwrap();
    table.lines().skip(1).map(|row| row.split(',').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn each_position_gives_an_image_and_a_row() {
    let desk = Desk::new();
    desk.run(&format!("{DEBLUR} --at 0.25,0.75 --device cpu --precision f32 --threads 1"));
    assert_eq!(
        String::from_utf8(desk.read("out/frames.csv")).unwrap(),
        "file,start,end\n000000_000.png,1300,1300\n000000_001.png,1900,1900\n000001_000.png,3300,3300\n000001_001.png,3900,3900\n"
    );
    assert_eq!(desk.list("out").len(), 5);
    assert_eq!(pixels(&desk, "000000_000.png"), Pixels::U8([80, 40, 0].repeat(SIZE.area())));
    assert_eq!(pixels(&desk, "000001_001.png"), Pixels::U8([120, 60, 0].repeat(SIZE.area())));
}

#[test]
fn the_default_is_the_middle_and_a_count_includes_the_ends() {
    let desk = Desk::new();
    for (option, expected) in
        [("", "1600 3600"), (" --count 1", "1600 3600"), (" --count 3", "1000 1600 2200 3000 3600 4200")]
    {
        desk.run(&format!("{DEBLUR} --overwrite{option}"));
        assert_eq!(times(&desk).join(" "), expected);
    }
}

#[test]
fn grey_and_sixteen_bits_are_kept() {
    let desk = Desk::with_frames(Colour::Grey, Pixels::U16(vec![1005; SIZE.area()]));
    desk.run(&format!("{DEBLUR} --at 1"));
    assert_eq!(pixels(&desk, "000000_000.png"), Pixels::U16(vec![1206; SIZE.area()]));
}

#[test]
fn each_image_has_the_depth_of_its_own_frame() {
    let (desk, is_deep) = (Desk::new(), |index: i64| index % 5 > 2);
    let flat =
        |index| if is_deep(index) { Pixels::U16(vec![1005; SIZE.area()]) } else { Pixels::U8(vec![9; SIZE.area()]) };
    let frame = |index| {
        (Image { size: SIZE, colour: Colour::Grey, pixels: flat(index) }, Span::new(2000 * index, 2000 * index + 1200))
    };
    let event = evsharp::Event { t: 600, x: 20, y: 12, brighter: true };
    evsharp_io::write_recording(desk.path("mixed"), &Vec::from_iter((0..60).map(frame)), SIZE, &[event]).unwrap();
    desk.run("deblur mixed -o out --threshold 0.2");
    for index in 1..60 {
        assert_eq!(pixels(&desk, &format!("{index:06}_000.png")), flat(index), "frame {index}");
    }
}

#[test]
fn npy_holds_unrounded_rgb_floats() {
    let desk = Desk::new();
    desk.run("deblur clip -o out --threshold 0.4 --at 0 --format npy");
    let bytes = desk.read("out/000001_000.npy");
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(file.shape(), [13, 21, 3]);
    let expected = [100.0, 50.0, 0.0].map(|value| value / 255.0 * 2.0 / (1.0 + 0.4_f32.exp())).repeat(SIZE.area());
    assert_abs_diff_eq!(file.into_vec::<f32>().unwrap()[..], expected[..], epsilon = 1e-6);
}

#[test]
fn a_sample_is_a_recording_of_two_frames() {
    let desk = Desk::new().with_dataset();
    desk.run("deblur set/test/step.npz -o out --threshold 0.405465 --at 1");
    assert_eq!(times(&desk), ["1000", "2000"]);
    assert_eq!(pixels(&desk, "000001_000.png"), Pixels::U8(vec![80; 3 * 16 * 16]));
}

#[test]
fn an_assumed_threshold_is_reported() {
    let output = Desk::new().output("deblur clip -o out");
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("no contrast threshold can be measured"));
}

#[test]
fn the_default_is_the_bundled_model_and_a_threshold_alone_means_edi() {
    let desk = Desk::new();
    for (options, said) in [
        ("", "SAN at threshold 0.250"),
        (" --method san --threshold 0.4", "SAN at threshold 0.400"),
        (" --threshold 0.4", "EDI at threshold 0.400"),
        (" --method edi", "EDI at threshold 0.250"),
    ] {
        assert!(desk.run(&format!("deblur clip -o out --overwrite{options}")).starts_with(said), "{options}");
    }
}

#[test]
fn a_preview_shows_the_frame_its_events_and_both_methods() {
    let desk = Desk::new();
    desk.write("out/preview.png", "mine");
    desk.refuses(&format!("{DEBLUR} --preview"), "preview.png: already exists");
    desk.run(&format!("{DEBLUR} --preview --at 0.9 --overwrite"));

    let preview = Image::read(desk.path("out/preview.png")).unwrap();
    let (Pixels::U8(values), Size { width, height }) = (&preview.pixels, preview.size) else { panic!() };
    let [blurry, events, edi, san] =
        [(1, 1), (3, 1), (1, 3), (3, 3)].map(|(x, y)| &values[3 * (y * height / 4 * width + x * width / 4)..][..3]);
    assert_eq!([blurry, edi], [[100, 50, 0], [120, 60, 0]]);
    assert!(events[0] > events[2] && san != edi && san[0] > blurry[0]);
    assert!(desk.read("out/preview.gif").starts_with(b"GIF89a"));

    desk.run(&format!("{DEBLUR} --overwrite"));
    assert_eq!(desk.list("out").len(), 3);
}

#[test]
fn nothing_is_overwritten_unasked() {
    let desk = Desk::new();
    desk.write("out/notes.txt", "mine");
    desk.write("out/1_2.png", "mine");
    desk.write("out/000001_002.png", "earlier");
    desk.refuses(DEBLUR, "000001_002.png: already exists");
    desk.refuses("deblur clip -o out --overwrite --weights missing", "missing");
    assert_eq!(desk.read("out/000001_002.png"), b"earlier");

    desk.run(&format!("{DEBLUR} --overwrite"));
    assert_eq!(desk.list("out"), ["000000_000.png", "000001_000.png", "1_2.png", "frames.csv", "notes.txt"]);
}

#[test]
fn the_input_is_not_overwritten_even_when_asked() {
    let desk = Desk::new();
    desk.refuses("deblur clip -o clip/. --overwrite", "holds a recording");

    desk.refuses("deblur clip -o clip/new/.. --threshold 0.2", "holds a recording");

    // Here the frames are an earlier run's results.
    desk.run(DEBLUR);
    desk.write("clip/frames.csv", "file,start,end\n../out/000000_000.png,1000,2200\n");
    desk.refuses(&format!("{DEBLUR} --overwrite"), "000000_000.png: this is a part of the input");
    assert_eq!(desk.list("out").len(), 3);
}

#[test]
fn bad_options_are_refused() {
    let desk = Desk::new();
    for (options, cause) in [
        ("--at 1.5", "from 0 to 1"),
        ("--at nan", "from 0 to 1"),
        ("--count 0", "--count"),
        ("--count 2 --at 0.5", "cannot be used with"),
        ("--method edi --weights file", "takes no --weights"),
        ("--threshold 0", "contrast threshold is 0"),
        ("--threads 0", "--threads"),
        ("--device tpu", "auto, cpu"),
        ("--sensor 346", "as in 346x260"),
    ] {
        desk.refuses(&format!("deblur clip -o out {options}"), cause);
    }
    assert_eq!(desk.list(""), ["clip"]);
}

#[test]
fn bad_input_names_the_file() {
    let desk = Desk::new();
    desk.refuses("deblur nowhere -o out", "nowhere");
    desk.refuses("deblur clip -o clip/000000.png", "000000.png");

    let frame = desk.read("clip/000001.png");
    desk.write("clip/000001.png", &frame[..frame.len() - 30]);
    desk.refuses(DEBLUR, "000001.png");
    assert!(!desk.path("out/frames.csv").exists());

    desk.write("clip/events.csv", "t,x,y,p\n1600,0,0,1\n1601,0,0,7\n");
    desk.refuses("deblur clip -o other", "events.csv: line 3");
}

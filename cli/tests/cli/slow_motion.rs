use std::process::Command;

use evsharp::{Colour, Event, Span};
use evsharp_io::{Image, Pixels};

use crate::{Desk, SIZE};

/// At this threshold an event is a step of 1.5.
const DEBLUR: &str = "deblur ramp -o out --threshold 0.405465 --overwrite";

/// A flat scene of 32 that brightens by half at 1.5 ms, in the first exposure, at 2.5 ms, in the gap, and at 4.5 ms.
fn desk() -> Desk {
    let desk = Desk::new();
    let frame = |level| Image { size: SIZE, colour: Colour::Grey, pixels: Pixels::U8(vec![level; SIZE.area()]) };
    let everywhere =
        |t| (0..SIZE.area()).map(move |at| Event { t, x: (at % 21) as u16, y: (at / 21) as u16, brighter: true });
    let events = Vec::from_iter([1500, 2500, 4500].into_iter().flat_map(everywhere));
    let frames = [(frame(40), Span::new(1000, 2000)), (frame(90), Span::new(4000, 5000))];
    evsharp_io::write_recording(desk.path("ramp"), &frames, SIZE, &events).unwrap();
    desk
}

/// Each image's start, end and level.
fn images(desk: &Desk, options: &str) -> Vec<[i64; 3]> {
    desk.run(&format!("{DEBLUR} {options}"));
    let table = String::from_utf8(desk.read("out/frames.csv")).unwrap();
    assert_eq!(desk.list("out").len(), table.lines().count());
    let image = |row: &str| {
        let fields = Vec::from_iter(row.split(','));
        let level = 255.0 * Image::read(desk.path("out").join(fields[0])).unwrap().to_floats()[100];
        [fields[1].parse().unwrap(), fields[2].parse().unwrap(), level.round() as i64]
    };
    table.lines().skip(1).map(image).collect()
}

fn light(t: i64) -> i64 {
    [32, 48, 72, 108][[1500, 2500, 4500].partition_point(|&step| step < t)]
}

#[test]
fn even_frames_follow_the_light_through_exposures_and_gaps() {
    let desk = desk();
    // The second has more images in the gap than are held at once.
    for (fps, step) in [(2500, 400), (12_500, 80)] {
        let expected = Vec::from_iter((1000..=5000).step_by(step).map(|t| [t, t, light(t)]));
        assert_eq!(images(&desk, &format!("--fps {fps}")), expected);
    }
    assert_eq!(images(&desk, "--fps 1000 --start 0.8ms --end 2900us"), [1800, 2800, 3800].map(|t| [t, t, light(t)]));
}

#[test]
fn a_shutter_gives_the_mean_light_even_across_an_exposures_end() {
    let desk = desk();
    assert_eq!(
        images(&desk, "--exposure-out 0.4ms --at 0,0.6"),
        [[1000, 1400, 32], [1400, 1800, 44], [4000, 4400, 72], [4400, 4800, 99]]
    );
    assert_eq!(
        images(&desk, "--exposure-out 2ms --fps 1000 --start 1ms --end 3ms"),
        [[1000, 3000, 50], [2000, 4000, 66], [3000, 5000, 81]]
    );
}

#[test]
fn a_range_keeps_the_frames_numbers() {
    let desk = desk();
    desk.run(&format!("{DEBLUR} --start 2ms --count 2"));
    assert_eq!(desk.list("out"), ["000001_000.png", "000001_001.png", "frames.csv"]);
    for (options, cause) in [
        ("--start 5ms", "the frames last for 4 ms"),
        ("--start 2", "and its unit"),
        ("--exposure-out 2ms", "longer than the 1 ms of frame 0"),
        ("--fps 0", "a rate is"),
        ("--fps 9 --count 2", "cannot be used with"),
        ("--play-fps 9", ".mp4"),
    ] {
        desk.refuses(&format!("{DEBLUR} {options}"), cause);
    }
}

#[test]
fn a_movie_is_written_and_can_be_read_as_frames() {
    let desk = desk();
    let deblur = "deblur ramp --output=-a:b.mp4 --threshold 0.405465 --fps 2500";
    desk.refuses(&format!("PATH=/nowhere {deblur}"), "install ffmpeg");
    desk.refuses("deblur ramp -o slow.avi", ".mp4");
    assert_eq!(desk.list(""), ["clip", "ramp"]);
    if Command::new("ffmpeg").output().is_err() {
        return eprintln!("the rest is skipped: ffmpeg is not installed");
    }
    desk.run(deblur);
    assert_eq!(desk.list(""), ["-a:b.mp4", "clip", "ramp"]);
    desk.refuses(deblur, "--overwrite");

    // With no events, its frames come back as they are. The clock of MPEG-TS starts late, and ours must not.
    let mut copy = Command::new("ffmpeg");
    assert!(
        copy.args(["-v", "error", "-i", "file:-a:b.mp4", "-c", "copy", "late.ts"])
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    desk.write("none.csv", "t,x,y,p\n");
    let again = "deblur --frames=-a:b.mp4 --events none.csv --exposure 10ms --stamp start --threshold 0.3";
    desk.refuses(&format!("{again} --output=-a:b.mp4 --overwrite"), "a part of the input");
    desk.run(&format!("{} -o back", again.replace("-a:b.mp4", "late.ts")));
    assert!(desk.read("back/frames.csv").ends_with(b"000010_000.png,0.338333,0.338333\n"));
    for (index, t) in (1000..=5000).step_by(400).enumerate() {
        let image = Image::read(desk.path(format!("back/{index:06}_000.png"))).unwrap();
        assert_eq!(image.size.to_string(), "22x14");
        assert!(image.to_floats().iter().all(|value| (255.0 * value - light(t) as f32).abs() <= 3.0), "{index}");
    }
}

//! Frames of a video, asked for in any order.

use std::{fs, process::Command};

use evsharp_io::{ReadOptions, Recording, Stamp};

#[test]
fn a_frame_is_the_same_however_it_is_reached() {
    let folder = tempfile::tempdir().unwrap();
    let events = folder.path().join("none.csv");
    fs::write(&events, "t,x,y,p\n").unwrap();
    // The first can be sought in, though its clock starts late and its frames are out of order. The second cannot.
    for (name, indices) in [("late.mp4", &[70, 59, 3, 60][..]), ("stream.ts", &[70, 35])] {
        let video = folder.path().join(name);
        let words = "-v error -f lavfi -i testsrc=size=64x48:rate=30000/1001 -frames:v 90 -c:v mpeg4 -g 30 -bf 2";
        let made = Command::new("ffmpeg").args(words.split(' ')).args(["-output_ts_offset", "5"]).arg(&video).status();
        let Ok(status) = made else { return eprintln!("skipped: ffmpeg is not installed") };
        assert!(status.success());

        let options =
            ReadOptions { frames: Some(video), exposure: Some(1000), stamp: Some(Stamp::Start), ..Default::default() };
        let recording = Recording::open(&events, &options).unwrap();
        let in_order = recording.frames(&Vec::from_iter(0..90)).unwrap();
        for &index in indices {
            assert!(in_order[index] != in_order[index - 1] && in_order[index] != in_order[index + 1]);
            assert!(recording.frame(index).unwrap() == in_order[index], "{name}: {index}");
        }
    }
}

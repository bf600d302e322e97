//! The shapes that text tables come in.

use evsharp_core::Event;
use evsharp_io::{ColumnOrder, ReadOptions, Recording};

use crate::{
    assert_refused, assert_warned,
    clip::{Clip, EXPOSURES, FRAMES, SIZE, events, plain, table},
    damaged,
};

#[test]
fn every_form_of_event_table_gives_the_same_events() {
    let (clip, events) = (Clip::new(), events());
    for (head, row) in [
        ("", "{t} {x} {y} {p}\n"),
        ("48 32\n", "  {t}   {x}  {y} {p} \n"),
        ("X,Y,Polarity,TimeStamp\r\n", "{x},{y},{p},{t}\r\n"),
        ("t,x,y,p\r", "{t},{x},{y},{p}\r"),
        (",p,t,x,y,note\n", "7,{p},{t},{x},{y},\"a, b\"\n"),
        ("\u{feff}y\tx\tt\tp\n", "{y}\t{x}\t{t}\t{p}\n"),
        ("Run 3, x and y in pixels;;;\n;;;\nt;x;y;p\n", "{t},0;{x};{y};{p}\n;;;\n"),
        ("# made by a script\n# x y t p\n", "{x}.0e+00,{y}.000,{t},{p}.0\n\n# more\n"),
        ("x [px] y [px] time [us] pol\n", "{x} {y} {t} {p}\n"),
        ("\"t\",\"x\",\"y\",\"p\",\n", "\"{t}\",\"{x}\",\"{y}\",\"{p}\",\n"),
        ("t, x, y, p\n", "{t}, {x}, {y}, {p}\nt, x, y, p\n"),
    ] {
        let recording = clip.open(FRAMES, table(head, row, &events)).unwrap();
        assert_eq!((&recording.events, recording.sensor), (&events, SIZE), "{head}");
        assert!(recording.warnings.is_empty(), "{:?}", recording.warnings);
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", plain(&events)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(clip.open(FRAMES, utf16).unwrap().events, events);
}

#[test]
fn every_form_of_frame_table_gives_the_same_exposures() {
    let (clip, events) = (Clip::new(), plain(&events()));
    for frames in [
        "a.png 0 20000\nb.png 25000 45000",
        "0,20000,a.png\n25000,45000,.\\b.png\n",
        "Take 2\n\nFrame;Exposure End (s);Exposure Start (s);FileName\r\n0;0,02;0;a.png\r\n1;0,045;0,025;b.png\r\n",
        "# start end file\n0 2e4 a.png\n# 1 2 c.png\n2.5e4 4.5e4 b.png\n",
    ] {
        assert_eq!(clip.open(frames, &events).unwrap().exposures, EXPOSURES, "{frames}");
    }
}

#[test]
fn polarity_has_three_spellings() {
    let (clip, events) = (Clip::new(), events());
    for (darker, brighter) in [(",-1\n", ",+1\n"), (",False\n", ",TRUE\n")] {
        let text = plain(&events).replace(",0\n", darker).replace(",1\n", brighter);
        assert_eq!(clip.open(FRAMES, text).unwrap().events, events);
    }
}

#[test]
fn a_faulty_row_is_refused_with_its_line() {
    let clip = Clip::new();
    for (row, cause) in [
        ("9,1,1,2", "polarity is 2"),
        ("9,1,1,0.5", "polarity is 0.5"),
        ("9,1,1,-1", "both 0 and -1"),
        ("9,1,1", "polarity is missing"),
        ("9,nan,1,1", "x is \"nan\""),
        ("#DIV/0!,1,1,1", "time is \"#DIV/0!\""),
        ("9,5,1,1,1", "5 fields"),
    ] {
        for end in ["\n", "\r\n"] {
            let text = ["Title", "t,x,y,p", "5,1,1,0", "", row, "10,1,1,1", ""].join(end);
            assert_refused(clip.open(FRAMES, text), &["events.csv: line 5", cause]);
        }
    }
    assert_refused(clip.open(FRAMES, "t,x,y,p\n5,1,1,2"), &["line 2", "polarity"]);
    assert_refused(clip.open(FRAMES, "t,x,y,p,note\n5,1,1,1,\"a\n6,1,1,1,b\n"), &["never closed"]);
    assert_refused(clip.open("file;start;end\na.png;1.000,5;2.000,5\n", ""), &["line 2", "\"1.000,5\""]);
    assert_refused(clip.open("file,start,end\na.png,9,5\n", ""), &["frames.csv: line 2", "before its start"]);
}

#[test]
fn values_that_contradict_the_default_order_name_the_option() {
    let (clip, events) = (Clip::new(), events());
    for (row, order) in
        [("{x},{y},{t},{p}\n", "x,y,t,p"), ("{x} {y} {p} {t}\n", "x,y,p,t"), ("0,{t},{x},{y},{p}\n", "_,t,x,y,p")]
    {
        let text = table("", row, &events);
        assert_refused(clip.open(FRAMES, &text), &["events.csv", "--columns"]);
        let options = ReadOptions { columns: Some(order.parse().unwrap()), ..ReadOptions::default() };
        assert_eq!(clip.open_with(FRAMES, &text, &options).unwrap().events, events);
    }
    assert_refused(clip.open(FRAMES, "x,y,when,p\n1,1,5,1\n"), &["no column called t", "--columns"]);
    assert!(["t,x,y", "t,x,y,p,p", "t,x,y,q"].iter().all(|order| order.parse::<ColumnOrder>().is_err()));
}

#[test]
fn a_timestamp_without_an_exposure_is_never_assumed() {
    for frames in ["file,timestamp\na.png,5\n", "0.5 a.png\n", "file,timestamp,exposure\na.png,5,2\n"] {
        assert_refused(Clip::new().open(frames, ""), &["frames.csv", "How long", "start, middle or end"]);
    }
}

#[test]
fn missing_and_unreadable_parts_are_named() {
    let clip = Clip::new();
    assert_refused(Recording::open(clip.0.path(), &ReadOptions::default()), &["frames.csv", "not found"]);
    assert_refused(clip.open("file,start,end\n", ""), &["no frames"]);
    assert_refused(clip.open("file,start,end\nc.png,0,5\n", ""), &["c.png"]);
    assert_refused(clip.open(FRAMES, "this is not\na table\n"), &["events.csv", "no header or row"]);
    assert_refused(clip.open(FRAMES, "").unwrap().frame(2), &["no frame 2"]);
}

#[test]
fn events_out_of_order_are_sorted() {
    let mut shuffled = events();
    shuffled.swap(10, 13);
    let recording = Clip::new().open(FRAMES, plain(&shuffled)).unwrap();
    assert_eq!(recording.events, events());
    assert_warned(&recording.warnings, "sorted");
}

#[test]
fn the_smallest_recordings_are_defined() {
    let clip = Clip::new();
    for text in ["", "t,x,y,p\n", "48 32\n"] {
        let recording = clip.open(FRAMES, text).unwrap();
        assert_eq!((recording.events.len(), recording.sensor), (0, SIZE));
        assert_warned(&recording.warnings, "2 of 2 exposures hold no events");
    }
    let at_the_end = clip.open(FRAMES, "45000,3,4,1").unwrap();
    assert_eq!((at_the_end.sensor, at_the_end.events), (SIZE, vec![Event { t: 45_000, x: 3, y: 4, brighter: true }]));
    let instant = clip.open("file,start,end\na.png,20000,20000\n", plain(&events())).unwrap();
    assert_eq!((instant.exposures[0].duration(), instant.events), (0, events()));
}

#[test]
fn everything_before_a_cut_is_read() {
    let (clip, events) = (Clip::new(), events());
    for (head, row) in [("t,x,y,p\n", "{t},{x},{y},{p}\n"), ("x y p t\n", "{x} {y} {p} {t}\n")] {
        let text = table(head, row, &events);
        let last_row = text.trim_end().rfind('\n').unwrap() + 1;
        for length in last_row + 1..text.len() - 1 {
            let recording = clip.open(FRAMES, &text[..length]).unwrap();
            assert_eq!(recording.events, events[..events.len() - 1]);
            assert_warned(&recording.warnings, &format!("line {}: the file is cut short", events.len() + 1));
        }
        assert_eq!(clip.open(FRAMES, text.trim_end()).unwrap().events, events);
    }
    let recording = clip.open(&FRAMES[..FRAMES.len() - 3], plain(&events)).unwrap();
    assert_eq!(recording.exposures, EXPOSURES[..1]);
    assert_warned(&recording.warnings, "frames.csv: line 3");
}

#[test]
fn damaged_tables_give_an_error_or_a_valid_recording() {
    let clip = Clip::new();
    let text = "48 32\nt,x,y,p\n1.5e3,47,31,1\n9000,0.5,0,0\n\"44000\",7,9,1\n";
    let of_events = damaged(text.as_bytes()).map(|text| clip.open(FRAMES, text));
    let of_frames = damaged(FRAMES.as_bytes()).map(|frames| clip.open(&String::from_utf8_lossy(&frames), text));
    for opened in of_events.chain(of_frames).flatten() {
        let (Recording { sensor, exposures, .. }, events) = (&*opened, &opened.events);
        assert!(events.is_sorted_by_key(|event| event.t));
        assert!(events.iter().all(|event| usize::from(event.x) < sensor.width && usize::from(event.y) < sensor.height));
        assert!(exposures.iter().all(|exposure| exposure.start <= exposure.end));
    }
}

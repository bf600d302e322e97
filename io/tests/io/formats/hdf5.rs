//! HDF5 files, as h5py wrote them in `fixtures/hdf5/write.py`.

use evsharp_core::{Event, Size};
use evsharp_io::{
    Pixels, ReadOptions, Result, TimeUnit,
    stream::{FrameTime, Trigger},
};

use super::{Contents, fixture, read, read_with, survives_damage};
use crate::assert_refused;

const FILTERS: [&str; 7] = ["gzip", "lzf", "zstd", "blosc_zstd_bits", "blosc_lz4", "blosc_lz", "blosc_zlib"];
const DSEC_OFFSET: i64 = 49_599_300_523;

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("hdf5/{name}.h5"))
}

fn stream(name: &str, part: &str) -> Result<Contents> {
    read_with(&file(name), &ReadOptions { stream: Some(part.into()), ..ReadOptions::default() })
}

fn event(index: i64) -> Event {
    Event {
        t: 1000 + index / 32 * 512 + i64::from(index % 32 >= 29),
        x: ((index / 4 * 16 + index % 4 * 2) % 256) as u16,
        y: ((index / 64 + i64::from(index % 64 >= 60)) % 128) as u16,
        brighter: index % 256 < 130 || index % 4 == 0,
    }
}

fn events(count: i64, time: impl Fn(i64) -> i64) -> Vec<Event> {
    (0..count).map(event).map(|event| Event { t: time(event.t), ..event }).collect()
}

fn triggers(count: i64) -> Vec<Trigger> {
    (0..count).map(|at| Trigger { t: 2000 + 256 * at, channel: (at / 2 % 2 * 6) as u8, rising: at % 2 == 0 }).collect()
}

#[track_caller]
fn assert_rows(contents: &Contents, count: i64, time: impl Fn(f64) -> f64, x_shift: f32) {
    assert_eq!((contents.all.rows.len(), contents.all.events.len()), (count as usize, 0));
    for (row, event) in contents.all.rows.iter().zip((0..).map(event)) {
        let (t, x, y, brighter) = row.values();
        assert!((t - time(event.t as f64)).abs() < 3e-7, "{t} for {event:?}");
        assert_eq!((x, y, brighter), (f32::from(event.x) + x_shift, f32::from(event.y), event.brighter));
    }
}

#[test]
fn metavision_has_each_arrangement_of_ecf_and_triggers() {
    let Contents { description, all, .. } = read(&file("metavision")).unwrap();
    assert_eq!((&*description.format, description.sensor), ("Metavision HDF5, /CD/events", Some(Size::new(1280, 720))));
    assert_eq!((all.events, all.triggers), (events(701, |t| t), triggers(5)));
    assert!(description.warnings.is_empty() && all.warnings.is_empty());
}

#[test]
fn dsec_has_its_offset_added() {
    let Contents { description, all, .. } = read(&file("dsec")).unwrap();
    assert_eq!((&*description.format, description.sensor), ("DSEC HDF5, /events", None));
    assert_eq!(all.events, events(1500, |t| t + DSEC_OFFSET));
}

#[test]
fn mvsec_has_seconds_and_frames() {
    let left = read(&file("mvsec")).unwrap();
    assert_rows(&left, 30, |t| 1_504_645_177.0 + t / 1e6, 0.0);
    assert_eq!((left.description.unit, left.description.sensor), (Some(TimeUnit::Seconds), Some(Size::new(7, 5))));
    let stamps = [1000, 32_500, 64_001].map(|t| FrameTime::Stamp(1_504_645_177_000_000 + t));
    assert_eq!(Vec::from_iter(left.all.frames.iter().map(|frame| frame.time)), stamps);
    for (image, first) in left.images.iter().zip([0, 35, 70]) {
        assert_eq!(image.pixels, Pixels::U8((first..first + 35).collect()));
    }
    let right = stream("mvsec", "right").unwrap();
    assert_eq!((right.all.rows.len(), right.all.frames.len()), (7, 0));
}

#[test]
fn one_of_several_cameras_is_chosen() {
    let Contents { description, all, .. } = read(&file("m3ed")).unwrap();
    assert_eq!((all.events, description.sensor), (events(100, |t| t), Some(Size::new(1280, 720))));
    let warning = "the events of /prophesee/left are read; --stream chooses /prophesee/right instead";
    assert_eq!(description.warnings, [warning]);
    let right = stream("m3ed", "right").unwrap();
    assert_eq!((right.all.events, right.description.warnings), (events(9, |t| t), vec![]));
    assert_refused(stream("m3ed", "middle"), &["--stream middle", "/prophesee/left, /prophesee/right"]);
}

#[test]
fn every_filter_is_undone() {
    for name in FILTERS {
        assert_eq!(read(&file(name)).unwrap().all.events, events(400, |t| t), "{name}");
    }
}

#[test]
fn every_kind_of_storage_is_read() {
    let old = read(&file("storage_old")).unwrap();
    assert_rows(&old, 150, |t| t, 0.0);
    assert!(old.all.warnings.is_empty());
    for kind in ["single", "fixed", "extensible", "tree", "compact", "implicit"] {
        assert_rows(&stream("storage_latest", kind).unwrap(), 150, |t| t, 0.0);
    }
}

#[test]
fn batches_cross_chunks() {
    let all = read(&file("long")).unwrap().all;
    assert!(all.events == events(70_000, |t| t) && all.triggers == triggers(33_000) && all.warnings.is_empty());
}

#[test]
fn plain_columns_have_any_usual_name_and_type() {
    let seconds = stream("plain", "seconds").unwrap();
    assert_rows(&seconds, 10, |t| t / 1e6, 0.5);
    assert_eq!((seconds.description.unit, seconds.description.sensor), (None, Some(Size::new(346, 260))));
    let utils = stream("plain", "utils").unwrap();
    assert_rows(&utils, 10, |t| t, 0.0);
    assert_eq!((utils.description.sensor, utils.description.warnings), (Some(Size::new(240, 180)), vec![]));
    assert_rows(&stream("plain", "shifted").unwrap(), 10, |t| t + 1.6e15, 0.5);
}

#[test]
fn a_name_or_an_attribute_gives_the_unit() {
    assert_eq!(stream("plain", "records").unwrap().all.events, events(10, |t| t));
    assert_eq!(read(&file("root")).unwrap().all.events, events(10, |t| 1000 * t));
}

#[test]
fn a_matrix_follows_the_columns_option() {
    let with = |order: &str| {
        let options = ReadOptions { columns: order.parse().ok(), stream: Some("matrix".into()), ..Default::default() };
        read_with(&file("plain"), &options)
    };
    assert_rows(&with("x,y,p,t").unwrap(), 10, |t| t, 0.0);
    assert_refused(with("x,y,p,_,t"), &["--columns", "4 columns"]);
    assert_refused(stream("plain", "matrix"), &["event 0", "the polarity is 1000"]);
}

#[test]
fn faults_are_named() {
    assert_refused(read(&file("no_events")), &["no events", "t, x, y and p"]);
    assert_refused(stream("faults", "polarity"), &["event 7", "the polarity is 2"]);
    assert_refused(stream("faults", "mixed"), &["event 32768", "both 0 and -1"]);
    assert_refused(stream("faults", "filter"), &["filter 307", "not supported"]);
    let mut bytes = file("gzip");
    *bytes.last_mut().unwrap() ^= 1;
    assert_refused(read(&bytes), &["the dataset events", "the chunk at byte", "checksum"]);
}

#[test]
fn events_that_were_never_written_are_not_made_up() {
    for (group, count, part) in [("unwritten", 16, "first 16 of its 2147483648"), ("uneven", 6, "first 6 of its 10")] {
        let contents = stream("faults", group).unwrap();
        assert_rows(&contents, count, |t| t, 0.0);
        assert!(matches!(&contents.all.warnings[..], [warning] if warning.contains(part)));
    }
}

#[test]
fn a_writer_that_died_is_noticed() {
    for bytes in [file("unclosed"), [file("root"), vec![0; 99]].concat()] {
        let all = read(&bytes).unwrap().all;
        assert!(all.events.len() == 10 && all.warnings[0].contains("not closed properly"));
    }
}

#[test]
fn all_before_a_cut_is_read() {
    let cut = |name: &str, lost: usize| {
        let bytes = file(name);
        let contents = read(&bytes[..bytes.len() - lost]).unwrap();
        let place = format!("cut short at byte {} of {}", bytes.len() - lost, bytes.len());
        assert!(matches!(&contents.all.warnings[..], [warning] if warning.contains(&place)), "{name}");
        contents
    };
    let metavision = cut("metavision", 1).all;
    assert!(metavision.warnings[0].contains("512 of its 701 events"));
    assert_eq!((metavision.events, metavision.triggers), (events(512, |t| t), triggers(5)));
    assert_eq!(cut("dsec", 1).all.events, events(1024, |t| t + DSEC_OFFSET));
    assert_eq!(cut("root", 3).all.events, events(7, |t| 1000 * t));
    assert_eq!(cut("mvsec", 1).images.len(), 2);
    assert_refused(read(&file("dsec")[..200]), &["cut short at byte 200"]);
}

#[test]
fn damaged_layouts_are_survived() {
    ["metavision", "dsec", "mvsec", "storage_old"].map(file).iter().for_each(|bytes| survives_damage(bytes));
}

#[test]
fn damaged_filters_are_survived() {
    FILTERS.map(file).iter().for_each(|bytes| survives_damage(bytes));
}

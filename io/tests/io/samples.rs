//! The `.npz` files that `fixtures/samples.py` writes.

use std::fs;

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_io::{Pixels, ReadOptions, Recording, Sample, list_samples};
use npyz::WriterBuilder;
use tempfile::TempDir;

use crate::all_events;
use crate::{
    assert_refused, assert_warned, damaged,
    zips::{Members, fixture, replaced, temporary},
};

const EVENTS: [Event; 3] = [
    Event { t: 1000, x: 0, y: 0, brighter: true },
    Event { t: 1500, x: 1, y: 1, brighter: false },
    Event { t: 2500, x: 3, y: 1, brighter: false },
];

/// The planes count up from `first` in the order blue, green, red.
fn ramp(first: u8) -> Pixels {
    Pixels::U8((first..first + 32).flat_map(|blue| [blue + 64, blue + 32, blue]).collect())
}

fn npy(shape: &[u64], value: f64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd().unwrap();
    writer.extend(vec![value; shape.iter().product::<u64>() as usize]).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn every_version_type_and_layout_gives_the_same_sample() {
    for name in ["numpy1_plain", "numpy2_plain", "numpy1_odd_types", "numpy2_odd_types", "numpy1_protocol2"] {
        let Sample { recording, sharp } = Sample::open(fixture(&format!("{name}.npz"))).unwrap();
        assert_eq!((recording.size, recording.sensor), (Size::new(8, 4), Size::new(4, 2)));
        assert_eq!(recording.exposures, [Span::new(1000, 2000), Span::new(2000, 3000)]);
        assert_eq!(all_events(&recording), EVENTS);
        assert_warned(&recording.warnings, "1 of 4 events lie outside 4x2");
        assert_eq!([0, 1].map(|index| recording.frame(index).unwrap().pixels), [ramp(0), ramp(100)]);
        let sharp: Vec<_> = sharp.into_iter().map(|sharp| (sharp.frame, sharp.time, sharp.image.pixels)).collect();
        assert_eq!(sharp, [(0, 1000, ramp(1)), (0, 2000, ramp(2)), (1, 2001, ramp(3))]);
    }
}

#[test]
fn fractions_of_a_level_are_kept_and_truth_and_events_are_optional() {
    let Sample { recording, sharp } = Sample::open(fixture("numpy2_fractional_grey.npz")).unwrap();
    let expected = (0..32_u8).map(|level| (f32::from(level) + 0.25) / 255.0).collect();
    assert_eq!(recording.frame(0).unwrap().pixels, Pixels::F32(expected));
    assert_eq!((recording.colour, all_events(&recording), sharp.len()), (Colour::Grey, EVENTS.to_vec(), 0));

    let recording = Recording::open(fixture("numpy2_no_events.npz"), &ReadOptions::default()).unwrap();
    assert_eq!((all_events(&recording).len(), recording.format_time(1500).as_str()), (0, "1500"));
}

#[test]
fn faults_name_their_key() {
    let members = Members::of("numpy2_plain.npz");
    let huge = replaced(members.get("blur1.npy"), b"(3, 4, 8), }          ", b"(3, 4, 80000000000), }");
    for (key, bytes, cause) in [
        ("blur1", npy(&[4, 8, 3], 9.0), "C x H x W"),
        ("blur1", npy(&[3, 4, 8], 0.5), "0 to 1"),
        ("blur1", npy(&[3, 4, 8], f64::NAN), "NaN"),
        ("blur1", huge, "do not make an array"),
        ("blur2", npy(&[1, 4, 8], 9.0), "8x4 grey"),
        ("exp_end1", npy(&[], 5.0), "not a span"),
        ("exp_end1", npy(&[], 1000.02), "seconds"),
        ("exp_end1", npy(&[2], 5.0), "one number"),
        ("scale_factor", npy(&[], 0.0), "no event grid"),
        ("sharp_imgs", npy(&[3, 3, 8, 4], 9.0), "like blur1"),
        ("sharp_timestamps", npy(&[2], 5.0), "2 times for 3"),
        ("events", npy(&[4, 4], 1.0), "pickled dictionary"),
    ] {
        assert_refused(Sample::open(members.with(&[(&format!("{key}.npy"), &bytes)])), &[key, cause]);
    }
    assert_refused(Sample::open(fixture("numpy2_f32_epoch.npz")), &["events", "lost their precision"]);
    assert_refused(Sample::open(fixture("lightning.ckpt")), &["lightning.ckpt", "blur1 is missing"]);
    assert_refused(Sample::open(fixture("samples.py")), &["samples.py", "not an .npz sample"]);
}

#[test]
fn events_on_another_clock_show_both_ranges() {
    let (start, end) = (npy(&[], 7000.0), npy(&[], 9000.0));
    let changes =
        [("exp_start1.npy", &start[..]), ("exp_end1.npy", &end), ("exp_start2.npy", &end), ("exp_end2.npy", &end)];
    assert_refused(Sample::open(Members::of("numpy2_plain.npz").with(&changes)), &["1000 to 2600", "7000 to 9000"]);
}

#[test]
fn a_damaged_file_never_gives_other_values() {
    for bytes in damaged(&fs::read(fixture("numpy2_odd_types.npz")).unwrap()).step_by(7) {
        if let Ok(Sample { recording, .. }) = Sample::open(temporary(&bytes)) {
            assert_eq!((recording.frame(1).unwrap().pixels, all_events(&recording)), (ramp(100), EVENTS.to_vec()));
        }
    }
}

#[test]
fn damaged_members_give_an_error_or_a_valid_sample() {
    let members = Members::of("numpy2_plain.npz");
    for name in ["events.npy", "blur1.npy"] {
        for bytes in damaged(members.get(name)).step_by(2) {
            if let Ok(Sample { recording, .. }) = Sample::open(members.with(&[(name, &bytes)])) {
                assert!(all_events(&recording).iter().all(|event| event.x < 4 && event.y < 2));
            }
        }
    }
}

#[test]
fn a_split_lists_its_samples_in_order() {
    let dataset = TempDir::new().unwrap();
    let test = dataset.path().join("test");
    assert_refused(list_samples(&dataset, "test"), &["test"]);
    fs::create_dir(&test).unwrap();
    assert_refused(list_samples(&dataset, "test"), &["no .npz samples"]);
    for name in ["b.npz", "a.npz", "._a.npz", "notes.txt"] {
        fs::write(test.join(name), "").unwrap();
    }
    assert_eq!(list_samples(&dataset, "test").unwrap(), [test.join("a.npz"), test.join("b.npz")]);
}

#[test]
fn events_in_another_unit_are_refused() {
    let members = Members::of("numpy2_coarse.npz");
    for length in [1.0, 1e6, 1e9] {
        let [middle, end] = [length, 2.0 * length].map(|t| npy(&[], t));
        let changes = [("exp_end1.npy", &middle[..]), ("exp_start2.npy", &middle), ("exp_end2.npy", &end)];
        assert_refused(Sample::open(members.with(&changes)), &["0 to 1900", "different units"]);
    }
    assert_refused(Sample::open(fixture("numpy2_seconds.npz")), &["0.001 to 0.0026", "seconds"]);
}

#[test]
fn a_scale_factor_that_does_not_suit_the_events_is_reported() {
    let members = Members::of("numpy2_coarse.npz");
    assert!(Sample::open(fixture("numpy2_coarse.npz")).unwrap().recording.warnings.is_empty());
    let (one, black) = (npy(&[], 1.0), npy(&[1, 16, 24], 0.0));
    assert_refused(Sample::open(members.with(&[("scale_factor.npy", &one)])), &["scale_factor 1", "as if it were 2"]);
    let unchanging = members.with(&[("scale_factor.npy", &one), ("blur2.npy", &black)]);
    assert_warned(&Sample::open(unchanging).unwrap().recording.warnings, "keep to 12x8");

    let odd = npy(&[1, 17, 25], 0.0);
    let recording = Sample::open(members.with(&[("blur1.npy", &odd), ("blur2.npy", &odd)])).unwrap().recording;
    assert_eq!(recording.sensor, Size::new(12, 8));
    assert_warned(&recording.warnings, "stretched");
}

#[test]
fn events_in_another_form_say_what_is_expected() {
    for name in ["numpy2_lists.npz", "numpy2_structured.npz"] {
        assert_refused(Sample::open(fixture(name)), &["key events", "dictionary of NumPy arrays", "numpy.asarray"]);
    }
}

//! Real cameras' files, against what their makers' decoders read. They are not ours to distribute.
//!
//! `EVSHARP_REAL_DATA` names their folder, whose `expected.json` has an object for each file.

use std::{env, fs, path::PathBuf};

use evsharp_io::stream::FrameTime;
use serde_json::{Value, json};

use crate::formats::read;

#[test]
fn real_files_read_exactly() {
    let Some(folder) = env::var_os("EVSHARP_REAL_DATA").map(PathBuf::from) else {
        return eprintln!("skipped: EVSHARP_REAL_DATA is not set");
    };
    let text = fs::read_to_string(folder.join("expected.json")).unwrap();
    for (name, expected) in serde_json::from_str::<serde_json::Map<String, Value>>(&text).unwrap() {
        let contents = read(&fs::read(folder.join(&name)).unwrap()).unwrap();
        let rows = contents.all.rows.iter().map(|row| row.values());
        let own =
            contents.all.events.iter().map(|event| (event.t as f64, event.x.into(), event.y.into(), event.brighter));
        let mut events = Vec::from_iter(own.chain(rows));
        // The expected values are the address fields, and we turn the picture upright.
        if let Some(size) = contents.description.sensor.filter(|_| name.ends_with(".aedat")) {
            events
                .iter_mut()
                .for_each(|(_, x, y, _)| (*x, *y) = (size.width as f32 - 1.0 - *x, size.height as f32 - 1.0 - *y));
        }
        let sum =
            |field: fn(&(f64, f32, f32, bool)) -> f32| events.iter().map(|event| field(event) as u64).sum::<u64>();
        let sums = [events.len() as u64, sum(|event| event.3.into()), sum(|event| event.1), sum(|event| event.2)];
        assert_eq!(
            sums.map(Value::from),
            ["count", "positive", "sum_x", "sum_y"].map(|key| expected[key].clone()),
            "{name}"
        );

        // JSON's larger numbers come as floats, so times are compared to a float's precision and no further.
        let is_near =
            |found: f64, wanted: &Value| (found - wanted.as_f64().unwrap()).abs() <= 1e-9 + f64::EPSILON * found;
        for (key, &(t, x, y, p)) in [("first", &events[0]), ("last", events.last().unwrap())] {
            let Value::Object(wanted) = &expected[key] else { panic!("{name} has no {key}") };
            assert!(
                is_near(t, &wanted["t"])
                    && wanted["x"] == x as u64
                    && wanted["y"] == y as u64
                    && wanted["p"] == u8::from(p),
                "{name}"
            );
        }
        let whole = events.iter().map(|event| event.0 as i128).sum::<i128>();
        assert!(
            is_near(whole as f64 + events.iter().map(|event| event.0.fract()).sum::<f64>(), &expected["sum_t"]),
            "{name}"
        );

        let frames = contents.all.frames.iter().zip(&contents.images).map(|(entry, image)| {
            let FrameTime::Exposure(exposure) = entry.time else { panic!("{name} has no exposures") };
            let pixel_sum: u64 = image.to_floats().iter().map(|value| (255.0 * value).round() as u64).sum();
            json!({ "exposure_begin": exposure.start, "exposure_end": exposure.end, "pixel_sum": pixel_sum })
        });
        assert_eq!(Vec::from_iter(frames), expected["frames"].as_array().cloned().unwrap_or_default(), "{name}");
    }
}

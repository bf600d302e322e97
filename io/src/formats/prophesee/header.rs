//! The encoding and the sensor's size, in each of the ways that Metavision's versions have written them.

use evsharp_core::Size;

use crate::{
    error::{Parsed, quoted},
    formats::words::preamble::Preamble,
    limits,
};

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Evt2,
    Evt21,
    /// With the two halves of each word swapped.
    Evt21Legacy,
    Evt3,
}

/// Parts of the names of sensors and plugins, and their widths and heights.
const SENSORS: [(&str, u64, u64); 7] = [
    ("imx636", 1280, 720),
    ("imx646", 1280, 720),
    ("imx637", 640, 512),
    ("imx647", 640, 512),
    ("genx320", 320, 320),
    ("gen4", 1280, 720),
    ("gen3", 640, 480),
];

/// The numbers of cameras, which are all that the oldest headers have, with their sensors and usual encodings.
const SYSTEMS: [(&[u64], &str, &str); 6] = [
    (&[0x15, 0x17, 0x19, 0x1c, 0x1d, 0x21, 0x22, 0x23, 0x29, 0x97, 0x99, 0xa1, 0xa2], "gen3", "EVT2"),
    (&[0x28], "gen3", "EVT3"),
    (&[0x1a, 0x1f, 0x27], "gen4", "EVT2"),
    (&[0x1e, 0x2e, 0x30], "gen4", "EVT3"),
    (&[0x31, 0x32, 0x35], "imx636", "EVT3"),
    (&[0x34, 0x36], "imx637", "EVT3"),
];

/// The cameras whose EVT2.1 is in the legacy order unless the header says otherwise.
const LEGACY_SYSTEMS: std::ops::Range<u64> = 1..0x37;

pub(super) fn is_raw(header: &Preamble) -> bool {
    let names_encoding = header.value("format").is_some_and(|format| format.starts_with("EVT"));
    names_encoding || ["evt", "plugin_name", "system_ID"].iter().any(|key| header.value(key).is_some())
}

pub(super) fn encoding(header: &Preamble) -> Parsed<Encoding> {
    let name = header.value("format").and_then(|format| format.split(';').next()).or(header.value("evt"));
    let name = name.or(system(header).map(|(_, encoding)| encoding));
    match name.ok_or("its header does not name the encoding; add a line such as \"% evt 3.0\"")? {
        "EVT2" | "2.0" => Ok(Encoding::Evt2),
        "EVT3" | "3.0" => Ok(Encoding::Evt3),
        "EVT21" | "EVT2.1" | "2.1" => match setting(header, "endianness") {
            Some("legacy") => Ok(Encoding::Evt21Legacy),
            None if system_number(header).is_some_and(|id| LEGACY_SYSTEMS.contains(&id)) => Ok(Encoding::Evt21Legacy),
            Some("little") | None => Ok(Encoding::Evt21),
            Some(other) => Err(format!("its word order is {}, and not little or legacy", quoted(other.as_bytes()))),
        },
        other => Err(format!("its encoding is {}; only EVT2, EVT2.1 and EVT3 are read", quoted(other.as_bytes()))),
    }
}

pub(super) fn sensor(header: &Preamble) -> Parsed<Option<Size>> {
    let stated = setting(header, "width").zip(setting(header, "height"));
    if let Some((width, height)) = stated.or(header.value("geometry").and_then(|size| size.split_once('x'))) {
        let side = |text: &str| {
            text.trim()
                .parse()
                .map_err(|_| format!("its header gives {} as a side of the sensor", quoted(text.as_bytes())))
        };
        return limits::sensor(side(width)?, side(height)?).map(Some);
    }
    // From the most exact: one plugin or generation may cover several sensors.
    let names = [
        header.value("sensor_name").map(str::to_lowercase),
        system(header).map(|(sensor, _)| sensor.to_owned()),
        header.value("plugin_name").map(str::to_lowercase),
        header.value("sensor_generation").and_then(generation_name),
    ];
    let known = names.iter().flatten().find_map(|name| SENSORS.iter().find(|(part, ..)| name.contains(part)));
    known.map(|&(_, width, height)| limits::sensor(width, height)).transpose()
}

fn generation_name(number: &str) -> Option<String> {
    let major = number.split_once('.')?.0;
    Some(if major == "320" { "genx320".into() } else { format!("gen{major}") })
}

/// An option of the format, as in `EVT3;height=720;width=1280`, or else a line of its own.
fn setting<'a>(header: &'a Preamble, key: &str) -> Option<&'a str> {
    let mut options = header.value("format").unwrap_or_default().split(';');
    options.find_map(|option| option.strip_prefix(key)?.strip_prefix('=')).or(header.value(key))
}

/// Other makers number their cameras in their own ways.
fn system_number(header: &Preamble) -> Option<u64> {
    let maker = header.value("camera_integrator_name").or(header.value("integrator_name"));
    header.value("system_ID").filter(|_| maker.is_none_or(|name| name == "Prophesee"))?.parse().ok()
}

/// The sensor and the encoding that the camera's number implies.
fn system(header: &Preamble) -> Option<(&'static str, &'static str)> {
    let number = system_number(header)?;
    SYSTEMS.iter().find(|(numbers, ..)| numbers.contains(&number)).map(|&(_, sensor, encoding)| (sensor, encoding))
}

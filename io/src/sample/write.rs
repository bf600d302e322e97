//! Writing a sample that the authors' code, NumPy and [`Sample::open`](super::Sample::open) all read.

use std::{
    io::{Cursor, Write},
    path::Path,
};

use evsharp_core::{Event, SamplesMut, Size, Span};
use npyz::{AutoSerialize, WriterBuilder};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    Image, Pixels, Result,
    error::{InFile, Parsed},
    frames::same_format,
    python::{Column, dictionary_npy},
    write_atomically,
};

/// The contents of a sample that is to be written.
#[derive(Clone, Copy, Debug)]
pub struct NewSample<'a> {
    /// The blurry frames, of one size and colour.
    pub frames: &'a [Image; 2],
    /// When each was exposed.
    pub exposures: [Span; 2],
    /// The event sensor. The format has one ratio for both sides, so it must have the frames' shape.
    pub sensor: Size,
    /// The events, which lie on the sensor.
    pub events: &'a [Event],
    /// The ground truth and its times, if there is any.
    pub sharp: &'a [(Image, i64)],
}

impl NewSample<'_> {
    /// Writes a compressed `.npz` file, whole or not at all. Float images are rounded to 8 bits.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Deflated);
        for (key, npy) in self.arrays().in_file(path)? {
            // The fastest level that fits its codes to the data, which is where the saving is.
            zip.start_file(format!("{key}.npy"), options.compression_level(Some(2))).in_file(path)?;
            zip.write_all(&npy).in_file(path)?;
        }
        write_atomically(path, zip.finish().in_file(path)?.get_ref())
    }

    fn arrays(&self) -> Parsed<Vec<(String, Vec<u8>)>> {
        let model = &self.frames[0];
        let shape = [model.colour.channels(), model.size.height, model.size.width];
        let mut arrays = vec![("scale_factor".into(), self.scale_factor()?), ("events".into(), self.events()?)];
        for (number, (frame, exposure)) in (1..).zip(self.frames.iter().zip(self.exposures)) {
            arrays.push((format!("blur{number}"), planes(&shape, [frame].into_iter(), model)?));
            arrays.push((format!("exp_start{number}"), npy(&[], [exposure.start])?));
            arrays.push((format!("exp_end{number}"), npy(&[], [exposure.end])?));
        }
        if !self.sharp.is_empty() {
            let images = self.sharp.iter().map(|(image, _)| image);
            let (count, times) = ([self.sharp.len()], self.sharp.iter().map(|&(_, time)| time));
            arrays.push(("sharp_imgs".into(), planes(&[&count[..], &shape].concat(), images, model)?));
            arrays.push(("sharp_timestamps".into(), npy(&count, times)?));
        }
        Ok(arrays)
    }

    fn scale_factor(&self) -> Parsed<Vec<u8>> {
        let (frame, sensor) = (self.frames[0].size, self.sensor);
        match scale_factor(frame, sensor) {
            Some(scale) if scale.fract() == 0.0 => npy(&[], [scale as i64]),
            Some(scale) => npy(&[], [scale]),
            None => Err(format!("no scale_factor of 1 or more makes a sensor of {sensor} from frames of {frame}")),
        }
    }

    fn events(&self) -> Parsed<Vec<u8>> {
        if i16::try_from(self.sensor.width.max(self.sensor.height)).is_err() {
            return Err(format!("a sensor of {} is too large for 16-bit coordinates", self.sensor));
        }
        let events = self.events.iter();
        events.clone().try_for_each(|event| event.pixel(self.sensor).map(drop)).map_err(|cause| cause.to_string())?;
        let x = Vec::from_iter(events.clone().map(|event| event.x.to_le_bytes()));
        let y = Vec::from_iter(events.clone().map(|event| event.y.to_le_bytes()));
        let t = Vec::from_iter(events.clone().map(|event| event.t.to_le_bytes()));
        let p = Vec::from_iter(events.map(|event| u8::from(event.brighter)));
        dictionary_npy(&[
            Column { name: "x", width: 2, bytes: x.as_flattened() },
            Column { name: "y", width: 2, bytes: y.as_flattened() },
            Column { name: "t", width: 8, bytes: t.as_flattened() },
            Column { name: "p", width: 1, bytes: &p },
        ])
    }
}

/// The ratio from which readers, who round `frame / ratio` down, get `sensor`.
pub(super) fn scale_factor(frame: Size, sensor: Size) -> Option<f64> {
    let axes =
        [(frame.width, sensor.width), (frame.height, sensor.height)].map(|(whole, part)| (whole as f64, part as f64));
    // A ratio that was rounded up would cost the sensor a row or a column.
    let largest = |(whole, part): (f64, f64)| {
        if (whole / part).mul_add(part, -whole) > 0.0 { (whole / part).next_down() } else { whole / part }
    };
    let scale = largest(axes[0]).min(largest(axes[1]));
    (scale >= 1.0 && sensor.area() > 0 && axes.iter().all(|(whole, part)| (whole / scale).floor() == *part))
        .then_some(scale)
}

/// An array of the BGR planes of `images`, which must be like `model`. It keeps the fractions of 16-bit ones.
fn planes<'a>(shape: &[usize], images: impl Iterator<Item = &'a Image>, model: &Image) -> Parsed<Vec<u8>> {
    let (mut planes, channels) = (Vec::new(), model.colour.channels());
    for image in images {
        same_format((image.size, image.colour), (model.size, model.colour))?;
        let values = image.to_floats();
        if values.len() != image.size.area() * channels {
            return Err(format!("{} values do not make a {} image of {channels} channels", values.len(), image.size));
        }
        planes.extend((0..channels).rev().flat_map(|channel| values[channel..].iter().step_by(channels)));
    }
    if let Pixels::U16(_) = model.pixels {
        return npy(shape, planes.iter().map(|value: &f32| 255.0 * value));
    }
    let mut levels = vec![0; planes.len()];
    SamplesMut::U8(&mut levels).copy_from(&planes);
    npy(shape, levels)
}

fn npy<T: AutoSerialize>(shape: &[usize], values: impl IntoIterator<Item = T>) -> Parsed<Vec<u8>> {
    let (mut file, shape) = (Vec::new(), Vec::from_iter(shape.iter().map(|&side| side as u64)));
    let writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut file).begin_nd();
    let written = writer.and_then(|mut writer| writer.extend(values).and_then(|()| writer.finish()));
    written.map(|()| file).map_err(|cause| cause.to_string())
}

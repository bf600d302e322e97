//! The `.npz` samples of GEM's authors, read as their release reads them so that its figures reproduce.

mod checks;
mod outline;
mod pack;
mod write;

use std::{
    fs,
    path::{Path, PathBuf},
};

use evsharp_core::{Colour, Event, Size, Span};

use crate::{
    Coverage, Error, Image, Pixels, ReadOptions, Recording, Result, TimeUnit, clock,
    error::{InFile, Parsed, about},
    formats::{self, numpy::is_zip},
    frames::{Frames, same_format},
    grid::Misfit,
    has_extension,
    polarity::Polarities,
    python::{Archive, Array, Number, pickled_dictionary},
};

pub use outline::SampleOutline;
pub use pack::Packing;
pub use write::NewSample;

/// Two consecutive blurry frames with their events and ground truth.
#[derive(Debug)]
pub struct Sample {
    /// The two frames and their events.
    pub recording: Recording,
    /// The ground truth in the file's order. Training samples have none.
    pub sharp: Vec<SharpFrame>,
}

/// The truth at one instant.
#[derive(Debug)]
pub struct SharpFrame {
    /// The blurry frame that it belongs to: 0 up to and including the first exposure's end, and 1 after it.
    pub frame: usize,
    /// The instant.
    pub time: i64,
    /// The image, of the blurry frames' size and colour.
    pub image: Image,
}

impl Sample {
    /// Reads an `.npz` file. Its pickled events are read as data, and nothing in it is executed.
    pub fn open(path: impl AsRef<Path>) -> Result<Sample> {
        let path = path.as_ref();
        let mut npz = Npz(Archive::open(path, "an .npz sample").in_file(path)?);
        let mut recording = npz.recording(path).in_file(path)?;
        recording.warnings.extend(Coverage::of(&recording)?.warnings(&recording));
        let sharp = npz.sharp_frames(&recording).in_file(path)?;
        Ok(Sample { recording, sharp })
    }
}

/// The `.npz` files of `dataset/split`, sorted by name. It is an error if there are none.
pub fn list_samples(dataset: impl AsRef<Path>, split: &str) -> Result<Vec<PathBuf>> {
    let folder = dataset.as_ref().join(split);
    let samples = samples_in(&folder)?;
    if samples.is_empty() { Err(Error::new(&folder, "there are no .npz samples here")) } else { Ok(samples) }
}

/// The `.npz` files of a folder, by name. There may be none.
pub fn samples_in(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let (folder, mut samples) = (folder.as_ref(), Vec::new());
    for entry in fs::read_dir(folder).in_file(folder)? {
        let entry = entry.in_file(folder)?;
        // macOS leaves a hidden "._" twin beside each file that it copies.
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".npz") && !name.starts_with('.') {
            samples.push(entry.path());
        }
    }
    samples.sort();
    Ok(samples)
}

/// Whether a file can only be meant as a sample, since frames come in no other zip file.
pub(crate) fn looks_like_sample(path: &Path) -> bool {
    formats::start_of(path).is_ok_and(|start| has_extension(path, &["npz"]) || is_zip(&start))
}

/// Whether a file is a sample, and not just arrays of events.
pub(crate) fn has_frames(path: &Path) -> bool {
    looks_like_sample(path)
        && Archive::open(path, "").is_ok_and(|npz| npz.names().iter().any(|name| name == "blur1.npy"))
}

pub(crate) fn read_without_truth(path: &Path, options: &ReadOptions) -> Result<Recording> {
    let mut npz = Npz(Archive::open(path, "an .npz sample").in_file(path)?);
    let mut recording = npz.recording(path).in_file(path)?;
    if *options != ReadOptions::default() {
        let unused = "the options for reading a recording do not apply to an .npz sample";
        recording.warnings.push(format!("{}: {unused}", path.display()));
    }
    Ok(recording)
}

struct Npz(Archive);

impl Npz {
    /// Parses one key's bytes, and names the key in any error.
    fn optional<T>(&mut self, key: &str, parse: impl FnOnce(&[u8]) -> Parsed<T>) -> Parsed<Option<T>> {
        let parsed = self.0.read(&format!("{key}.npy")).and_then(|bytes| bytes.as_deref().map(parse).transpose());
        parsed.map_err(|cause| format!("key {key}: {cause}"))
    }

    fn required<T>(&mut self, key: &str, parse: impl FnOnce(&[u8]) -> Parsed<T>) -> Parsed<T> {
        self.optional(key, parse)?.ok_or_else(|| missing(key))
    }

    fn scalar(&mut self, key: &str) -> Parsed<Number> {
        self.required(key, |npy| match Array::from_npy(npy)? {
            array if array.len() == 1 => Ok(array.get(0)),
            array => Err(format!("its shape is {:?}, but it must be one number", array.shape)),
        })
    }

    fn exposure(&mut self, frame: usize) -> Parsed<Span> {
        let (start, end) = (self.scalar(&format!("exp_start{frame}"))?, self.scalar(&format!("exp_end{frame}"))?);
        let (from, to) = (start.to_f64(), end.to_f64());
        let fault = |cause| format!("keys exp_start{frame} and exp_end{frame}: {from} to {to} {cause}");
        if (from.fract() != 0.0 || to.fract() != 0.0) && (0.0..clock::STEPS_PER_EXPOSURE).contains(&(to - from)) {
            return Err(fault("looks like seconds, but a sample's times are cut to integers; store microseconds"));
        }
        let span = start.truncate().zip(end.truncate()).filter(|(start, end)| start <= end);
        span.map(|(start, end)| Span::new(start, end)).ok_or_else(|| fault("is not a span of time"))
    }

    /// The stated ratio, and the sensor that it makes for frames of `size`.
    fn grid(&mut self, size: Size) -> Parsed<(f64, Size)> {
        let scale = self.scalar("scale_factor")?.to_f64();
        let [width, height] = [size.width, size.height].map(|side| (side as f64 / scale) as usize);
        if !(scale >= 1.0 && width.min(height) >= 1 && width.max(height) <= crate::grid::LONGEST_SIDE) {
            return Err(format!("key scale_factor: {scale} makes no event grid for frames of {size}"));
        }
        Ok((scale, Size::new(width, height)))
    }

    fn recording(&mut self, path: &Path) -> Parsed<Recording> {
        let first = self.required("blur1", blurry_frame)?;
        let (size, colour) = (first.size, first.colour);
        let second = self.required("blur2", |npy| {
            let image = blurry_frame(npy)?;
            same_format((image.size, image.colour), (size, colour)).map(|()| image)
        })?;
        let exposures = vec![self.exposure(1)?, self.exposure(2)?];
        let (scale, sensor) = self.grid(size)?;
        let (events, warning) = self.required("events", |npy| events(npy, sensor, &exposures))?;
        let doubts = checks::scale_factor(scale, sensor, [&first, &second], &events)?;
        Ok(Recording {
            size,
            colour,
            sensor,
            exposures,
            events: events.into(),
            warnings: about(path, warning.iter().chain(&doubts)).collect(),
            path: path.to_owned(),
            frames: Frames::decoded(vec![first, second], path),
            tables: vec![path.to_owned()],
            hot_pixels: (0, 0),
            is_sample: true,
            unit: TimeUnit::Microseconds,
            unit_is_guessed: false,
        })
    }

    fn sharp_frames(&mut self, recording: &Recording) -> Parsed<Vec<SharpFrame>> {
        let Some(images) = self.optional("sharp_imgs", |npy| sharp_images(npy, recording))? else {
            return Ok(Vec::new());
        };
        self.required("sharp_timestamps", |npy| {
            let times = Array::from_npy(npy)?.into_list()?;
            if times.len() != images.len() {
                return Err(format!("there are {} times for {} sharp images", times.len(), images.len()));
            }
            let sharp_frame = |(index, image)| {
                let time = times.get(index).truncate().ok_or_else(|| format!("value {index} is not a time"))?;
                Ok(SharpFrame { frame: usize::from(time > recording.exposures[0].end), time, image })
            };
            images.into_iter().enumerate().map(sharp_frame).collect()
        })
    }
}

fn missing(key: &str) -> String {
    format!("key {key} is missing, so this is not a sample; events alone need --frames")
}

fn blurry_frame(npy: &[u8]) -> Parsed<Image> {
    let array = Array::from_npy(npy)?;
    frame_format(&array.shape)?;
    image(&array, 0)
}

fn frame_format(shape: &[usize]) -> Parsed<(Size, Colour)> {
    match *shape {
        [1, height @ (1..), width @ (1..)] => Ok((Size::new(width, height), Colour::Grey)),
        [3, height @ (1..), width @ (1..)] => Ok((Size::new(width, height), Colour::Rgb)),
        _ => Err(format!("its shape is {shape:?}, but must be C x H x W with 1 or 3 channels")),
    }
}

fn sharp_images(npy: &[u8], recording: &Recording) -> Parsed<Vec<Image>> {
    let array = Array::from_npy(npy)?;
    let expected = [recording.colour.channels(), recording.size.height, recording.size.width];
    match array.shape.split_first() {
        Some((0, _)) => Ok(Vec::new()),
        Some((&count, rest)) if rest == expected => (0..count).map(|n| image(&array, n * array.stride(0))).collect(),
        _ => Err(format!("its shape is {:?}, but each image must be {expected:?} like blur1", array.shape)),
    }
}

/// The BGR planes along an array's last three axes, from the stored number `origin`.
fn image(array: &Array, origin: usize) -> Parsed<Image> {
    let axes = [3, 2, 1].map(|from_end| array.shape.len() - from_end);
    let [channels, height, width] = axes.map(|axis| array.shape[axis]);
    let [plane, row, column] = axes.map(|axis| array.stride(axis));
    let (size, colour) = (Size::new(width, height), if channels == 1 { Colour::Grey } else { Colour::Rgb });
    // The file's channels are BGR.
    fn gather<T: Copy + Default>(size: Size, channels: usize, value: impl Fn([usize; 3]) -> T) -> Vec<T> {
        let mut values = vec![T::default(); size.area() * channels];
        for (y, row) in values.chunks_exact_mut(size.width * channels).enumerate() {
            for channel in 0..channels {
                let places = row[channels - 1 - channel..].iter_mut().step_by(channels);
                places.enumerate().for_each(|(x, place)| *place = value([channel, y, x]));
            }
        }
        values
    }
    let at = |[channel, y, x]: [usize; 3]| origin + channel * plane + y * row + x * column;
    if let Some(bytes) = array.bytes() {
        return Ok(Image { size, colour, pixels: Pixels::U8(gather(size, channels, |place| bytes[at(place)])) });
    }
    let levels = gather(size, channels, |place| array.get(at(place)).to_f64());
    let pixels = if levels.iter().all(|&level| f64::from(level as u8) == level) {
        Pixels::U8(levels.iter().map(|&level| level as u8).collect())
    } else if let Some(level) = levels.iter().find(|&&level| !(level > -1.0 && level < 256.0)) {
        return Err(format!("its values must lie in 0 to 255, but one is {level}"));
    } else if levels.iter().all(|&level| level <= 1.0) {
        return Err("its values all lie in 0 to 1, but white must be 255".into());
    } else {
        Pixels::F32(levels.iter().map(|&level| (level / 255.0) as f32).collect())
    };
    Ok(Image { size, colour, pixels })
}

/// The sorted events inside the sensor, and a warning if some lay outside.
fn events(npy: &[u8], sensor: Size, exposures: &[Span]) -> Parsed<(Vec<Event>, Option<String>)> {
    const EXPECTED: &str = "save a dictionary of NumPy arrays, not lists or a structured array, \
        as in events={k: numpy.asarray(events[k]) for k in 'xytp'}";
    let (pickle, dictionary) = pickled_dictionary(npy).map_err(|cause| format!("{cause}; {EXPECTED}"))?;
    let column = |name| {
        let id = pickle.entry(dictionary, name).ok_or_else(|| format!("array {name} is missing"))?;
        let array = Array::from_pickle(&pickle, id).map_err(|cause| format!("{cause}; {EXPECTED}"));
        array.and_then(Array::into_list).map_err(|cause| format!("array {name}: {cause}"))
    };
    let [x, y, t, p] = [column("x")?, column("y")?, column("t")?, column("p")?];
    let lengths = [&x, &y, &t, &p].map(Array::len);
    if lengths != [t.len(); 4] {
        return Err(format!("x, y, t and p have different lengths: {lengths:?}"));
    }
    let times = (0..t.len()).map(|index| t.get(index).to_f64());
    if t.is_narrow_float() {
        clock::check_precision(times.clone(), exposures[0].duration().max(1) as f64)?;
    }

    let (mut events, mut polarities) = (Vec::with_capacity(t.len()), Polarities::default());
    let mut misfit = Misfit::new(sensor);
    for index in 0..t.len() {
        let [Some(x), Some(y), Some(t)] = [&x, &y, &t].map(|array| array.get(index).truncate()) else {
            return Err(format!("event {index}: x, y or t is not a number, or too large"));
        };
        let brighter = polarities.brighter(p.get(index).to_f64()).map_err(|cause| format!("event {index}: {cause}"))?;
        if let Some((x, y)) = misfit.place((x, y), 1) {
            events.push(Event { t, x, y, brighter });
        }
    }
    // The format crops events by dropping them, so here it takes more than a few to be an error.
    if misfit.is_swapped() || misfit.outside > events.len().max(1) {
        return Err(format!("{}; check x, y and scale_factor", misfit.describe()));
    }
    if !events.is_sorted_by_key(|event| event.t) {
        events.sort_by_key(|event| event.t);
    }
    checks::times(times, exposures)?;
    Ok((events, misfit.warning()))
}

//! What a recording's files hold, before anything is filtered or shifted.

use std::path::Path;

use evsharp_core::{Colour, Size};

use crate::{
    ReadOptions, Recording, Result, TimeUnit, assembly, clock, error::about, events::hot::HotPixels, frames::Timing,
    grid::Grid, sample, sources::Sources, survey::Survey, units,
};

/// A summary of a recording, or of events that have no frames. Times are in microseconds.
#[derive(Debug)]
pub struct Info {
    /// The format of the events, for people.
    pub format: String,
    /// The sensor's size, as stated or else as inferred from the frames.
    pub sensor: Option<Size>,
    /// One past the largest coordinates.
    pub reach: Size,
    /// How many events there are.
    pub events: u64,
    /// How many of them are brighter.
    pub positive: u64,
    /// The times of the first and the last in the file.
    pub ends: Option<[i64; 2]>,
    /// From the earliest to the latest.
    pub duration: u64,
    /// The events a second in the busiest batch of the file.
    pub peak_rate: Option<f64>,
    /// How many pixels are hot, and their number of events.
    pub hot_pixels: (usize, usize),
    /// How many trigger edges there are.
    pub triggers: usize,
    /// The frames, if there are any.
    pub frames: Option<FrameInfo>,
    /// What looks wrong, and what would keep it from being deblurred.
    pub problems: Vec<String>,
    /// The recording, unless a problem prevents it.
    pub recording: Option<Recording>,
}

/// The frames of an [`Info`].
#[derive(Debug)]
pub struct FrameInfo {
    /// How many there are.
    pub count: usize,
    /// Their size, before any crop.
    pub size: Size,
    /// Their channels.
    pub colour: Colour,
    /// The usual time from one to the next.
    pub period: Option<f64>,
    /// The shortest exposure and the longest, if they are known.
    pub exposures: Option<[u64; 2]>,
}

impl Info {
    /// Reads what [`Recording::open`] would. It fails only if a file cannot be read.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        if options.frames.is_none() && options.events.is_none() && sample::has_frames(path) {
            return Self::of_sample(sample::read_without_truth(path, options)?);
        }
        let mut sources = Sources::open(path, options)?;
        let mut frames = sources.frames.take();
        let shown = frames.as_ref().map(|frames| (frames.range.len(), frames.size, frames.colour));
        let timing = frames.as_mut().map(|frames| frames.take_timing(&sources.events, options, &mut sources.warnings));
        let known_timing = timing.as_ref().and_then(|timing| timing.as_ref().ok());

        let settled = known_timing
            .and_then(|timing| units::Units::settle(timing, &sources.events, options, &mut Vec::new()).ok());
        let stated = sources.events.unit.or(options.time_unit).or(settled.map(|units| units.events));
        let mut info = Self::of_events(&sources.events, stated, frames.is_none(), options)?;
        info.frames = shown.map(|(count, size, colour)| {
            let unit =
                |timing: &Timing| settled.map_or_else(|| units::frame_units(timing, options)[0], |units| units.frames);
            let exposures = |timing: &Timing| {
                let exposures = timing.check(options).and_then(|()| timing.exposures(unit(timing), options)).ok()?;
                let durations = exposures.iter().map(|exposure| exposure.duration());
                Some([durations.clone().min()?, durations.max()?])
            };
            let period = known_timing.and_then(|timing| Some(timing.period()? * unit(timing).microseconds()));
            FrameInfo { count, size, colour, period, exposures: known_timing.and_then(exposures) }
        });

        let warnings = sources.warnings.clone();
        match frames.zip(timing).map(|(frames, timing)| assembly::assemble(sources, frames, &timing?, options)) {
            Some(Ok(recording)) => {
                info.sensor = info.sensor.or(Some(recording.sensor));
                info.hot_pixels = recording.hot_pixels;
                info.problems.extend_from_slice(&recording.warnings);
                if recording.unit_is_guessed {
                    let guess = format!("no unit of time is named, and the frames' was taken to be {}", recording.unit);
                    info.problems.extend(about(path, [guess]));
                }
                info.recording = Some(recording);
            }
            failure => info
                .problems
                .extend(warnings.into_iter().chain(failure.and_then(Result::err).map(|error| error.to_string()))),
        }
        Ok(info)
    }

    /// Events that are not `alone` get their grid from the frames later.
    fn of_events(survey: &Survey, stated: Option<TimeUnit>, alone: bool, options: &ReadOptions) -> Result<Self> {
        let (description, times, mut notes) = (survey.stream.description(), &survey.times, Vec::new());
        let unit = stated.unwrap_or_else(|| units::guess_for_events(times));
        if stated.is_none() && times.count > 0 {
            notes.push(format!("it names no unit of time, and {unit} was assumed; --time-unit states it"));
        }
        let in_microseconds = |pair: Option<[_; 2]>| {
            let both = pair.map(|[a, b]| Ok([clock::microseconds(a, unit)?, clock::microseconds(b, unit)?]));
            both.transpose().map_err(|cause| survey.error(cause))
        };
        let duration = in_microseconds(times.range())?.map_or(0, |[first, last]| last.abs_diff(first));
        let rates = survey.parts.iter().filter(|_| survey.parts.len() > 1).filter_map(|part| {
            let microseconds = part.range[1].minus(part.range[0]) * unit.microseconds();
            (microseconds >= 100.0).then(|| 1e6 * part.count as f64 / microseconds)
        });
        let most = |axis: fn(&crate::grid::Point) -> f32| {
            survey.places.iter().map(|(point, _)| (axis(point) + 1.5) as usize).max()
        };
        let reach = Size::new(most(|point| point.x).unwrap_or(0), most(|point| point.y).unwrap_or(0));

        let sensor = options.sensor.or(description.sensor);
        let mut misfits = Vec::new();
        let grid = Grid::own(&survey.places, sensor.unwrap_or(reach), &mut misfits);
        let hot =
            grid.as_ref().map_or(HotPixels::NONE, |grid| HotPixels::find(&survey.places, grid, duration as f64 / 1e6));
        notes.extend(misfits.into_iter().chain(grid.err()).filter(|_| alone && sensor.is_some()));
        if times.count == 0 {
            notes.push("it holds no events".into());
        } else if times.count >= 1000 && !(0.1..0.9).contains(&(times.brighter as f64 / times.count as f64)) {
            notes.push("nearly all events have one polarity; check the biases, or the columns".into());
        }
        Ok(Self {
            format: description.format.clone(),
            sensor,
            reach,
            events: times.count,
            positive: times.brighter,
            ends: in_microseconds(times.ends)?,
            duration,
            peak_rate: rates.reduce(f64::max),
            hot_pixels: (hot.pixels, hot.events),
            triggers: survey.triggers.len(),
            frames: None,
            problems: about(survey.stream.path(), &notes).collect(),
            recording: None,
        })
    }

    fn of_sample(recording: Recording) -> Result<Self> {
        let Recording { size, colour, sensor, ref exposures, .. } = recording;
        let events = recording.events.all()?;
        let ends = events.first().zip(events.last()).map(|(first, last)| [first.t, last.t]);
        let most =
            |axis: fn(&evsharp_core::Event) -> u16| events.iter().map(|event| usize::from(axis(event)) + 1).max();
        let [first, second] = [0, 1].map(|frame| exposures[frame].duration());
        let period = Some(exposures[1].start.abs_diff(exposures[0].start) as f64);
        let info = Self {
            format: "a sample in the GEM authors' format".into(),
            sensor: Some(sensor),
            reach: Size::new(most(|event| event.x).unwrap_or(0), most(|event| event.y).unwrap_or(0)),
            events: events.len() as u64,
            positive: events.iter().filter(|event| event.brighter).count() as u64,
            ends,
            duration: ends.map_or(0, |[first, last]| last.abs_diff(first)),
            peak_rate: None,
            hot_pixels: (0, 0),
            triggers: 0,
            frames: Some(FrameInfo {
                count: 2,
                size,
                colour,
                period,
                exposures: Some([first.min(second), first.max(second)]),
            }),
            problems: recording.warnings.clone(),
            recording: None,
        };
        Ok(Self { recording: Some(recording), ..info })
    }
}

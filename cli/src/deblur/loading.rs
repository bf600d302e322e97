//! Reading the frames and events of jobs, a few at a time.

use std::{
    borrow::Cow,
    sync::{Arc, mpsc::SyncSender},
};

use anyhow::{Context, Result};
use evsharp::{Event, Span};
use evsharp_io::{Coverage, Image, Recording};

use super::{reach::Reach, schedule::Job};

/// A group of jobs ends once it takes this much for each thread. Two groups are in memory at a time.
const GROUP_BYTES: usize = 8 << 20;

/// A job with all that it reads, on one time axis.
pub struct Loaded<'a> {
    pub job: &'a Job,
    pub frame: Arc<Image>,
    pub exposure: Span,
    pub events: Cow<'a, [Event]>,
    /// One for each piece.
    pub targets: Vec<Span>,
}

/// Sends all `jobs` in order, and gives warnings about their events.
pub fn read<'a>(
    recording: &'a Recording,
    mut jobs: &'a [Job],
    is_edi: bool,
    queue: SyncSender<Vec<Loaded<'a>>>,
) -> Result<Vec<String>> {
    let mut frames = Frames { recording, latest: Vec::new() };
    let mut events = Events { recording, is_edi, coverage: Coverage::default(), unrecorded: None };
    // The first group is one job, so that rendering starts early.
    let mut most = 1;
    while let Some(group @ [_, ..]) = jobs.split_off(..group_length(recording, &jobs[..most.min(jobs.len())])) {
        let (frames, events) =
            rayon::join(|| frames.of(group), || group.iter().map(|job| events.of(job)).collect::<Result<Vec<_>>>());
        let loaded = group.iter().zip(frames?).zip(events?);
        let loaded =
            loaded.map(|((job, frame), (exposure, events, targets))| Loaded { job, frame, exposure, events, targets });
        queue.send(loaded.collect()).ok().context("rendering stopped")?;
        most = (2 * most).min(2 * rayon::current_num_threads());
    }
    Ok(events.warnings())
}

/// How many of `jobs` are read together.
fn group_length(recording: &Recording, jobs: &[Job]) -> usize {
    let spans = Vec::from_iter(jobs.iter().map(|job| recording.exposures[job.frame]));
    let frame = recording.size.area() * recording.colour.channels();
    let mut bytes = 0;
    let has_room = |events: &usize| {
        let before = bytes;
        bytes += frame + events * size_of::<Event>();
        before < GROUP_BYTES * rayon::current_num_threads()
    };
    recording.events.counts(&spans).into_iter().take_while(has_room).count()
}

struct Frames<'a> {
    recording: &'a Recording,
    latest: Vec<(usize, Arc<Image>)>,
}

impl Frames<'_> {
    fn of(&mut self, jobs: &[Job]) -> Result<Vec<Arc<Image>>> {
        let mut missing = Vec::new();
        for job in jobs {
            if self.find(job).is_none() && !missing.contains(&job.frame) {
                missing.push(job.frame);
            }
        }
        let decoded = self.recording.frames(&missing)?;
        self.latest.extend(missing.into_iter().zip(decoded.into_iter().map(Arc::new)));
        let frames = jobs.iter().map(|job| self.find(job).cloned()).collect::<Option<_>>();
        // A gap takes turns between two.
        self.latest.drain(..self.latest.len().saturating_sub(2));
        frames.context("a frame was not decoded")
    }

    fn find(&self, job: &Job) -> Option<&Arc<Image>> {
        self.latest.iter().find(|(index, _)| *index == job.frame).map(|(_, frame)| frame)
    }
}

struct Events<'a> {
    recording: &'a Recording,
    is_edi: bool,
    coverage: Coverage,
    /// The first gap that lacks its events.
    unrecorded: Option<Span>,
}

impl<'a> Events<'a> {
    /// The job's exposure, events and targets.
    fn of(&mut self, job: &Job) -> Result<(Span, Cow<'a, [Event]>, Vec<Span>)> {
        let (exposure, targets) = (self.recording.exposures[job.frame], job.pieces.iter().map(|piece| piece.target));
        let Some(gap) = job.gap else {
            let events = self.recording.events.during(exposure)?;
            self.coverage.add(exposure, &events);
            return Ok((exposure, events, targets.collect()));
        };
        let reach = Reach::new(exposure, gap, self.is_edi);
        let mut events = self.recording.events.during(reach.whole())?;
        let expected = events.len() as f64 * gap.duration() as f64 / exposure.duration().max(1) as f64;
        self.unrecorded = self.unrecorded.or((gap.select(&events).is_empty() && expected > 100.0).then_some(gap));
        reach.move_events(events.to_mut());
        Ok((reach.exposure(), events, targets.map(|target| reach.span(target)).collect()))
    }

    fn warnings(&self) -> Vec<String> {
        let unrecorded = self.unrecorded.map(|gap| {
            let (path, start) = (self.recording.path().display(), self.recording.format_time(gap.start));
            format!("{path}: the events between exposures are missing, first from {start}, so images there only fade")
        });
        self.coverage.warnings(self.recording).into_iter().chain(unrecorded).collect()
    }
}

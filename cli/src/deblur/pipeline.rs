//! Reading, rendering and writing, each on its own thread. The short queues between them bound the memory.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::{self, ScopedJoinHandle},
};

use anyhow::{Context, Result};
use evsharp::{Deblurrer, Event, Span};
use evsharp_io::{Coverage, Image, Recording};

use super::{
    destination::Destination,
    reach::Reach,
    schedule::{Job, Schedule},
};
use crate::report;

/// A job with all that it reads, on one time axis.
struct Loaded<'a> {
    job: &'a Job,
    frame: Arc<Image>,
    exposure: Span,
    events: Cow<'a, [Event]>,
    /// One for each piece.
    targets: Vec<Span>,
}

/// Writes the schedule's images, and gives warnings about the events that they were made from.
pub fn run(
    recording: &Recording,
    schedule: &Schedule,
    deblurrer: &mut Deblurrer,
    is_edi: bool,
    destination: &mut Destination,
) -> Result<Vec<String>> {
    let (blank_like, progress) = (destination.blank_like(), report::progress(schedule.outputs.len(), "images"));
    let ((to_render, loaded), (to_write, rendered)) = (sync_channel(0), sync_channel(2));
    thread::scope(|scope| {
        let reader = scope.spawn(|| read(recording, &schedule.jobs, is_edi, to_render));
        let writer = scope.spawn(|| destination.write(&schedule.outputs, rendered, &progress));
        let rendering = render(recording, loaded, deblurrer, blank_like, to_write);
        // A later stage that failed is also why the earlier ones stopped.
        let (read, written) = (join(reader), join(writer));
        written.and(rendering).and(read)
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn read<'a>(
    recording: &'a Recording,
    jobs: &'a [Job],
    is_edi: bool,
    queue: SyncSender<Loaded<'a>>,
) -> Result<Vec<String>> {
    let (mut coverage, mut unrecorded, mut latest) =
        (Coverage::default(), None, VecDeque::<(usize, Arc<Image>)>::new());
    for job in jobs {
        let frame = match latest.iter().find(|(index, _)| *index == job.frame) {
            Some((_, frame)) => frame.clone(),
            None => {
                // A gap takes turns between two.
                latest.truncate(1);
                latest.push_front((job.frame, Arc::new(recording.frame(job.frame)?)));
                latest[0].1.clone()
            }
        };
        let (mut exposure, mut targets) =
            (recording.exposures[job.frame], Vec::from_iter(job.pieces.iter().map(|piece| piece.target)));
        let mut events;
        if let Some(gap) = job.gap {
            let reach = Reach::new(exposure, gap, is_edi);
            events = recording.events.during(reach.whole())?;
            let expected = events.len() as f64 * gap.duration() as f64 / exposure.duration().max(1) as f64;
            unrecorded = unrecorded.or((gap.select(&events).is_empty() && expected > 100.0).then_some(gap));
            reach.move_events(events.to_mut());
            targets.iter_mut().for_each(|target| *target = reach.span(*target));
            exposure = reach.exposure();
        } else {
            events = recording.events.during(exposure)?;
            coverage.add(exposure, &events);
        }
        queue.send(Loaded { job, frame, exposure, events, targets }).ok().context("rendering stopped")?;
    }
    let unrecorded = unrecorded.map(|gap| {
        let (path, start) = (recording.path().display(), recording.format_time(gap.start));
        format!("{path}: the events between exposures are missing, first from {start}, so images there only fade")
    });
    Ok(coverage.warnings(recording).into_iter().chain(unrecorded).collect())
}

fn render(
    recording: &Recording,
    jobs: Receiver<Loaded<'_>>,
    deblurrer: &mut Deblurrer,
    blank_like: fn(&Image) -> Image,
    queue: SyncSender<(usize, Image)>,
) -> Result<()> {
    let (mut sums, mut latent) = (HashMap::<usize, Vec<f32>>::new(), Vec::new());
    for Loaded { job, frame, exposure, events, targets } in jobs {
        let place = || format!("{}: frame {}", recording.path().display(), job.frame);
        let mut shot = deblurrer.expose(frame.samples(), exposure, &events).with_context(place)?;
        for (index, piece) in job.pieces.iter().enumerate() {
            let (target, next) = (targets[index], targets.get(index + 1).copied());
            let mut image = piece.is_last.then(|| blank_like(&frame));
            if let Some(image) = image.as_mut().filter(|_| !sums.contains_key(&piece.output)) {
                shot.render_before(target, next, image.samples_mut()).with_context(place)?;
            } else {
                latent.resize(frame.samples().count(), 0.0);
                shot.render_before(target, next, &mut latent).with_context(place)?;
                let sum = sums.entry(piece.output).or_insert_with(|| vec![0.0; latent.len()]);
                sum.iter_mut().zip(&latent).for_each(|(sum, value)| *sum = (*sum + piece.weight * value).min(1.0));
            }
            if let Some(mut image) = image {
                if let Some(sum) = sums.remove(&piece.output) {
                    image.samples_mut().copy_from(&sum);
                }
                queue.send((piece.output, image))?;
            }
        }
    }
    Ok(())
}

//! Reading, rendering and writing, side by side. The short queues between them bound the memory.

use std::{
    collections::HashMap,
    sync::mpsc::{Receiver, SyncSender, channel, sync_channel},
    thread::{self, ScopedJoinHandle},
};

use anyhow::{Context, Result};
use evsharp::Deblurrer;
use evsharp_io::{Image, Recording};

use super::{
    destination::Destination,
    loading::{self, Loaded},
    schedule::Schedule,
};
use crate::report;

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
    // Images come back once they are written, since fresh pages take longer than a GPU does over a frame.
    let (to_reuse, written) = channel();
    let blank_like = move |frame: &Image| blank_like(frame, written.try_recv().ok());
    let is_written = |image| {
        progress.inc(1);
        drop(to_reuse.send(image));
    };
    thread::scope(|scope| {
        let reader = scope.spawn(|| loading::read(recording, &schedule.jobs, is_edi, to_render));
        let writer = scope.spawn(|| destination.write(&schedule.outputs, rendered, &is_written));
        let rendering = render(recording, loaded, deblurrer, blank_like, to_write);
        // A later stage that failed is also why the earlier ones stopped.
        let (read, written) = (join(reader), join(writer));
        written.and(rendering).and(read)
    })
}

pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn render(
    recording: &Recording,
    jobs: Receiver<Vec<Loaded<'_>>>,
    deblurrer: &mut Deblurrer,
    blank_like: impl Fn(&Image) -> Image,
    queue: SyncSender<(usize, Image)>,
) -> Result<()> {
    let (mut sums, mut latent) = (HashMap::<usize, Vec<f32>>::new(), Vec::new());
    for Loaded { job, frame, exposure, events, targets } in jobs.into_iter().flatten() {
        let place = || format!("{}: frame {}", recording.path().display(), job.frame);
        let mut shot = deblurrer.expose(frame.samples(), exposure, &events).with_context(place)?;
        for (index, piece) in job.pieces.iter().enumerate() {
            let (target, next) = (targets[index], targets[index + 1..].iter().copied());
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

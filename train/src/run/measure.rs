//! Timing a few steps, whose results are thrown away.

use std::time::{Duration, Instant};

use super::{Compile, Cost};
use crate::{
    Result,
    data::Batches,
    learner::{Course, Progress, Sizes},
};

/// The part of a run's time that one measurement may take, and the most that is of any use.
const SHARE_OF_RUN: f64 = 0.006;
const LONGEST: f64 = 5.0;
/// Small enough to leave the network as it is.
const RATE: f32 = 1e-6;

/// `seconds` is the time of the whole run, and `serial` differs between calls, to reach pairs that are not yet decoded.
pub(super) fn cost(
    compile: Compile<'_>,
    course: &Course,
    start: &Progress,
    batches: Batches<'_>,
    seconds: f64,
    serial: u64,
) -> Result<Cost> {
    let mut learner = compile(course, start, course.needs_teacher().then_some(&start.parameters))?;
    let limit = Duration::from_secs_f64((seconds * SHARE_OF_RUN).min(LONGEST));
    let (mut decoding, mut cropping, mut learning, mut steps) = (Duration::ZERO, Duration::ZERO, Duration::ZERO, 0);
    for turn in 0.. {
        let get = || timed(|| batches.get(serial << 20 | turn));
        let ((_, first_time), (batch, second_time)) = (get()?, get()?);
        let small_frame = turn as usize % course.crops[batch.sizes.crop].small_frames.len().max(1);
        let (_, step_time) =
            timed(|| Ok(learner.step(&batch.examples, RATE, Sizes { small_frame, ..batch.sizes })?))?;
        // The first step also pays for the pages of its memory.
        if turn > 0 {
            decoding += first_time.saturating_sub(second_time);
            (cropping, learning, steps) = (cropping + second_time, learning + step_time, steps + 1);
            if decoding + learning >= limit {
                break;
            }
        }
    }
    // Loading runs beside the steps, on the same cores.
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
    let [decoding, cropping] = [decoding, cropping].map(|time| time.as_secs_f64() / f64::from(steps) / cores);
    let step = learning.as_secs_f64() / f64::from(steps) + cropping;
    Ok(match batches.source.pairs() {
        Some(pairs) => Cost { step, decoding: decoding * pairs as f64 / batches.size as f64 },
        None => Cost { step: step + decoding / batches.source.uses() as f64, decoding: 0.0 },
    })
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

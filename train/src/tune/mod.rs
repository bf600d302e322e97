//! Fitting trained weights to one camera's own footage, with no sharp frames. `docs/tuning.md` is the manual.

mod judge;

use std::{
    f64::consts::PI,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use evsharp::{EngineError, Weights};

use crate::{
    Result,
    data::{Batches, Footage, Source},
    learner::{Course, Distance, Learner, Losses, Optimiser, Progress},
    run::Compile,
};
use judge::Judge;

const BATCH: usize = 1;
const PEAK_RATE: f64 = 2.5e-4;
const WARMUP_STEPS: f64 = 20.0;
/// The share of the time that passes before the student is judged. Most of the gain has come by then.
const TRIAL: f64 = 0.25;
/// In decibels. Less than this is within the noise of a few crops.
const LEAST_GAIN: f64 = 0.1;

/// What tuning works with.
#[derive(Clone, Copy)]
pub struct Tuning<'a> {
    /// The engine.
    pub compile: Compile<'a>,
    /// Threads to judge with, or 0 for one on each core.
    pub threads: usize,
    /// How long it learns.
    pub time: Duration,
    /// Once this is set, it judges what it has and ends.
    pub stop: &'a AtomicBool,
    /// Hears the share of the time that has passed, after each step.
    pub advance: &'a dyn Fn(f64),
    /// Hears doubts about the data.
    pub warn: &'a dyn Fn(&str),
}

/// How tuning ended.
pub struct Tuned {
    /// The new weights, if they are clearly better than the first.
    pub weights: Option<Weights>,
    /// The held-out score of the first weights and of the student when it was judged, in decibels. Higher is better.
    pub scores: [f64; 2],
    /// The steps taken.
    pub steps: u64,
}

impl Tuning<'_> {
    /// Fits `start` to `footage`.
    ///
    /// A student that is clearly better on the held-out crops after the trial goes on to learn from those too, since they
    /// may be a good part of a short clip. Any other has the rest of the time to become so.
    pub fn run(&self, start: &Weights, footage: &Footage) -> Result<Tuned> {
        let (began, network) = (Instant::now(), start.network());
        let (crop, channel_order) = (footage.crop(), network.channel_order);
        if let Some(culprits) = footage.too_small(crop.sensor) {
            (self.warn)(&format!(
                "only the top left {} of each sample is judged: {culprits}",
                footage.geometry().frame
            ));
        }
        let batches =
            Batches { source: footage, seed: 0, size: BATCH, crop, channel_order, supervised: false, retimed: true };
        let course = Course {
            network,
            crops: batches.crops(),
            optimiser: Optimiser::Muon,
            weights: Losses { reblur: 50.0, seam: 20.0, ..Losses::default() },
            distance: Distance::L1,
            weight_decay: 0.0,
            clip: 50.0,
        };
        let judge = Judge { crops: footage.held_out(channel_order)?, crop: &course.crops[0], threads: self.threads };
        let first = judge.score(start)?;
        let progress = Progress { parameters: start.parameters().clone(), ..Progress::default() };
        let mut learner = (self.compile)(&course, &progress, None)?;
        let judge = |learner: &mut dyn Learner| {
            let judged = Weights::new(network, learner.progress()?.parameters)
                .and_then(|weights| Ok((judge.score(&weights)?, weights)));
            match judged {
                Err(evsharp::Error::Engine(EngineError::NotFinite)) => Ok((f64::NEG_INFINITY, start.clone())),
                judged => judged,
            }
        };

        let mut steps = 0;
        // At least one step, and then on until `end` of the time. It says whether any time is left.
        let mut learn = |learner: &mut dyn Learner, batches: Batches<'_>, end: f64| {
            thread::scope(|scope| -> Result<bool> {
                let share = || began.elapsed().div_duration_f64(self.time).min(1.0);
                for batch in batches.ahead(scope, steps..u64::MAX) {
                    let batch = batch?;
                    steps += 1;
                    let rate = PEAK_RATE * (steps as f64 / WARMUP_STEPS).min(1.0) * (1.0 + (PI * share()).cos()) / 2.0;
                    learner.step(&batch.examples, rate as f32, batch.sizes)?;
                    footage.take_warnings().iter().for_each(|warning| (self.warn)(warning));
                    (self.advance)(share());
                    if share() >= end || self.stop.load(Ordering::Relaxed) {
                        break;
                    }
                }
                Ok(share() < 1.0 && !self.stop.load(Ordering::Relaxed))
            })
        };

        let goes_on = learn(&mut *learner, batches, TRIAL)?;
        let (mut score, mut weights) = judge(&mut *learner)?;
        if goes_on && score >= first + LEAST_GAIN {
            learn(&mut *learner, Batches { source: &footage.whole(), ..batches }, 1.0)?;
            // It has seen these crops by now, so this only shows that nothing went wrong.
            let (last_score, last) = judge(&mut *learner)?;
            weights = if last_score >= score { last } else { weights };
        } else if goes_on {
            learn(&mut *learner, batches, 1.0)?;
            (score, weights) = judge(&mut *learner)?;
        }
        Ok(Tuned { weights: (score >= first + LEAST_GAIN).then_some(weights), scores: [first, score], steps })
    }
}

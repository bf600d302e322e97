//! Starting a run, or finding out whether one may go on.

use std::{
    path::Path,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use evsharp::{ChannelOrder, Parameters, San, Weights};

use super::{
    Notice, Outcome, Overrides, Phase, Plan, Settings,
    checkpoint::{self, Checkpoint, FORMAT_VERSION, Record, Tally},
    fit,
    folder::Folder,
    measure,
    plan::wanted_crop,
    trainer,
};
use crate::{
    Error, Result,
    data::{Batches, Source},
    learner::{Course, Learner, Progress, Start},
};

/// Makes a learner for a course, from where it starts and with its teacher.
pub type Compile<'a> = &'a dyn Fn(&Course, &Progress, Option<&Parameters>) -> evsharp::Result<Box<dyn Learner>>;

/// What a run works with. None of it changes the result on the CPU.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The engine.
    pub compile: Compile<'a>,
    /// A network's first parameters, for a seed.
    pub initialise: &'a dyn Fn(San, Start, u64) -> evsharp::Result<Parameters>,
    /// Threads for the previews, or 0 for one on each core.
    pub threads: usize,
    /// The time between checkpoints.
    pub checkpoint_interval: Duration,
    /// Once this is set, the run saves and stops after its step.
    pub stop: &'a AtomicBool,
    /// Hears how the run goes.
    pub notify: &'a dyn Fn(Notice<'_>),
}

/// A run whose folder is held, and whose settings are known.
pub struct Run {
    folder: Folder,
    settings: Settings,
    weights: Option<Weights>,
    saved: Option<Checkpoint>,
    opened: Instant,
}

impl Run {
    /// Takes `folder` for a new run, from `weights` or from scratch.
    ///
    /// With `resume` it goes on with the run that is there, if any. Settings and weights that are given must then be
    /// that run's own, unless it has saved no step.
    pub fn open(folder: &Path, overrides: &Overrides, mut weights: Option<Weights>, resume: bool) -> Result<Self> {
        let (opened, mut settings) = (Instant::now(), Settings::default().with(overrides)?);
        let folder = Folder::open(folder)?;
        let mut saved = match folder.read_checkpoint() {
            saved if resume => saved?,
            Ok(saved) if saved.as_ref().is_none_or(|saved| saved.record.tally.steps == 0) => None,
            _ => {
                let cause = "there is a run here; pass --resume to go on with it, or choose another -o";
                return Err(Error::file(&folder.path, cause));
            }
        };
        if let Some(checkpoint @ Checkpoint { record, .. }) = &saved {
            settings = record.settings.with(overrides)?;
            let conflict = conflict(record, &settings, weights.as_ref());
            if record.tally.steps == 0 {
                // It may have to begin again, and what was not repeated still holds then.
                if weights.is_none() && record.first_weights.is_some() {
                    weights = Some(checkpoint.weights()?);
                }
                if conflict.is_some() {
                    saved = None;
                }
            } else if let Some(conflict) = conflict {
                return Err(Error::file(&folder.path, format!("it cannot resume with {conflict}")));
            }
        }
        Ok(Self { folder, settings, weights, saved, opened })
    }

    /// The settings, which say what data it needs.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Trains until the schedule ends or the run is told to stop.
    pub fn train(mut self, source: &dyn Source, surroundings: Surroundings<'_>) -> Result<Outcome> {
        let checkpoint = match self.saved.take() {
            Some(saved) if saved.record.data == source.fingerprint() => saved,
            Some(Checkpoint { record, .. }) if record.tally.steps > 0 => {
                let cause =
                    format!("it cannot resume on other data: {}, and not {}", source.fingerprint(), record.data);
                return Err(Error::file(&self.folder.path, cause));
            }
            _ => self.begin(source, surroundings)?,
        };
        trainer::train(&self.folder, checkpoint, source, surroundings)
    }

    fn begin(&self, source: &dyn Source, surroundings: Surroundings<'_>) -> Result<Checkpoint> {
        let (settings, network) = (&self.settings, self.network()?);
        let mut plan = Plan::new(settings, source)?;
        let parameters = match &self.weights {
            Some(weights) => weights.parameters().clone(),
            None if plan.first_epochs > 0 => (surroundings.initialise)(network, settings.start, settings.seed)?,
            None => return Err(Error::Settings("stage 2 alone needs --weights, for its first teacher".into())),
        };
        let progress = Progress { parameters, ..Progress::default() };
        let largest = plan.crop();
        if let Some(minutes) = settings.minutes {
            let (seconds, mut serial) = (f64::from(minutes) * 60.0, 0);
            let measure = |plan: &Plan, phase: &Phase| {
                serial += 1;
                let batches = batches(source, settings, plan, network);
                let course = plan.course(settings, network, phase, batches.crops());
                let cost = measure::cost(surroundings.compile, &course, &progress, batches, seconds, serial)?;
                Ok((cost, seconds - self.opened.elapsed().as_secs_f64()))
            };
            plan = fit(&plan, settings, source.geometry(), measure)?;
        }
        if plan.crop() == largest
            && let Some(culprits) = source.too_small(wanted_crop(settings, source.geometry()))
        {
            (surroundings.notify)(Notice::Warning(&format!("the crop is only {}: {culprits}", largest.frame)));
        }
        let record = Record {
            format_version: FORMAT_VERSION,
            settings: settings.clone(),
            plan,
            network,
            data: source.fingerprint(),
            first_weights: self.weights.as_ref().map(checkpoint::checksum),
            tally: Tally::default(),
        };
        Ok(Checkpoint { record, progress, teacher: Parameters::new(), best: Parameters::new() })
    }

    /// The network that it trains.
    pub fn network(&self) -> Result<San> {
        if let Some(saved) = &self.saved {
            return Ok(saved.record.network);
        }
        let Settings { num_bins, im_in_channel, takes_threshold, .. } = self.settings;
        let Some(network) = self.weights.as_ref().map(Weights::network) else {
            let channel_order = if im_in_channel == Some(1) { ChannelOrder::Grey } else { San::RELEASED.channel_order };
            return Ok(San {
                channel_order,
                bins: num_bins.unwrap_or(San::RELEASED.bins),
                takes_threshold: takes_threshold == Some(true),
            });
        };
        if let Some(stated) = takes_threshold.filter(|&stated| stated != network.takes_threshold) {
            return Err(Error::Settings(format!("takes_threshold is {stated}, but the weights say otherwise")));
        }
        let stated =
            [("num_bins", num_bins, network.bins), ("im_in_channel", im_in_channel, network.channel_order.channels())];
        for (key, stated, actual) in stated {
            if let Some(stated) = stated.filter(|&stated| stated != actual) {
                return Err(Error::Settings(format!("{key} is {stated}, but the weights have {actual}")));
            }
        }
        Ok(network)
    }
}

/// What was given that is not the saved run's own.
fn conflict(record: &Record, settings: &Settings, weights: Option<&Weights>) -> Option<String> {
    // This one only says whether `roi_size` came as a flag, which matters only if `minutes` then shrank the crop.
    let shrink_roi = record.settings.shrink_roi;
    if let Some((key, then, now)) = record.settings.difference(&Settings { shrink_roi, ..settings.clone() }) {
        let then = if then.is_null() { "left at its default".into() } else { then.to_string() };
        return Some(format!("{key} {now}, which was {then}"));
    }
    let [width, height] = record.plan.sensor;
    let was_shrunk = shrink_roi && settings.minutes.is_some() && settings.roi_size != Some([height, width]);
    if was_shrunk && !settings.shrink_roi {
        return Some(format!("this --roi-size, since --minutes chose {height},{width}"));
    }
    let are_others = weights.is_some_and(|weights| Some(checkpoint::checksum(weights)) != record.first_weights);
    are_others.then(|| "these --weights, since it began with others".into())
}

pub(super) fn batches<'a>(source: &'a dyn Source, settings: &Settings, plan: &Plan, network: San) -> Batches<'a> {
    Batches {
        source,
        seed: settings.seed,
        size: settings.batch_size,
        crop: plan.crop(),
        channel_order: network.channel_order,
        supervised: settings.is_supervised(),
        retimed: settings.reblur_weight > 0.0,
    }
}

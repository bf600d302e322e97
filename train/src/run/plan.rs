//! The schedule: what each step's rate, losses and crop are.

use std::{f64::consts::PI, mem::take, ops::Range};

use evsharp::{San, Size};
use serde::{Deserialize, Serialize};

use super::{Scheduler, Settings};
use crate::{
    Error, Result,
    data::{Geometry, Source},
    learner::{Course, Crop, Losses},
};

/// The paper's crop, in frame pixels.
const CROP_SIDE: f64 = 256.0;
/// The paper warms up for 10 epochs of 210.
const EPOCHS_PER_WARMUP_EPOCH: u64 = 21;
/// Over fewer examples than this, an epoch's loss says more about the crops it drew than about the network.
const LEAST_PAIRS_TO_COMPARE_EPOCHS: usize = 300;
/// For a source that never repeats.
const ENDLESS_EPOCH_STEPS: u64 = 250;

/// The numbers that follow from the settings, the data and, if there is a time limit, the machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The crop's width and height in frame pixels.
    pub frame: [usize; 2],
    /// The same in event pixels.
    pub sensor: [usize; 2],
    /// Steps in an epoch.
    pub epoch_steps: u64,
    /// Stage 1's epochs.
    pub first_epochs: u64,
    /// Those of them over which the rate rises.
    pub warmup_epochs: u64,
    /// Those over which it then falls.
    pub decay_epochs: u64,
    /// Stage 2's cycles.
    pub cycles: u64,
    /// Each cycle's epochs.
    pub cycle_epochs: u64,
    /// Whether a phase hands on its lowest-loss epoch, and not its last. Only long epochs on the same pairs compare.
    pub keeps_best: bool,
}

/// Stage 1, or one cycle of stage 2.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    /// 0 for stage 1.
    pub cycle: u64,
    /// Its steps among the run's, from zero.
    pub steps: Range<u64>,
}

impl Phase {
    /// 1 or 2.
    pub fn stage(&self) -> u64 {
        1 + self.cycle.min(1)
    }
}

impl Plan {
    /// The schedule as the settings give it, with no regard to `minutes`.
    pub fn new(settings: &Settings, source: &dyn Source) -> Result<Self> {
        let Geometry { frame, sensor } = crop(settings, source)?;
        let pass = source.pairs().map(|pairs| pairs.div_ceil(settings.batch_size) as u64);
        let first_epochs = settings.first_stage_epoch;
        let warmup_epochs = settings.warmup_epoch.unwrap_or(first_epochs.div_ceil(EPOCHS_PER_WARMUP_EPOCH));
        let plan = Self {
            frame: [frame.width, frame.height],
            sensor: [sensor.width, sensor.height],
            epoch_steps: settings.epoch_steps.or(pass).unwrap_or(ENDLESS_EPOCH_STEPS),
            first_epochs,
            warmup_epochs,
            decay_epochs: settings.lr_decay_steps.unwrap_or(first_epochs.saturating_sub(warmup_epochs).max(1)),
            cycles: if settings.second_stage_epoch == 0 { 0 } else { settings.second_stage_cycle },
            cycle_epochs: settings.second_stage_epoch,
            keeps_best: source.pairs() >= Some(LEAST_PAIRS_TO_COMPARE_EPOCHS) && settings.epoch_steps.is_none(),
        };
        if plan.steps() == 0 {
            return Err(Error::Settings("neither stage has any epochs, so there is nothing to train".into()));
        }
        if let Some(phase) = plan.phases().find(|phase| losses(settings, phase) == Losses::default()) {
            return Err(Error::Settings(format!("every loss of stage {} has a weight of 0", phase.stage())));
        }
        Ok(plan)
    }

    /// The crop.
    pub fn crop(&self) -> Geometry {
        let [frame, sensor] = [self.frame, self.sensor].map(|[width, height]| Size::new(width, height));
        Geometry { frame, sensor }
    }

    /// The steps of the whole run.
    pub fn steps(&self) -> u64 {
        (self.first_epochs + self.cycles * self.cycle_epochs) * self.epoch_steps
    }

    /// The phases that have any steps, in order.
    pub fn phases(&self) -> impl Iterator<Item = Phase> {
        let end = |cycle| (self.first_epochs + cycle * self.cycle_epochs) * self.epoch_steps;
        let phase = move |cycle: u64| Phase { cycle, steps: cycle.checked_sub(1).map_or(0, end)..end(cycle) };
        (0..=self.cycles).map(phase).filter(|phase| !phase.steps.is_empty())
    }

    /// The epoch of a step within its phase, from zero.
    pub fn epoch(&self, phase: &Phase, step: u64) -> u64 {
        (step - phase.steps.start) / self.epoch_steps
    }

    /// The learning rate, which changes once in each epoch.
    pub fn rate(&self, settings: &Settings, phase: &Phase, step: u64) -> f32 {
        let (peak, warmup, decay) = match phase.cycle {
            0 => (f64::from(settings.lr), self.warmup_epochs, self.decay_epochs),
            _ => (f64::from(settings.second_stage_lr), 0, self.cycle_epochs),
        };
        let epoch = self.epoch(phase, step);
        let least = f64::from(settings.lr_decay_min_lr).min(peak);
        (match (epoch.checked_sub(warmup), settings.lr_scheduler) {
            (None, _) => peak * (epoch + 1) as f64 / warmup as f64,
            (Some(since), Scheduler::Cosine) => {
                least + (peak - least) * (1.0 + (PI * since.min(decay) as f64 / decay as f64).cos()) / 2.0
            }
            (Some(since), Scheduler::Step) => peak * f64::from(settings.lr_decay_rate).powf((since / decay) as f64),
            (Some(_), Scheduler::Constant) => peak,
        }) as f32
    }

    /// What the engine compiles for a phase, whose batches have the sizes of `crops`.
    pub fn course(&self, settings: &Settings, network: San, phase: &Phase, mut crops: Vec<Crop>) -> Course {
        let mut weights = losses(settings, phase);
        // With no smaller size to try, SG is TG, and need not be computed twice.
        if crops.iter().all(|crop| crop.frame == crop.sensor) {
            weights.temporal += take(&mut weights.spatial);
        }
        crops.iter_mut().filter(|_| weights.spatial == 0.0).for_each(|crop| crop.small_frames.clear());
        Course {
            network,
            crops,
            optimiser: settings.optimiser,
            weights,
            distance: settings.loss,
            weight_decay: settings.weight_decay,
            clip: if settings.clip > 0.0 { settings.clip } else { f32::INFINITY },
        }
    }
}

fn losses(settings: &Settings, phase: &Phase) -> Losses {
    let [brightness, structure, temporal, spatial] = settings.loss_weight;
    let (temporal, spatial) = if phase.cycle == 0 { (0.0, 0.0) } else { (temporal, spatial) };
    let Settings { supervised_weight: supervised, reblur_weight: reblur, seam_weight: seam, .. } = *settings;
    Losses { brightness, structure, temporal, spatial, supervised, reblur, seam }
}

/// The crop in event pixels, if the data were large enough.
pub(super) fn wanted_crop(settings: &Settings, whole: Geometry) -> Size {
    let [height, width] = settings.roi_size.unwrap_or([((CROP_SIDE / whole.ratio()).round() as usize).max(1); 2]);
    Size::new(width, height)
}

fn crop(settings: &Settings, source: &dyn Source) -> Result<Geometry> {
    let whole = source.geometry();
    let (Geometry { frame, sensor }, ratio) = (whole, whole.ratio());
    if let Some(stated) = settings.scale_factor
        && sensor.height.abs_diff((frame.height as f32 / stated) as usize) > 1
    {
        return Err(Error::Settings(format!("scale_factor is {stated}, but the dataset's is {ratio:.2}")));
    }
    let wanted = wanted_crop(settings, whole);
    let side = wanted.width.min(sensor.width).min(sensor.height);
    let [height, width] = settings.roi_size.unwrap_or([side; 2]);
    let may_shrink = settings.minutes.is_some() && settings.shrink_roi;
    if (height > sensor.height || width > sensor.width) && !may_shrink {
        let cause = format!("roi_size is {height} high and {width} wide, but the data has only {sensor} event pixels");
        let culprits = source.too_small(wanted).map(|culprits| format!("; {culprits}")).unwrap_or_default();
        return Err(Error::Settings(cause + &culprits));
    }
    Ok(whole.crop(Size::new(width.min(sensor.width), height.min(sensor.height))))
}

//! All that the user chooses about a run's result, under the names of the authors' config files.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Error, Result,
    data::Simulated,
    learner::{Distance, Optimiser, Start},
};

/// Values for some of the fields of [`Settings`], by name.
pub type Overrides = Map<String, Value>;

/// How the rate falls after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    /// Along half a cosine, to `lr_decay_min_lr`.
    Cosine,
    /// By `lr_decay_rate` at a time.
    Step,
    /// Not at all.
    Constant,
}

/// What a run is asked to do. The default is the paper's schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The seed of the first weights and of every batch.
    pub seed: u64,
    /// Examples in a step.
    pub batch_size: usize,
    /// The crop's height and width in event pixels. The default covers 256 frame pixels.
    pub roi_size: Option<[usize; 2]>,
    /// Whether `minutes` may choose a smaller crop than that.
    pub shrink_roi: bool,
    /// Frame pixels across an event pixel. A dataset must agree, and the simulator follows it.
    pub scale_factor: Option<f32>,
    /// The share of simulated layers whose channels are shuffled and tinted.
    pub recolour: f32,
    /// The examples that each simulated clip serves.
    pub clip_uses: u16,
    /// Time bins of the network. Given weights must agree.
    pub num_bins: Option<usize>,
    /// Frame channels of the network, 1 or 3. Given weights must agree.
    pub im_in_channel: Option<usize>,
    /// Whether the network takes the contrast threshold. Given weights must agree.
    pub takes_threshold: Option<bool>,
    /// The first weights, unless some are given.
    pub start: Start,
    /// How a gradient becomes a step.
    pub optimiser: Optimiser,
    /// Stage 1's peak rate.
    pub lr: f32,
    /// Each cycle's peak rate.
    pub second_stage_lr: f32,
    /// How the rate falls.
    pub lr_scheduler: Scheduler,
    /// Where the cosine ends.
    pub lr_decay_min_lr: f32,
    /// The epochs over which stage 1's rate falls. The default is all after the warm-up.
    pub lr_decay_steps: Option<u64>,
    /// The factor of the step scheduler.
    pub lr_decay_rate: f32,
    /// The epochs over which stage 1's rate rises. The default is one in 21.
    pub warmup_epoch: Option<u64>,
    /// This times each parameter is added to its gradient.
    pub weight_decay: f32,
    /// The largest gradient norm, or 0 for no limit.
    pub clip: f32,
    /// How the losses measure.
    pub loss: Distance,
    /// The weights of BC, SC, TG and SG. Stage 1 uses only the first two.
    pub loss_weight: [f32; 4],
    /// The weight of the loss against sharp frames, in both stages.
    pub supervised_weight: f32,
    /// The weight of RB, in both stages.
    pub reblur_weight: f32,
    /// The weight of SM, in both stages.
    pub seam_weight: f32,
    /// Stage 1's epochs.
    pub first_stage_epoch: u64,
    /// Stage 2's cycles.
    pub second_stage_cycle: u64,
    /// Each cycle's epochs.
    pub second_stage_epoch: u64,
    /// Steps in an epoch. The default is one pass over the dataset.
    pub epoch_steps: Option<u64>,
    /// The time to fit the schedule into.
    pub minutes: Option<f32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1226,
            batch_size: 4,
            roi_size: None,
            shrink_roi: true,
            scale_factor: None,
            recolour: 0.0,
            clip_uses: Simulated::USES,
            num_bins: None,
            im_in_channel: None,
            takes_threshold: None,
            start: Start::Release,
            optimiser: Optimiser::Adam,
            lr: 1e-3,
            second_stage_lr: 5e-4,
            lr_scheduler: Scheduler::Cosine,
            lr_decay_min_lr: 1e-5,
            lr_decay_steps: None,
            lr_decay_rate: 0.5,
            warmup_epoch: None,
            weight_decay: 0.0,
            // The usual limit of 1, for losses that are weighted 50.
            clip: 50.0,
            loss: Distance::L1,
            loss_weight: [50.0, 1.0, 50.0, 50.0],
            supervised_weight: 0.0,
            reblur_weight: 0.0,
            seam_weight: 0.0,
            first_stage_epoch: 210,
            second_stage_cycle: 15,
            second_stage_epoch: 30,
            epoch_steps: None,
            minutes: None,
        }
    }
}

impl Settings {
    /// These settings with some changed. It fails, naming the key, unless the result is in range.
    pub fn with(&self, overrides: &Overrides) -> Result<Self> {
        let (mut values, mut settings) = (self.values(), self.clone());
        for (key, value) in overrides {
            if values.insert(key.clone(), value.clone()).is_none() {
                return Err(Error::Settings(format!("there is no setting called {key}")));
            }
            settings = serde_json::from_value(values.clone().into())
                .map_err(|cause| Error::Settings(format!("{key} cannot be {value}: {cause}")))?;
        }
        match settings.ranges().into_iter().find(|(_, holds, _)| !holds) {
            Some((key, _, range)) => Err(Error::Settings(format!("{key} is {}, but must be {range}", values[key]))),
            None => Ok(settings),
        }
    }

    /// Whether the run needs sharp frames.
    pub fn is_supervised(&self) -> bool {
        self.supervised_weight > 0.0
    }

    /// The first setting that is not the same in `other`, with both its values.
    pub(super) fn difference(&self, other: &Self) -> Option<(String, Value, Value)> {
        let other = other.values();
        let (key, value) = self.values().into_iter().find(|(key, value)| other[key] != *value)?;
        let theirs = other[&key].clone();
        Some((key, value, theirs))
    }

    fn values(&self) -> Overrides {
        // By way of text, which keeps 0.001 from being widened to 0.0010000000474974513.
        serde_json::to_string(self).and_then(|text| serde_json::from_str(&text)).expect("settings are a JSON object")
    }

    fn ranges(&self) -> Vec<(&'static str, bool, &'static str)> {
        const MOST: u64 = 1_000_000;
        let positive = |key, value: f32| (key, value > 0.0 && value.is_finite(), "above 0");
        let weight = |key, value: f32| (key, value >= 0.0 && value.is_finite(), "0 or more");
        let epochs = |key, value: u64| (key, value <= MOST, "at most a million");
        let count = |key, value: Option<u64>| (key, (1..=MOST).contains(&value.unwrap_or(1)), "from 1 to a million");
        let mut ranges = vec![
            ("batch_size", (1..=4096).contains(&self.batch_size), "from 1 to 4096"),
            ("roi_size", self.roi_size.iter().flatten().all(|&side| side > 0), "above 0"),
            ("scale_factor", self.scale_factor.is_none_or(|ratio| (1.0..=64.0).contains(&ratio)), "from 1 to 64"),
            ("clip_uses", (1..=64).contains(&self.clip_uses), "from 1 to 64"),
            ("recolour", (0.0..=1.0).contains(&self.recolour), "from 0 to 1"),
            ("num_bins", self.num_bins.is_none_or(|bins| (1..=256).contains(&bins)), "from 1 to 256"),
            ("im_in_channel", matches!(self.im_in_channel, None | Some(1 | 3)), "1 or 3"),
            ("second_stage_cycle", self.second_stage_cycle <= 10_000, "at most 10000"),
            positive("lr", self.lr),
            positive("second_stage_lr", self.second_stage_lr),
            positive("lr_decay_rate", self.lr_decay_rate),
            positive("minutes", self.minutes.unwrap_or(1.0)),
            weight("lr_decay_min_lr", self.lr_decay_min_lr),
            weight("weight_decay", self.weight_decay),
            weight("clip", self.clip),
            weight("supervised_weight", self.supervised_weight),
            weight("reblur_weight", self.reblur_weight),
            weight("seam_weight", self.seam_weight),
            epochs("first_stage_epoch", self.first_stage_epoch),
            epochs("second_stage_epoch", self.second_stage_epoch),
            epochs("warmup_epoch", self.warmup_epoch.unwrap_or(0)),
            count("lr_decay_steps", self.lr_decay_steps),
            count("epoch_steps", self.epoch_steps),
        ];
        ranges.extend(self.loss_weight.map(|value| weight("loss_weight", value)));
        ranges
    }
}

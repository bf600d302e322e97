//! A flag for each setting, under the name that it has in a config file.

use anyhow::{Result, bail};
use clap::Args;
use evsharp_train::run::Overrides;
use serde::Serialize;

#[derive(Args, Serialize)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// Fit the schedule and the crop into this time
    #[arg(long, value_name = "M", value_parser = finite)]
    minutes: Option<f64>,

    /// Run only this stage; 2 needs --weights
    #[arg(long, value_name = "1|2", value_parser = clap::value_parser!(u8).range(1..=2))]
    #[serde(skip)]
    stage: Option<u8>,

    /// The seed of the first weights and of every batch [default: 1226]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,

    /// Examples in a step [default: 4]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,

    /// The crop in event pixels, which --minutes then keeps [default: 256 frame pixels]
    #[arg(long, value_name = "SIDE|H,W", value_delimiter = ',', action = clap::ArgAction::Set)]
    roi_size: Option<Vec<usize>>,

    /// Frame pixels across an event pixel [default: the dataset's, or 1 for the simulator]
    #[arg(long, value_name = "R", value_parser = finite)]
    scale_factor: Option<f64>,

    /// The share of simulated layers whose channels are shuffled and tinted [default: 0]
    #[arg(long, value_name = "F", value_parser = finite, requires = "simulate")]
    recolour: Option<f64>,

    /// The examples that each simulated clip serves; a GPU needs more to stay busy [default: 4]
    #[arg(long, value_name = "N", requires = "simulate")]
    clip_uses: Option<u16>,

    /// The network's time bins [default: 16]
    #[arg(long, value_name = "N")]
    num_bins: Option<usize>,

    /// The network's frame channels, 1 or 3 [default: 3]
    #[arg(long, value_name = "N")]
    im_in_channel: Option<usize>,

    /// The network weighs each event by the contrast threshold, and so suits any [default: as --weights, or not]
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    takes_threshold: bool,

    /// The first weights, without --weights; direct learns sooner [default: release]
    #[arg(long, value_name = "KIND", value_parser = ["release", "direct"], conflicts_with = "weights")]
    start: Option<String>,

    /// Muon learns more from each step, and is not the paper's [default: adam]
    #[arg(long, alias = "optimizer", value_name = "KIND", value_parser = ["adam", "muon"])]
    optimiser: Option<String>,

    /// Stage 1's epochs [default: 210]
    #[arg(long, value_name = "N")]
    first_stage_epoch: Option<u64>,

    /// Stage 2's cycles, each with a new teacher [default: 15]
    #[arg(long, value_name = "N")]
    second_stage_cycle: Option<u64>,

    /// Each cycle's epochs [default: 30]
    #[arg(long, value_name = "N")]
    second_stage_epoch: Option<u64>,

    /// Steps in an epoch [default: one pass over the dataset, or 250 for the simulator]
    #[arg(long, value_name = "N")]
    epoch_steps: Option<u64>,

    /// Stage 1's peak learning rate [default: 1e-3]
    #[arg(long, value_name = "RATE", value_parser = finite)]
    lr: Option<f64>,

    /// Each cycle's peak learning rate [default: 5e-4]
    #[arg(long, value_name = "RATE", value_parser = finite)]
    second_stage_lr: Option<f64>,

    /// Epochs over which stage 1's rate rises [default: one in 21]
    #[arg(long, value_name = "N")]
    warmup_epoch: Option<u64>,

    /// How the rate then falls [default: cosine]
    #[arg(long, value_name = "KIND", value_parser = ["cosine", "step", "constant"])]
    lr_scheduler: Option<String>,

    /// Epochs over which stage 1's rate falls [default: all after the warm-up]
    #[arg(long, value_name = "N")]
    lr_decay_steps: Option<u64>,

    /// Where the cosine ends [default: 1e-5]
    #[arg(long, value_name = "RATE", value_parser = finite)]
    lr_decay_min_lr: Option<f64>,

    /// The step scheduler's factor [default: 0.5]
    #[arg(long, value_name = "F", value_parser = finite)]
    lr_decay_rate: Option<f64>,

    /// This times each parameter is added to its gradient [default: 0]
    #[arg(long, value_name = "F", value_parser = finite)]
    weight_decay: Option<f64>,

    /// The largest gradient norm, or 0 for no limit [default: 50]
    #[arg(long, value_name = "NORM", value_parser = finite)]
    clip: Option<f64>,

    /// How the losses measure [default: l1]
    #[arg(long, value_name = "KIND", value_parser = ["l1", "mse", "relative"])]
    loss: Option<String>,

    /// The self-supervised losses' weights; stage 1 uses the first two [default: 50,1,50,50]
    #[arg(long, value_name = "BC,SC,TG,SG", value_delimiter = ',', value_parser = finite, action = clap::ArgAction::Set)]
    loss_weight: Option<Vec<f64>>,

    /// The weight of the loss against sharp frames [default: 0]
    #[arg(long, value_name = "F", value_parser = finite)]
    supervised_weight: Option<f64>,

    /// The weight of RB, the first of the two self-supervised losses that `tune` uses [default: 0]
    #[arg(long, value_name = "F", value_parser = finite)]
    reblur_weight: Option<f64>,

    /// The weight of SM, the second [default: 0]
    #[arg(long, value_name = "F", value_parser = finite)]
    seam_weight: Option<f64>,
}

impl Flags {
    /// The settings that were given.
    pub fn overrides(&self) -> Result<Overrides> {
        let mut overrides: Overrides = serde_json::from_value(serde_json::to_value(self)?)?;
        overrides.retain(|_, value| !value.is_null());
        if let Some(sides) = &self.roi_size {
            let sides = if sides.len() == 1 { sides.repeat(2) } else { sides.clone() };
            overrides.extend([("roi_size".into(), sides.into()), ("shrink_roi".into(), false.into())]);
        }
        if let Some(stage) = self.stage {
            let other = if stage == 1 { "second_stage_cycle" } else { "first_stage_epoch" };
            if overrides.insert(other.into(), 0.into()).is_some_and(|given| given != 0) {
                bail!("--stage {stage} takes no --{}", other.replace('_', "-"));
            }
        }
        Ok(overrides)
    }
}

/// JSON would turn the others into null, and so into the default.
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("it must be a finite number")
}

//! Fitting a schedule into a time limit. A short run gains more from many steps than from large crops or many cycles.

use evsharp::Size;

use super::{Phase, Plan, Settings};
use crate::{Result, data::Geometry};

/// The crops to try, in frame pixels.
const SIDES: [usize; 5] = [64, 96, 128, 192, 256];
/// Below this, the event encoder's coarsest level is mostly padding.
const LEAST_EVENT_SIDE: usize = 16;
/// A larger crop, or a larger share for stage 2, has to leave this many steps.
const AMPLE_STEPS: f64 = 20_000.0;
/// The most that stage 1 takes, for that reason, of a run with both stages.
const MOST_FOR_FIRST_STAGE: f64 = 0.75;
/// Adam starts afresh in each cycle, and needs some hundreds of steps to settle.
const LEAST_CYCLE_STEPS: f64 = 500.0;
const LEAST_EPOCH_STEPS: u64 = 10;
/// The rest is for compiling, checkpoints and previews.
const SHARE_FOR_STEPS: f64 = 0.97;

/// The seconds that a phase takes on this machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// For each step.
    pub step: f64,
    /// Once in the run, to decode the data.
    pub decoding: f64,
}

/// Scales `full` to the time that is left. `whole` is the data's geometry.
///
/// `measure` times a phase of a plan, and says how many seconds are left once it has.
pub fn fit(
    full: &Plan,
    settings: &Settings,
    whole: Geometry,
    mut measure: impl FnMut(&Plan, &Phase) -> Result<(Cost, f64)>,
) -> Result<Plan> {
    let mut chosen = None;
    for Geometry { frame, sensor } in crops(full.crop(), whole, settings.shrink_roi) {
        let plan = Plan { frame: [frame.width, frame.height], sensor: [sensor.width, sensor.height], ..full.clone() };
        let (mut costs, mut seconds) = ([Cost::default(); 2], 0.0);
        for phase in plan.phases().take_while(|phase| phase.cycle <= 1) {
            (costs[phase.cycle as usize], seconds) = measure(&plan, &phase)?;
        }
        let seconds = seconds.max(f64::EPSILON);
        // A short run reads only part of a large dataset, so decoding never takes all the time.
        let decoding = costs[0].decoding.max(costs[1].decoding).min(seconds / 3.0);
        let fitted = scaled(&plan, settings, (seconds - decoding) * SHARE_FOR_STEPS, costs.map(|cost| cost.step));
        if (fitted.steps() as f64) < AMPLE_STEPS {
            return Ok(chosen.unwrap_or(fitted));
        }
        chosen = Some(fitted);
    }
    Ok(chosen.expect("there is at least one crop"))
}

/// From the smallest up to `largest`.
fn crops(largest: Geometry, whole: Geometry, may_shrink: bool) -> Vec<Geometry> {
    let sides = SIDES.iter().map(|&side| ((side as f64 / whole.ratio()).round() as usize).max(LEAST_EVENT_SIDE));
    let smaller = sides.filter(|&side| may_shrink && side <= largest.sensor.width.min(largest.sensor.height));
    let mut crops: Vec<_> = smaller.map(|side| whole.crop(Size::new(side, side))).chain([largest]).collect();
    crops.dedup();
    crops
}

/// `costs` are the seconds for a step of each stage, and 0 for a stage that is not run.
fn scaled(full: &Plan, settings: &Settings, seconds: f64, [first_cost, second_cost]: [f64; 2]) -> Plan {
    let second_epochs = full.cycles * full.cycle_epochs;
    let (first_work, second_work) = (full.first_epochs as f64 * first_cost, second_epochs as f64 * second_cost);
    let wanted = (AMPLE_STEPS * first_cost / seconds).min(MOST_FOR_FIRST_STAGE);
    let first_share = (first_work / (first_work + second_work)).max(wanted);
    let steps = |share: f64, cost: f64| if cost > 0.0 { share * seconds / cost } else { 0.0 };
    let (first_steps, second_steps) = (steps(first_share, first_cost), steps(1.0 - first_share, second_cost));
    let cycles = ((second_steps / LEAST_CYCLE_STEPS) as u64).max(1).min(full.cycles);

    let total = first_steps + second_steps;
    let natural = (total / (full.first_epochs + second_epochs) as f64) as u64;
    // The rate changes once in an epoch, so even the shortest run needs some tens of them.
    let epoch_steps = settings.epoch_steps.unwrap_or(natural.max(LEAST_EPOCH_STEPS.min(total as u64 / 50)).max(1));
    let epochs = |steps: f64| ((steps / epoch_steps as f64) as u64).max(1);
    let first_epochs = if full.first_epochs == 0 { 0 } else { epochs(first_steps) };
    let in_proportion = |part: u64| (part as f64 * first_epochs as f64 / full.first_epochs.max(1) as f64).ceil() as u64;
    let warmup_epochs = in_proportion(full.warmup_epochs);
    Plan {
        epoch_steps,
        first_epochs,
        warmup_epochs,
        decay_epochs: (in_proportion(full.warmup_epochs + full.decay_epochs) - warmup_epochs).max(1),
        cycles,
        cycle_epochs: if cycles == 0 { 0 } else { epochs(second_steps / cycles as f64) },
        keeps_best: false,
        ..full.clone()
    }
}

//! What the training loop and the engine know of each other.

use evsharp::{Event, Parameters, Placement, Result, San, Size, Span};
use serde::{Deserialize, Serialize};

/// One crop of a pair of frames. Images are in [0, 1], row by row, with the network's channels in its own order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    /// One of the two frames.
    pub blur: Vec<f32>,
    /// Its exposure, which lies within the large one.
    pub exposure: Span,
    /// The other, made as bright. Only SM reads it.
    pub other_blur: Vec<f32>,
    /// The frame of both exposures together.
    pub large_blur: Vec<f32>,
    /// Those exposures.
    pub large_exposure: Span,
    /// The events of the large exposure, in any order.
    pub events: Vec<Event>,
    /// The instant to sharpen, within `exposure`. With a true frame it may also be a shorter exposure.
    pub target: Span,
    /// The true frame of that target. Only the supervised loss reads it, and it is otherwise empty.
    pub sharp: Vec<f32>,
    /// The contrast threshold, for a network that takes one.
    pub threshold: f32,
}

impl Example {
    /// Squares below that of 37 dB count for no more, or still scenes would drown the rest.
    const LEAST_SQUARE: f32 = 2e-4;

    /// The other frame's exposure, which is the rest of the large one, and the instant at which the two meet.
    pub(crate) fn other_exposure(&self) -> (Span, Span) {
        let (own, both) = (self.exposure, self.large_exposure);
        match own.start == both.start {
            true => (Span::new(own.end, both.end), Span::at(own.end)),
            false => (Span::new(both.start, own.start), Span::at(own.start)),
        }
    }

    /// Number `index` of `count` instants that are spread evenly over the exposure. The target sets their phase.
    pub(crate) fn instant(&self, index: usize, count: usize) -> Span {
        let phase = self.target.start.abs_diff(self.exposure.start) as f64 / self.exposure.duration().max(1) as f64;
        Span::at(self.exposure.time_at((index as f64 + phase) / count as f64))
    }

    /// What [`Distance::Relative`] multiplies its differences by. With no true frame, the two blurs are compared.
    pub(crate) fn emphasis(&self) -> f32 {
        let other = if self.sharp.is_empty() { &self.large_blur } else { &self.sharp };
        let square = self.blur.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / self.blur.len() as f32;
        (square + Self::LEAST_SQUARE).sqrt().recip()
    }
}

/// One number for each loss: its weight, or its value before weighting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    /// BC: the large blur, shortened, against the blur.
    pub brightness: f32,
    /// SC: the three ratios against each other.
    pub structure: f32,
    /// TG: the sharpened large blur against the teacher's sharpened blur.
    pub temporal: f32,
    /// SG: the same at a smaller frame size.
    pub spatial: f32,
    /// The sharpened blur against the true frame.
    pub supervised: f32,
    /// RB: the mean of the large blur's sharp frames over the blur's exposure, against the blur.
    pub reblur: f32,
    /// SM: the sharp frames that the two blurs give for the instant at which they meet, against each other.
    pub seam: f32,
}

/// How a loss measures a difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distance {
    /// The mean magnitude.
    #[default]
    L1,
    /// The mean square.
    Mse,
    /// The mean square, over that of each example's blur. Like a mean of PSNRs, it counts a halved error the same in all.
    Relative,
}

/// How a gradient becomes a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// As in the paper.
    #[default]
    Adam,
    /// Adam's step, with each filter's singular values evened out.
    Muon,
}

/// The weights that training from scratch starts with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// As the GEM release draws them.
    #[default]
    Release,
    /// With a direct path from the events to the output, and a result near the blurry frame.
    Direct,
}

/// The sizes of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Crop {
    /// Examples in a step.
    pub batch: usize,
    /// The size of their frames.
    pub frame: Size,
    /// The size of their event grid.
    pub sensor: Size,
    /// The frame sizes that SG may be asked for.
    pub small_frames: Vec<Size>,
}

/// Which of a course's sizes a step has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// An index into [`Course::crops`].
    pub crop: usize,
    /// An index into that one's [`Crop::small_frames`], if it has any.
    pub small_frame: usize,
}

/// All that stays the same during a stage or a teacher's cycle.
#[derive(Clone, Debug, PartialEq)]
pub struct Course {
    /// The network.
    pub network: San,
    /// The sizes that its batches may have: one for each ratio.
    pub crops: Vec<Crop>,
    /// How it steps.
    pub optimiser: Optimiser,
    /// Each loss's weight. One of zero is not computed, and is reported as zero.
    pub weights: Losses,
    /// How they measure.
    pub distance: Distance,
    /// This times each parameter is added to its gradient, after clipping. Muon takes it from its step instead.
    pub weight_decay: f32,
    /// A gradient with a larger L2 norm is scaled down to it. It may be infinite.
    pub clip: f32,
}

/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The losses before it. They are NaN if they or the gradient were not finite.
    pub losses: Losses,
    /// The gradient's L2 norm before clipping, or NaN likewise.
    pub gradient_norm: f32,
    /// Whether it changed nothing for that reason.
    pub skipped: bool,
}

/// All that steps change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The student.
    pub parameters: Parameters,
    /// Adam's first and second moments, under the same names. Empty ones stand for zeros.
    pub moments: [Parameters; 2],
    /// The steps that those have seen.
    pub steps: u64,
}

/// A [`Course`] compiled for a device, with a student, its optimiser, and a teacher if TG or SG needs one.
pub trait Learner: Send {
    /// Takes one step on a batch.
    fn step(&mut self, batch: &[Example], rate: f32, sizes: Sizes) -> Result<Step> {
        self.load(batch, sizes)?;
        self.start(rate)?;
        self.finish()
    }

    /// Hands over the batch for the next [`Learner::start`]. The step before it need not have finished.
    fn load(&mut self, batch: &[Example], sizes: Sizes) -> Result<()>;

    /// Starts a step. A GPU is still at work when this returns, which leaves the host time to load the next batch.
    fn start(&mut self, rate: f32) -> Result<()>;

    /// Waits for the step.
    fn finish(&mut self) -> Result<Step>;

    /// Where it works.
    fn placement(&self) -> Placement;

    /// Copies out the student and its optimiser. A learner that starts from these goes on with the same bits.
    fn progress(&mut self) -> Result<Progress>;
}

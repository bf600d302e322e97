//! What the training loop and the engine know of each other.

use evsharp::{Event, Parameters, Placement, Result, San, Size, Span};

/// One crop of a pair of frames. Images are in [0, 1], row by row, with the network's channels in its own order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    /// One of the two frames.
    pub blur: Vec<f32>,
    /// Its exposure, which lies within the large one.
    pub exposure: Span,
    /// The frame of both exposures together.
    pub large_blur: Vec<f32>,
    /// Those exposures.
    pub large_exposure: Span,
    /// The events of the large exposure, in any order.
    pub events: Vec<Event>,
    /// The instant to sharpen, within `exposure`.
    pub time: i64,
    /// The true frame at that instant. Only the supervised loss reads it, and it is otherwise empty.
    pub sharp: Vec<f32>,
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
    /// The sharpened blur and large blur against the true frame.
    pub supervised: f32,
}

/// How a loss measures a difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Distance {
    /// The mean magnitude.
    #[default]
    L1,
    /// The mean square.
    Mse,
}

/// All that stays the same during a stage or a teacher's cycle.
#[derive(Clone, Debug, PartialEq)]
pub struct Course {
    /// The network.
    pub network: San,
    /// Examples in each step.
    pub batch: usize,
    /// The size of their frames.
    pub frame: Size,
    /// The size of their event grid.
    pub sensor: Size,
    /// The frame sizes that SG may be asked for.
    pub small_frames: Vec<Size>,
    /// Each loss's weight. One of zero is not computed, and is reported as zero.
    pub weights: Losses,
    /// How they measure.
    pub distance: Distance,
    /// This times each parameter is added to its gradient, after clipping.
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
    /// Takes one step of Adam on a batch. `small_frame` is an index into [`Course::small_frames`].
    fn step(&mut self, batch: &[Example], rate: f32, small_frame: usize) -> Result<Step>;

    /// Where it works.
    fn placement(&self) -> Placement;

    /// Copies out the student and its optimiser. A learner that starts from these goes on with the same bits.
    fn progress(&mut self) -> Result<Progress>;
}

//! A learner whose few numbers depend on everything that a real one's would.

use evsharp::{Parameter, Parameters, Result, San};
use evsharp_train::learner::{Example, Learner, Losses, Progress, Sizes, Start, Step};

/// Its first value counts the steps that the student has taken, and its second mixes all else.
const TENSOR: &str = "dec.conv.bias";

pub struct Pretender {
    pub progress: Progress,
    pub teacher: Option<[f32; 2]>,
    /// The loss for a student with so many steps behind it, in a batch with this time. NaN skips the step.
    pub loss: fn(f32, i64) -> f32,
    pub loaded: Option<(Example, Sizes)>,
    pub started: Option<Step>,
}

pub fn zeros(network: San, _start: Start, _seed: u64) -> Result<Parameters> {
    let zeros = |shape: Vec<usize>| Parameter { values: vec![0.0; shape.iter().product()], shape };
    Ok(network.parameter_shapes()?.into_iter().map(|(name, shape)| (name, zeros(shape))).collect())
}

pub fn marks(parameters: &Parameters) -> [f32; 2] {
    [0, 1].map(|index| parameters[TENSOR].values[index])
}

impl Learner for Pretender {
    fn placement(&self) -> evsharp::Placement {
        evsharp::Placement::Cpu
    }

    fn load(&mut self, batch: &[Example], sizes: Sizes) -> Result<()> {
        self.loaded = Some((batch[0].clone(), sizes));
        Ok(())
    }

    fn start(&mut self, rate: f32) -> Result<()> {
        let (example, Sizes { small_frame, .. }) = self.loaded.take().unwrap();
        let Progress { parameters, moments, steps } = &mut self.progress;
        let values = &mut parameters.get_mut(TENSOR).unwrap().values;
        let loss = (self.loss)(values[0], example.target.start);
        if loss.is_finite() {
            *steps += 1;
            let mut mix = example.target.start as f32 + example.blur[0] + small_frame as f32 + *steps as f32;
            for moments in moments {
                let moment = moments.entry(TENSOR.into()).or_insert(Parameter { shape: vec![1], values: vec![0.0] });
                mix += moment.values[0] / 2.0 + self.teacher.map_or(0.0, |teacher| teacher[1]);
                moment.values[0] = mix;
            }
            values[0] += 1.0;
            values[1] += rate * mix;
        }
        let losses = Losses { brightness: loss, structure: 0.0 * loss, ..Losses::default() };
        self.started = Some(Step { losses, gradient_norm: values[1] + 0.0 * loss, skipped: loss.is_nan() });
        Ok(())
    }

    fn finish(&mut self) -> Result<Step> {
        Ok(self.started.take().unwrap())
    }

    fn progress(&mut self) -> Result<Progress> {
        Ok(self.progress.clone())
    }
}

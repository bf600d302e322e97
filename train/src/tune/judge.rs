//! How good weights are on held-out crops, with no ground truth.

use evsharp::{Result, Span, Weights};

use crate::{
    learner::{Crop, Example},
    rehearsal::Rehearsal,
};

/// The sharp frames that are averaged into a blur.
const INSTANTS: u32 = 8;
/// That of 60 dB. Smaller squares are the frames' rounding.
const LEAST_SQUARE: f64 = 1e-6;

pub(super) struct Judge<'a> {
    pub crops: Vec<Example>,
    pub crop: &'a Crop,
    pub threads: usize,
}

impl Judge<'_> {
    /// The mean of two PSNRs. One is of each frame, blurred anew from sharp frames of its pair's mean.
    ///
    /// Soft frames would do as well at that. So the other compares the sharp frames that a pair's two give for the
    /// instant at which they meet.
    pub fn score(&self, weights: &Weights) -> Result<f64> {
        let mut rehearsal = Rehearsal::new(weights.clone(), self.crop, self.threads)?;
        let (mut reblurred, mut seams) = (Vec::new(), Vec::new());
        for example in &self.crops {
            reblurred.push(square(&reblur(&mut rehearsal, example)?, &rehearsal.picture(&example.blur)));
            let (other_exposure, seam) = example.other_exposure();
            let own = rehearsal.render(example, &example.blur, example.exposure, &[seam])?;
            seams.push(square(&own[0], &rehearsal.render(example, &example.other_blur, other_exposure, &[seam])?[0]));
        }
        let psnr = |squares: &Vec<f64>| -10.0 * (mean(squares.iter().copied()) + LEAST_SQUARE).log10();
        Ok((psnr(&reblurred) + psnr(&seams)) / 2.0)
    }
}

fn reblur(rehearsal: &mut Rehearsal, example: &Example) -> Result<Vec<f32>> {
    let instant = |index| Span::at(example.exposure.time_at((f64::from(index) + 0.5) / f64::from(INSTANTS)));
    let instants = Vec::from_iter((0..INSTANTS).map(instant));
    let sharp = rehearsal.render(example, &example.large_blur, example.large_exposure, &instants)?;
    Ok((0..example.blur.len()).map(|at| sharp.iter().map(|sharp| sharp[at]).sum::<f32>() / INSTANTS as f32).collect())
}

fn square(a: &[f32], b: &[f32]) -> f64 {
    mean(a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)))
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

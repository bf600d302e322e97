//! The least-squares slope through the origin, and whether to believe it.

use std::iter::Sum;
use std::ops::RangeInclusive;

/// Sensors lie well inside this range. A slope outside it comes from something other than motion.
pub(super) const PLAUSIBLE: RangeInclusive<f64> = 0.02..=2.0;
const FIRST_GUESS: f32 = 0.25;
const ROUNDS: usize = 3;
/// In standard deviations. It is high because smoothing ties neighbouring cells together, which inflates chance.
const LEAST_SIGNIFICANCE: f64 = 8.0;
const LEAST_CORRELATION: f64 = 0.4;

/// The weighted sums that fit `y = threshold * x`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fit {
    xx: f64,
    xy: f64,
    yy: f64,
    xy_squares: f64,
}

impl Fit {
    pub fn point(x: f32, y: f32, weight: f32) -> Self {
        let (x, y, weight) = (f64::from(x), f64::from(y), f64::from(weight));
        let xy = weight * x * y;
        Self { xx: weight * x * x, xy, yy: weight * y * y, xy_squares: xy * xy }
    }

    /// Repeats a fit that itself depends, weakly, on the threshold. `None` if the last one is not convincing.
    /// Its slope is negative if the polarity is inverted.
    pub fn settle(fit_at: impl Fn(f32) -> Self) -> Option<Self> {
        let mut fit = fit_at(FIRST_GUESS);
        for _ in 1..ROUNDS {
            if fit.xx == 0.0 {
                return None;
            }
            fit = fit_at(fit.slope().abs().clamp(*PLAUSIBLE.start(), *PLAUSIBLE.end()) as f32);
        }
        let convincing = fit.significance().abs() >= LEAST_SIGNIFICANCE && fit.correlation().abs() >= LEAST_CORRELATION;
        (convincing && PLAUSIBLE.contains(&fit.slope().abs())).then_some(fit)
    }

    /// The mean of the slopes, each weighted by its ratio of signal to noise.
    pub fn consensus(fits: impl Iterator<Item = Self>) -> Option<f32> {
        let (mut sum, mut total) = (0.0, 0.0);
        for fit in fits {
            let explained = fit.correlation().powi(2);
            let weight = explained / (1.0 - explained).max(1e-6);
            sum += weight * fit.slope();
            total += weight;
        }
        (total > 0.0).then(|| (sum / total) as f32)
    }

    fn slope(self) -> f64 {
        self.xy / self.xx
    }

    fn correlation(self) -> f64 {
        self.xy / (self.xx * self.yy).sqrt()
    }

    /// At most the square root of the number of points that agree, so a few outliers cannot make it large.
    fn significance(self) -> f64 {
        self.xy / self.xy_squares.sqrt()
    }
}

impl Sum for Fit {
    fn sum<I: Iterator<Item = Self>>(fits: I) -> Self {
        fits.fold(Self::default(), |a, b| Self {
            xx: a.xx + b.xx,
            xy: a.xy + b.xy,
            yy: a.yy + b.yy,
            xy_squares: a.xy_squares + b.xy_squares,
        })
    }
}

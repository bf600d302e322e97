//! PSNR and SSIM, by the protocol of the GEM paper.

use evsharp_core::{Colour, Size};
use multiversion::multiversion;
use rayon::prelude::*;

const WHITE: f64 = 255.0;

/// The side of SSIM's window.
const WINDOW: usize = 11;

/// Why two images cannot be scored.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetricsError {
    /// SSIM has no valid position.
    #[error("the images are {0}, but SSIM needs at least {WINDOW}x{WINDOW}")]
    TooSmall(Size),
    /// The sizes or the channels differ.
    #[error("the images differ in size or in channels")]
    Unlike,
}

/// An image as it is scored: one plane for each channel, on a scale of 255.
#[derive(Clone, Debug)]
pub struct Planes {
    size: Size,
    planes: Vec<Vec<f64>>,
}

impl Planes {
    /// Truncates values in [0, 1] to 8 bits, as the paper does. Each pixel's channels lie together.
    ///
    /// # Panics
    /// If there are not as many values as the size and colour need.
    pub fn truncated(size: Size, colour: Colour, values: &[f32]) -> Self {
        assert_eq!(values.len(), size.area() * colour.channels());
        let plane = |channel: usize| {
            let samples = values.iter().skip(channel).step_by(colour.channels());
            samples.map(|&value| f64::from((value * 255.0) as u8)).collect()
        };
        Self { size, planes: (0..colour.channels()).map(plane).collect() }
    }

    /// In grey, by the weights of BT.601.
    pub fn grey(self) -> Self {
        let [red, green, blue] = &self.planes[..] else { return self };
        let [r, g, b] = Colour::LUMA;
        let grey = red.iter().zip(green).zip(blue).map(|((red, green), blue)| r * red + g * green + b * blue).collect();
        Self { size: self.size, planes: vec![grey] }
    }
}

/// How close an image is to the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    /// In decibels; infinite for equal images.
    pub psnr: f64,
    /// With a uniform window, as in the paper.
    pub ssim: f64,
    /// With the usual Gaussian window, of deviation 1.5.
    pub ssim_gaussian: f64,
}

impl Scores {
    /// Scores `image` against `truth`. SSIM is the mean over the window's valid positions and over the channels.
    pub fn new(image: &Planes, truth: &Planes) -> Result<Self, MetricsError> {
        let size = truth.size;
        if (image.size, image.planes.len()) != (size, truth.planes.len()) {
            return Err(MetricsError::Unlike);
        }
        if size.width.min(size.height) < WINDOW {
            return Err(MetricsError::TooSmall(size));
        }
        let pairs = || image.planes.iter().zip(&truth.planes);
        let squared_errors = pairs().flat_map(|(a, b)| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)));
        let mean_ssim = |window: [f64; WINDOW]| mean(pairs().map(|(a, b)| ssim(a, b, size, window)));
        let gaussian = std::array::from_fn(|tap| (-0.5 * ((tap as f64 - (WINDOW / 2) as f64) / 1.5).powi(2)).exp());
        Ok(Self {
            psnr: 10.0 * (WHITE * WHITE / mean(squared_errors)).log10(),
            ssim: mean_ssim([1.0; WINDOW]),
            ssim_gaussian: mean_ssim(gaussian),
        })
    }

    /// The mean of each score over some images, if there are any.
    pub fn mean(images: &[Self]) -> Option<Self> {
        let over_images = |score: fn(&Self) -> f64| mean(images.iter().map(score));
        (!images.is_empty()).then(|| Self {
            psnr: over_images(|scores| scores.psnr),
            ssim: over_images(|scores| scores.ssim),
            ssim_gaussian: over_images(|scores| scores.ssim_gaussian),
        })
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// One plane's SSIM, under a separable window.
fn ssim(a: &[f64], b: &[f64], Size { width, height }: Size, window: [f64; WINDOW]) -> f64 {
    let total: f64 = window.iter().sum();
    let window = window.map(|weight| weight / total);
    let row = |scratch: &mut Vec<f64>, top: usize| {
        let [a, b] = [a, b].map(|plane| &plane[top * width..][..WINDOW * width]);
        ssim_of_row(a, b, window, scratch)
    };
    let rows = (0..height - WINDOW + 1).into_par_iter().with_min_len(32).map_init(|| vec![0.0; 5 * width], row);
    // Collected first, so that the sum's order does not depend on the threads.
    mean(rows.collect::<Vec<_>>().into_iter())
}

/// The mean over the positions of the window in as many rows as it has. `scratch` has room for five rows.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2+fma"))]
fn ssim_of_row(a: &[f64], b: &[f64], window: [f64; WINDOW], scratch: &mut [f64]) -> f64 {
    const C1: f64 = (0.01 * WHITE) * (0.01 * WHITE);
    const C2: f64 = (0.03 * WHITE) * (0.03 * WHITE);
    let width = a.len() / WINDOW;
    let (moments, scores) = scratch.split_at_mut(4 * width);
    let (firsts, seconds) = moments.split_at_mut(2 * width);
    let ((of_a, of_b), (of_squares, of_product)) = (firsts.split_at_mut(width), seconds.split_at_mut(width));

    // The means of a, b, a^2 + b^2 and ab: first down each column, then across.
    for sums in [&mut *of_a, of_b, of_squares, of_product] {
        sums.fill(0.0);
    }
    for (y, weight) in window.into_iter().enumerate() {
        let (a, b) = (&a[y * width..][..width], &b[y * width..][..width]);
        for x in 0..width {
            let (a, b) = (a[x], b[x]);
            of_a[x] += weight * a;
            of_b[x] += weight * b;
            of_squares[x] += weight * (a * a + b * b);
            of_product[x] += weight * (a * b);
        }
    }
    let scores = &mut scores[..width - WINDOW + 1];
    let neighbours = of_a.array_windows().zip(of_b.array_windows());
    let neighbours = neighbours.zip(of_squares.array_windows().zip(of_product.array_windows()));
    for (score, ((a, b), (squares, product))) in scores.iter_mut().zip(neighbours) {
        let (a, b) = (weigh(&window, a), weigh(&window, b));
        let (variances, covariance) = (weigh(&window, squares) - a * a - b * b, weigh(&window, product) - a * b);
        *score = (2.0 * a * b + C1) * (2.0 * covariance + C2) / ((a * a + b * b + C1) * (variances + C2));
    }
    mean(scores.iter().copied())
}

#[inline(always)]
fn weigh(window: &[f64; WINDOW], values: &[f64; WINDOW]) -> f64 {
    let mut sum = 0.0;
    for tap in 0..WINDOW {
        sum += window[tap] * values[tap];
    }
    sum
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn flat(side: usize, pixel: [f32; 3]) -> Planes {
        Planes::truncated(Size::new(side, side), Colour::Rgb, &pixel.repeat(side * side))
    }

    #[test]
    fn truncation_keeps_every_8_bit_value_and_drops_fractions() {
        let values: Vec<f32> = (0..=255_u8).map(|value| f32::from(value) / 255.0).chain([10.9 / 255.0]).collect();
        let expected: Vec<f64> = (0..=255).chain([10]).map(f64::from).collect();
        assert_eq!(Planes::truncated(Size::new(257, 1), Colour::Grey, &values).planes, [expected]);
    }

    #[test]
    fn grey_weighs_red_by_bt601() {
        let scores = Scores::new(&flat(11, [1.0, 0.0, 0.0]).grey(), &flat(11, [0.0; 3]).grey()).unwrap();
        assert_abs_diff_eq!(scores.psnr, -20.0 * 0.299_f64.log10(), epsilon = 1e-9);
    }

    #[test]
    fn unusable_pairs_are_refused() {
        let (small, large) = (flat(10, [0.5; 3]), flat(11, [0.5; 3]));
        assert_eq!(Scores::new(&small, &small), Err(MetricsError::TooSmall(Size::new(10, 10))));
        assert_eq!(Scores::new(&small, &large), Err(MetricsError::Unlike));
        assert_eq!(Scores::new(&large.clone().grey(), &large), Err(MetricsError::Unlike));
    }
}

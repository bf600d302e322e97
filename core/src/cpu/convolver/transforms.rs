//! Winograd's one-dimensional transforms on `N` points: zero, pairs of opposite numbers, and infinity.
//!
//! `N` inputs correlated with `r` taps give `N - r + 1` outputs. That is the transpose of multiplying two polynomials,
//! which is done by evaluating both at the points, multiplying there, and interpolating:
//!
//! ```text
//! input   V(p) = sum of d[k] * (coefficient k of the product of (x - q) over the other finite points q)
//! filter  U(p) = sum of g[k] * p^k, over the product of (p - q)
//! output  y[k] = sum over the points of p^k * U(p) V(p)
//! ```
//!
//! At infinity, a polynomial's value is its leading coefficient. Opposite points share their even and odd parts.

use crate::cpu::simd::Simd;

/// The positive points. Near-reciprocal ones keep the transforms' entries, and so the rounding error, small.
const fn pairs(points: usize) -> &'static [f32] {
    match points {
        6 => &[0.625, 1.5],
        8 => &[0.5, 1.0, 2.0],
        10 => &[0.4375, 0.75, 1.25, 2.5],
        _ => panic!("there are transforms on 6, 8 and 10 points"),
    }
}

/// For each pair, and last for none: the coefficients of the product of `z - p^2` over the other pairs, lowest first.
const fn products(pairs: &[f32]) -> [[f32; 5]; 5] {
    let mut products = [[1.0, 0.0, 0.0, 0.0, 0.0]; 5];
    let mut step = 0;
    while step < 5 * pairs.len() {
        let (without, pair) = (step / pairs.len(), step % pairs.len());
        if pair != without {
            let ([a, b, c, d, e], square) = (products[without], pairs[pair] * pairs[pair]);
            products[without] = [-square * a, a - square * b, b - square * c, c - square * d, d - square * e];
        }
        step += 1;
    }
    products
}

/// Every other input from `first`, times the coefficients of a polynomial whose leading one is 1.
#[inline(always)]
fn alternate<S: Simd>(simd: S, inputs: &[S::Vector], first: usize, coefficients: &[f32]) -> S::Vector {
    let mut sum = inputs[first + 2 * coefficients.len()];
    for (k, &coefficient) in coefficients.iter().enumerate() {
        sum = simd.mul_add(simd.splat(coefficient), inputs[first + 2 * k], sum);
    }
    sum
}

/// The inputs at the points: zero, each pair's positive and negative, infinity.
#[inline(always)]
pub fn input<S: Simd, const N: usize>(simd: S, inputs: [S::Vector; N]) -> [S::Vector; N] {
    let (pairs, products) = const { (pairs(N), products(pairs(N))) };
    let mut values = inputs;
    values[0] = alternate(simd, &inputs, 0, &products[4][..pairs.len()]);
    values[N - 1] = alternate(simd, &inputs, 1, &products[4][..pairs.len()]);
    for pair in 0..pairs.len() {
        let even = alternate(simd, &inputs, 2, &products[pair][..pairs.len() - 1]);
        let odd = alternate(simd, &inputs, 1, &products[pair][..pairs.len() - 1]);
        values[1 + 2 * pair] = simd.mul_add(simd.splat(pairs[pair]), odd, even);
        values[2 + 2 * pair] = simd.mul_add(simd.splat(-pairs[pair]), odd, even);
    }
    values
}

/// The `M` outputs, from the products at the points.
#[inline(always)]
pub fn output<S: Simd, const N: usize, const M: usize>(simd: S, products: [S::Vector; N]) -> [S::Vector; M] {
    let mut outputs = [simd.zero(); M];
    (outputs[0], outputs[M - 1]) = (products[0], products[N - 1]);
    for (pair, &point) in const { pairs(N) }.iter().enumerate() {
        let (positive, negative) = (products[1 + 2 * pair], products[2 + 2 * pair]);
        let parts = [simd.add(positive, negative), simd.sub(positive, negative)];
        let mut power = 1.0;
        for (k, output) in outputs.iter_mut().enumerate() {
            *output = simd.mul_add(simd.splat(power), parts[k % 2], *output);
            power *= point;
        }
    }
    outputs
}

/// The transpose of [`output`]: the gradient of the products at the points, from that of the `M` outputs.
#[inline(always)]
pub fn gradient<S: Simd, const N: usize, const M: usize>(simd: S, outputs: [S::Vector; M]) -> [S::Vector; N] {
    let mut values = [outputs[0]; N];
    values[N - 1] = outputs[M - 1];
    for (pair, &point) in const { pairs(N) }.iter().enumerate() {
        let (mut parts, mut power) = ([outputs[0], outputs[1]], 1.0);
        for k in (2..M).step_by(2) {
            power *= point * point;
            parts[0] = simd.mul_add(simd.splat(power), outputs[k], parts[0]);
            parts[1] = simd.mul_add(simd.splat(power), outputs[k + 1], parts[1]);
        }
        values[1 + 2 * pair] = simd.mul_add(simd.splat(point), parts[1], parts[0]);
        values[2 + 2 * pair] = simd.mul_add(simd.splat(-point), parts[1], parts[0]);
    }
    values
}

/// The weight of `tap` out of `side` in the filter's value at one of `points` points.
pub fn filter_weight(points: usize, point: usize, side: usize, tap: usize) -> f64 {
    let opposites = pairs(points).iter().flat_map(|&p| [f64::from(p), -f64::from(p)]);
    let finite = [0.0].into_iter().chain(opposites);
    match finite.clone().nth(point) {
        Some(p) => libm::pow(p, tap as f64) / finite.filter(|&q| q != p).map(|q| p - q).product::<f64>(),
        None => f64::from(tap + 1 == side),
    }
}

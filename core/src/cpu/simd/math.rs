//! Elementary functions on vectors, good to a few units in the last place. NaN in gives NaN out.

use core::f32::consts::LOG2_E;

use super::{Block, LANES, Simd};
use crate::ops::Unary;

/// Adding this rounds a small value to an integer, which then sits in the low bits.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Whole numbers from 0 to 2^22, as integers.
#[inline(always)]
pub fn whole_numbers<S: Simd>(simd: S, x: S::Vector) -> [u32; LANES] {
    let mut numbers: [u32; LANES] = bytemuck::cast(simd.add(x, simd.splat(ROUNDER)));
    for number in &mut numbers {
        *number &= (1 << 22) - 1;
    }
    numbers
}

#[inline(always)]
pub fn clamp<S: Simd>(simd: S, x: S::Vector, low: f32, high: f32) -> S::Vector {
    simd.min(simd.splat(high), simd.max(simd.splat(low), x))
}

#[inline(always)]
pub fn relu<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    simd.max(simd.zero(), x)
}

#[inline(always)]
pub fn abs<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    simd.max(simd.sub(simd.zero(), x), x)
}

/// `value` where `x` lies within the limits, ends included, and zero elsewhere.
#[inline(always)]
pub fn gate<S: Simd>(simd: S, value: S::Vector, x: S::Vector, low: f32, high: f32) -> S::Vector {
    simd.where_at_most(simd.where_at_most(value, simd.splat(low), x), x, simd.splat(high))
}

/// `value` where `x` is above zero.
#[inline(always)]
pub fn where_positive<S: Simd>(simd: S, value: S::Vector, x: S::Vector) -> S::Vector {
    simd.where_at_most(value, simd.splat(f32::from_bits(1)), x)
}

/// `value` in the first `count` lanes, and zero in the others, whatever they held.
#[inline(always)]
pub fn first_lanes<S: Simd>(simd: S, value: S::Vector, count: usize) -> S::Vector {
    const NUMBERS: Block = Block([1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15., 16.]);
    simd.where_at_most(value, simd.load(&NUMBERS), simd.splat(count as f32))
}

/// `exp(x) = 2^n exp(r)`, with `r = x - n ln 2` small enough for a short series.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (core::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    const EXPONENT_BIAS: f32 = 127.0;

    let x = clamp(simd, x, Unary::EXP_LIMITS.0, Unary::EXP_LIMITS.1);
    let rounder = simd.splat(ROUNDER + EXPONENT_BIAS);
    let biased = simd.mul_add(x, simd.splat(LOG2_E), rounder);
    let n = simd.sub(biased, rounder);
    let r = simd.mul_add(n, simd.splat(-LN_2_LOW), simd.mul_add(n, simd.splat(-LN_2_HIGH), x));
    let series = reciprocal_series(simd, r, [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0]);
    simd.mul(series, simd.shift_to_exponent(biased))
}

#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    // Further down, products with the result would be subnormal, which is slow on many processors.
    let x = simd.max(simd.splat(-40.0), x);
    let one = simd.splat(1.0);
    simd.div(one, simd.add(one, exp(simd, simd.sub(simd.zero(), x))))
}

/// `max(x, 0) + ln(1 + u)` for `u = exp(-|x|)`, where `ln(1 + u) = 2 atanh(u / (2 + u))`.
#[inline(always)]
pub fn softplus<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let u = exp(simd, simd.sub(simd.zero(), abs(simd, x)));
    let twice = simd.div(u, simd.mul_add(u, simd.splat(0.5), simd.splat(1.0)));
    let square = simd.mul(simd.mul(twice, twice), simd.splat(0.25));
    let series = reciprocal_series(simd, square, [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0]);
    simd.mul_add(twice, series, relu(simd, x))
}

/// The polynomial whose coefficients, from the highest power down, are the reciprocals of `divisors`.
#[inline(always)]
fn reciprocal_series<S: Simd, const N: usize>(simd: S, x: S::Vector, divisors: [f32; N]) -> S::Vector {
    let mut sum = simd.splat(1.0 / divisors[0]);
    for divisor in &divisors[1..] {
        sum = simd.mul_add(sum, x, simd.splat(1.0 / divisor));
    }
    sum
}

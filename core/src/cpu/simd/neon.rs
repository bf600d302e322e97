//! NEON. This module is compiled only for targets that always have it.

use core::arch::aarch64::*;

use super::{Block, Simd};

#[derive(Clone, Copy)]
pub struct Neon;

impl Simd for Neon {
    type Vector = [float32x4_t; 4];
    type Operand = Block;
    type Single = Self;

    const REGISTERS: usize = 8;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn single(self) -> Self {
        self
    }

    #[inline(always)]
    fn pair_sums(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: the target has NEON, and these touch no memory.
        unsafe { [vpaddq_f32(a[0], a[1]), vpaddq_f32(a[2], a[3]), vpaddq_f32(b[0], b[1]), vpaddq_f32(b[2], b[3])] }
    }

    each_register! {
        splat(value) => vdupq_n_f32(value);
        add(a, b) => vaddq_f32(a, b);
        sub(a, b) => vsubq_f32(a, b);
        mul(a, b) => vmulq_f32(a, b);
        div(a, b) => vdivq_f32(a, b);
        mul_add(a, b, c) => vfmaq_f32(c, a, b);
        // NEON's own minimum and maximum treat NaN differently.
        min(a, b) => vbslq_f32(vcltq_f32(a, b), a, b);
        max(a, b) => vbslq_f32(vcgtq_f32(a, b), a, b);
        sqrt(a) => vsqrtq_f32(a);
        where_at_most(value, a, b) => vbslq_f32(vcleq_f32(a, b), value, vdupq_n_f32(0.0));
        floor(a) => vrndmq_f32(a);
        shift_to_exponent(a) => vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
    }
}

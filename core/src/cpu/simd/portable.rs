//! Plain arrays, which the compiler vectorises as far as the target allows.

use super::{Block, LANES, Simd, math::ROUNDER};

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    type Vector = [f32; LANES];
    type Operand = Block;
    type Single = Self;

    const REGISTERS: usize = 4;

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
        let both = [a, b];
        core::array::from_fn(|lane| both.as_flattened()[2 * lane] + both.as_flattened()[2 * lane + 1])
    }

    each_register! {
        splat(value) => value;
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        mul_add(a, b, c) => a * b + c;
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        sqrt(a) => libm::sqrtf(a);
        where_at_most(value, a, b) => if a <= b { value } else { 0.0 };
        floor(a) => {
            let nearest = (a + ROUNDER) - ROUNDER;
            if nearest > a { nearest - 1.0 } else { nearest }
        };
        shift_to_exponent(a) => f32::from_bits(a.to_bits() << 23);
    }
}

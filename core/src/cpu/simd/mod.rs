//! One vector trait over every instruction set.
//!
//! A vector always has 16 lanes: one register with AVX-512, two with AVX2, four with NEON. Layouts in memory are
//! therefore the same everywhere, and only the size of the matrix kernel's register tile differs.
//!
//! Code that uses vectors must be inlined into [`Simd::enter`], or it is compiled without the instructions. So every
//! such function and closure is `#[inline(always)]`.

#![allow(unsafe_code)]

mod choice;
pub mod math;
mod operand;

use bytemuck::{Pod, Zeroable};
pub use choice::{InstructionSet, WithSimd};
pub use operand::{Operand, Precision};

/// Values in a vector.
pub const LANES: usize = 16;

/// A vector in memory: one cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [f32; LANES]);

impl Block {
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Lane `l` is `value(LANES * block + l)` where that index is below `count`, and zero beyond.
    pub fn gather(block: usize, count: usize, value: impl Fn(usize) -> f32) -> Self {
        Self(core::array::from_fn(|lane| Some(LANES * block + lane).filter(|&at| at < count).map_or(0.0, &value)))
    }
}

/// The blocks that `channels` values take.
pub const fn blocks_for(channels: usize) -> usize {
    channels.div_ceil(LANES)
}

/// Proof that the processor has an instruction set, and the operations on its vectors.
pub trait Simd: Copy + Send + Sync + 'static {
    type Vector: Pod;
    /// What its matrix products read.
    type Operand: Operand;
    /// The same instructions, with products in f32.
    type Single: Simd<Vector = Self::Vector, Operand = Block>;

    /// How many vectors fit in the registers.
    const REGISTERS: usize;

    /// Runs `work`, in a function of its own, with the instructions enabled.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    fn single(self) -> Self::Single;
    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, fused where the processor can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// `if a < b { a } else { b }`: `b` if either is NaN.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `if a > b { a } else { b }`: `b` if either is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    /// `if a <= b { value } else { 0.0 }`.
    fn where_at_most(self, value: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The sums of each pair of neighbouring lanes of `a`, and then those of `b`.
    fn pair_sums(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Rounds down values below 2^22 in magnitude.
    fn floor(self, a: Self::Vector) -> Self::Vector;
    /// Shifts the bits left by 23, which makes the lowest ones the exponent.
    fn shift_to_exponent(self, a: Self::Vector) -> Self::Vector;

    /// A bit for each lane that is above `limit`.
    #[inline(always)]
    fn above(self, a: Self::Vector, limit: f32) -> u32 {
        self.block(a).0.iter().enumerate().fold(0, |bits, (lane, &value)| bits | u32::from(value > limit) << lane)
    }

    /// Adds the products of the values in the words of `a` and `b` to `c`.
    #[inline(always)]
    fn dot_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        self.mul_add(a, b, c)
    }

    #[inline(always)]
    fn operand(self, vector: Self::Vector) -> Self::Operand {
        bytemuck::cast(vector)
    }

    /// The same for two, which may take no longer.
    #[inline(always)]
    fn operands(self, [first, second]: [Self::Vector; 2]) -> [Self::Operand; 2] {
        [self.operand(first), self.operand(second)]
    }

    /// In each lane, the word of that lane of `first` and, if there is room, of `second`.
    #[inline(always)]
    fn pair(self, first: Self::Vector, _second: Self::Vector) -> Self::Vector {
        first
    }

    /// Scratch space as operands, of which it holds at least as many as blocks.
    #[inline(always)]
    fn operands_mut(blocks: &mut [Block]) -> &mut [Self::Operand] {
        bytemuck::cast_slice_mut(blocks)
    }

    /// Hints that the cache line at `address` will soon be needed. Any address will do, since none is accessed.
    #[inline(always)]
    fn prefetch(self, _address: *const f32) {}

    #[inline(always)]
    fn zero(self) -> Self::Vector {
        self.splat(0.0)
    }

    #[inline(always)]
    fn load(self, block: &Block) -> Self::Vector {
        bytemuck::cast(block.0)
    }

    #[inline(always)]
    fn block(self, vector: Self::Vector) -> Block {
        Block(bytemuck::cast(vector))
    }

    /// Loads the 16 values from `at` on.
    #[inline(always)]
    fn load_at(self, values: &[f32], at: usize) -> Self::Vector {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + LANES]))
    }

    /// Stores as many lanes as fit from `at` on. Storing in rising order overwrites the lanes that were not wanted.
    #[inline(always)]
    fn store_at(self, values: &mut [f32], at: usize, vector: Self::Vector) {
        let rest = &mut values[at..];
        match rest.first_chunk_mut() {
            Some(whole) => *whole = self.block(vector).0,
            None => store_tail(rest, self.block(vector)),
        }
    }

    /// Adds to as many values as there are from `at` on.
    #[inline(always)]
    fn add_at(self, values: &mut [f32], at: usize, vector: Self::Vector) {
        let rest = &mut values[at..];
        match rest.first_chunk_mut() {
            Some(whole) => *whole = self.block(self.add(self.load(&Block(*whole)), vector)).0,
            None => add_tail(rest, self.block(vector)),
        }
    }
}

#[cold]
#[inline(never)]
fn add_tail(rest: &mut [f32], block: Block) {
    rest.iter_mut().zip(block.0).for_each(|(sum, value)| *sum += value);
}

#[cold]
#[inline(never)]
fn store_tail(rest: &mut [f32], block: Block) {
    rest.copy_from_slice(&block.0[..rest.len()]);
}

/// Writes the methods of [`Simd`] for a vector of several registers, given each operation on one register.
macro_rules! each_register {
    (splat($value:ident) => $splat:expr; $($name:ident($first:ident $(, $rest:ident)*) => $body:expr;)*) => {
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn splat(self, $value: f32) -> Self::Vector {
            // SAFETY: `self` exists only where the processor has these instructions, and they touch no memory.
            [unsafe { $splat }; _]
        }

        $(
            #[inline(always)]
            #[allow(unused_unsafe)]
            fn $name(self, $first: Self::Vector $(, $rest: Self::Vector)*) -> Self::Vector {
                let mut result = $first;
                for register in 0..result.len() {
                    let $first = $first[register];
                    $(let $rest = $rest[register];)*
                    // SAFETY: as in `splat`.
                    result[register] = unsafe { $body };
                }
                result
            }
        )*
    };
}

// Bare-metal targets of both families can forbid the vector registers.
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

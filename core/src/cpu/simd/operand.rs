//! The operands of matrix products, in f32 or in bf16.
//!
//! A product's instruction multiplies lanes of 32 bits. Such a *word* holds one f32, or two bf16 whose products are added.

use bytemuck::{Pod, Zeroable};

use super::{Block, LANES};

/// How the operands of products are rounded. Sums and tensors are f32 in either case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Not at all.
    #[default]
    F32,
    /// To bfloat16, which takes AVX-512 BF16. Winograd's method stays in f32, and convs on events round only weights.
    Bf16,
}

/// The values of one vector, as a product reads them.
pub trait Operand: Pod + Send + Sync {
    /// Values in a word.
    const PACKED: usize = size_of::<Block>() / size_of::<Self>();

    /// Only the bits of a word mean anything.
    #[inline(always)]
    fn words(&self) -> &[f32] {
        bytemuck::cast_slice(core::slice::from_ref(self))
    }

    /// In each lane, the word of that lane of `block(0)` and, if there is room, of `block(1)`.
    #[inline(always)]
    fn pack(block: impl Fn(usize) -> Block) -> Block {
        if Self::PACKED == 1 {
            return block(0);
        }
        let (low, high) = (block(0).0, block(1).0);
        Block(core::array::from_fn(|lane| f32::from_bits(to_bf16(low[lane]) | to_bf16(high[lane]) << 16)))
    }
}

impl Operand for Block {}

/// A vector in bf16.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
#[allow(dead_code, reason = "only x86 has such products")]
pub struct Halves([u16; LANES]);

impl Operand for Halves {}

/// Rounds to the nearest, and ties to even.
#[inline(always)]
fn to_bf16(value: f32) -> u32 {
    let bits = if value.is_nan() { f32::NAN } else { value }.to_bits();
    (bits + 0x7fff + (bits >> 16 & 1)) >> 16
}

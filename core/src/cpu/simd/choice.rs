//! The choice of an instruction set at run time.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use super::neon;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use super::x86;
use super::{Precision, Simd, portable};

/// An instruction set that the CPU kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// x86-64 with AVX-512F.
    Avx512,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// 64-bit Arm.
    Neon,
    /// Plain Rust, for any processor.
    Portable,
}

/// Work that is generic over the instruction set.
pub trait WithSimd {
    type Output;

    fn with<S: Simd>(self, simd: S) -> Self::Output;
}

impl InstructionSet {
    /// Those that this processor has, fastest first. The last is always [`Self::Portable`].
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable].into_iter().filter(|set| set.has(Precision::F32))
    }

    /// The first of those.
    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    /// Whether this processor has the instruction set, with products at `precision`.
    pub fn has(self, precision: Precision) -> bool {
        struct Probe;
        impl WithSimd for Probe {
            type Output = ();
            fn with<S: Simd>(self, _: S) {}
        }
        self.dispatch(precision, Probe).is_some()
    }

    /// The precision at which its products are fastest on this processor.
    pub fn fastest_precision(self) -> Precision {
        match self {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Self::Avx512 if x86::has_fast_bf16() => Precision::Bf16,
            _ => Precision::F32,
        }
    }

    /// Does `work` with this instruction set, if the processor has it.
    pub(in crate::cpu) fn dispatch<W: WithSimd>(self, precision: Precision, work: W) -> Option<W::Output> {
        match self {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Self::Avx512 if precision == Precision::Bf16 => x86::Avx512::detect_bf16().map(|simd| work.with(simd)),
            _ if precision == Precision::Bf16 => None,
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Self::Avx512 => x86::Avx512::detect().map(|simd| work.with(simd)),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Self::Avx2 => x86::Avx2::detect().map(|simd| work.with(simd)),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => Some(work.with(neon::Neon)),
            Self::Portable => Some(work.with(portable::Portable)),
            _ => None,
        }
    }
}

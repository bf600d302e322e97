//! AVX-512 and AVX2. Only `detect` and `detect_bf16` make their tokens.

use core::{arch::x86_64::*, marker::PhantomData};

use super::{Block, Operand, Simd, operand::Halves};

/// Writes a detector of some features, and a function that runs a closure with them.
macro_rules! features {
    ($detector:ident, $enabled:ident, $($feature:tt),*) => {
        cpufeatures::new!($detector, $($feature),*);

        #[inline(never)]
        $(#[target_feature(enable = $feature)])*
        fn $enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    };
}

features!(has_bf16, with_bf16, "avx512bf16", "avx512bw", "avx512vl", "avx512f", "avx2", "fma");
features!(has_avx512, with_avx512, "avx512f", "avx2", "fma");
features!(has_avx2, with_avx2, "avx2", "fma");

/// With operands of [`Halves`], it is proof of AVX-512 BF16 as well.
#[derive(Clone, Copy)]
pub struct Avx512<O>(PhantomData<O>);

impl Avx512<Block> {
    pub fn detect() -> Option<Self> {
        has_avx512::get().then_some(Self(PhantomData))
    }
}

impl Avx512<Halves> {
    pub fn detect_bf16() -> Option<Self> {
        has_bf16::get().then_some(Self(PhantomData))
    }
}

/// Only on AMD's processors is a product in bf16 known to take no longer than one in f32.
pub fn has_fast_bf16() -> bool {
    has_bf16::get() && __cpuid(0).ebx == u32::from_le_bytes(*b"Auth")
}

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        has_avx2::get().then_some(Self(()))
    }
}

#[inline(always)]
fn prefetch(address: *const f32) {
    // SAFETY: SSE is part of the target, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

impl<O: Operand> Simd for Avx512<O> {
    type Vector = [__m512; 1];
    type Operand = O;
    type Single = Avx512<Block>;

    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` exists, so these features were found.
        unsafe { if const { O::PACKED == 1 } { with_avx512(work) } else { with_bf16(work) } }
    }

    #[inline(always)]
    fn single(self) -> Self::Single {
        Avx512(PhantomData)
    }

    #[inline(always)]
    fn above(self, [a]: Self::Vector, limit: f32) -> u32 {
        // SAFETY: `self` exists only where the processor has these instructions, and they touch no memory.
        unsafe { _mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, _mm512_set1_ps(limit)).into() }
    }

    #[inline(always)]
    fn dot_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        if const { O::PACKED == 1 } {
            return self.mul_add(a, b, c);
        }
        // SAFETY: as in `above`.
        [unsafe { _mm512_dpbf16_ps(c[0], bytemuck::cast(a), bytemuck::cast(b)) }]
    }

    #[inline(always)]
    fn operand(self, vector: Self::Vector) -> O {
        if const { O::PACKED == 1 } {
            return bytemuck::cast(vector);
        }
        // SAFETY: as in `above`.
        bytemuck::cast(unsafe { _mm512_cvtneps_pbh(vector[0]) })
    }

    #[inline(always)]
    fn operands(self, [first, second]: [Self::Vector; 2]) -> [O; 2] {
        if const { O::PACKED == 1 } {
            return bytemuck::cast([first, second]);
        }
        // SAFETY: as in `above`.
        bytemuck::cast(unsafe { _mm512_cvtne2ps_pbh(second[0], first[0]) })
    }

    #[inline(always)]
    fn pair(self, first: Self::Vector, second: Self::Vector) -> Self::Vector {
        if const { O::PACKED == 1 } {
            return first;
        }
        let interleaving: [u32; 16] = core::array::from_fn(|lane| 0x10_0000 + 0x1_0001 * lane as u32);
        // SAFETY: as in `above`.
        bytemuck::cast(unsafe {
            _mm512_permutexvar_epi16(bytemuck::cast(interleaving), bytemuck::cast(self.operands([first, second])))
        })
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        prefetch(address);
    }

    each_register! {
        splat(value) => _mm512_set1_ps(value);
        add(a, b) => _mm512_add_ps(a, b);
        sub(a, b) => _mm512_sub_ps(a, b);
        mul(a, b) => _mm512_mul_ps(a, b);
        div(a, b) => _mm512_div_ps(a, b);
        mul_add(a, b, c) => _mm512_fmadd_ps(a, b, c);
        min(a, b) => _mm512_min_ps(a, b);
        max(a, b) => _mm512_max_ps(a, b);
        sqrt(a) => _mm512_sqrt_ps(a);
        where_at_most(value, a, b) => _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b), value);
        pair_sums(a, b) => {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_or_si512(even, _mm512_set1_epi32(1));
            _mm512_add_ps(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b))
        };
        floor(a) => _mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(a);
        shift_to_exponent(a) => _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
    }
}

impl Simd for Avx2 {
    type Vector = [__m256; 2];
    type Operand = Block;
    type Single = Self;

    const REGISTERS: usize = 8;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` exists, so these features were found.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn single(self) -> Self {
        self
    }

    #[inline(always)]
    fn above(self, [low, high]: Self::Vector, limit: f32) -> u32 {
        // SAFETY: `self` exists only where the processor has these instructions, and they touch no memory.
        unsafe {
            let low = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(low, _mm256_set1_ps(limit)));
            let high = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(high, _mm256_set1_ps(limit)));
            (low | high << 8) as u32
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        prefetch(address);
    }

    #[inline(always)]
    fn pair_sums(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` exists only where the processor has these instructions, and they touch no memory.
        unsafe {
            let [a, b] = [_mm256_castps_pd(_mm256_hadd_ps(a[0], a[1])), _mm256_castps_pd(_mm256_hadd_ps(b[0], b[1]))];
            [
                _mm256_castpd_ps(_mm256_permute4x64_pd::<0b1101_1000>(a)),
                _mm256_castpd_ps(_mm256_permute4x64_pd::<0b1101_1000>(b)),
            ]
        }
    }

    each_register! {
        splat(value) => _mm256_set1_ps(value);
        add(a, b) => _mm256_add_ps(a, b);
        sub(a, b) => _mm256_sub_ps(a, b);
        mul(a, b) => _mm256_mul_ps(a, b);
        div(a, b) => _mm256_div_ps(a, b);
        mul_add(a, b, c) => _mm256_fmadd_ps(a, b, c);
        min(a, b) => _mm256_min_ps(a, b);
        max(a, b) => _mm256_max_ps(a, b);
        sqrt(a) => _mm256_sqrt_ps(a);
        where_at_most(value, a, b) => _mm256_and_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(a, b), value);
        floor(a) => _mm256_floor_ps(a);
        shift_to_exponent(a) => _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
    }
}

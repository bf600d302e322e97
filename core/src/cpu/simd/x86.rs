//! AVX-512 and AVX2. Only `detect` makes their tokens.

use core::arch::x86_64::*;

use super::Simd;

macro_rules! token {
    ($token:ident, $detector:ident, $($feature:tt),*) => {
        cpufeatures::new!($detector, $($feature),*);

        #[derive(Clone, Copy)]
        pub struct $token(());

        impl $token {
            pub fn detect() -> Option<Self> {
                $detector::get().then_some(Self(()))
            }

            #[inline(always)]
            fn with_features<R>(self, work: impl FnOnce() -> R) -> R {
                #[inline(never)]
                $(#[target_feature(enable = $feature)])*
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `self` exists, so `detect` found these features.
                unsafe { enabled(work) }
            }
        }
    };
}

token!(Avx512, has_avx512, "avx512f", "avx2", "fma");
token!(Avx2, has_avx2, "avx2", "fma");

#[inline(always)]
fn prefetch(address: *const f32) {
    // SAFETY: SSE is part of the target, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

impl Simd for Avx512 {
    type Vector = [__m512; 1];

    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.with_features(work)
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

    const REGISTERS: usize = 8;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.with_features(work)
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

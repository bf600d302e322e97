// Names that every kernel uses. No header of CUDA's is needed beyond those that nvcc includes itself.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;

#include "interface.cuh"

#define DEVICE __device__ __forceinline__
// The threads in a block, and optionally the blocks that must fit a multiprocessor. Left to choose that itself, the
// assembler spills a few registers to fit one more.
#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define UNROLLED _Pragma("unroll")
#define UNROLLED_TWICE _Pragma("unroll 2")
#define ROLLED _Pragma("unroll 1")

constexpr u32 WHOLE_WARP = 0xffffffff;

DEVICE u32 lane() { return threadIdx.x % 32; }
// The shuffle shows the assembler that all lanes agree, so it need not allow for divergence.
DEVICE u32 uniform_warp() { return __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0); }
DEVICE u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

DEVICE u32 shared_address(const void *pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// Unlike fmaxf and fminf, these keep a NaN, so that a failure reaches the check at the end.
DEVICE f32 at_least(f32 x, f32 low) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
    return x;
#else
    return x < low ? low : x;
#endif
}

DEVICE f32 at_most(f32 x, f32 high) {
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
    return x;
#else
    return x > high ? high : x;
#endif
}

DEVICE f32 clamp(f32 x, f32 low, f32 high) { return at_most(at_least(x, low), high); }

DEVICE f32 sigmoid(f32 x) { return __frcp_rn(1 + expf(-x)); }

// An atomic addition that nothing waits for, with no branch around it.
DEVICE void add_if(bool wanted, f32 *sum, f32 value) {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add.f32 [%0], %1;}" ::"l"(__cvta_generic_to_global(sum)),
        "f"(value), "r"(u32(wanted)));
}

template <typename Function> DEVICE float4 each(float4 a, Function f) { return {f(a.x), f(a.y), f(a.z), f(a.w)}; }

template <typename Function> DEVICE float4 each(float4 a, float4 b, Function f) {
    return {f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)};
}

DEVICE float4 operator+(float4 a, float4 b) {
    return each(a, b, [](f32 x, f32 y) { return x + y; });
}

DEVICE float4 operator*(f32 weight, float4 values) {
    return each(values, [=](f32 x) { return weight * x; });
}

DEVICE float4 rectified(float4 values) {
    return each(values, [](f32 x) { return at_least(x, 0); });
}

// The sum with the values of the lane whose number differs in `bit`.
DEVICE float4 plus_partner(float4 values, u32 bit) {
    return each(values, [=](f32 x) { return x + __shfl_xor_sync(WHOLE_WARP, x, bit); });
}

// `sum + weight * values`.
DEVICE float4 accumulate(float4 sum, f32 weight, float4 values) {
    return each(sum, values, [=](f32 s, f32 x) { return fmaf(weight, x, s); });
}

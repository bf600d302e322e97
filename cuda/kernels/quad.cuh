// A quad is four neighbouring channels of one pixel, at the precision that this module is compiled for.
#pragma once

#include "common.cuh"

#ifdef PRECISION_f32

using Quad = float4;

DEVICE float4 widen(Quad quad) { return quad; }
DEVICE Quad narrow(float4 values) { return values; }
DEVICE Quad narrow_rectified(float4 values) { return rectified(values); }

#else

using Quad = uint2;

#ifdef PRECISION_f16
#define HALF "f16"

DEVICE float2 widen(u32 pair) {
    float2 values;
    asm("{.reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
}
#else
#define HALF "bf16"

DEVICE float2 widen(u32 pair) { return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)}; }
#endif

// Rounds two values that are known to be in range.
DEVICE u32 round_pair(f32 low, f32 high) {
    u32 pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn." HALF "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    asm("{.reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
        : "=r"(pair)
        : "f"(low), "f"(high));
#endif
    return pair;
}

// f16 saturates at F16_LIMIT, so that a hot pixel spoils its surroundings, as it does in f32, and not the whole frame.
template <bool RECTIFY> DEVICE u32 narrow_pair(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
    u32 pair = round_pair(low, high);
    if (RECTIFY) asm("cvt.rn.relu." HALF "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#ifdef PRECISION_f16
    asm("min.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(F16_LIMIT_BITS * 0x10001));
    if (!RECTIFY) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"((F16_LIMIT_BITS | 0x8000) * 0x10001));
#endif
    return pair;
#else
    const f32 least = RECTIFY ? 0 : -f32(F16_LIMIT);
    return round_pair(clamp(low, least, F16_LIMIT), clamp(high, least, F16_LIMIT));
#endif
}

DEVICE float4 widen(Quad quad) {
    const float2 low = widen(quad.x), high = widen(quad.y);
    return {low.x, low.y, high.x, high.y};
}

DEVICE Quad narrow(float4 v) { return {narrow_pair<false>(v.x, v.y), narrow_pair<false>(v.z, v.w)}; }
DEVICE Quad narrow_rectified(float4 v) { return {narrow_pair<true>(v.x, v.y), narrow_pair<true>(v.z, v.w)}; }

#endif

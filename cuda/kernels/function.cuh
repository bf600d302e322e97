// The functions of one value, to within 2 ulp.
#pragma once

#include "common.cuh"

DEVICE float4 apply(const Function &function, float4 values) {
    values = each(values, [&](f32 x) { return clamp(x, function.low, function.high); });
    if (function.kind == FUNCTION_EXP) return each(values, [](f32 x) { return expf(x); });
    if (function.kind == FUNCTION_SOFTPLUS) return each(values, [](f32 x) { return x > 20 ? x : log1pf(expf(x)); });
    return values;
}

// The functions of one value, to within 2 ulp.
#pragma once

#include "common.cuh"

DEVICE float4 apply(const Function &function, float4 values) {
    values = each(values, [&](f32 x) { return clamp(x, function.low, function.high); });
    if (function.kind == FUNCTION_EXP) return each(values, [](f32 x) { return expf(x); });
    if (function.kind == FUNCTION_SOFTPLUS) return each(values, [](f32 x) { return x > 20 ? x : log1pf(expf(x)); });
    if (function.kind == FUNCTION_SIGMOID) return each(values, [](f32 x) { return sigmoid(x); });
    if (function.kind == FUNCTION_SIGN) values = each(values, [](f32 x) { return f32((x > 0) - (x < 0)); });
    return each(values, [&](f32 x) { return function.factor * x; });
}

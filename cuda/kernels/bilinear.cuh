// What a deformable conv and its gradient share: where a tap samples, and the blend of its four corners.
#pragma once

#include "view.cuh"

// Where a tap samples: the top left pixel of four, and their weights times the mask.
struct Sample {
    u32 pixel;
    Quad weights;
};

// Two neighbours that lie within the image, whatever the offset. Those that the point does not touch weigh nothing.
struct Neighbours {
    u32 first;
    f32 weights[2];
    // The weights' derivatives in the offset.
    f32 slopes[2];

    DEVICE Neighbours(f32 base, f32 offset, u32 length) {
        // fmaxf and __saturatef turn a NaN into zero, so an offset that is not finite samples nothing.
        const f32 start = fminf(fmaxf(base + floorf(offset), 0), max(length, 2u) - 2);
        const f32 position = offset + (base - start);
        first = u32(start);
        weights[0] = __saturatef(1 - fabsf(position));
        weights[1] = __saturatef(min(length - 1, 1u) - fabsf(position - 1));
        // Unlike the position, this is never rounded across a kink.
        const f32 below = floorf(offset) + (base - start);
        slopes[0] = f32(below == -1 && position > -1) - f32(below == 0);
        slopes[1] = length > 1 ? f32(below == 0) - f32(below == 1) : 0;
    }
};

// For each corner, the product of its row's and its column's factor.
DEVICE float4 by_corner(const f32 (&rows)[2], const f32 (&columns)[2]) {
    return {rows[0] * columns[0], rows[0] * columns[1], rows[1] * columns[0], rows[1] * columns[1]};
}

// One tap of one pixel.
struct Tap {
    Neighbours y, x;
    f32 logit;

    DEVICE Tap(const View &input, f32 base_y, f32 base_x, f32 dy, f32 dx, f32 logit)
        : y(base_y, dy, input.height), x(base_x, dx, input.width), logit(logit) {}

    DEVICE u32 pixel(const View &input) const { return y.first * input.width + x.first; }
    DEVICE float4 weights(f32 mask) const { return by_corner({mask * y.weights[0], mask * y.weights[1]}, x.weights); }
};

// A tap's dy, dx and logit of its mask, from a plain tensor.
DEVICE float3 load_tap(const f32 *field, const View &input, u32 sample, u32 pixel, u32 tap, u32 taps) {
    const f32 *values = field + (u64(sample) * pixel_count(input) + pixel) * 3 * taps;
    return {__ldg(values + 2 * tap), __ldg(values + 2 * tap + 1), __ldg(values + 2 * taps + tap)};
}

// The pixels from the top left corner to another.
DEVICE u32 corner_step(const View &input, int corner) {
    return (corner % 2 && input.width > 1) + (corner / 2 && input.height > 1 ? input.width : 0);
}

DEVICE void gather(Quad (&corners)[4], const View &input, const Quad *quads, u32 pixel) {
    // From the first corner, the steps are the same for every sample, so ptxas scales them only once.
    const Quad *first = at_pixel(quads, pixel);
    UNROLLED for (int corner = 0; corner < 4; ++corner) {
        corners[corner] = __ldg(corner ? at_pixel(first, corner_step(input, corner)) : first);
    }
}

// The values of lane `owner` of each four.
DEVICE u32 share(u32 value, u32 owner) { return __shfl_sync(WHOLE_WARP, value, owner, 4); }

DEVICE float4 share(float4 weights, u32 owner) {
    return each(weights, [&](f32 weight) { return __shfl_sync(WHOLE_WARP, weight, owner, 4); });
}

#ifdef PRECISION_f32

DEVICE f32 quick_sigmoid(f32 x) { return sigmoid(x); }
DEVICE Quad narrow_weights(float4 weights) { return weights; }

DEVICE Quad blend(const Quad (&corners)[4], Quad w) {
    const Quad first = each(corners[0], [&](f32 x) { return w.x * x; });
    return accumulate(accumulate(accumulate(first, w.y, corners[1]), w.z, corners[2]), w.w, corners[3]);
}

#else

// The approximations are far finer than the 16 bits that the result is rounded to.
DEVICE f32 quick_sigmoid(f32 x) {
    f32 result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(-1.442695041f * x));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + result));
    return result;
}

DEVICE Quad narrow_weights(float4 w) { return {round_pair(w.x, w.y), round_pair(w.z, w.w)}; }

DEVICE Quad share(Quad weights, u32 owner) { return {share(weights.x, owner), share(weights.y, owner)}; }

// In 16 bits, two channels at a time: the result must be rounded for the mma anyway, and f32 would take four times
// the instructions.
DEVICE Quad blend(const Quad (&corners)[4], Quad weights) {
    Quad sum = {};
    UNROLLED for (int corner = 0; corner < 4; ++corner) {
        u16 pair[2];
        u32 twice;
        asm("mov.b32 {%0, %1}, %2;" : "=h"(pair[0]), "=h"(pair[1]) : "r"(corner < 2 ? weights.x : weights.y));
        asm("mov.b32 %0, {%1, %1};" : "=r"(twice) : "h"(pair[corner % 2]));
        asm("fma.rn." HALF "x2 %0, %1, %2, %0;" : "+r"(sum.x) : "r"(twice), "r"(corners[corner].x));
        asm("fma.rn." HALF "x2 %0, %1, %2, %0;" : "+r"(sum.y) : "r"(twice), "r"(corners[corner].y));
    }
    return sum;
}

#endif

DEVICE Sample locate(const Tap &tap, const View &input) {
    return {tap.pixel(input), narrow_weights(tap.weights(quick_sigmoid(tap.logit)))};
}

DEVICE Sample share(const Sample &sample, u32 owner) {
    return {share(sample.pixel, owner), share(sample.weights, owner)};
}

DEVICE Quad take_sample(const View &input, const Quad *quads, const Sample &sample) {
    Quad corners[4];
    gather(corners, input, quads, sample.pixel);
    return blend(corners, sample.weights);
}

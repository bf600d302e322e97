// A separable filter. A thread computes one quad in a strip of four rows, so it filters each input row across only
// once: doubling by bicubic then takes 6 loads for each output, and not 16.

#include "view.cuh"

template <typename Load>
DEVICE void filter(float4 (&sums)[STRIP_ROWS], const ResampleArguments &a, u32 strip, u32 x, Load load) {
    const u32 top = __ldg(a.first_rows + strip), left = __ldg(a.first_columns + x);
    const u32 rounds = (a.column_taps + 3) / 4;
    ROLLED for (u32 round = 0; round < rounds; ++round) {
        const float4 across = __ldg(a.column_weights + u64(x) * rounds + round);
        const u32 taps = a.column_taps - 4 * round;
        UNROLLED_TWICE for (u32 row = 0; row < a.row_taps; ++row) {
            const u32 pixel = (top + row) * a.input.width + left + 4 * round;
            const auto tap = [&](u32 index) { return index < taps ? load(pixel + index) : float4{}; };
            const float4 values[4] = {load(pixel), tap(1), tap(2), tap(3)};
            float4 filtered = each(values[0], [&](f32 value) { return across.x * value; });
            filtered = accumulate(accumulate(accumulate(filtered, across.y, values[1]), across.z, values[2]), across.w,
                                  values[3]);
            const float4 down = __ldg(a.row_weights + u64(strip) * a.row_taps + row);
            const f32 weights[STRIP_ROWS] = {down.x, down.y, down.z, down.w};
            UNROLLED for (int output = 0; output < STRIP_ROWS; ++output) sums[output] =
                accumulate(sums[output], weights[output], filtered);
        }
    }
}

KERNEL(BLOCK_THREADS) resample(const ResampleArguments a) {
    const Item item(a.output);
    const u32 strip = item.position / a.output.width, x = item.position % a.output.width;
    if (strip * STRIP_ROWS >= a.output.height) return;
    const Cursor input = item.in(a.input), output = item.in(a.output);
    float4 sums[STRIP_ROWS] = {};
    if (input.planar) {
        filter(sums, a, strip, x, [&](u32 pixel) { return input.load_planar(pixel); });
    } else {
        filter(sums, a, strip, x, [&](u32 pixel) { return input.load_plain(pixel); });
    }
    UNROLLED for (int row = 0; row < STRIP_ROWS; ++row) {
        const u32 y = strip * STRIP_ROWS + row;
        if (y < a.output.height) output.store(y * a.output.width + x, sums[row]);
    }
}

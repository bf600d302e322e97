// Fills the patch of a 3x3 conv with its input doubled by bicubic, so that the large tensor never reaches memory.
//
// Outputs 2i - 1 and 2i both blend inputs i - 2 to i + 1, and a patch starts on an odd row and column. So a thread
// takes one quad of a pair of columns down a band of pairs of rows, and filters each input row across only once.
#pragma once

#include "matrix.cuh"

// The output that is a quarter of the way from `b` to `c`.
DEVICE float4 cubic(float4 a, float4 b, float4 c, float4 d) {
    return accumulate(accumulate(accumulate(-0.10546875f * a, 0.87890625f, b), 0.26171875f, c), -0.03515625f, d);
}

template <int HEIGHT, int WARPS>
DEVICE void double_patch(u8 *patch, const View &input, const Convolution &conv, u32 sample, u32 top, u32 left,
                         u32 chunk) {
    constexpr u32 ACROSS = WINDOW_COLUMNS / 2 + 1, DOWN = HEIGHT / 2 + 1, QUADS = CHUNK_BYTES / sizeof(Quad);
    // One idle pair keeps the count even. With every other two storing their right column first, no banks meet.
    constexpr u32 BANDS = 32 * WARPS / (QUADS * (ACROSS + 1)), PAIRS = (DOWN + BANDS - 1) / BANDS;
    const u32 quad = threadIdx.x % QUADS, place = threadIdx.x / QUADS, mirrored = place / 2 % 2;
    const u32 across = place % (ACROSS + 1), first_pair = place / (ACROSS + 1) * PAIRS;
    if (across == ACROSS || first_pair >= DOWN) return;

    const auto within = [](int index, int length) { return u32(min(max(index, 0), length - 1)); };
    const Quad *quads = plane(input, sample, chunk / CHUNKS_PER_PLANE) + chunk % CHUNKS_PER_PLANE * QUADS + quad;
    const Quad *columns[4];
    UNROLLED for (int tap = 0; tap < 4; ++tap) columns[tap] =
        at_pixel(quads, within(left / 2 + across - 2 + (mirrored ? 3 - tap : tap), input.width));

    // The last four rows. Unrolled further, the loop loads so far ahead that registers run out.
    float4 filtered[4][2] = {};
#pragma unroll 3
    for (int row = 0; row < PAIRS + 3; ++row) {
        UNROLLED for (int at = 0; at < 6; ++at) filtered[at / 2][at % 2] = filtered[at / 2 + 1][at % 2];
        const u32 pixels = within(top / 2 + first_pair + row - 2, input.height) * input.width;
        float4 v[4];
        UNROLLED for (int tap = 0; tap < 4; ++tap) v[tap] = widen(__ldg(at_pixel(columns[tap], pixels)));
        filtered[3][0] = cubic(v[0], v[1], v[2], v[3]), filtered[3][1] = cubic(v[3], v[2], v[1], v[0]);
        if (row < 3) continue;
        UNROLLED for (int corner = 0; corner < 4; ++corner) {
            const auto at = [&](int tap) { return filtered[corner / 2 ? 3 - tap : tap][corner % 2]; };
            const u32 y = 2 * (first_pair + row - 3) + corner / 2, x = 2 * across + (corner % 2 ^ mirrored);
            const u32 byte =
                y * 2 * ACROSS * CHUNK_BYTES + swizzled(x, quad * sizeof(Quad) / 16) + quad * sizeof(Quad) % 16;
            const Quad value = narrow(cubic(at(0), at(1), at(2), at(3)));
            const bool inside = top + y - 1 < conv.height && left + x - 1 < conv.width;
            if (DOWN % PAIRS == 0 || y < 2 * DOWN) *reinterpret_cast<Quad *>(patch + byte) = inside ? value : Quad{};
        }
    }
}

// A deformable conv's samples from shared memory, for one plane in 16 bits: with no shuffle and no bank conflict,
// whatever the offsets.
//
// A lane blends all 16 channels of its own tap. The host orders the weights so that four lanes' taps make up the
// summed axis of an mma. Pixels lie in squares of 2x2 that fill the banks, so a sample's four corners and two halves
// are in eight different groups of banks. Each of eight lanes reads them in its own order, by the bits of its number.
#pragma once

#include "bilinear.cuh"
#include "patch.cuh"

// The f32 modules are built for sm_75.
#if __CUDA_ARCH__ < 800

template <int ROWS, int WARPS> struct Surroundings {
    u8 *pixels;
};

#else

// The pixels within STAGED_REACH of a window. Those outside the image are zero.
template <int ROWS, int WARPS> struct Surroundings {
    static constexpr u32 COLUMNS = WINDOW_COLUMNS + 2 * STAGED_REACH, HEIGHT = WARPS * ROWS + 2 * STAGED_REACH;
    static constexpr u32 SQUARE_BYTES = 4 * CHUNK_BYTES, PITCH = COLUMNS / 2 * SQUARE_BYTES;
    static_assert(PITCH == 16 * 32 * WARPS, "a block copies one row of squares at a time");
    // Beside this, an f32 has no fractions, and its low bits count.
    static constexpr f32 WHOLE = 0x1.8p23f;

    u8 *pixels;

    DEVICE void start_copies(const View &input, u32 sample, u32 top, u32 left) const {
        const u32 x = left - STAGED_REACH + threadIdx.x / 8 * 2 + threadIdx.x / 2 % 2;
        const u8 *first = reinterpret_cast<const u8 *>(plane(input, sample, 0)) + threadIdx.x % 2 * 16;
        UNROLLED_TWICE for (u32 pair = 0; pair < HEIGHT / 2; ++pair) {
            const u32 y = top - STAGED_REACH + 2 * pair + threadIdx.x / 4 % 2;
            const bool inside = y < input.height && x < input.width;
            start_copy(pixels + pair * PITCH + 16 * threadIdx.x,
                       first + u64(inside ? y * input.width + x : 0) * CHUNK_BYTES, inside);
        }
    }

    // A point along one axis. `base` counts from the window's corner.
    struct Point {
        u32 below;
        f32 fraction;

        DEVICE Point(f32 base, f32 offset) {
            const f32 start = base + (WHOLE + STAGED_REACH), floor = __fadd_rd(start, offset);
            below = __float_as_uint(floor) - __float_as_uint(WHOLE), fraction = offset - (floor - start);
        }

        // Of its two neighbours, the even or the odd one.
        DEVICE u32 index(u32 parity) const { return below + ((below ^ parity) & 1); }
        DEVICE f32 weight(u32 parity) const { return (below ^ parity) & 1 ? fraction : 1 - fraction; }
    };

    // Odd lanes get the second half of the channels first.
    DEVICE void take_sample(Quad (&quads)[QUADS_PER_PIXEL], Point y, Point x, f32 mask) const {
        const u32 down = lane() / 4 % 2, across = lane() / 2 % 2;
        const Quad weights = narrow_weights(
            by_corner({mask * y.weight(down), mask * y.weight(1 - down)}, {x.weight(across), x.weight(1 - across)}));
        UNROLLED for (int half = 0; half < 2; ++half) {
            Quad corners[2][4];
            UNROLLED for (int corner = 0; corner < 4; ++corner) {
                const u32 row = down ^ corner / 2, column = across ^ corner % 2;
                const u32 byte = y.index(row) * (PITCH / 2) + x.index(column) * (SQUARE_BYTES / 2) +
                                 row * (2 * CHUNK_BYTES - PITCH / 2) - column * CHUNK_BYTES + 16 * (lane() % 2 ^ half);
                const uint4 both = *reinterpret_cast<const uint4 *>(pixels + byte);
                corners[0][corner] = {both.x, both.y}, corners[1][corner] = {both.z, both.w};
            }
            quads[2 * half] = blend(corners[0], weights), quads[2 * half + 1] = blend(corners[1], weights);
        }
    }

    // Adds a tap from each of four lanes, unless any of the warp's samples is too far away. `field(row, half)` gives
    // dy, dx and the mask's logit.
    template <int SIDE, int TILES, typename Field>
    DEVICE bool add_taps(Sums (&sums)[ROWS][TILES], u32 warp, float2 place, Field field, const u8 *weights) const {
        const auto y = [&](int row, int half) { return Point(warp * ROWS + row + place.y, field(row, half).x); };
        const auto x = [&](int row, int half) { return Point(lane_pixel() + 8 * half + place.x, field(row, half).y); };
        f32 farthest = 0;
        UNROLLED for (int set = 0; set < 2 * ROWS; ++set) {
            const float3 tap = field(set / 2, set % 2);
            farthest = at_least(at_least(farthest, fabsf(tap.x)), fabsf(tap.y));
        }
        // A NaN is never near.
        if (!__all_sync(WHOLE_WARP, farthest < STAGED_REACH - SIDE / 2)) return false;

        Weights mine[QUADS_PER_PIXEL * TILES];
        UNROLLED for (int tile = 0; tile < QUADS_PER_PIXEL * TILES; ++tile) mine[tile] =
            __ldg(reinterpret_cast<const Weights *>(weights + weights_offset(0) + tile * TILE_BYTES));
        UNROLLED for (int row = 0; row < ROWS; ++row) {
            Quad quads[2][QUADS_PER_PIXEL];
            UNROLLED for (int half = 0; half < 2; ++half)
                take_sample(quads[half], y(row, half), x(row, half), quick_sigmoid(field(row, half).z));
            UNROLLED for (int quad = 0; quad < QUADS_PER_PIXEL; ++quad) {
                Pixels operand;
                take_pixels(operand, {quads[0][quad], quads[1][quad]}, 0, 0);
                UNROLLED for (int tile = 0; tile < TILES; ++tile)
                    multiply(sums[row][tile], operand, mine[quad * TILES + tile]);
            }
        }
        return true;
    }
};

#endif

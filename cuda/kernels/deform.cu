// Modulated deformable convolution, with the conv that gives its field. Neither the field nor the samples reach memory.
//
// The field's columns are ordered so that lane t of each four ends up with dy, dx and the mask of taps t, t + 4, and so
// on, in its own sums. It turns them into an address and four weights, once. Then the four lanes take each tap in turn:
// its owner shares it by shuffles, and each lane blends its own quad of the four corners, which is its part of the
// mma's operand. Together they read whole sectors.

#include "convolve.cuh"

// Where a tap samples: the top left pixel of four, and their weights times the mask.
struct Sample {
    u32 pixel;
    Quad weights;
};

// Two neighbours that lie within the image, whatever the offset. Those that the point does not touch weigh nothing.
struct Neighbours {
    u32 first;
    f32 weights[2];

    DEVICE Neighbours(f32 base, f32 offset, u32 length) {
        // fmaxf and __saturatef turn a NaN into zero, so an offset that is not finite samples nothing.
        const f32 start = fminf(fmaxf(base + floorf(offset), 0), max(length, 2u) - 2);
        const f32 position = offset + (base - start);
        first = u32(start);
        weights[0] = __saturatef(1 - fabsf(position));
        weights[1] = __saturatef(min(length - 1, 1u) - fabsf(position - 1));
    }
};

#ifdef PRECISION_f32

DEVICE f32 sigmoid(f32 x) { return __frcp_rn(1 + expf(-x)); }
DEVICE Quad narrow_weights(float4 weights) { return weights; }

DEVICE Quad share(Quad weights, u32 owner) {
    return each(weights, [&](f32 weight) { return __shfl_sync(WHOLE_WARP, weight, owner, 4); });
}

DEVICE Quad blend(const Quad (&corners)[4], Quad w) {
    const Quad first = each(corners[0], [&](f32 x) { return w.x * x; });
    return accumulate(accumulate(accumulate(first, w.y, corners[1]), w.z, corners[2]), w.w, corners[3]);
}

#else

// The approximations are far finer than the 16 bits that the result is rounded to.
DEVICE f32 sigmoid(f32 x) {
    f32 result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(-1.442695041f * x));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + result));
    return result;
}

DEVICE Quad narrow_weights(float4 w) { return {round_pair(w.x, w.y), round_pair(w.z, w.w)}; }

DEVICE Quad share(Quad weights, u32 owner) {
    return {__shfl_sync(WHOLE_WARP, weights.x, owner, 4), __shfl_sync(WHOLE_WARP, weights.y, owner, 4)};
}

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

// A lane's values of the field are dy, dx and the mask of each of its taps in turn, two to a tile.
template <int TILES> DEVICE f32 &field_value(Sums (&field)[TILES], int half, int slot, int which) {
    return field[(3 * slot + which) / 2][half][(3 * slot + which) % 2];
}

// For a field that is an input, and not a conv.
template <int SLOTS, int TILES, int ROWS, int WARPS>
DEVICE void load_field(Sums (&field)[ROWS][TILES], const DeformArguments &a, Window<ROWS, WARPS> window,
                       u32 first_tap) {
    const u32 taps = a.side * a.side;
    UNROLLED for (int row = 0; row < ROWS; ++row) {
        UNROLLED for (int half = 0; half < 2; ++half) {
            const u32 y = min(window.y(row), a.input.height - 1), x = min(window.x(half), a.input.width - 1);
            const f32 *values =
                a.field + (u64(window.sample) * pixel_count(a.input) + y * a.input.width + x) * 3 * taps;
            UNROLLED for (int slot = 0; slot < SLOTS; ++slot) {
                const u32 tap = min(first_tap + 4 * slot + lane_quad(), taps - 1);
                field_value(field[row], half, slot, 0) = __ldg(values + 2 * tap);
                field_value(field[row], half, slot, 1) = __ldg(values + 2 * tap + 1);
                field_value(field[row], half, slot, 2) = __ldg(values + 2 * taps + tap);
            }
        }
    }
}

// Adds the tap that lane `owner` of each four has located.
template <int ROWS, int TILES>
DEVICE void add_tap(Sums (&sums)[ROWS][TILES], const View &input, const Quad *quads, const Sample (&samples)[ROWS][2],
                    u32 owner, const u8 *&weights) {
    const u32 right = input.width > 1, down = input.height > 1 ? input.width : 0;
    const u32 steps[4] = {0, right, down, down + right};
    Sample tap[ROWS][2];
    UNROLLED for (int row = 0; row < ROWS; ++row) {
        UNROLLED for (int half = 0; half < 2; ++half) {
            const Sample &mine = samples[row][half];
            tap[row][half] = {__shfl_sync(WHOLE_WARP, mine.pixel, owner, 4), share(mine.weights, owner)};
        }
    }
    __builtin_assume(plane_count(input) > 0);
    ROLLED for (u32 plane = 0; plane < plane_count(input); ++plane) {
        Operand operands[ROWS];
        UNROLLED for (int row = 0; row < ROWS; ++row) {
            UNROLLED for (int half = 0; half < 2; ++half) {
                // From the first corner, the steps are the same for every sample, so ptxas scales them only once.
                const Quad *first = at_pixel(quads, tap[row][half].pixel);
                Quad corners[4];
                UNROLLED for (int corner = 0; corner < 4; ++corner) {
                    corners[corner] = __ldg(corner ? at_pixel(first, steps[corner]) : first);
                }
                operands[row][half] = blend(corners, tap[row][half].weights);
            }
        }
        multiply_plane(sums, operands, weights);
        quads += plane_quads(input), weights += PLANE_WEIGHT_BYTES<TILES>;
    }
}

// A pass takes 4 * SLOTS taps. Only the general variant makes several, since its sums must then stay in registers
// beside those of the field.
template <int TAPS, int TILES, int ROWS, int WARPS, int SLOTS> DEVICE void deform(const DeformArguments &a) {
    constexpr bool GENERAL = TAPS == 1;
    const Window<ROWS, WARPS> window(a.parts);
    const u32 taps = a.side * a.side;
    const Quad *quads = plane(a.input, window.sample, 0) + lane_quad();
    const u8 *weights = a.weights + u64(window.part) * taps * plane_count(a.input) * PLANE_WEIGHT_BYTES<TILES>;
    Sums sums[ROWS][TILES];

    ROLLED for (u32 pass = 0, first_tap = 0; pass == 0 || (GENERAL && first_tap < taps);
                ++pass, first_tap += 4 * SLOTS) {
        Sums field[ROWS][(3 * SLOTS + 1) / 2];
        if (GENERAL && a.field) {
            load_field<SLOTS>(field, a, window, first_tap);
        } else {
            if (pass > 0) __syncthreads();
            convolve<TAPS>(field, a.input, a.field_conv, window, pass);
        }
        if (pass == 0) start_from(sums, a.biases + window.part * TILES * 4);
        if (window.y(0) >= a.input.height) continue;

        UNROLLED for (int slot = 0; slot < SLOTS; ++slot) {
            const u32 first = first_tap + 4 * slot;
            if (first >= taps) break;
            const float2 place = __ldg(a.places + first + lane_quad());
            Sample samples[ROWS][2];
            UNROLLED for (int row = 0; row < ROWS; ++row) {
                UNROLLED for (int half = 0; half < 2; ++half) {
                    const Neighbours y(window.y(row) + place.y, field_value(field[row], half, slot, 0), a.input.height);
                    const Neighbours x(window.x(half) + place.x, field_value(field[row], half, slot, 1), a.input.width);
                    const f32 mask = sigmoid(field_value(field[row], half, slot, 2));
                    const f32 top = mask * y.weights[0], bottom = mask * y.weights[1];
                    const float4 corners = {top * x.weights[0], top * x.weights[1], bottom * x.weights[0],
                                            bottom * x.weights[1]};
                    samples[row][half] = {y.first * a.input.width + x.first, narrow_weights(corners)};
                }
            }
            ROLLED for (u32 owner = 0; owner < min(4u, taps - first); ++owner)
                add_tap(sums, a.input, quads, samples, owner, weights);
        }
    }
    store_planar(a.output, sums, window, [](float4 values, u64) { return values; });
}

// Three blocks fit a multiprocessor where 168 registers are enough, and otherwise two.
#define VARIANT(name, taps, tiles, rows, warps, slots)                                                                \
    KERNEL(32 * warps, sizeof(Quad) == 8 && rows * (tiles + 2 * slots) <= 20 ? 3 : 2) name(const DeformArguments a) { \
        deform<taps, tiles, rows, warps, slots>(a);                                                                   \
    }
DEFORM_VARIANTS(VARIANT)

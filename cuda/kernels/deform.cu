// Modulated deformable convolution, with the conv that gives its field. Neither the field nor the samples reach memory.
//
// The field's columns are ordered so that lane t of each four ends up with dy, dx and the mask of taps t, t + 4, and so
// on, in its own sums. It turns them into an address and four weights, once. Then the four lanes take each tap in turn:
// its owner shares it by shuffles, and each lane blends its own quad of the four corners, which is its part of the
// mma's operand. Together they read whole sectors.
//
// The staged variant takes its samples from shared memory instead, wherever the offsets are small enough.
//
// Training keeps the field. Its variants, with TAPS of zero, load four taps at a time and need no shared memory.

#include "bilinear.cuh"
#include "convolve.cuh"
#include "surroundings.cuh"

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
            UNROLLED for (int slot = 0; slot < SLOTS; ++slot) {
                const u32 tap = min(first_tap + 4 * slot + lane_quad(), taps - 1);
                const float3 values = load_tap(a.field, a.input, window.sample, y * a.input.width + x, tap, taps);
                field_value(field[row], half, slot, 0) = values.x;
                field_value(field[row], half, slot, 1) = values.y;
                field_value(field[row], half, slot, 2) = values.z;
            }
        }
    }
}

// Adds the tap that lane `owner` of each four has located.
template <int ROWS, int TILES>
DEVICE void add_tap(Sums (&sums)[ROWS][TILES], const View &input, const Quad *quads, const Sample (&samples)[ROWS][2],
                    u32 owner, const u8 *&weights) {
    Sample tap[ROWS][2];
    UNROLLED for (int row = 0; row < ROWS; ++row) {
        UNROLLED for (int half = 0; half < 2; ++half) tap[row][half] = share(samples[row][half], owner);
    }
    __builtin_assume(plane_count(input) > 0);
    ROLLED for (u32 plane = 0; plane < plane_count(input); ++plane) {
        Operand operands[ROWS];
        UNROLLED for (int row = 0; row < ROWS; ++row) {
            UNROLLED for (int half = 0; half < 2; ++half) {
                operands[row][half] = take_sample(input, quads, tap[row][half]);
            }
        }
        multiply_plane(sums, operands, weights);
        quads += plane_quads(input), weights += PLANE_WEIGHT_BYTES<TILES>;
    }
}

// A pass takes 4 * SLOTS taps. Only the variants for any filter make several, since their sums must then stay in
// registers beside those of the field.
template <int TAPS, int TILES, int ROWS, int WARPS, int SLOTS, bool STAGED>
DEVICE void deform(const DeformArguments &a) {
    constexpr bool GENERAL = TAPS <= 1;
    const Window<ROWS, WARPS> window(a.parts);
    const u32 taps = STAGED ? TAPS * TAPS : a.side * a.side;
    const Quad *quads = plane(a.input, window.sample, 0) + lane_quad();
    const u8 *weights = a.weights + u64(window.part) * taps * plane_count(a.input) * PLANE_WEIGHT_BYTES<TILES>;
    Sums sums[ROWS][TILES];
    const Surroundings<ROWS, WARPS> surroundings = {shared + a.surroundings};
    // The field's conv waits for these copies with its own.
    if constexpr (STAGED) surroundings.start_copies(a.input, window.sample, window.top, window.left);

    ROLLED for (u32 pass = 0, first_tap = 0; pass == 0 || (GENERAL && first_tap < taps);
                ++pass, first_tap += 4 * SLOTS) {
        Sums field[ROWS][(3 * SLOTS + 1) / 2];
        if constexpr (TAPS == 0) {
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
            const auto values = [&](int row, int half) -> float3 {
                const auto value = [&](int which) { return field_value(field[row], half, slot, which); };
                return {value(0), value(1), value(2)};
            };
            if constexpr (STAGED) {
                const u32 step = window.part * ((taps + 3) / 4 * 4) + first;
                if (surroundings.template add_taps<TAPS>(sums, window.warp, place, values,
                                                         a.staged_weights + step * PLANE_WEIGHT_BYTES<TILES>)) {
                    weights += 4 * PLANE_WEIGHT_BYTES<TILES>;
                    continue;
                }
            }
            Sample samples[ROWS][2];
            UNROLLED for (int row = 0; row < ROWS; ++row) {
                UNROLLED for (int half = 0; half < 2; ++half) {
                    const auto [dy, dx, logit] = values(row, half);
                    const Tap tap(a.input, window.y(row) + place.y, window.x(half) + place.x, dy, dx, logit);
                    samples[row][half] = locate(tap, a.input);
                }
            }
            ROLLED for (u32 owner = 0; owner < min(4u, taps - first); ++owner)
                add_tap(sums, a.input, quads, samples, owner, weights);
        }
    }
    store_planar(a.output, sums, window, [](float4 values, u64) { return values; });
}

// Those that fit a multiprocessor: four where 128 registers are enough, three where 168 are, and otherwise two.
constexpr int blocks(int taps, int tiles, int rows, int slots) {
    if (taps == 0) return sizeof(Quad) == 8 ? 4 - tiles / 4 : tiles == 2 ? 3 : 2;
    return sizeof(Quad) == 8 && rows * (tiles + 2 * slots) <= 20 ? 3 : 2;
}

#define VARIANT(name, taps, tiles, rows, warps, slots)                                   \
    KERNEL(32 * warps, blocks(taps, tiles, rows, slots)) name(const DeformArguments a) { \
        deform<taps, tiles, rows, warps, slots, false>(a);                               \
    }
DEFORM_VARIANTS(VARIANT)

#if __CUDA_ARCH__ >= 800
#define STAGED_VARIANT(name, taps, tiles, rows, warps, slots) \
    KERNEL(32 * warps, 2) name(const DeformArguments a) { deform<taps, tiles, rows, warps, slots, true>(a); }
DEFORM_STAGED_VARIANTS(STAGED_VARIANT)
#endif

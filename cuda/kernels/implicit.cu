// The implicit sampler, as one fully fused MLP.
//
// A warp takes 16 pixels through all layers in registers: one layer's sums, rounded, are the next one's operand. The
// last layer is linear and the corners' weights sum to one, so it runs once, after the blend.
//
// At the greatest width, registers run short. A warp then takes 8 pixels, two corners at a time.

#include "sampler.cuh"

// Below this a corner cannot show in f32. At ratio 1, that leaves one corner of four.
constexpr f32 NEGLIGIBLE_WEIGHT = 0x1p-27f;

template <int PLANES, int PIXELS> DEVICE void implicit(const ImplicitArguments &a) {
    constexpr int EIGHTS = PIXELS / 8;
    const u32 first_pixel = (blockIdx.x * (BLOCK_THREADS / 32) + uniform_warp()) * PIXELS;
    if (first_pixel >= pixel_count(a.fine)) return;

    u32 y[2], x[2];
    f32 scale[2];
    UNROLLED for (int half = 0; half < 2; ++half) {
        const u32 pixel = min(first_pixel + lane_pixel() + 8 * (half % EIGHTS), pixel_count(a.fine) - 1);
        y[half] = pixel / a.fine.width, x[half] = pixel % a.fine.width;
        scale[half] = area_scale(a, neighbour(a.rows, y[half], 0), neighbour(a.columns, x[half], 0));
    }

    float4 blend[PLANES][EIGHTS] = {};
    Sums sums[1][2 * PLANES] = {};
    ROLLED for (u32 first_corner = 0; first_corner < 4; first_corner += 2 / EIGHTS) {
        Neighbour row[2], column[2];
        f32 weight[2];
        UNROLLED for (int half = 0; half < 2; ++half) {
            const u32 corner = first_corner + half / EIGHTS;
            row[half] = neighbour(a.rows, y[half], corner / 2),
            column[half] = neighbour(a.columns, x[half], corner % 2);
            weight[half] = corner_weight(a, row[half], column[half], scale[half]);
        }
        if (__all_sync(WHOLE_WARP, fmaxf(weight[0], weight[1]) < NEGLIGIBLE_WEIGHT)) continue;

        first_layer<PLANES>(sums[0], a, row, column);
        ROLLED for (u32 layer = 0; layer < a.hidden_layers; ++layer) {
            later_layer<PLANES>(sums, a, layer,
                                [&](int plane, int half) { return narrow_rectified(quad_of(sums[0], plane, half)); });
        }
        UNROLLED for (int quad = 0; quad < 2 * PLANES; ++quad) {
            const float4 hidden = rectified(quad_of(sums[0], quad / 2, quad % 2));
            blend[quad / 2][quad % EIGHTS] = accumulate(blend[quad / 2][quad % EIGHTS], weight[quad % 2], hidden);
        }
    }

    later_layer<PLANES>(sums, a, a.hidden_layers,
                        [&](int plane, int half) { return narrow_rectified(blend[plane][half % EIGHTS]); });
    UNROLLED for (int half = 0; half < EIGHTS; ++half) {
        const u32 pixel = first_pixel + lane_pixel() + 8 * half;
        Quad *output = my_quad(a.output, pixel);
        UNROLLED for (int plane = 0; plane < PLANES; ++plane, output += plane_quads(a.output)) {
            if (plane < plane_count(a.output) && pixel < pixel_count(a.output))
                *output = narrow(quad_of(sums[0], plane, half));
        }
    }
}

#define VARIANT(name, planes, pixels)                                                              \
    KERNEL(BLOCK_THREADS, planes == 1 ? 6 : planes == 2 ? 4 : 2) name(const ImplicitArguments a) { \
        implicit<planes, pixels>(a);                                                               \
    }
IMPLICIT_VARIANTS(VARIANT)

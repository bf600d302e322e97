// The implicit sampler, as one fully fused MLP.
//
// A warp takes 16 pixels through all layers in registers: one layer's sums, rounded, are the next one's operand. The
// last layer is linear and the corners' weights sum to one, so it runs once, after the blend.
//
// At the greatest width, registers run short. A warp then takes 8 pixels, two corners at a time, and loops over planes
// are not unrolled, which would load too much ahead. Registers have no addresses, so such a loop moves them down.

#include "matrix.cuh"

// Below this a corner cannot show in f32. At ratio 1, that leaves one corner of four.
constexpr f32 NEGLIGIBLE_WEIGHT = 0x1p-27f;

template <int PLANES> constexpr int PLANES_AT_ONCE = PLANES < 8 ? PLANES : 2 / CHUNKS_PER_PLANE;

DEVICE Neighbour neighbour(const Neighbour *table, u32 index, u32 side) {
    const uint4 words = __ldg(reinterpret_cast<const uint4 *>(table + 2 * index + side));
    return {words.x, words.y, __uint_as_float(words.z), __uint_as_float(words.w)};
}

DEVICE Quad *my_quad(const View &view, u32 pixel) { return at_pixel(plane(view, blockIdx.z, 0) + lane_quad(), pixel); }

template <int PLANES>
DEVICE void first_layer(Sums (&sums)[2 * PLANES], const ImplicitArguments &a, const Neighbour (&row)[2],
                        const Neighbour (&column)[2]) {
    const Quad *coarse[2], *fine[2];
    UNROLLED for (int half = 0; half < 2; ++half) {
        coarse[half] = my_quad(a.coarse, row[half].coarse * a.coarse.width + column[half].coarse);
        fine[half] = my_quad(a.fine, row[half].fine * a.fine.width + column[half].fine);
    }
#pragma unroll 2 * PLANES_AT_ONCE < PLANES>
    for (int plane = 0; plane < PLANES; ++plane) {
        UNROLLED for (int quad = 2; quad < 2 * PLANES; ++quad)
            set_quad(sums, quad / 2 - 1, quad % 2, quad_of(sums, quad / 2, quad % 2));
        const float4 *geometry = a.geometry + 3 * QUADS_PER_PIXEL * plane + lane_quad();
        const float4 constant = __ldg(geometry), down = __ldg(geometry + QUADS_PER_PIXEL),
                     across = __ldg(geometry + 2 * QUADS_PER_PIXEL);
        UNROLLED for (int half = 0; half < 2; ++half) {
            const float4 features = widen(__ldg(coarse[half])) + widen(__ldg(fine[half]));
            set_quad(sums, PLANES - 1, half,
                     accumulate(accumulate(constant, row[half].offset, down), column[half].offset, across) + features);
            // A plane past the last reads the last again. The next layer has no weights for it.
            if (plane + 1 < plane_count(a.fine))
                coarse[half] += plane_quads(a.coarse), fine[half] += plane_quads(a.fine);
        }
    }
}

// Sets `sums` to a layer of the rectified `input(plane, half)`, which may read them.
template <int PLANES, typename Input>
DEVICE void later_layer(Sums (&sums)[1][2 * PLANES], const ImplicitArguments &a, u32 layer, Input input) {
    Operand operands[PLANES][1];
    UNROLLED for (int quad = 0; quad < 2 * PLANES; ++quad) operands[quad / 2][0][quad % 2] =
        narrow_rectified(input(quad / 2, quad % 2));
    start_from(sums, a.biases + layer * 2 * PLANES * 4);
    const u8 *weights = a.weights + layer * PLANES * PLANE_WEIGHT_BYTES<2 * PLANES>;
#pragma unroll PLANES_AT_ONCE < PLANES>
    for (int plane = 0; plane < PLANES; ++plane) {
        multiply_plane(sums, operands[0], weights + plane * PLANE_WEIGHT_BYTES<2 * PLANES>);
        UNROLLED for (int quad = 2; quad < 2 * PLANES; ++quad) operands[quad / 2 - 1][0][quad % 2] =
            operands[quad / 2][0][quad % 2];
    }
}

template <int PLANES, int PIXELS> DEVICE void implicit(const ImplicitArguments &a) {
    constexpr int EIGHTS = PIXELS / 8;
    const u32 first_pixel = (blockIdx.x * (BLOCK_THREADS / 32) + uniform_warp()) * PIXELS;
    if (first_pixel >= pixel_count(a.fine)) return;

    u32 y[2], x[2];
    f32 scale[2];
    UNROLLED for (int half = 0; half < 2; ++half) {
        const u32 pixel = min(first_pixel + lane_pixel() + 8 * (half % EIGHTS), pixel_count(a.fine) - 1);
        y[half] = pixel / a.fine.width, x[half] = pixel % a.fine.width;
        const Neighbour row = neighbour(a.rows, y[half], 0), column = neighbour(a.columns, x[half], 0);
        scale[half] =
            __frcp_rn(fmaf(fabsf(row.offset) + row.opposite, fabsf(column.offset) + column.opposite, 4 * a.area_floor));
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
            weight[half] = fmaf(row[half].opposite, column[half].opposite, a.area_floor) * scale[half];
        }
        if (__all_sync(WHOLE_WARP, fmaxf(weight[0], weight[1]) < NEGLIGIBLE_WEIGHT)) continue;

        first_layer<PLANES>(sums[0], a, row, column);
        ROLLED for (u32 layer = 0; layer < a.hidden_layers; ++layer) {
            later_layer<PLANES>(sums, a, layer, [&](int plane, int half) { return quad_of(sums[0], plane, half); });
        }
        UNROLLED for (int quad = 0; quad < 2 * PLANES; ++quad) {
            const float4 hidden = each(quad_of(sums[0], quad / 2, quad % 2), [](f32 x) { return at_least(x, 0); });
            blend[quad / 2][quad % EIGHTS] = accumulate(blend[quad / 2][quad % EIGHTS], weight[quad % 2], hidden);
        }
    }

    later_layer<PLANES>(sums, a, a.hidden_layers, [&](int plane, int half) { return blend[plane][half % EIGHTS]; });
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

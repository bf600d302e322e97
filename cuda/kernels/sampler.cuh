// The layers of the sampler's MLP, for a warp's 16 rows, which the sampler and its gradient share.
//
// At the greatest width, loops over planes are not unrolled, which would load too much ahead. Registers have no
// addresses, so such a loop moves them down.
#pragma once

#include "matrix.cuh"

template <int PLANES> constexpr int PLANES_AT_ONCE = PLANES < 8 ? PLANES : 2 / CHUNKS_PER_PLANE;

DEVICE Neighbour neighbour(const Neighbour *table, u32 index, u32 side) {
    const uint4 words = __ldg(reinterpret_cast<const uint4 *>(table + 2 * index + side));
    return {words.x, words.y, __uint_as_float(words.z), __uint_as_float(words.w)};
}

// One over the sum of a pixel's four areas.
DEVICE f32 area_scale(const ImplicitArguments &a, Neighbour row, Neighbour column) {
    return __frcp_rn(fmaf(fabsf(row.offset) + row.opposite, fabsf(column.offset) + column.opposite, 4 * a.area_floor));
}

DEVICE f32 corner_weight(const ImplicitArguments &a, Neighbour row, Neighbour column, f32 scale) {
    return fmaf(row.opposite, column.opposite, a.area_floor) * scale;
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

// Sets `sums` to a layer of the quads `input(plane, half)`, which may read them.
template <int PLANES, typename Input>
DEVICE void later_layer(Sums (&sums)[1][2 * PLANES], const ImplicitArguments &a, u32 layer, Input input) {
    Operand operands[PLANES][1];
    UNROLLED for (int quad = 0; quad < 2 * PLANES; ++quad) operands[quad / 2][0][quad % 2] = input(quad / 2, quad % 2);
    start_from(sums, a.biases + layer * 2 * PLANES * 4);
    const u8 *weights = a.weights + layer * PLANES * PLANE_WEIGHT_BYTES<2 * PLANES>;
#pragma unroll PLANES_AT_ONCE < PLANES>
    for (int plane = 0; plane < PLANES; ++plane) {
        multiply_plane(sums, operands[0], weights + plane * PLANE_WEIGHT_BYTES<2 * PLANES>);
        UNROLLED for (int quad = 2; quad < 2 * PLANES; ++quad) operands[quad / 2 - 1][0][quad % 2] =
            operands[quad / 2][0][quad % 2];
    }
}

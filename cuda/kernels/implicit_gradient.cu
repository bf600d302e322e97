// The sampler's MLP, forwards and back again in registers. A warp's 16 rows are the four corners of four pixels.
//
// It scatters the gradients of the features. Those of the layers are sums over all rows, which would not fit beside the
// MLP, so it leaves each layer's input and gradient on a tape, as planar tensors for conv_gradient.cu. With h hidden
// layers, slot l of the tape is the input of layer l, and slot 2h - l its gradient before the ReLU. The two share slot
// h, since the last layer reads the blend instead.

#include "sampler.cuh"
#include "scatter.cuh"

template <int PLANES> DEVICE void implicit_gradient(const ImplicitGradientArguments &arguments) {
    const ImplicitArguments &a = arguments.forward;
    const u32 group = blockIdx.x * (BLOCK_THREADS / 32) + uniform_warp();
    if (group >= arguments.tape.height) return;
    const bool real = 4 * group + lane_pixel() / 2 < pixel_count(a.fine);
    const u32 pixel = min(4 * group + lane_pixel() / 2, pixel_count(a.fine) - 1), planes = plane_count(a.fine);
    const u32 first_row = 16 * group + lane_pixel();

    // Visits this lane's quads of the planes that exist.
    const auto each_quad = [&](auto visit) {
        UNROLLED for (int plane = 0; plane < PLANES; ++plane) {
            if (plane == 0 || plane < planes) visit(plane, 0), visit(plane, 1);
        }
    };
    const auto taped = [&](u32 slot, int plane, int half) -> Quad & {
        return my_quad(
            arguments.tape,
            first_row)[slot * arguments.slot_quads + plane * plane_quads(arguments.tape) + 8 * half * QUADS_PER_PIXEL];
    };

    Neighbour row[2], column[2];
    f32 weight[2];
    UNROLLED for (int half = 0; half < 2; ++half) {
        row[half] = neighbour(a.rows, pixel / a.fine.width, half);
        column[half] = neighbour(a.columns, pixel % a.fine.width, lane_pixel() % 2);
        weight[half] = real ? corner_weight(a, row[half], column[half], area_scale(a, row[0], column[0])) : 0;
        const float4 geometry = {row[half].offset, column[half].offset, arguments.cell[0], arguments.cell[1]};
        *my_quad(arguments.geometry, first_row + 8 * half) = lane_quad() == 0 ? narrow(geometry) : Quad{};
    }

    Sums sums[1][2 * PLANES] = {};
    const auto quad = [&](int plane, int half) { return quad_of(sums[0], plane, half); };
    first_layer<PLANES>(sums[0], a, row, column);
    ROLLED for (u32 layer = 0;; ++layer) {
        each_quad([&](int plane, int half) { taped(layer, plane, half) = narrow_rectified(quad(plane, half)); });
        if (layer == a.hidden_layers) break;
        later_layer<PLANES>(sums, a, layer, [&](int plane, int half) { return narrow_rectified(quad(plane, half)); });
    }

    UNROLLED for (int plane = 0; plane < PLANES; ++plane) {
        float4 gradient = {};
        if (plane == 0 || plane < planes) {
            const float4 blend = plus_partner(
                accumulate(weight[0] * rectified(quad(plane, 0)), weight[1], rectified(quad(plane, 1))), 4);
            if (real && lane_pixel() % 2 == 0) my_quad(a.output, pixel)[plane * plane_quads(a.output)] = narrow(blend);
            gradient = widen(__ldg(my_quad(arguments.gradient, pixel) + plane * plane_quads(arguments.gradient)));
        }
        set_quad(sums[0], plane, 0, gradient), set_quad(sums[0], plane, 1, gradient);
    }

    // The hidden layers are followed by all layers transposed, last first.
    ROLLED for (u32 slot = a.hidden_layers; slot <= 2 * a.hidden_layers; ++slot) {
        later_layer<PLANES>(sums, a, slot, [&](int plane, int half) { return narrow(quad(plane, half)); });
        each_quad([&](int plane, int half) {
            const float4 input = widen(taped(2 * a.hidden_layers - slot, plane, half));
            const float4 gated =
                each(weight[half] * quad(plane, half), input, [](f32 gradient, f32 x) { return x > 0 ? gradient : 0; });
            set_quad(sums[0], plane, half, gated);
            taped(slot, plane, half) = narrow(gated);
        });
        weight[0] = weight[1] = 1;
    }

    each_quad([&](int plane, int half) {
        const Scattered of_coarse(arguments.of_coarse, a.coarse, blockIdx.z, plane, lane_quad());
        const Scattered of_fine(arguments.of_fine, a.fine, blockIdx.z, plane, lane_quad());
        of_coarse.add(real, row[half].coarse * a.coarse.width + column[half].coarse, quad(plane, half));
        of_fine.add(real, row[half].fine * a.fine.width + column[half].fine, quad(plane, half));
    });
}

#define VARIANT(name, planes) \
    KERNEL(BLOCK_THREADS, planes <= 2 ? 4 : 2) name(const ImplicitGradientArguments a) { implicit_gradient<planes>(a); }
IMPLICIT_GRADIENT_VARIANTS(VARIANT)

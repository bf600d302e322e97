// Convolutions and linear layers, with the bias, the activation and the skip connection fused in.

#include "convolve.cuh"
#include "function.cuh"

// For the output head. Sums go through shared memory, so that few channels still keep every lane busy, and so that
// the code of the activation exists once and not for each register.
template <int TILES, int ROWS, int WARPS>
DEVICE void finish_slowly(const ConvArguments &a, const Sums (&sums)[ROWS][TILES], Window<ROWS, WARPS> window) {
    constexpr u32 PIXELS = ROWS * WINDOW_COLUMNS;
    float4 *const mine = reinterpret_cast<float4 *>(shared) + window.warp * (TILES / 2) * PIXELS * QUADS_PER_PIXEL;
    // Swizzled, so that neither all quads of two pixels nor one quad of eight meet in a bank.
    const auto slot = [&](u32 plane, u32 pixel, u32 quad) -> float4 & {
        return mine[(plane * PIXELS + pixel) * QUADS_PER_PIXEL + (quad ^ (pixel / 2 % 4))];
    };
    __syncthreads();
    UNROLLED for (int plane = 0; plane < TILES / 2; ++plane) {
        UNROLLED for (int eight = 0; eight < 2 * ROWS; ++eight) {
            slot(plane, 8 * eight + lane_pixel(), lane_quad()) = quad_of(sums[eight / 2], plane, eight % 2);
        }
    }
    __syncwarp();

    const u32 quad = lane() & ((1 << a.output.quad_bits) - 1), first_plane = window.part * (TILES / 2);
    ROLLED for (u32 plane = 0; plane < min(TILES / 2, plane_count(a.output) - first_plane); ++plane) {
        const u32 channel = (first_plane + plane) * PLANE_CHANNELS + 4 * quad;
        const Cursor output(a.output, window.sample, channel), skip(a.skip, window.sample, channel);
        ROLLED for (u32 pixel = lane() >> a.output.quad_bits; pixel < PIXELS; pixel += 32 >> a.output.quad_bits) {
            const u32 y = window.y(pixel / WINDOW_COLUMNS), x = window.left + pixel % WINDOW_COLUMNS;
            if (y >= a.output.height || x >= a.output.width) continue;
            const float4 values = apply(a.activation, slot(plane, pixel, quad));
            const u32 at = y * a.output.width + x;
            output.store(at, a.skip.data ? values + skip.load_planar(at) : values);
        }
    }
}

template <int TAPS, int TILES, int ROWS, int WARPS> DEVICE void conv(const ConvArguments &a) {
    const Window<ROWS, WARPS> window(a.parts);
    Sums sums[ROWS][TILES];
    convolve<TAPS, TAPS == 3>(sums, a.input, a.conv, window, window.part);
    if (!a.finishes_in_registers) return finish_slowly(a, sums, window);
    store_planar(a.output, sums, window, [&](float4 values, u64 at) {
        values = each(values, [&](f32 x) { return clamp(x, a.activation.low, a.activation.high); });
        return a.skip.data ? values + widen(__ldg(static_cast<const Quad *>(a.skip.data) + at)) : values;
    });
}

#define VARIANT(name, taps, tiles, rows, warps) \
    KERNEL(32 * warps, tiles * rows > 8 ? 3 : 5) name(const ConvArguments a) { conv<taps, tiles, rows, warps>(a); }
CONV_VARIANTS(VARIANT)

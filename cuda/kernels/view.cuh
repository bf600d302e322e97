// The two layouts of a tensor.
//
// Plain: f32, as [sample][y][x][channel].
// Planar: the module's precision, as [sample][channel / 16][y][x][channel % 16]. A row of a plane is contiguous however
// many channels there are, so patches, gathers and stores use whole sectors. Channels past the last hold finite values.
#pragma once

#include "quad.cuh"

constexpr u32 QUADS_PER_PIXEL = PLANE_CHANNELS / 4;

DEVICE u32 plane_count(const View &view) { return (view.channels + PLANE_CHANNELS - 1) / PLANE_CHANNELS; }
DEVICE u32 pixel_count(const View &view) { return view.width * view.height; }
DEVICE u64 plane_quads(const View &view) { return u64(pixel_count(view)) * QUADS_PER_PIXEL; }

DEVICE Quad *plane(const View &view, u32 sample, u32 index) {
    return static_cast<Quad *>(view.data) + (u64(sample) * plane_count(view) + index) * plane_quads(view);
}

// The same quad, some pixels on. This is one instruction in PTX, but ptxas may split it into a product and a 64-bit
// add of two instructions each, so a hot loop should keep `pixels` the same where it can.
DEVICE Quad *at_pixel(const Quad *quad, u32 pixels) {
    Quad *result;
    asm("mad.wide.u32 %0, %1, %2, %3;"
        : "=l"(result)
        : "r"(pixels), "n"(u32(QUADS_PER_PIXEL * sizeof(Quad))), "l"(quad));
    __builtin_assume(__isGlobal(result));
    return result;
}

// One quad of channels in every pixel of one sample, in either layout.
struct Cursor {
    void *first;
    u32 channels;
    // How many of the four exist.
    int live;
    bool planar;

    DEVICE Cursor(const View &view, u32 sample, u32 channel)
        : channels(view.channels), live(int(view.channels - channel)), planar(view.planar) {
        if (planar) {
            first = plane(view, sample, channel / PLANE_CHANNELS) + channel % PLANE_CHANNELS / 4;
        } else {
            first = static_cast<f32 *>(view.data) + u64(sample) * pixel_count(view) * channels + channel;
        }
    }

    DEVICE float4 load_planar(u32 pixel) const { return widen(__ldg(at_pixel(static_cast<Quad *>(first), pixel))); }

    DEVICE float4 load_plain(u32 pixel) const {
        const f32 *values = static_cast<f32 *>(first) + u64(pixel) * channels;
        const auto at = [&](int c) { return c < live ? __ldg(values + c) : 0.0f; };
        return {at(0), at(1), at(2), at(3)};
    }

    DEVICE float4 load(u32 pixel) const { return planar ? load_planar(pixel) : load_plain(pixel); }

    DEVICE void store(u32 pixel, float4 v) const {
        if (planar) {
            const float4 padded = {live > 0 ? v.x : 0, live > 1 ? v.y : 0, live > 2 ? v.z : 0, live > 3 ? v.w : 0};
            *at_pixel(static_cast<Quad *>(first), pixel) = narrow(padded);
            return;
        }
        f32 *values = static_cast<f32 *>(first) + u64(pixel) * channels;
        if (live > 0) values[0] = v.x;
        if (live > 1) values[1] = v.y;
        if (live > 2) values[2] = v.z;
        if (live > 3) values[3] = v.w;
    }
};

// What a thread of a pointwise kernel works on. The grid is positions by planes by samples.
struct Item {
    u32 position, channel, sample;

    DEVICE Item(const View &output)
        : position(u32(min(thread_in_grid() >> output.quad_bits, u64(~0u)))),
          channel(blockIdx.y * PLANE_CHANNELS + 4 * (threadIdx.x & ((1 << output.quad_bits) - 1))), sample(blockIdx.z) {
    }

    DEVICE Cursor in(const View &view) const { return {view, sample, channel}; }
};

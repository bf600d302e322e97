// Sums in f32 that a tensor's gradient is scattered into by atomics.
//
// They lie as [sample][plane][channel % 4][pixel][quad]. A lane has a quad, and one instruction adds one of its four
// channels, so in this order the lanes of neighbouring pixels fill whole sectors, where a planar order would use a
// quarter.
#pragma once

#include "view.cuh"

// One quad of channels in every pixel of one sample.
struct Scattered {
    f32 *first;
    u64 stride;

    DEVICE Scattered(f32 *sums, const View &like, u32 sample, u32 plane, u32 quad)
        : first(sums + (u64(sample) * plane_count(like) + plane) * 4 * plane_quads(like) + quad),
          stride(plane_quads(like)) {}

    DEVICE f32 *at(u32 pixel, int channel) const { return first + u64(pixel) * QUADS_PER_PIXEL + channel * stride; }

    DEVICE void add(bool wanted, u32 pixel, float4 v) const {
        add_if(wanted, at(pixel, 0), v.x), add_if(wanted, at(pixel, 1), v.y);
        add_if(wanted, at(pixel, 2), v.z), add_if(wanted, at(pixel, 3), v.w);
    }
};

// Copies parts of planar tensors to shared memory, one chunk of their channels at a time.
#pragma once

#include "matrix.cuh"

extern __shared__ __align__(128) u8 shared[];

// Copies 16 bytes, or zeros. Before sm_80 it does so at once.
DEVICE void start_copy(u8 *to, const u8 *from, bool real) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(real ? 16 : 0)
                 : "memory");
#else
    *reinterpret_cast<uint4 *>(to) = real ? __ldg(reinterpret_cast<const uint4 *>(from)) : uint4{};
#endif
}

DEVICE void end_group_of_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int PENDING> DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// A rectangle of one sample. What lies outside the image is zero.
struct Area {
    u32 sample, top, left, rows, columns;
    // 2^32 over `columns`, rounded up.
    u32 columns_inverse;
};

template <int WARPS> DEVICE void copy_area(u8 *patch, const View &input, Area area, u32 chunk) {
    constexpr u32 PIXEL_BYTES = CHUNKS_PER_PLANE * CHUNK_BYTES;
    const u32 half = threadIdx.x % 2;
    const u8 *first = reinterpret_cast<const u8 *>(plane(input, area.sample, chunk / CHUNKS_PER_PLANE)) +
                      chunk % CHUNKS_PER_PLANE * CHUNK_BYTES + 16 * half;
    UNROLLED_TWICE for (u32 pixel = threadIdx.x / 2; pixel < area.rows * area.columns; pixel += 16 * WARPS) {
        const u32 row = __umulhi(pixel, area.columns_inverse), column = pixel - row * area.columns;
        // Above and left of the image, these wrap around and fail the same test.
        const u32 y = area.top + row, x = area.left + column;
        const bool inside = y < input.height && x < input.width;
        start_copy(patch + row * area.columns * CHUNK_BYTES + swizzled(column, half),
                   first + u64(inside ? y * input.width + x : 0) * PIXEL_BYTES, inside);
    }
}

// A warp's product of 16 pixels by a tile of weights: on tensor cores in 16 bits, and by FMA in f32.
//
// Both keep mma.sync's layout of sums, so all that is built on this is written once. With g = lane / 4 and
// t = lane % 4, a lane holds columns 2t and 2t + 1 of each tile, for pixels g and g + 8. The host orders the columns
// so that two tiles give a lane the quad t of a plane: what it stores, or multiplies next, with no exchange.
//
// A tile is 8 columns by one chunk, which is 32 bytes of a pixel's channels. The host packs it in the order of the
// lanes.
#pragma once

#include "view.cuh"

constexpr u32 CHUNKS_PER_PLANE = QUADS_PER_PIXEL * sizeof(Quad) / CHUNK_BYTES;

// A lane's pixel, of the first 8, and its quad.
DEVICE u32 lane_pixel() { return lane() / 4; }
DEVICE u32 lane_quad() { return lane() % 4; }

// One tile of sums: [pixel g or g + 8][column].
using Sums = f32[2][2];

// One plane of 16 pixels, as an operand in registers: each lane has its quad of pixels g and g + 8.
using Operand = Quad[2];

template <int TILES> DEVICE float4 quad_of(const Sums (&sums)[TILES], int plane, int half) {
    const f32(&low)[2] = sums[2 * plane][half], (&high)[2] = sums[2 * plane + 1][half];
    return {low[0], low[1], high[0], high[1]};
}

template <int TILES> DEVICE void set_quad(Sums (&sums)[TILES], int plane, int half, float4 values) {
    f32(&low)[2] = sums[2 * plane][half], (&high)[2] = sums[2 * plane + 1][half];
    low[0] = values.x, low[1] = values.y, high[0] = values.z, high[1] = values.w;
}

template <int ROWS, int TILES> DEVICE void start_from(Sums (&sums)[ROWS][TILES], const float2 *biases) {
    UNROLLED for (int tile = 0; tile < TILES; ++tile) {
        const float2 bias = __ldg(biases + 4 * tile + lane_quad());
        UNROLLED for (int row = 0; row < ROWS; ++row) {
            UNROLLED for (int half = 0; half < 2; ++half) sums[row][tile][half][0] = bias.x,
                                                          sums[row][tile][half][1] = bias.y;
        }
    }
}

// Where half of a chunk lies in a row of a patch. Every other four pixels swap their halves, so that the same half of
// any eight neighbours covers all banks.
DEVICE u32 swizzled(u32 column, u32 half) { return column * CHUNK_BYTES + (half ^ (column / 4 % 2)) * 16; }

#ifdef PRECISION_f32

// A step takes two channels, a quarter of a chunk.
constexpr int SLICES = 4;
using Pixels = float2[2];
using Weights = float4;

DEVICE u32 weights_offset(int slice) { return (4 * slice + lane_quad()) * sizeof(Weights); }
DEVICE u32 pixels_offset(u32 column, int slice) { return swizzled(column + lane_pixel(), slice / 2) + slice % 2 * 8; }

DEVICE void load_pixels(Pixels &pixels, const u8 *address) {
    UNROLLED for (int half = 0; half < 2; ++half) pixels[half] =
        *reinterpret_cast<const float2 *>(address + half * 8 * CHUNK_BYTES);
}

DEVICE void multiply(Sums &sums, const Pixels &pixels, Weights weights) {
    UNROLLED for (int half = 0; half < 2; ++half) {
        sums[half][0] = fmaf(pixels[half].y, weights.y, fmaf(pixels[half].x, weights.x, sums[half][0]));
        sums[half][1] = fmaf(pixels[half].y, weights.w, fmaf(pixels[half].x, weights.z, sums[half][1]));
    }
}

// Slice s of a chunk is with the lane that has quad s.
DEVICE void take_pixels(Pixels &pixels, const Operand &operand, int chunk, int slice) {
    UNROLLED for (int half = 0; half < 2; ++half) {
        pixels[half].x = __shfl_sync(WHOLE_WARP, chunk ? operand[half].z : operand[half].x, slice, 4);
        pixels[half].y = __shfl_sync(WHOLE_WARP, chunk ? operand[half].w : operand[half].y, slice, 4);
    }
}

#else

constexpr int SLICES = 1;
using Pixels = u32[4];
using Weights = uint2;

DEVICE u32 weights_offset(int) { return lane() * sizeof(Weights); }
DEVICE u32 pixels_offset(u32 column, int) { return swizzled(column + lane() % 16, lane() / 16); }

DEVICE void load_pixels(Pixels &pixels, const u8 *address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pixels[0]), "=r"(pixels[1]), "=r"(pixels[2]), "=r"(pixels[3])
                 : "r"(shared_address(address))
                 : "memory");
}

DEVICE void multiply(Sums &sums, const Pixels &pixels, Weights weights) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])
                 : "r"(pixels[0]), "r"(pixels[1]), "r"(pixels[2]), "r"(pixels[3]), "r"(weights.x), "r"(weights.y));
#else
    UNROLLED for (int k = 0; k < 2; ++k) {
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])
            : "r"(pixels[2 * k]), "r"(pixels[2 * k + 1]), "r"(k ? weights.y : weights.x));
    }
#endif
}

DEVICE void take_pixels(Pixels &pixels, const Operand &operand, int, int) {
    pixels[0] = operand[0].x, pixels[1] = operand[1].x, pixels[2] = operand[0].y, pixels[3] = operand[1].y;
}

#endif

template <int TILES> constexpr u32 PLANE_WEIGHT_BYTES = CHUNKS_PER_PLANE * TILES * TILE_BYTES;

// Adds the product of operands in registers and weights in global memory, which all warps share through L1.
template <int ROWS, int TILES>
DEVICE void multiply_plane(Sums (&sums)[ROWS][TILES], const Operand (&operands)[ROWS], const u8 *weights) {
    ROLLED for (int slice = 0; slice < SLICES; ++slice) {
        ROLLED for (int chunk = 0; chunk < CHUNKS_PER_PLANE; ++chunk) {
            Pixels pixels[ROWS];
            UNROLLED for (int row = 0; row < ROWS; ++row) take_pixels(pixels[row], operands[row], chunk, slice);
            UNROLLED for (int tile = 0; tile < TILES; ++tile) {
                const u8 *address = weights + weights_offset(slice) + (chunk * TILES + tile) * TILE_BYTES;
                const Weights mine = __ldg(reinterpret_cast<const Weights *>(address));
                UNROLLED for (int row = 0; row < ROWS; ++row) multiply(sums[row][tile], pixels[row], mine);
            }
        }
    }
}

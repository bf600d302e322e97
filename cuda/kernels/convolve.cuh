// The main loop of a convolution: an implicit GEMM that is tiled for few channels and large filters.
//
// A block computes 16 columns by WARPS * ROWS rows by 8 * TILES channels. With 16 output channels, a fragment of pixels
// would feed only two mma, and shared memory could not keep up. So a step takes a column of TAPS taps at once, and each
// row of the patch is loaded once for all the output rows that it lies under.
//
// Shared memory has a ring of STAGES steps' weights, and then patches of one chunk each. Copies run two steps ahead.
#pragma once

#include "doubling.cuh"
#include "patch.cuh"

// The part of the output that a block computes. The grid is (parts of the channels, then columns) by rows by samples.
template <int ROWS, int WARPS> struct Window {
    u32 part, left, top, sample, warp;

    DEVICE Window(u32 parts)
        : part(blockIdx.x % parts), left(blockIdx.x / parts * WINDOW_COLUMNS), top(blockIdx.y * WARPS * ROWS),
          sample(blockIdx.z), warp(uniform_warp()) {}

    // The coordinates of this lane's sums.
    DEVICE u32 y(int row) const { return top + warp * ROWS + row; }
    DEVICE u32 x(int half) const { return left + lane_pixel() + 8 * half; }
};

template <int ROWS, int WARPS>
DEVICE void copy_patch(u8 *patch, const View &input, const Convolution &conv, Window<ROWS, WARPS> window, u32 chunk) {
    const Area area = {window.sample,
                       window.top - conv.side / 2,
                       window.left - conv.side / 2,
                       WARPS * ROWS + conv.side - 1,
                       WINDOW_COLUMNS + conv.side - 1,
                       conv.columns_inverse};
    copy_area<WARPS>(patch, input, area, chunk);
}

template <int TAPS, int TILES, int ROWS>
DEVICE void multiply_column(Sums (&sums)[ROWS][TILES], const u8 *rows, u32 pitch, u32 column, const u8 *weights) {
    ROLLED for (int slice = 0; slice < SLICES; ++slice) {
        const u8 *my_pixels = rows + pixels_offset(column, slice), *my_weights = weights + weights_offset(slice);
        Pixels pixels[ROWS + TAPS - 1];
        UNROLLED for (int row = 0; row < ROWS - 1; ++row) load_pixels(pixels[row], my_pixels + row * pitch);
        UNROLLED for (int tap = 0; tap < TAPS; ++tap) {
            load_pixels(pixels[tap + ROWS - 1], my_pixels + (tap + ROWS - 1) * pitch);
            UNROLLED for (int tile = 0; tile < TILES; ++tile) {
                const Weights mine = *reinterpret_cast<const Weights *>(my_weights + (tap * TILES + tile) * TILE_BYTES);
                UNROLLED for (int row = 0; row < ROWS; ++row) multiply(sums[row][tile], pixels[row + tap], mine);
            }
        }
    }
}

// Sets `sums` to one part of a layer's output channels. Shared memory may be reused only after a barrier.
template <int TAPS, bool MAY_DOUBLE = false, int TILES, int ROWS, int WARPS>
DEVICE void convolve(Sums (&sums)[ROWS][TILES], const View &input, const Convolution &conv, Window<ROWS, WARPS> window,
                     u32 part) {
    constexpr u32 STEP_BYTES = TAPS * TILES * TILE_BYTES;
    const u32 steps_per_chunk = conv.side * (conv.side / TAPS), steps = conv.chunks * steps_per_chunk;
    const u32 pitch = (WINDOW_COLUMNS + conv.side - 1) * CHUNK_BYTES,
              patch_bytes = pitch * (WARPS * ROWS + conv.side - 1);
    const u8 *weights = conv.weights + u64(part) * steps * STEP_BYTES + 16 * threadIdx.x;
    u8 *const patches = shared + STAGES * STEP_BYTES;
    const auto next = [](u32 index, u32 count) { return index + 1 == count ? 0 : index + 1; };

    u32 copied_chunks = 0, copied_patch = 0;
    const auto copy_step = [&](u32 step) {
        if (step < steps) {
            if (step == copied_chunks * steps_per_chunk) {
                u8 *const patch = patches + copied_patch * patch_bytes;
                if (MAY_DOUBLE && conv.doubles) {
                    double_patch<WARPS * ROWS, WARPS>(patch, input, conv, window.sample, window.top, window.left,
                                                      copied_chunks);
                } else {
                    copy_patch(patch, input, conv, window, copied_chunks);
                }
                ++copied_chunks, copied_patch = next(copied_patch, conv.patches);
            }
            u8 *stage = shared + step % STAGES * STEP_BYTES + 16 * threadIdx.x;
            UNROLLED for (u32 byte = 0; byte < STEP_BYTES; byte += 16 * 32 * WARPS) {
                if (byte + 16 * threadIdx.x < STEP_BYTES) start_copy(stage + byte, weights + byte, true);
            }
            weights += STEP_BYTES;
        }
        end_group_of_copies();
    };
    start_from(sums, conv.biases + part * TILES * 4);

    u32 column = 0, first_tap = 0, patch = 0;
    ROLLED for (int step = 1 - int(STAGES); step < int(steps); ++step) {
        if (step >= 0) {
            await_copies<STAGES - 2>();
            // This step's data is now there for all, and all are done with the last's, which the next copies replace.
            __syncthreads();
        }
        copy_step(step + STAGES - 1);
        if (step < 0) continue;
        if (window.y(0) < conv.height) {
            const u8 *rows = patches + patch * patch_bytes + (window.warp * ROWS + first_tap) * pitch;
            multiply_column<TAPS>(sums, rows, pitch, column, shared + step % STAGES * STEP_BYTES);
        }
        column = next(column, conv.side);
        if (column == 0 && (first_tap += TAPS) == conv.side) first_tap = 0, patch = next(patch, conv.patches);
    }
}

// Stores `finish(quad, index)` for each quad of sums that lies in a planar tensor, at that index.
template <int TILES, int ROWS, int WARPS, typename Finish>
DEVICE void store_planar(const View &output, const Sums (&sums)[ROWS][TILES], Window<ROWS, WARPS> window,
                         Finish finish) {
    UNROLLED for (int index = 0; index < TILES / 2; ++index) {
        const u32 plane = window.part * (TILES / 2) + index;
        if (plane >= plane_count(output)) break;
        const u64 first = (u64(window.sample) * plane_count(output) + plane) * plane_quads(output) + lane_quad();
        UNROLLED for (int row = 0; row < ROWS; ++row) {
            const u64 left = first + u64(window.y(row) * output.width + window.x(0)) * QUADS_PER_PIXEL;
            UNROLLED for (int half = 0; half < 2; ++half) {
                if (window.y(row) < output.height && window.x(half) < output.width) {
                    const u64 at = left + 8 * half * QUADS_PER_PIXEL;
                    static_cast<Quad *>(output.data)[at] = narrow(finish(quad_of(sums[row], index, half), at));
                }
            }
        }
    }
}

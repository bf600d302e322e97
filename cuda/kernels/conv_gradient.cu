// The gradient of a conv's filter.
//
// The matrix is small and the pixels are many. So a block keeps one part of the matrix in registers, with a square of
// TAPS by TAPS taps, while it works through its share of the windows, and adds it to memory once at the end. A warp has
// one column of those taps and a band of the window's rows: each row of the patch is loaded once for all its taps.

#include "outer.cuh"
#include "patch.cuh"

// With cp.async, the next window arrives during the work on this one.
constexpr u32 BUFFERS = sizeof(Quad) == 8 ? 2 : 1;

template <int WARPS, u32 ROWS, u32 COLUMNS>
DEVICE void copy_plane(u8 *to, const View &view, u32 sample, u32 top, u32 left, u32 plane) {
    const Area area = {sample, top, left, ROWS, COLUMNS, ~0u / COLUMNS + 1};
    ROLLED for (u32 chunk = 0; chunk < CHUNKS_PER_PLANE; ++chunk) {
        copy_area<WARPS>(to + chunk * ROWS * COLUMNS * CHUNK_BYTES, view, area, plane * CHUNKS_PER_PLANE + chunk);
    }
}

template <int TAPS, int TILES, int BANDS> DEVICE void conv_gradient(const ConvGradientArguments &a) {
    constexpr u32 SIDE = WINDOW_COLUMNS, PATCH_SIDE = SIDE + TAPS - 1, ROWS = SIDE / BANDS;
    constexpr u32 PATCH_BYTES = PATCH_SIDE * PATCH_SIDE * CHUNK_BYTES, WINDOW_BYTES = SIDE * SIDE * CHUNK_BYTES;
    constexpr u32 BUFFER_BYTES = CHUNKS_PER_PLANE * (PATCH_BYTES + TILES / 2 * WINDOW_BYTES);
    Part<TILES> part(a.matrix, a.input);
    const u32 side = a.matrix.side, tap_row = part.group / (side / TAPS) * TAPS,
              tap_column = part.group % (side / TAPS) * TAPS;
    const u32 warp = uniform_warp(), column = warp % TAPS, first_row = warp / TAPS * ROWS;
    part.biased &= column == 0;

    const auto top_of = [&](u32 window) { return window / a.across % a.down * SIDE; };
    const auto copy = [&](u32 window, u8 *to) {
        const u32 sample = window / a.across / a.down, top = top_of(window), left = window % a.across * SIDE;
        copy_plane<TAPS * BANDS, PATCH_SIDE, PATCH_SIDE>(to, a.input, sample, top + tap_row - side / 2,
                                                         left + tap_column - side / 2, part.input_plane);
        ROLLED for (u32 index = 0; index < TILES / 2; ++index) {
            copy_plane<TAPS * BANDS, SIDE, SIDE>(to + CHUNKS_PER_PLANE * (PATCH_BYTES + index * WINDOW_BYTES),
                                                 a.gradient, sample, top, left, part.output_plane(a.gradient, index));
        }
        end_group_of_copies();
    };

    Outer<TAPS, TILES> outer;
    if (BUFFERS == 2) copy(blockIdx.y, shared);
    ROLLED for (u32 window = blockIdx.y, turn = 0; window < a.windows; window += gridDim.y, ++turn) {
        if (BUFFERS == 1) __syncthreads(), copy(window, shared);
        await_copies<0>();
        __syncthreads();
        if (BUFFERS == 2 && window + gridDim.y < a.windows)
            copy(window + gridDim.y, shared + (turn + 1) % 2 * BUFFER_BYTES);
        if (top_of(window) + first_row >= a.input.height) continue;

        const u8 *buffer = shared + turn % BUFFERS * BUFFER_BYTES;
        const Strip patch = {buffer + first_row * PATCH_SIDE * CHUNK_BYTES, column, PATCH_BYTES};
        const Strip gradients = {buffer + CHUNKS_PER_PLANE * PATCH_BYTES + first_row * SIDE * CHUNK_BYTES, 0,
                                 WINDOW_BYTES};
        ROLLED for (int slice = 0; slice < OUTER_SLICES; ++slice) {
            Pixels inputs[ROWS + TAPS - 1];
            const auto load = [&](int row) {
                load_inputs(inputs[row], patch.moved(row * PATCH_SIDE * CHUNK_BYTES), slice);
            };
            UNROLLED for (int row = 0; row < TAPS - 1; ++row) load(row);
            UNROLLED for (int row = 0; row < ROWS; ++row) {
                load(row + TAPS - 1);
                outer.add(inputs + row, gradients.moved(row * SIDE * CHUNK_BYTES), slice);
            }
            if (!part.biased) continue;
            ROLLED for (u32 row = 0; row < ROWS; ++row)
                outer.add_biases(gradients.moved(row * SIDE * CHUNK_BYTES), slice);
        }
    }
    outer.finish(a.matrix, part, tap_row * side + tap_column + column, side);
}

#define VARIANT(name, taps, tiles, bands, blocks) \
    KERNEL(32 * taps * bands, blocks) name(const ConvGradientArguments a) { conv_gradient<taps, tiles, bands>(a); }
CONV_GRADIENT_VARIANTS(VARIANT)

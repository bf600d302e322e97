// A warp's part of a filter's gradient: the product of a plane of inputs and of gradients, summed over 16 pixels.
//
// It is `multiply` of matrix.cuh with the axes exchanged: rows are input channels, columns are output channels in their
// own order, and pixels are what is summed over. Both operands are read across from shared memory.
#pragma once

#include "matrix.cuh"

// One plane of 16 pixels in a swizzled row, from `column` on.
struct Strip {
    const u8 *row;
    u32 column;
    // The bytes from one chunk to the next.
    u32 stride;

    DEVICE Strip moved(u32 bytes) const { return {row + bytes, column, stride}; }
};

#ifdef PRECISION_f32

// A step takes two pixels.
constexpr int OUTER_SLICES = 8;

template <typename Value> DEVICE Value value_at(Strip strip, int chunk, u32 pixel, u32 channel) {
    const u32 byte = chunk * strip.stride + swizzled(strip.column + pixel, channel / 4) + channel % 4 * sizeof(f32);
    return *reinterpret_cast<const Value *>(strip.row + byte);
}

DEVICE void load_inputs(Pixels &inputs, Strip strip, int slice) {
    UNROLLED for (int half = 0; half < 2; ++half) {
        inputs[half] = {value_at<f32>(strip, half, 2 * slice, lane() / 4),
                        value_at<f32>(strip, half, 2 * slice + 1, lane() / 4)};
    }
}

DEVICE void load_gradients(Weights (&gradients)[2], Strip strip, int slice) {
    UNROLLED for (int tile = 0; tile < 2; ++tile) {
        const float2 first = value_at<float2>(strip, tile, 2 * slice, 2 * lane_quad());
        const float2 second = value_at<float2>(strip, tile, 2 * slice + 1, 2 * lane_quad());
        gradients[tile] = {first.x, second.x, first.y, second.y};
    }
}

DEVICE void add_columns(Sums &sums, Weights gradients) { multiply(sums, {{1, 1}, {0, 0}}, gradients); }

#else

constexpr int OUTER_SLICES = 1;

DEVICE void load_inputs(Pixels &inputs, Strip strip, int) {
    const u8 *address = strip.row + swizzled(strip.column + lane() % 8 + lane() / 16 * 8, lane() / 8 % 2);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(inputs[0]), "=r"(inputs[1]), "=r"(inputs[2]), "=r"(inputs[3])
                 : "r"(shared_address(address))
                 : "memory");
}

DEVICE void load_gradients(Weights (&gradients)[2], Strip strip, int slice) {
    Pixels all;
    load_inputs(all, strip, slice);
    gradients[0] = {all[0], all[2]}, gradients[1] = {all[1], all[3]};
}

DEVICE void add_columns(Sums &sums, Weights gradients) {
    const u32 ones = round_pair(1, 1);
    multiply(sums, {ones, 0, ones, 0}, gradients);
}

#endif

// The part of a filter's matrix that a block sums, from its index along x: a plane of inputs by some tiles of outputs,
// for one of the kernel's groups of taps.
template <int TILES> struct Part {
    u32 first_output_plane, input_plane, group;
    // One part sums the biases of its outputs.
    bool biased;

    DEVICE Part(const MatrixGradient &matrix, const View &input)
        : first_output_plane(blockIdx.x % matrix.parts * (TILES / 2)),
          input_plane(blockIdx.x / matrix.parts % plane_count(input)),
          group(blockIdx.x / matrix.parts / plane_count(input)), biased(matrix.biased && blockIdx.x < matrix.parts) {}

    // One past the last stands in for it, and its sums are dropped.
    DEVICE u32 output_plane(const View &gradient, u32 index) const {
        return min(first_output_plane + index, plane_count(gradient) - 1);
    }
};

// A warp's sums for TAPS taps of a part.
template <int TAPS, int TILES> struct Outer {
    Sums weights[TAPS][TILES] = {}, biases[TILES] = {};

    // The planes of gradients follow one another.
    template <typename Visit> static DEVICE void each_tile(Strip gradients, int slice, Visit visit) {
        UNROLLED for (int plane = 0; plane < TILES / 2; ++plane) {
            Weights mine[2];
            load_gradients(mine, gradients.moved(plane * CHUNKS_PER_PLANE * gradients.stride), slice);
            visit(2 * plane, mine[0]), visit(2 * plane + 1, mine[1]);
        }
    }

    // `inputs` has one operand for each tap.
    DEVICE void add(const Pixels *inputs, Strip gradients, int slice) {
        each_tile(gradients, slice, [&](int tile, Weights mine) {
            UNROLLED for (int tap = 0; tap < TAPS; ++tap) multiply(weights[tap][tile], inputs[tap], mine);
        });
    }

    // Few warps do this, so it is kept out of the others' way.
    DEVICE void add_biases(Strip gradients, int slice) {
        each_tile(gradients, slice, [&](int tile, Weights mine) { add_columns(biases[tile], mine); });
    }

    // The taps lie `step` apart. Those past the filter's last are dropped.
    DEVICE void finish(const MatrixGradient &matrix, Part<TILES> part, u32 first_tap, u32 step) const {
        const u32 taps = matrix.side * matrix.side, output = part.first_output_plane * PLANE_CHANNELS + 2 * lane_quad();
        const auto add_row = [&](bool wanted, u32 row, const Sums(&sums)[TILES], int half) {
            f32 *const first = matrix.values + u64(row) * matrix.outputs + output;
            UNROLLED for (int index = 0; index < 2 * TILES; ++index) {
                const u32 column = index / 2 * 8 + index % 2;
                add_if(wanted && output + column < matrix.outputs, first + column, sums[index / 2][half][index % 2]);
            }
        };
        UNROLLED for (int index = 0; index < 2 * TAPS; ++index) {
            const u32 tap = first_tap + index / 2 * step,
                      input = part.input_plane * PLANE_CHANNELS + lane() / 4 + index % 2 * 8;
            add_row(tap < taps && input < matrix.inputs, tap * matrix.inputs + input, weights[index / 2], index % 2);
        }
        add_row(part.biased && lane() < 4, taps * matrix.inputs, biases, 0);
    }
};

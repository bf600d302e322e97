// The most that a GPU can do: products with no memory access, and a copy with no arithmetic.

#include "matrix.cuh"

KERNEL(BLOCK_THREADS) multiply_only(const CeilingArguments a) {
    // Values from memory, since zeros draw less power and so run faster.
    const Quad *values = static_cast<const Quad *>(a.from);
    Pixels pixels;
    take_pixels(pixels, {__ldg(values + lane()), __ldg(values + 32 + lane())}, 0, 0);
    const Weights weights = __ldg(values + 64 + lane());
    Sums sums[1][CEILING_TILES];
    start_from(sums, static_cast<const float2 *>(a.from));
    ROLLED for (u32 turn = 0; turn < a.turns; ++turn) {
        UNROLLED for (int index = 0; index < SLICES * CEILING_TILES; ++index)
            multiply(sums[0][index % CEILING_TILES], pixels, weights);
    }
    float4 total = {};
    UNROLLED for (int quad = 0; quad < CEILING_TILES; ++quad) total = total + quad_of(sums[0], quad / 2, quad % 2);
    static_cast<float4 *>(a.to)[thread_in_grid()] = total;
}

KERNEL(BLOCK_THREADS) copy_only(const CeilingArguments a) {
    const u64 first = u64(blockIdx.x) * TRANSFER_TURNS * BLOCK_THREADS + threadIdx.x;
    uint4 values[TRANSFER_TURNS];
    UNROLLED for (int turn = 0; turn < TRANSFER_TURNS; ++turn) values[turn] =
        __ldg(static_cast<const uint4 *>(a.from) + first + turn * BLOCK_THREADS);
    UNROLLED for (int turn = 0; turn < TRANSFER_TURNS;
                  ++turn) static_cast<uint4 *>(a.to)[first + turn * BLOCK_THREADS] = values[turn];
}

// One round of a sum: each block gives that of its own values. There are no atomics, so a loss's sum has a fixed order.

#include "common.cuh"

KERNEL(BLOCK_THREADS) reduce(const ReduceArguments a) {
    __shared__ f32 of_warps[BLOCK_THREADS / 32];
    f32 sum = 0;
    UNROLLED for (u32 turn = 0; turn < REDUCE_TURNS; ++turn) {
        const u64 index = (u64(blockIdx.x) * REDUCE_TURNS + turn) * BLOCK_THREADS + threadIdx.x;
        const f32 magnitude = index < a.count ? fabsf(__ldg(a.values + index)) : 0;
        sum = fmaf(magnitude, a.squares ? magnitude : 1, sum);
    }
    UNROLLED for (u32 bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, bit);
    if (lane() == 0) of_warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x > 0) return;
    UNROLLED for (u32 warp = 1; warp < BLOCK_THREADS / 32; ++warp) sum += of_warps[warp];
    a.sums[blockIdx.x] = a.scale * sum;
}

// Between tensors and values at the caller's depth, which is how they cross the bus. The arithmetic is the CPU's.

#include "common.cuh"

KERNEL(BLOCK_THREADS) clear_words(const ClearArguments a) {
    if (thread_in_grid() < a.count) a.words[thread_in_grid()] = 0;
}

// A thread takes several values, a block's width apart.
template <typename Visit> DEVICE void each_value(u64 count, Visit visit) {
    UNROLLED for (u32 turn = 0; turn < TRANSFER_TURNS; ++turn) {
        const u64 index = (u64(blockIdx.x) * TRANSFER_TURNS + turn) * BLOCK_THREADS + threadIdx.x;
        if (index < count) visit(index);
    }
}

KERNEL(BLOCK_THREADS) import_samples(const TransferArguments a) {
    each_value(a.count, [&](u64 index) {
        a.floats[index] = a.depth == 1   ? __ldg(static_cast<const u8 *>(a.samples) + index) / 255.0f
                          : a.depth == 2 ? __ldg(static_cast<const u16 *>(a.samples) + index) / 65535.0f
                                         : __ldg(static_cast<const f32 *>(a.samples) + index);
    });
}

KERNEL(BLOCK_THREADS) export_samples(const TransferArguments a) {
    bool finite = true;
    each_value(a.count, [&](u64 index) {
        const f32 value = __ldg(a.floats + index);
        finite &= isfinite(value);
        if (a.depth == 1) static_cast<u8 *>(a.samples)[index] = u8(__float2uint_rn(__saturatef(value) * 255));
        if (a.depth == 2) static_cast<u16 *>(a.samples)[index] = u16(__float2uint_rn(__saturatef(value) * 65535));
        if (a.depth == 4) static_cast<f32 *>(a.samples)[index] = value;
    });
    if (!finite) atomicOr(a.not_finite, 1);
}

// Packs filters that are being learned, by tables of their numbers' positions in a state.

#include "quad.cuh"

DEVICE f32 number(const PackArguments &a, u32 position) { return position == NOWHERE ? 0 : __ldg(a.state + position); }

KERNEL(BLOCK_THREADS) pack_weights(const PackArguments a) {
    if (thread_in_grid() >= a.count) return;
    const uint4 at = __ldg(static_cast<const uint4 *>(a.table) + thread_in_grid());
    static_cast<Quad *>(a.packed)[thread_in_grid()] =
        narrow({number(a, at.x), number(a, at.y), number(a, at.z), number(a, at.w)});
}

KERNEL(BLOCK_THREADS) pack_terms(const PackArguments a) {
    if (thread_in_grid() >= a.count) return;
    const Term term = static_cast<const Term *>(a.table)[thread_in_grid()];
    f32 sum = 0;
    UNROLLED for (int index = 0; index < 3; ++index) sum =
        fmaf(term.factors[index], number(a, term.positions[index]), sum);
    static_cast<f32 *>(a.packed)[thread_in_grid()] = sum;
}

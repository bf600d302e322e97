// An affine map between colour spaces. The matrix is padded with zeros to three by three.

#include "view.cuh"

KERNEL(BLOCK_THREADS) mix(const MixArguments a) {
    const Item item(a.output);
    if (item.position >= pixel_count(a.output)) return;
    const float4 x = Cursor(a.input, item.sample, 0).load(item.position);
    const auto row = [&](int o) {
        return fmaf(a.matrix[3 * o + 2], x.z, fmaf(a.matrix[3 * o + 1], x.y, fmaf(a.matrix[3 * o], x.x, a.offset)));
    };
    item.in(a.output).store(item.position, {row(0), row(1), row(2), 0});
}

// Stores scattered sums as a tensor.

#include "scatter.cuh"

KERNEL(BLOCK_THREADS) settle(const SettleArguments a) {
    const Item item(a.output);
    if (item.position >= pixel_count(a.output)) return;
    const Scattered sums(a.sums, a.output, item.sample, item.channel / PLANE_CHANNELS,
                         item.channel % PLANE_CHANNELS / 4);
    const auto sum = [&](int channel) { return __ldg(sums.at(item.position, channel)); };
    item.in(a.output).store(item.position, {sum(0), sum(1), sum(2), sum(3)});
}

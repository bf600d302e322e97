// Functions of one or two values. A clamp with no limits also serves to change a tensor's layout.

#include "function.cuh"
#include "view.cuh"

KERNEL(BLOCK_THREADS) unary(const UnaryArguments a) {
    const Item item(a.output);
    if (item.position >= pixel_count(a.output)) return;
    item.in(a.output).store(item.position, apply(a.function, item.in(a.input).load(item.position)));
}

KERNEL(BLOCK_THREADS) binary(const BinaryArguments a) {
    const Item item(a.output);
    if (item.position >= pixel_count(a.output)) return;
    const bool serves_all = a.second.channels == 1;
    float4 second = Cursor(a.second, item.sample, serves_all ? 0 : item.channel).load(item.position);
    if (serves_all) second = {second.x, second.x, second.x, second.x};
    const auto combine = [&](f32 x, f32 y) {
        if (a.kind == BINARY_GATE) return a.low <= y && y <= a.high ? x : 0;
        if (a.kind == BINARY_DIVIDE) return x / y;
        return a.kind == BINARY_ADD ? x + y : a.kind == BINARY_SUBTRACT ? x - y : x * y;
    };
    item.in(a.output).store(item.position, each(item.in(a.first).load(item.position), second, combine));
}

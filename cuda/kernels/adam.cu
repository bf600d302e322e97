// Adam with clipping and decay, in one pass over the parameters, their gradient and both moments.

#include "common.cuh"

KERNEL(BLOCK_THREADS) adam(const AdamArguments a) {
    const u64 index = thread_in_grid();
    const f32 square = __ldg(a.square);
    if (index >= a.count || !isfinite(square)) return;
    const auto follow = [&](int which, f32 *moments, f32 value) {
        const f32 moment = fmaf(a.kept[which], moments[index], a.gained[which] * value);
        return moments[index] = fabsf(moment) < a.smallest_moment ? 0 : moment;
    };
    const f32 parameter = a.parameters[index];
    const f32 gradient = fmaf(a.decay, parameter, fminf(a.clip / sqrtf(square), 1) * __ldg(a.gradient + index));
    const f32 first = follow(0, a.first, gradient), second = follow(1, a.second, gradient * gradient);
    const f32 divisor = fmaf(__ldg(a.schedule + 1), sqrtf(second), a.epsilon);
    a.parameters[index] = fmaf(-__ldg(a.schedule), first / divisor, parameter);
}

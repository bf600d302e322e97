// The double integral, a thread to a pixel. Brightness is summed relative to the pixel's highest level, so a hot
// pixel's thousands of events cannot overflow.

#include "events.cuh"

DEVICE int step(const Event &event) { return 2 * int(brighter(event)) - 1; }

// Visits each level that lasts some time between `start` and `end`, with that time.
template <typename Visit>
DEVICE void each_plateau(const Event *event, const Event *last, int level, u64 start, u64 end, Visit visit) {
    ROLLED for (; event < last && time_of(*event) < end; ++event) {
        if (time_of(*event) > start) visit(level, time_of(*event) - start);
        level += step(*event), start = time_of(*event);
    }
    visit(level, end - start);
}

KERNEL(BLOCK_THREADS) edi(const EdiArguments a) {
    const u64 pixel = thread_in_grid();
    if (pixel >= a.pixels) return;
    const Timing timing = my_timing(a.grouped);
    const u64 start = a.over_target ? timing.start : 0, end = a.over_target ? timing.end : timing.duration;
    const f32 threshold = a.thresholds[blockIdx.z];
    f32 &output = a.output[u64(blockIdx.z) * a.pixels + pixel];
    const Segment segment = segments_of(a.grouped, timing.source)[pixel];
    const Event *event = a.grouped.events + segment.start, *const last = event + segment.count;

    int level = 0;
    ROLLED for (; event < last && time_of(*event) < start; ++event) level += step(*event);
    if (start == end || event == last) {
        output = threshold * level;
        return;
    }
    int peak = -0x7fffffff;
    each_plateau(event, last, level, start, end, [&](int level, u64) { peak = max(peak, level); });
    double sum = 0;
    each_plateau(event, last, level, start, end,
                 [&](int level, u64 duration) { sum += expf(threshold * (level - peak)) * double(duration); });
    output = threshold * peak + logf(f32(sum) / f32(end - start));
}

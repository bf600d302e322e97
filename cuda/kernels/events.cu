// Groups an exposure's raw events by pixel, once, for all its targets: a counting sort in three kernels.
//
// Each run of 32 pixels takes its room from one counter, so no scan spans blocks. The order of the runs, and of a
// pixel's events, is then a matter of chance. No result depends on it: EGER counts, and EDI has them sorted first.

#include "events.cuh"

// The number of events is in memory and not in the grid, so that one recording serves every exposure.
template <typename Visit> DEVICE void each_event(const GroupArguments &a, Visit visit) {
    const u64 first = blockIdx.z * a.capacity, end = first + my_timing(a.from).count;
    for (u64 index = first + thread_in_grid(); index < end; index += gridDim.x * BLOCK_THREADS) {
        const Event event = a.from.events[index];
        visit(u32(index), event, segments_of(a.from, blockIdx.z)[event.pixel]);
    }
}

KERNEL(BLOCK_THREADS) count_events(const GroupArguments a) {
    each_event(a, [&](u32, Event, Segment &segment) { atomicAdd(&segment.count, 1); });
}

KERNEL(BLOCK_THREADS) place_segments(const GroupArguments a) {
    const u64 pixels = a.from.segment_count - 1;
    if (thread_in_grid() >= pixels) return;
    Segment *const segments = segments_of(a.from, blockIdx.z), &segment = segments[thread_in_grid()];
    const u32 count = segment.count;
    u32 end = count;
    UNROLLED for (u32 distance = 1; distance < RUN_PIXELS; distance *= 2) {
        const u32 earlier = __shfl_up_sync(WHOLE_WARP, end, distance);
        if (lane() >= distance) end += earlier;
    }
    const u32 run_start =
        lane() == RUN_PIXELS - 1 ? blockIdx.z * u32(a.capacity) + atomicAdd(&segments[pixels].count, end) : 0;
    segment = {__shfl_sync(WHOLE_WARP, run_start, RUN_PIXELS - 1) + end - count, 0};
}

KERNEL(BLOCK_THREADS) scatter_events(const GroupArguments a) {
    each_event(a,
               [&](u32, Event event, Segment &segment) { a.to[segment.start + atomicAdd(&segment.count, 1)] = event; });
}

// Each event counts those of its pixel that come before it. Pixels have few, and a hot one's work spreads over the
// grid.
KERNEL(BLOCK_THREADS) sort_events(const GroupArguments a) {
    each_event(a, [&](u32 index, Event event, const Segment segment) {
        u32 place = segment.start;
        for (u32 other = segment.start; other < segment.start + segment.count; ++other) {
            place += tick(a.from.events[other]) < tick(event) + (other < index);
        }
        a.to[place] = event;
    });
}

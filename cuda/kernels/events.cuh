// Reading an event.
#pragma once

#include "common.cuh"

// These order by time, then by polarity.
DEVICE u64 tick(const Event &event) { return u64(event.tick_high) << 32 | event.tick_low; }
DEVICE u64 time_of(const Event &event) { return tick(event) >> 1; }
DEVICE u32 brighter(const Event &event) { return event.tick_low % 2; }

// The grid's third axis is the sample.
DEVICE const Timing &my_timing(const Grouped &grouped) { return grouped.timings[blockIdx.z]; }
DEVICE Segment *segments_of(const Grouped &grouped, u32 sample) {
    return grouped.segments + sample * grouped.segment_count;
}

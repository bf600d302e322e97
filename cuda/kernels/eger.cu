// The event representation. A block counts the events of one run of pixels in shared memory, a thread to an event, so a
// hot pixel holds nobody up. Counts are integers until they are stored.

#include "events.cuh"
#include "view.cuh"

static_assert(BLOCK_THREADS == RUN_PIXELS * QUADS_PER_PIXEL, "a thread stores one quad of each plane");

KERNEL(BLOCK_THREADS) eger(const EgerArguments a) {
    __shared__ uint4 counts[EGER_PLANES][BLOCK_THREADS];
    UNROLLED for (int index = 0; index < EGER_PLANES; ++index) counts[index][threadIdx.x] = {};
    __syncthreads();

    const u32 first_pixel = blockIdx.x * RUN_PIXELS, first_plane = blockIdx.y * EGER_PLANES;
    const Timing timing = my_timing(a.grouped);
    const Segment *run = segments_of(a.grouped, timing.source) + first_pixel, first = run[0],
                  last = run[RUN_PIXELS - 1];
    ROLLED for (u32 index = first.start + threadIdx.x; index < last.start + last.count; index += BLOCK_THREADS) {
        const Event event = a.grouped.events[index];
        const u64 time = time_of(event);
        const u32 bin = u32(time * a.bins / timing.duration), part = (time >= timing.start) + (time >= timing.end);
        const u32 channel = 6 * bin + 2 * part + brighter(event), plane = channel / PLANE_CHANNELS - first_plane;
        if (plane < EGER_PLANES) {
            atomicAdd(reinterpret_cast<u32 *>(counts[plane]) + (event.pixel - first_pixel) * PLANE_CHANNELS +
                          channel % PLANE_CHANNELS,
                      1);
        }
    }
    __syncthreads();

    if (first_pixel + threadIdx.x / QUADS_PER_PIXEL >= pixel_count(a.output)) return;
    UNROLLED for (int index = 0; index < EGER_PLANES; ++index) {
        if (first_plane + index >= plane_count(a.output)) break;
        const uint4 mine = counts[index][threadIdx.x];
        plane(a.output, blockIdx.z, first_plane + index)[u64(first_pixel) * QUADS_PER_PIXEL + threadIdx.x] =
            narrow({f32(mine.x), f32(mine.y), f32(mine.z), f32(mine.w)});
    }
}

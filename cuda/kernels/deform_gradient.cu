// The gradients of a deformable conv. Neither the samples nor their gradients reach global memory.
//
// A warp takes four taps of a run of 16 pixels. As in the forward pass, lane t of each four locates tap t, and all four
// then gather for each tap in turn. The gradients of the features and the field are sums over channels, and that of the
// filter is a sum over pixels, so there are two kernels, and each gathers for itself.

#include "bilinear.cuh"
#include "outer.cuh"
#include "scatter.cuh"

constexpr u32 WARPS = BLOCK_THREADS / 32;

struct Run {
    const DeformGradientArguments &a;
    u32 sample, first_pixel;

    DEVICE bool has(int half) const { return first_pixel + lane_pixel() + 8 * half < pixel_count(a.input); }
    DEVICE u32 pixel(int half) const { return min(first_pixel + lane_pixel() + 8 * half, pixel_count(a.input) - 1); }

    // One past the last stands in for it.
    DEVICE Tap tap(u32 first_tap, int half) const {
        const u32 side = a.matrix.side, tap = min(first_tap + lane_quad(), side * side - 1);
        const float3 field = load_tap(a.field, a.input, sample, pixel(half), tap, side * side);
        const int y = pixel(half) / a.input.width + tap / side - side / 2,
                  x = pixel(half) % a.input.width + tap % side - side / 2;
        return {a.input, f32(y), f32(x), field.x, field.y, field.z};
    }

    // Past the last pixel it is zero.
    DEVICE void load_gradient(Operand &operand, u32 index) const {
        const Quad *quads = plane(a.gradient, sample, index) + lane_quad();
        UNROLLED for (int half = 0; half < 2; ++half) operand[half] =
            has(half) ? __ldg(at_pixel(quads, pixel(half))) : Quad{};
    }
};

DEVICE f32 dot(float4 a, float4 b, f32 sum = 0) {
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

DEVICE void store_value(const View &view, u32 sample, u32 pixel, u32 channel, f32 value) {
    if (!view.planar) {
        static_cast<f32 *>(view.data)[(u64(sample) * pixel_count(view) + pixel) * view.channels + channel] = value;
        return;
    }
    Quad *quads = at_pixel(plane(view, sample, channel / PLANE_CHANNELS), pixel);
#ifdef PRECISION_f32
    reinterpret_cast<f32 *>(quads)[channel % PLANE_CHANNELS] = value;
#else
    reinterpret_cast<u16 *>(quads)[channel % PLANE_CHANNELS] = u16(round_pair(value, 0));
#endif
}

// Scatters the gradient of one tap's samples, and adds to `dots` its product with this lane's quads of each corner.
DEVICE void back_through_tap(float4 (&dots)[2], Run run, u32 tap, const u32 (&pixels)[2], const float4 (&weights)[2]) {
    const DeformGradientArguments &a = run.a;
    const u32 taps = a.matrix.side * a.matrix.side, output_planes = plane_count(a.gradient);
    ROLLED for (u32 index = 0; index < plane_count(a.input); ++index) {
        Quad corners[2][4];
        UNROLLED for (int half = 0; half < 2; ++half)
            gather(corners[half], a.input, plane(a.input, run.sample, index) + lane_quad(), pixels[half]);

        // A transposed filter has its taps in reverse.
        const u8 *tiles = a.weights + u64(index * taps + taps - 1 - tap) * output_planes * PLANE_WEIGHT_BYTES<2>;
        Sums sums[1][2] = {};
        ROLLED for (u32 output = 0; output < output_planes; ++output, tiles += PLANE_WEIGHT_BYTES<2>) {
            Operand gradient[1];
            run.load_gradient(gradient[0], output);
            multiply_plane(sums, gradient, tiles);
        }

        const Scattered of_input(a.of_input, a.input, run.sample, index, lane_quad());
        UNROLLED for (int half = 0; half < 2; ++half) {
            const float4 of_sample = quad_of(sums[0], 0, half);
            const auto back = [&](int corner, f32 weight, f32 &sum) {
                of_input.add(weight != 0, pixels[half] + corner_step(a.input, corner), weight * of_sample);
                sum = dot(of_sample, widen(corners[half][corner]), sum);
            };
            back(0, weights[half].x, dots[half].x), back(1, weights[half].y, dots[half].y);
            back(2, weights[half].z, dots[half].z), back(3, weights[half].w, dots[half].w);
        }
    }
}

// The grid is (groups of taps, then runs) by one by samples.
KERNEL(BLOCK_THREADS, 3) deform_gradient_data(const DeformGradientArguments a) {
    const u32 taps = a.matrix.side * a.matrix.side, groups = (taps + 3) / 4, first_tap = blockIdx.x % groups * 4;
    const Run run = {a, blockIdx.z, (blockIdx.x / groups * WARPS + uniform_warp()) * 16};
    if (run.first_pixel >= pixel_count(a.input)) return;
    const Tap mine[2] = {run.tap(first_tap, 0), run.tap(first_tap, 1)};
    const f32 masks[2] = {sigmoid(mine[0].logit), sigmoid(mine[1].logit)};

    float4 my_dots[2] = {};
    ROLLED for (u32 owner = 0; owner < min(4u, taps - first_tap); ++owner) {
        u32 pixels[2];
        float4 weights[2], dots[2] = {};
        UNROLLED for (int half = 0; half < 2; ++half) {
            pixels[half] = share(mine[half].pixel(a.input), owner);
            weights[half] = share(mine[half].weights(run.has(half) ? masks[half] : 0), owner);
        }
        back_through_tap(dots, run, first_tap + owner, pixels, weights);
        UNROLLED for (int half = 0; half < 2; ++half) {
            const float4 whole = plus_partner(plus_partner(dots[half], 1), 2);
            if (owner == lane_quad()) my_dots[half] = whole;
        }
    }

    UNROLLED for (int half = 0; half < 2; ++half) {
        if (!run.has(half)) break;
        const auto store = [&](u32 channel, f32 value) {
            store_value(a.of_field, run.sample, run.pixel(half), channel, value);
        };
        const Neighbours &y = mine[half].y, &x = mine[half].x;
        const u32 tap = first_tap + lane_quad();
        const f32 mask = masks[half];
        if (tap < taps) {
            store(2 * tap, mask * dot(by_corner(y.slopes, x.weights), my_dots[half]));
            store(2 * tap + 1, mask * dot(by_corner(y.weights, x.slopes), my_dots[half]));
            store(2 * taps + tap, mask * (1 - mask) * dot(by_corner(y.weights, x.weights), my_dots[half]));
        }
        if (first_tap > 0 || !a.of_field.planar) continue;
        ROLLED for (u32 padding = 3 * taps + lane_quad(); padding < plane_count(a.of_field) * PLANE_CHANNELS;
                    padding += 4) store(padding, 0);
    }
}

// A strip's two chunks are half the banks apart, since a pixel's four lanes store to both at once.
constexpr u32 STAGED_CHUNK_BYTES = 16 * CHUNK_BYTES + 64, STAGED_BYTES = CHUNKS_PER_PLANE * STAGED_CHUNK_BYTES;

DEVICE void stage(u8 *strip, const Operand &operand) {
    const u32 byte = lane_quad() * sizeof(Quad);
    UNROLLED for (int half = 0; half < 2; ++half) {
        const u32 within = swizzled(lane_pixel() + 8 * half, byte % CHUNK_BYTES / 16) + byte % 16;
        *reinterpret_cast<Quad *>(strip + byte / CHUNK_BYTES * STAGED_CHUNK_BYTES + within) = operand[half];
    }
}

// The grid is parts of the matrix by shares of the runs. Each warp has shared memory of its own, only to transpose.
template <int TILES> DEVICE void filter_gradient(const DeformGradientArguments &a) {
    __shared__ __align__(128) u8 staged[WARPS][4 + TILES / 2][STAGED_BYTES];
    const Part<TILES> part(a.matrix, a.input);
    const u32 warp = uniform_warp(), runs_per_sample = (pixel_count(a.input) + 15) / 16;
    Outer<4, TILES> outer;
    ROLLED for (u32 index = blockIdx.y * WARPS + warp; index < a.runs; index += gridDim.y * WARPS) {
        const Run run = {a, index / runs_per_sample, index % runs_per_sample * 16};
        const Quad *quads = plane(a.input, run.sample, part.input_plane) + lane_quad();
        const Sample mine[2] = {locate(run.tap(4 * part.group, 0), a.input),
                                locate(run.tap(4 * part.group, 1), a.input)};
        __syncwarp();
        UNROLLED for (int owner = 0; owner < 4; ++owner) {
            stage(staged[warp][owner], {take_sample(a.input, quads, share(mine[0], owner)),
                                        take_sample(a.input, quads, share(mine[1], owner))});
        }
        UNROLLED for (int output = 0; output < TILES / 2; ++output) {
            Operand gradient;
            run.load_gradient(gradient, part.output_plane(a.gradient, output));
            stage(staged[warp][4 + output], gradient);
        }
        __syncwarp();
        ROLLED for (int slice = 0; slice < OUTER_SLICES; ++slice) {
            Pixels samples[4];
            UNROLLED for (int tap = 0; tap < 4; ++tap)
                load_inputs(samples[tap], {staged[warp][tap], 0, STAGED_CHUNK_BYTES}, slice);
            const Strip gradients = {staged[warp][4], 0, STAGED_CHUNK_BYTES};
            outer.add(samples, gradients, slice);
            if (part.biased) outer.add_biases(gradients, slice);
        }
    }
    outer.finish(a.matrix, part, 4 * part.group, 1);
}

#define VARIANT(name, tiles, blocks) \
    KERNEL(BLOCK_THREADS, blocks) name(const DeformGradientArguments a) { filter_gradient<tiles>(a); }
DEFORM_GRADIENT_VARIANTS(VARIANT)

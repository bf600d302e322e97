// Expressions that are compiled twice: by nvcc into kernels, and by the host's compiler into the right answers.
//
// On the host, conversions take the software paths of NVIDIA's headers, and directed rounding is the CPU's own.
// The host program prints a checksum for each kernel, or with a kernel's name, its operands and results.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <string.h>

using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#ifdef __CUDACC__
#define HELPER __device__ __forceinline__
#else
#define HELPER static
#endif

template <class To, class From> HELPER To as(From from) {
    To to{};
    memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

// Which NaN comes out of arithmetic is left open.
HELPER u64 bits(float value) { return value != value ? 1 : as<u32>(value); }
HELPER u64 bits(double value) { return value != value ? 1 : as<u64>(value); }
template <class T> HELPER u64 bits(T value) { return as<u64>(value); }

#define OPERANDS(in) \
    [[maybe_unused]] u64 p = (in)[0], q = (in)[1]; \
    [[maybe_unused]] u32 a = p, b = q, c = (in)[2]; \
    [[maybe_unused]] float x = as<float>(a), y = as<float>(b), z = as<float>(c); \
    [[maybe_unused]] double v = as<double>(p), w = as<double>(q); \
    [[maybe_unused]] __half2 g = as<__half2>(a), h = as<__half2>(b), k = as<__half2>(c); \
    [[maybe_unused]] __nv_bfloat162 r = as<__nv_bfloat162>(a), s = as<__nv_bfloat162>(b), t = as<__nv_bfloat162>(c);

#ifdef __CUDACC__
#define PAIR(name, device, host) \
    extern "C" __global__ void name(const u64* in, u64* out) { \
        OPERANDS(in + 3 * (blockIdx.x * 256 + threadIdx.x)) \
        out[blockIdx.x * 256 + threadIdx.x] = bits(device); \
    }
#else
#include <cfenv>
#include <cstdio>
#include <string>
#include <vector>

struct Twin {
    std::string name;
    u64 (*function)(const u64*);
};
static std::vector<Twin> twins;
#define PAIR(name, device, host) \
    static bool name = (twins.push_back({#name, [](const u64* in) { OPERANDS(in) return bits(host); }}), true);

template <class Function> auto directed(int mode, Function function) {
    std::fesetround(mode);
    volatile auto result = function();
    std::fesetround(FE_TONEAREST);
    return result;
}

// A multiply-add of halves, rounded to odd in f64 so that rounding it again is right.
static double fused(double a, double b, double c) {
    double down = directed(FE_DOWNWARD, [&] { return fma(a, b, c); });
    double up = directed(FE_UPWARD, [&] { return fma(a, b, c); });
    return down == up ? fma(a, b, c) : as<u64>(down) & 1 ? down : up;
}

template <class Pair, class Function> Pair both(Pair a, Pair b, Pair c, Function function) {
    a.x = function(float(a.x), float(b.x), float(c.x));
    a.y = function(float(a.y), float(b.y), float(c.y));
    return a;
}

static double least(double a, double b) { return a != a || b != b ? NAN : a < b || (a == b && signbit(a)) ? a : b; }
#endif

#define SAME(name, expression) PAIR(name, expression, expression)
#define DIRECTED(name, device, mode, host) PAIR(name, device, directed(mode, [&] { return host; }))
#define OF_THREE(result) [](double x, double y, [[maybe_unused]] double z) { return result; }
#define F16X2(name, device, host) PAIR(name, device, both(g, h, k, OF_THREE(__double2half(host))))
#define BF16X2(name, device, host) PAIR(name, device, both(r, s, t, OF_THREE(__double2bfloat16(host))))

HELPER u64 indexed(u64 p, u64 q, u32 c) {
    short table[8];
    for (int i = 0; i < 8; i++) table[(i + c) % 8] = short(p >> (7 * i));
    return table[q % 8] * i64(static_cast<signed char>(q >> 8));
}

HELPER u32 euclid(u32 a, u32 b) {
    while (b != 0) {
        u32 rest = a % b;
        a = b, b = rest;
    }
    return a;
}

SAME(f16_nearest, __floats2half2_rn(x, y))
SAME(f16_zero, __float2half_rz(x))
SAME(f16_down, __float2half_rd(x))
SAME(f16_up, __float2half_ru(x))
SAME(f16_of_f64, __double2half(v))
SAME(f16_low, __low2float(g))
SAME(f16_high, __high2float(g))
SAME(bf16_nearest, __floats2bfloat162_rn(x, y))
SAME(bf16_zero, __float2bfloat16_rz(x))
SAME(bf16_high, __high2float(r))
SAME(s32_of_f16, __half2int_rz(g.x))
SAME(u64_of_f16, __half2ull_rz(g.x))
SAME(s16_of_f16, __half2short_rz(g.x))
F16X2(f16_add, __hadd2_rn(g, h), x + y)
F16X2(f16_mul, __hmul2_rn(g, h), x * y)
F16X2(f16_fma, __hfma2(g, h, k), fused(x, y, z))
F16X2(f16_min, __hmin2_nan(g, h), least(x, y))
BF16X2(bf16_fma, __hfma2(r, s, t), fused(x, y, z))
BF16X2(bf16_max, __hmax2_nan(r, s), -least(-x, -y))
SAME(f32_fma, fmaf(x, y, z))
SAME(f32_divide, x / y)
SAME(f32_root, sqrtf(x))
SAME(f32_whole, bits(floorf(x)) ^ bits(ceilf(y)) << 16 ^ bits(rintf(z)) << 32)
SAME(f32_round, roundf(x))
SAME(f32_compare, (x < y) + 2 * !(x >= z) + 4 * (y != z) + 8 * (x == y) + 16 * !(y > z) + 32 * (z <= x))
SAME(f32_of_integers, bits(float(int(a))) ^ bits(float(b)) << 8 ^ bits(float(i64(p))) << 16 ^ bits(float(q)) << 32)
SAME(f32_of_f64, float(v))
SAME(f64_fma, fma(v, w, double(z)))
SAME(f64_divide, v / w)
SAME(f64_of_u64, double(p))
PAIR(f32_saturate, __saturatef(x), x > 0 ? fminf(x, 1) : 0.f)
PAIR(u32_of_f32, __float2uint_rn(x), x > 0 ? u32(fmin(rint(x), 4294967295.)) : 0u)
PAIR(s32_of_f32, __float2int_rd(x), x == x ? int(fmax(fmin(floor(x), 2147483647.), -2147483648.)) : 0)
DIRECTED(f32_fma_down, __fmaf_rd(x, y, z), FE_DOWNWARD, fmaf(x, y, z))
DIRECTED(f32_add_zero, __fadd_rz(x, y), FE_TOWARDZERO, x + y)
DIRECTED(f32_subtract_down, __fsub_rd(x, y), FE_DOWNWARD, x - y)
DIRECTED(f32_multiply_up, __fmul_ru(x, y), FE_UPWARD, x * y)
DIRECTED(f32_divide_up, __fdiv_ru(x, y), FE_UPWARD, x / y)
DIRECTED(f32_of_s64_down, __ll2float_rd(p), FE_DOWNWARD, float(i64(p)))
DIRECTED(f64_of_s64_up, __ll2double_ru(p), FE_UPWARD, double(i64(p)))
DIRECTED(f64_add_zero, __dadd_rz(v, w), FE_TOWARDZERO, v + w)
SAME(divide_32, (int(a) / int(b >> 1 | 1) + int(c) % -int(b >> 9 | 2)) ^ a / (c | 1) ^ b / 7)
SAME(divide_64, (i64(p) / i64(q >> 1 | 1)) ^ q % (p | 1) ^ i64(q) / 1000)
SAME(shifts, (p << c % 64) ^ (i64(q) >> a % 64) ^ u32(int(a) >> b % 32) ^ (b << c % 32 | b >> (32 - c) % 32))
SAME(products, u64(i64(int(a)) * int(b)) + u64(a) * c + p * q + u32(short(a) * short(c)))
SAME(local_array, indexed(p, q, c))
SAME(divergent_loop, euclid(a, b))

#ifdef __CUDACC__
// NVIDIA's own maths library, which the tests compare with Rust's.
PAIR(library_exp, expf(x), )
PAIR(library_log, logf(x), )
PAIR(library_log1p, log1pf(x), )
PAIR(library_tanh, tanhf(x), )
PAIR(library_fast_exp, __expf(x), )
PAIR(library_fast_divide, __fdividef(3, x), )
PAIR(library_wide_log, float(log(double(x))), )
#else
// Mixes edge cases, ties and random bits. The test makes the same operands.
static u64 operand(u64 index) {
    const u32 edges[] = {0, 1, 0x3f800000, 0x7f800000, 0x7fc00000,
                         0x7f7fffff, 0x477ff000, 0x33000000, 0x7c007bff, 0x4f000000};
    u64 random = (index + 1) * 0x9e3779b97f4a7c15;
    random = (random ^ random >> 31) * 0xbf58476d1ce4e5b9;
    random ^= random >> 29;
    const u64 edge = edges[(random >> 8) % 10], signs = random & 0x8000000080000000;
    const u64 moderate = (random & 0x80ffffff87ffffff) | 0x3f00000038000000;
    const u64 choices[] = {random, moderate, moderate & 0xfffffe00fffff000, (moderate + 0x8000000) & ~0x7fffull,
                           signs | edge, signs | edge << 32, random >> (random >> 58), ~(random >> (random >> 58))};
    return choices[random >> 40 & 7];
}

int main(int count, char** arguments) {
    std::vector<u64> in;
    while (in.size() < 3 * 16384) in.push_back(operand(in.size()));
    for (const Twin& twin : twins) {
        u64 checksum = 0;
        for (size_t i = 0; i < in.size(); i += 3) {
            u64 result = twin.function(&in[i]);
            checksum = ((checksum << 5 | checksum >> 59) ^ result) * 0x9e3779b97f4a7c15;
            if (count > 1 && twin.name == arguments[1]) {
                std::printf("%llx %llx %llx: %llx\n", in[i], in[i + 1], in[i + 2], result);
            }
        }
        if (count == 1) std::printf("%s %016llx\n", twin.name.c_str(), checksum);
    }
}
#endif

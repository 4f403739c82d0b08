// The widest float vector of the instruction set being compiled for, and arithmetic on it.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define INLINE inline __attribute__((always_inline))
// A loop that is always unrolled, so that the arrays it indexes can live in registers.
#define REPEAT(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); ++i)
#define EACH_OF(count) REPEAT(i, count)

#if defined(__AVX512F__)
constexpr int LANES = 16, REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int LANES = 8, REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int LANES = 4, REGISTERS = 32;
#else
constexpr int LANES = 4, REGISTERS = 16;
#endif

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef int32_t IntVec __attribute__((vector_size(4 * LANES)));
typedef float Quad __attribute__((vector_size(16)));

template <class V = Vec>
INLINE V load(const float* from) {
    V v;
    std::memcpy(&v, from, sizeof v);
    return v;
}

template <class V>
INLINE void store(float* to, V v) {
    std::memcpy(to, &v, sizeof v);
}

// The first `count` lanes. The end of a row takes the same arithmetic as its middle, so gives the same bits.
INLINE Vec load(const float* from, int count) {
    if (count == LANES) return load(from);
    Vec v{};
    std::memcpy(&v, from, 4 * count);
    return v;
}

INLINE void store(float* to, Vec v, int count) {
    if (count == LANES) return store(to, v);
    std::memcpy(to, &v, 4 * count);
}

INLINE Vec splat(float x) { return x - Vec{}; }
INLINE Vec to_float(IntVec v) { return __builtin_convertvector(v, Vec); }
INLINE IntVec truncate(Vec v) { return __builtin_convertvector(v, IntVec); }

// Where `a` is NaN, these give `b`.
#if defined(__AVX2__) && !defined(__AVX512F__)  // against a constant, g++ would compare and blend
INLINE Vec vmin(Vec a, Vec b) { return __builtin_ia32_minps256(a, b); }
INLINE Vec vmax(Vec a, Vec b) { return __builtin_ia32_maxps256(a, b); }
#else
INLINE Vec vmin(Vec a, Vec b) { return a < b ? a : b; }
INLINE Vec vmax(Vec a, Vec b) { return a > b ? a : b; }
#endif
INLINE Vec vmin(Vec a, float b) { return vmin(a, splat(b)); }
INLINE Vec vmax(Vec a, float b) { return vmax(a, splat(b)); }
template <class Low, class High>
INLINE Vec clamp(Vec v, Low low, High high) {
    return vmin(vmax(v, low), high);
}
INLINE Vec vabs(Vec v) { return (Vec)((IntVec)v & 0x7fffffff); }
#ifdef __AVX512F__
INLINE Vec vmax_abs(Vec a, Vec b) { return _mm512_range_ps(a, b, 0b1011); }
#else
INLINE Vec vmax_abs(Vec a, Vec b) { return vmax(vabs(a), vabs(b)); }
#endif

INLINE Vec vsqrt(Vec v) {
    for (int i = 0; i < LANES; ++i) v[i] = std::sqrt(v[i]);
    return v;
}

// The sum of the lanes, by halves.
template <int N = LANES, class V>
INLINE float sum_lanes(V v) {
    if constexpr (N == 4) {
        return (v[0] + v[2]) + (v[1] + v[3]);
    } else {
        typedef float Half __attribute__((vector_size(2 * N)));
        union {
            V whole;
            Half halves[2];
        } split{v};
        return sum_lanes<N / 2>(split.halves[0] + split.halves[1]);
    }
}

INLINE Vec gather(const float* table, Vec index) {
    const IntVec at = truncate(index);
    for (int i = 0; i < LANES; ++i) index[i] = table[uint32_t(at[i])];
    return index;
}

constexpr float LN2 = 0.69314718056f, ROUNDER = 0x1.8p23f;  // a sum with ROUNDER has a whole number in its low bits
constexpr int ROUNDER_BITS = 0x4b400000, ROOT_HALF_BITS = 0x3f3504f3;

INLINE Vec nearest(Vec x) { return (x + ROUNDER) - ROUNDER; }

// A positive x is mantissa(x) * 2^octave(x), with a mantissa between sqrt(1/2) and sqrt(2).
INLINE Vec mantissa(Vec x) { return (Vec)((((IntVec)x - ROOT_HALF_BITS) & 0x7fffff) + ROOT_HALF_BITS); }
INLINE Vec octave(Vec x) { return to_float(((IntVec)x - ROOT_HALF_BITS) >> 23); }

// x * 2^nearest(octaves)
INLINE Vec add_octaves(Vec x, Vec octaves) {
    return (Vec)((IntVec)x + ((IntVec)(octaves + ROUNDER) - ROUNDER_BITS) * (1 << 23));
}

// For positive, normal x, by the series of ln((1 + s) / (1 - s)).
INLINE Vec vlog2(Vec x) {
    const Vec s = (mantissa(x) - 1.f) / (mantissa(x) + 1.f), z = s * s;
    return octave(x) + s * (2.f + z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9))))) * (1 / LN2);
}

// For |x| < 126, within 2 parts in ten million. It is exact at 0.
INLINE Vec vexp2(Vec x) {
    const Vec f = (x - nearest(x)) * LN2;
    return add_octaves(
        1.f + f * (1.f + f * (0.5f + f * (1.f / 6 + f * (1.f / 24 + f * (1.f / 120 + f * (1.f / 720)))))), x);
}

// What the colour kernels pass between them: a piece of a row, small enough to stay in the first-level cache.
// Each step is a short loop over a line. One long loop would wait on its own latency.
#pragma once

#include <algorithm>
#include <array>

#include "parallel.h"

constexpr int LINE_PIXELS = 512, TASK_PIXELS = 64 * LINE_PIXELS;

// A vector of each of three planes.
struct Pixels {
    Vec c[3];
    INLINE Vec operator[](int i) const { return c[i]; }
};

template <class F>
INLINE Pixels each(const F& f) {
    return {{f(0), f(1), f(2)}};
}

INLINE Vec largest(Pixels p) { return vmax(p[0], vmax(p[1], p[2])); }

// Steps work in whole vectors, so they may read and write past the pixels that count.
struct alignas(64) Line {
    static constexpr int STRIDE = LINE_PIXELS + 16;  // not a power of two, or lines would share cache sets
    float planes[3][STRIDE];

    INLINE Pixels operator[](int x) const { return {{load(planes[0] + x), load(planes[1] + x), load(planes[2] + x)}}; }
    INLINE void put(int x, Pixels p) {
        for (int c = 0; c < 3; ++c) store(planes[c] + x, p[c]);
    }
    void read(const float* from, int64_t plane_size, int count) {
        for (int c = 0; c < 3; ++c) std::memcpy(planes[c], from + c * plane_size, 4 * count);
    }
    void write(float* to, int64_t plane_size, int count) const {
        for (int c = 0; c < 3; ++c) std::memcpy(to + c * plane_size, planes[c], 4 * count);
    }
};

// The planes that a step of steps.h reads and writes.
template <size_t N>
using Inputs = const std::array<const float*, N>;
template <size_t N>
using Outputs = const std::array<float*, N>;
#define PLANES(first, stride) (first), (first) + (stride), (first) + 2 * (stride)
#define PLANES_OF(line) PLANES((line).planes[0], Line::STRIDE)

// A curve of curves.h, on one vector or on a line.
template <class Curve>
INLINE Vec follow(Vec v) {
    Curve::template apply<1>(&v);
    return v;
}

constexpr int CURVE_VECTORS = 4;
constexpr int whole_curves(int count) { return divide_up(count, CURVE_VECTORS * LANES) * CURVE_VECTORS * LANES; }

// `to` may be `from`. Both hold a whole line.
template <class Curve>
void follow(const float* from, float* to, int count) {
    constexpr int N = CURVE_VECTORS;
    for (int x = 0; x < count; x += N * LANES) {
        Vec values[N];
        EACH_OF(N) values[i] = load(from + x + i * LANES);
        Curve::template apply<N>(values);
        EACH_OF(N) store(to + x + i * LANES, values[i]);
    }
}

template <class Curve>
void follow(const Line& from, Line& to, int count) {
    for (int c = 0; c < 3; ++c) follow<Curve>(from.planes[c], to.planes[c], count);
}

struct Tile {
    int64_t top, bottom, left, right;
    int width() const { return int(right - left); }
    Tile grown(int by) const { return {top - by, bottom + by, left - by, right + by}; }
};

template <class Op>
void parallel_tiles(int64_t height, int64_t width, int64_t rows, int64_t columns, int threads, const Op& op) {
    const int64_t across = divide_up(width, columns);
    parallel_for(divide_up(height, rows) * across, threads, [&](int64_t i) {
        const int64_t top = i / across * rows, left = i % across * columns;
        op(Tile{top, std::min(height, top + rows), left, std::min(width, left + columns)});
    });
}

// For the next rows of a tile, which lie too far apart for the processor to foresee. The address need not be valid.
template <class Value>
INLINE void prefetch(const Value* row, int64_t offset, int count) {
    const uintptr_t start = uintptr_t(row) + offset * sizeof(Value);
    for (size_t at = 0; at < count * sizeof(Value) + 63; at += 64) __builtin_prefetch((const void*)(start + at));
}

// Whether a comparison holds in any lane.
INLINE bool in_any_lane(IntVec mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask) != 0;
#else
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

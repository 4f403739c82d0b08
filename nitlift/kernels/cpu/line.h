// What the colour kernels pass between them: a piece of a row, small enough to stay in the first-level cache.
// Each step is a short loop over a line. One long loop would wait on its own latency.
#pragma once

#include <algorithm>
#include <array>

#include "colour.h"
#include "parallel.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

constexpr int LINE_PIXELS = 256;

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

// A matrix that a loop keeps in registers. One behind a pointer is loaded again after every store.
struct Transform {
    float matrix[9];

    explicit Transform(const float* from) { std::copy_n(from, 9, matrix); }
    INLINE Pixels operator()(Pixels p) const { return transform(matrix, p); }
};

// The planes that a step of steps.h reads and writes.
template <size_t N>
using Inputs = const std::array<const float*, N>;
template <size_t N>
using Outputs = const std::array<float*, N>;
#define PLANES(first, stride) (first), (first) + (stride), (first) + 2 * (stride)
#define PLANES_OF(line) PLANES((line).planes[0], Line::STRIDE)

struct Tile {
    int64_t top, bottom, left, right;
    int width() const { return int(right - left); }
};

// Calls op(first pixel, count, line) over a picture taken as one row. `line` is scratch.
template <class Op>
void parallel_lines(int64_t pixels, int threads, const Op& op) {
    parallel_spans(pixels, 128 * LINE_PIXELS, threads, [&](int64_t begin, int64_t end) {
        Line line{};
        for (int64_t i = begin; i < end; i += LINE_PIXELS) op(i, int(std::min<int64_t>(LINE_PIXELS, end - i)), line);
    });
}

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

// Of the result of a comparison.
INLINE bool in_any_lane(IntVec mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask) != 0;
#else
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

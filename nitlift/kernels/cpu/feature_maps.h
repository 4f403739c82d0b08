// What LSN's kernels share: feature maps, their tiles, and a register-blocked matrix product.
// Channels are last and lie along the vector lanes, so a pixel's arithmetic does not depend on where it is.
#pragma once

#include "parallel.h"

constexpr int GROUP_PIXELS = 12;  // products run over whole groups
constexpr int ROW_PIXELS = 120;   // the length of a scratch row: a tile's rows stay in the L2 cache
constexpr int MAX_HALO = 3;
constexpr int TILE_ROWS = 144;

struct Rect {
    int64_t top, left, bottom, right;
    int width() const { return int(right - left); }
};

// A contiguous (height, width, channels) map, or two of half the channels that count as concatenated.
struct Features {
    const float* parts[2];
    int64_t height, width;

    bool has_row(int64_t y) const { return y >= 0 && y < height; }
    Rect whole() const { return {0, 0, height, width}; }

    // Zeroes those of the `count` pixels from column `left` that are outside the map.
    template <int C>
    void zero_outside(float* row, int64_t y, int64_t left, int count) const {
        const int64_t begin = has_row(y) ? std::max<int64_t>(0, -left) : count,
                      end = std::min<int64_t>(count, width - left);
        std::fill(row, row + begin * C, 0.f);
        std::fill(row + end * C, row + count * C, 0.f);
    }

    template <int C>
    void read_row(float* row, int64_t y, int64_t left, int count) const {
        zero_outside<C>(row, y, left, count);
        if (!has_row(y)) return;
        const int64_t begin = std::max<int64_t>(0, left), end = std::min(width, left + count);
        if (!parts[1])
            return void(
                std::memcpy(row + (begin - left) * C, parts[0] + (y * width + begin) * C, 4 * C * (end - begin)));
        for (int64_t x = begin; x < end; ++x)
            for (int part = 0; part < 2; ++part)
                std::memcpy(row + (x - left) * C + part * (C / 2), parts[part] + (y * width + x) * (C / 2),
                            4 * (C / 2));
    }
};

inline std::vector<Rect> tiles_of(Rect area) {
    const int64_t height = area.bottom - area.top, width = area.right - area.left;
    const int64_t down = divide_up(height, TILE_ROWS), across = divide_up(width, ROW_PIXELS - 2 * MAX_HALO);
    std::vector<Rect> tiles;
    for (int64_t i = 0; i < down; ++i)
        for (int64_t j = 0; j < across; ++j)
            tiles.push_back({area.top + height * i / down, area.left + width * j / across,
                             area.top + height * (i + 1) / down, area.left + width * (j + 1) / across});
    return tiles;
}

template <class Work>
void parallel_tiles(Rect area, int threads, const Work& work) {
    const auto tiles = tiles_of(area);
    parallel_for(tiles.size(), threads, [&](int64_t i) { work(tiles[i]); });
}

// A scratch row of C channels, with slack for the last group to read into.
template <int C>
struct Row : Buffer {
    Row() : Buffer((ROW_PIXELS + GROUP_PIXELS) * C) {}
};

// The three rows that a 3x3 kernel needs.
template <int C>
class Ring {
  public:
    float* operator[](int64_t y) { return rows_[(y + 3 * MAX_HALO) % 3]; }

  private:
    Row<C> rows_[3];
};

// sums[i][j] += a[i * A_ROW + k * A_STEP] * b[k * B_ROW + j], over k, for a block that lives in registers.
template <int A_ROW, int A_STEP, int B_ROW, int ROWS, int VECTORS>
INLINE void accumulate(Vec (&sums)[ROWS][VECTORS], const float* a, const float* b, int depth) {
#pragma GCC unroll 2
    for (int k = 0; k < depth; ++k) {
        Vec weights[VECTORS];
#pragma GCC unroll 4
        for (int j = 0; j < VECTORS; ++j) weights[j] = load(b + k * B_ROW + j * LANES);
#pragma GCC unroll 16
        for (int i = 0; i < ROWS; ++i)
#pragma GCC unroll 4
            for (int j = 0; j < VECTORS; ++j) sums[i][j] += a[i * A_ROW + k * A_STEP] * weights[j];
    }
}

// A SIDE x SIDE convolution of a row, from IN to OUT channels, with weights (SIDE, SIDE, IN, OUT).
// Each vector of the result goes to emit(pixel, channel, value).
template <int IN, int OUT, int SIDE, class Emit>
INLINE void convolve(const float* const* rows, const float* weights, int count, const Emit& emit) {
    constexpr int VECTORS = std::min(OUT / LANES, REGISTERS / 8),
                  PIXELS = std::min(GROUP_PIXELS, REGISTERS * 3 / 4 / VECTORS);
    for (int channel = 0; channel < OUT; channel += VECTORS * LANES)
        for (int x = 0; x < count; x += PIXELS) {
            Vec sums[PIXELS][VECTORS];
#pragma GCC unroll 16
            for (int i = 0; i < PIXELS; ++i)
#pragma GCC unroll 4
                for (int j = 0; j < VECTORS; ++j) sums[i][j] = Vec{};
#pragma GCC unroll 1
            for (int r = 0; r < SIDE; ++r)
                accumulate<IN, 1, OUT>(sums, rows[r] + x * IN, weights + r * SIDE * IN * OUT + channel, SIDE * IN);
#pragma GCC unroll 16
            for (int i = 0; i < PIXELS; ++i)
#pragma GCC unroll 4
                for (int j = 0; j < VECTORS; ++j) emit(x + i, channel + j * LANES, sums[i][j]);
        }
}

// out = in · weights, plus `residual` if there is one.
template <int IN, int OUT>
void project(const float* in, const float* weights, int count, float* out, const float* residual = nullptr) {
    if (residual)
        convolve<IN, OUT, 1>(&in, weights, count,
                             [=](int x, int c, Vec v) { store(out + x * OUT + c, v + load(residual + x * OUT + c)); });
    else
        convolve<IN, OUT, 1>(&in, weights, count, [=](int x, int c, Vec v) { store(out + x * OUT + c, v); });
}

// LSN's feature maps, the scratch rows that they flow through, and their tiles.
// Pixels lie along the vector lanes and every lane does the same, so a pixel's bits do not depend on where it is.
#pragma once

#include "line.h"

constexpr int GROUP_VECTORS = 3, GROUP_PIXELS = GROUP_VECTORS * LANES;  // arithmetic runs over whole groups
constexpr int ROW_PIXELS = 144;                                         // so that a block's rows stay in the L2 cache

// The columns of a map that a scratch row holds.
struct Window {
    int64_t left;
    int count;
    static Window around(Tile tile, int halo) {
        return {tile.left - halo, int(divide_up(tile.width() + 2 * halo, GROUP_PIXELS)) * GROUP_PIXELS};
    }
};

// One scratch row of each channel. Reads may stray a pixel past either end.
class Rows {
  public:
    explicit Rows(int64_t channels) : floats_(channels * ROW_PIXELS + 32) {}
    float* operator[](int channel) { return floats_ + (16 + channel * ROW_PIXELS); }
    operator float*() { return (*this)[0]; }

  private:
    Buffer floats_;
};

// The three rows that a 3x3 kernel needs.
class Ring {
  public:
    explicit Ring(int64_t channels) : rows_{Rows(channels), Rows(channels), Rows(channels)} {}
    float* operator[](int64_t y) { return rows_[(y + 9) % 3]; }

  private:
    Rows rows_[3];
};

struct Size {
    int64_t height, width;

    bool has_row(int64_t y) const { return y >= 0 && y < height; }

    // The zero padding: clears what the window has outside the map.
    void zero_outside(float* rows, int channels, int64_t y, Window window) const {
        const int64_t begin = has_row(y) ? std::max<int64_t>(0, -window.left) : window.count,
                      end = std::min<int64_t>(window.count, width - window.left);
        if (begin == 0 && end == window.count) return;
        for (float* row = rows; row < rows + channels * ROW_PIXELS; row += ROW_PIXELS) {
            std::fill(row, row + begin, 0.f);
            std::fill(row + end, row + window.count, 0.f);
        }
    }
};

// A contiguous (channels, height, width) map. One that is absent has no channels.
struct Features : Size {
    int64_t channels;
    float* data;

    float* at(int channel, int64_t y, int64_t x) const { return data + (channel * height + y) * width + x; }

    void read(float* rows, int64_t y, Window window) const {
        zero_outside(rows, channels, y, window);
        const int64_t begin = std::max<int64_t>(0, window.left), end = std::min(width, window.left + window.count);
        for (int c = 0; c < channels && has_row(y); ++c)
            std::memcpy(rows + c * ROW_PIXELS + (begin - window.left), at(c, y, begin), 4 * (end - begin));
    }

    void write(const float* rows, int64_t y, Tile tile) const {
        for (int c = 0; c < channels; ++c) std::memcpy(at(c, y, tile.left), rows + c * ROW_PIXELS, 4 * tile.width());
    }

    // A tile's rows are too short for the hardware's own prefetcher. Inlined, or GCC drops the call as having no
    // effect.
    INLINE void prefetch(int channel, int64_t y, Window window) const {
        if (channel >= channels || !has_row(y)) return;
        const int64_t end = std::min(width, window.left + window.count);
        for (int64_t x = std::max<int64_t>(0, window.left); x < end; x += 16)
            __builtin_prefetch(at(channel, y, x), 0, 2);
        __builtin_prefetch(at(channel, y, end - 1), 0, 2);
    }
};

// Tall tiles save the rows that it takes to start one, and four down keep the threads busy. Their edges are even if the
// area's are.
inline std::vector<Tile> tiles_of(Tile area, int max_width) {
    const int64_t rows = 8 * divide_up(std::clamp<int64_t>((area.bottom - area.top) / 4, 48, 128), 8);
    std::vector<Tile> tiles;
    for (int64_t top = area.top; top < area.bottom; top += rows)
        for (int64_t left = area.left; left < area.right; left += max_width)
            tiles.push_back({top, std::min(area.bottom, top + rows), left, std::min(area.right, left + max_width)});
    return tiles;
}

template <class Work>
void parallel_tiles(Tile area, int max_width, int threads, const Work& work) {
    const auto tiles = tiles_of(area, max_width);
    parallel_for(tiles.size(), threads, [&](int64_t i) { work(tiles[i]); });
}

// nitlift/steps/smoothing.py, down one tile. Only the rows within reach are held, so they stay in the cache.
#pragma once

#include <vector>

#include "pictures.h"

// The terms that the smoothing steps take.
struct Smoothing {
    float passes, step_limits[2], texture_limits[2], max_change;

    int reach() const { return (1 << int(passes)) - 1; }
    bool is_restrained() const { return max_change < 1; }
};

// No pixel depends on the tile that it is in, so tiles are as tall as keeps the threads busy: each reads 62 rows more.
inline int64_t smoothed_rows(int64_t height, int64_t width, int threads) {
    const int64_t bands = threads == 1 ? 1 : divide_up(8 * threads, divide_up(width, LINE_PIXELS));
    return std::max<int64_t>(64, 2 * divide_up(height, 2 * bands));
}

// A row of a tile, and the pixels within reach of its ends.
struct alignas(64) WideLine {
    static constexpr int MARGIN = 48, STRIDE = LINE_PIXELS + 2 * MARGIN + 16;  // the reach, and room to run on
    float planes[3][STRIDE];

    float* at(int64_t x) { return planes[0] + MARGIN + x; }
    const float* at(int64_t x) const { return planes[0] + MARGIN + x; }
};

// The rows of a picture that lie around a tile, read once for all who need them. `tile` is at most LINE_PIXELS wide.
class TileRows {
  public:
    // The last `count` rows are held, with `reach` pixels more each side.
    TileRows(const Picture& picture, Tile tile, int reach, int count);

    const WideLine& operator[](int64_t y);

    // The bounds, from the tile's left, of the picture's pixels within `reach` of the tile.
    int first(int reach) const { return int(std::max<int64_t>(-reach, -tile.left)); }
    int stop(int reach) const { return int(std::min(tile.right + reach, picture.width) - tile.left); }

    const Picture& picture;
    const Tile tile;

  private:
    const int reach;
    std::vector<WideLine> lines;
    std::vector<int64_t> held;
};

class Smoother {
  public:
    Smoother(const Smoothing& constants, TileRows& source);

    // Gives rows of the tile from the top down. Those that are left out cost nothing, past the reach.
    void read(int64_t y, Line& to);

  private:
    static constexpr int MOST_PASSES = 5, TEXTURE_REACH = 4;

    // The rows that `pass` passes down the columns have made. Pass 0 holds rows smoothed only across.
    struct Rows {
        std::vector<Line> held;
        int64_t next = 0;
        Line& operator[](int64_t y) { return held[uint32_t(y) % uint32_t(held.size())]; }
    };

    void smooth_along(int64_t y, Line& to);
    void mirror_ends(WideLine& row, int reach) const;
    void advance(int pass, int64_t y);
    const float* row(int pass, int64_t y, Line& spare);

    const float* const terms;
    const int passes, full_reach;
    const bool is_restrained;
    TileRows& source;
    const Picture& picture;
    const Tile tile;
    WideLine wide[3]{};
    Rows rows[MOST_PASSES + 1];
    Line spares[2 * TEXTURE_REACH + 1]{};
};

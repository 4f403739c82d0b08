// nitlift/steps/smoothing.py, down one tile. Only the rows within reach are held, so they stay in the cache.
#pragma once

#include <vector>

#include "pictures.h"

// The terms of its steps.
struct Smoothing {
    float passes, limits[5];
};

// No pixel depends on the tile that it is in, so tiles are as tall as keeps the threads busy: each reads 62 rows more.
inline int64_t smoothed_rows(int64_t height, int64_t width, int threads) {
    const int64_t bands = divide_up(4 * threads, divide_up(width, LINE_PIXELS));
    return std::max<int64_t>(64, 2 * divide_up(height, 2 * bands));
}

class Smoother {
  public:
    // `tile` is at most LINE_PIXELS wide.
    Smoother(const Smoothing& constants, const Picture& picture, Tile tile);

    // Gives each row of the tile in turn.
    void read(int64_t y, Line& to);

    // The row last given, as it was before.
    const Line& original(int64_t y) { return originals[y]; }

  private:
    static constexpr int MOST_PASSES = 5, TEXTURE_REACH = 4;
    static constexpr int MARGIN = 64, WIDE = LINE_PIXELS + 2 * MARGIN;  // the reach, and room to run on

    struct alignas(64) WideLine {
        float planes[3][WIDE];
        float* at(int64_t x) { return planes[0] + MARGIN + x; }
    };

    // The rows that `pass` passes down the columns have made. Those of none are smoothed along their length.
    struct Rows {
        std::vector<Line> held;
        int64_t next;
        Line& operator[](int64_t y) { return held[y % held.size()]; }
    };

    void smooth_along(int64_t y, Line& to);
    void mirror_ends(WideLine& row, int reach) const;
    void advance(int pass, int64_t y);
    const float* row(int pass, int64_t y, Line& spare);

    const float* const terms;
    const int passes, full_reach;
    const Picture& picture;
    const Tile tile;
    WideLine wide[3]{};
    Rows originals, rows[MOST_PASSES + 1];
    Line spares[2 * TEXTURE_REACH + 1]{};
};

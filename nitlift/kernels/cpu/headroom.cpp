// nitlift/media/clips/encoding/headroom.py: its two steps that touch every pixel.
#include "pictures.h"

namespace {

constexpr int BLOCK = 8;

// The least and the most of each plane, in each column of a row of blocks.
struct Extremes {
    Line low{}, high{};

    INLINE void add(bool is_first, int x, Pixels p) {
        low.put(x, is_first ? p : each([&](int c) { return vmin(p[c], low[x][c]); }));
        high.put(x, is_first ? p : each([&](int c) { return vmax(p[c], high[x][c]); }));
    }
};

// The widest range of either chroma plane, where both are halved both ways.
float chroma_range(const Picture& p, int64_t block_row, int64_t block_column) {
    const int64_t top = block_row * BLOCK / 2, left = block_column * BLOCK / 2;
    int widest = 0;
    for (int c = 1; c < 3; ++c) {
        int low = INT16_MAX, high = 0;
        for (int y = 0; y < BLOCK / 2; ++y) {
            const int16_t* row = p.row<int16_t>(c, std::min(top + y, p.chroma_height - 1));
            for (int x = 0; x < BLOCK / 2; ++x) {
                const int code = row[std::min(left + x, p.chroma_width - 1)];
                low = std::min(low, code), high = std::max(high, code);
            }
        }
        widest = std::max(widest, high - low);
    }
    return float(widest);
}

struct Limits {
    float codes_per_unit, speck_rise;
};

// A block of luma after a morphological opening by a square of three.
struct Opened {
    int16_t codes[BLOCK + 4][BLOCK + 4];

    Opened(const Picture& p, const int16_t* luma, int64_t top, int64_t left) {
        auto is_inside = [&](int y, int x) {
            return uint64_t(top + y) < uint64_t(p.height) && uint64_t(left + x) < uint64_t(p.width);
        };
        for (int y = 0; y < BLOCK + 4; ++y)
            for (int x = 0; x < BLOCK + 4; ++x)
                codes[y][x] = is_inside(y - 2, x - 2) ? luma[(top + y - 2) * p.width + left + x - 2] : INT16_MAX;
        pool(BLOCK + 2, [](int16_t a, int16_t b) { return std::min(a, b); });
        for (int y = 0; y < BLOCK + 2; ++y)
            for (int x = 0; x < BLOCK + 2; ++x)
                if (!is_inside(y - 1, x - 1)) codes[y][x] = 0;
        pool(BLOCK, [](int16_t a, int16_t b) { return std::max(a, b); });
    }

    // Each square's result goes to its top left.
    template <class Choose>
    INLINE void pool(int side, Choose of) {
        for (int y = 0; y < side; ++y)
            for (int x = 0; x < side + 2; ++x) codes[y][x] = of(of(codes[y][x], codes[y + 1][x]), codes[y + 2][x]);
        for (int y = 0; y < side; ++y)
            for (int x = 0; x < side; ++x) codes[y][x] = of(of(codes[y][x], codes[y][x + 1]), codes[y][x + 2]);
    }
};

}  // namespace

// For each block: the largest decoded channel, and the widest range of any.
EXPORT void block_extremes(const Picture& picture, float* largest_of, float* range_of, int threads) {
    const int64_t blocks_across = divide_up(picture.width, BLOCK);
    parallel_spans(picture.height, BLOCK, threads, [&](int64_t top, int64_t bottom) {
        Line line{};
        Extremes columns;
        for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
            const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
            for (int64_t y = top; y < bottom; ++y) {
                picture.read_line(y, left, count, line);
                for (int x = 0; x < count; x += LANES) columns.add(y == top, x, line[x]);
            }
            for (int c = 0; c < 3; ++c)
                for (float* row : {columns.low.planes[c], columns.high.planes[c]})
                    std::fill_n(row + count, BLOCK, row[count - 1]);
            for (int x = 0; x < count; x += BLOCK) {
                float most = -1e9f, range = 0;
                for (int c = 0; c < 3; ++c) {
                    float low = columns.low.planes[c][x], high = columns.high.planes[c][x];
                    for (int j = 1; j < BLOCK; ++j) {
                        low = std::min(low, columns.low.planes[c][x + j]);
                        high = std::max(high, columns.high.planes[c][x + j]);
                    }
                    most = std::max(most, high), range = std::max(range, high - low);
                }
                const int64_t block = top / BLOCK * blocks_across + (left + x) / BLOCK;
                largest_of[block] = most, range_of[block] = range;
            }
        }
    });
}

EXPORT void block_chroma_ranges(const Picture& picture, float* range_of, int threads) {
    const int64_t blocks_across = divide_up(picture.width, BLOCK);
    parallel_for(divide_up(picture.height, BLOCK), threads, [=](int64_t y) {
        for (int64_t x = 0; x < blocks_across; ++x) range_of[y * blocks_across + x] = chroma_range(picture, y, x);
    });
}

// In place, until no decoded channel passes the ceiling, which is given for each block and is linear between their
// middles. Specks have their own. `old_luma` is a copy of the plane.
EXPORT void lower_luma(const Picture& picture, const int16_t* old_luma, const float* largest_of,
                       const float* ceiling_of, const float* speck_ceiling_of, const Limits* k, int threads) {
    const int64_t across = divide_up(picture.width, BLOCK), down = divide_up(picture.height, BLOCK);
    auto ceiling = [=](int64_t y, int64_t x) {
        return ceiling_of[std::clamp<int64_t>(y, 0, down - 1) * across + std::clamp<int64_t>(x, 0, across - 1)];
    };
    parallel_for(down, threads, [&](int64_t block_row) {
        Line line{};
        for (int64_t column = 0; column < across; ++column) {
            float nearby[3][3], lowest = 1e9f;
            for (int i = 0; i < 9; ++i)
                lowest = std::min(lowest, nearby[i / 3][i % 3] = ceiling(block_row + i / 3 - 1, column + i % 3 - 1));
            const float speck_ceiling = speck_ceiling_of[block_row * across + column];
            if (largest_of[block_row * across + column] <= std::min(lowest, speck_ceiling)) continue;

            const int64_t top = block_row * BLOCK, left = column * BLOCK;
            const Opened opened(picture, old_luma, top, left);
            const int count = int(std::min<int64_t>(BLOCK, picture.width - left));
            auto between = [](float before, float own, float after, int at) {
                const float offset = (at + 0.5f) / BLOCK - 0.5f;
                return own + std::abs(offset) * ((offset < 0 ? before : after) - own);
            };
            for (int64_t y = top; y < std::min(top + BLOCK, picture.height); ++y) {
                picture.read_line(y, left, count, line);
                float row[3];
                for (int j = 0; j < 3; ++j) row[j] = between(nearby[0][j], nearby[1][j], nearby[2][j], int(y - top));
                int16_t* luma = picture.row<int16_t>(0, y) + left;
                for (int x = 0; x < count; ++x) {
                    const float most = std::max({line.planes[0][x], line.planes[1][x], line.planes[2][x]});
                    const float rise = (luma[x] - opened.codes[y - top][x]) / k->codes_per_unit;
                    const float as_speck = std::min(most - speck_ceiling, rise - k->speck_rise);
                    const float excess = std::max({most - between(row[0], row[1], row[2], x), as_speck, 0.f});
                    luma[x] = int16_t(std::max(luma[x] - std::ceil(excess * k->codes_per_unit), picture.zero_code[0]));
                }
            }
        }
    });
}

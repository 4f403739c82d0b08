// nitlift/media/clips/encoding/headroom.py: its steps that touch every pixel.
#include "curves.h"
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

// A line's values become one for each block, at its start. It goes by halves, which the compiler can vectorise.
template <class Choose>
INLINE void by_block(float* line, Choose of) {
    float pairs[LINE_PIXELS / 2], fours[LINE_PIXELS / 4];
    for (int x = 0; x < LINE_PIXELS / 2; ++x) pairs[x] = of(line[2 * x], line[2 * x + 1]);
    for (int x = 0; x < LINE_PIXELS / 4; ++x) fours[x] = of(pairs[2 * x], pairs[2 * x + 1]);
    for (int x = 0; x < LINE_PIXELS / BLOCK; ++x) line[x] = of(fours[2 * x], fours[2 * x + 1]);
}

// Spoils the line.
void add_light(float* pq, int count, double* largest_and_sum) {
    std::fill(pq + count, pq + whole_curves(count), 0.f);
    Vec most{}, sum{};
    for (int x = 0; x < count; x += LANES) most = vmax(most, load(pq + x));
    follow<PqDecode>(pq, pq, count);
    for (int x = 0; x < count; x += LANES) sum += load(pq + x);
    for (int i = 0; i < LANES; ++i) largest_and_sum[0] = std::max<double>(largest_and_sum[0], most[i]);
    largest_and_sum[1] += sum_lanes(sum);
}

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

// For each block: the largest decoded channel, and the widest range of any. For each row, `of_rows` takes the largest
// channel, and then the sum of the nits of each pixel's largest.
EXPORT void block_extremes(const Picture& picture, float* largest_of, float* range_of, double* of_rows, int threads) {
    const int64_t blocks_across = divide_up(picture.width, BLOCK);
    parallel_spans(picture.height, BLOCK, threads, [&](int64_t top, int64_t bottom) {
        Line line{};
        Extremes columns;
        for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
            const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
            for (int64_t y = top; y < bottom; ++y) {
                picture.read_line(y, left, count, line);
                for (int x = 0; x < count; x += LANES) {
                    columns.add(y == top, x, line[x]);
                    store(line.planes[0] + x, largest(line[x]));
                }
                add_light(line.planes[0], count, of_rows + 2 * y);
            }
            for (int c = 0; c < 3; ++c)
                for (float* row : {columns.low.planes[c], columns.high.planes[c]})
                    std::fill_n(row + count, BLOCK, row[count - 1]);
            const int blocks = int(divide_up(count, BLOCK));
            for (int c = 0; c < 3; ++c) {
                by_block(columns.low.planes[c], [](float a, float b) { return a < b ? a : b; });
                by_block(columns.high.planes[c], [](float a, float b) { return a > b ? a : b; });
            }
            for (int x = 0; x < blocks; x += LANES) {
                const int64_t first = top / BLOCK * blocks_across + left / BLOCK + x;
                const Pixels ranges = each([&](int c) { return columns.high[x][c] - columns.low[x][c]; });
                store(largest_of + first, largest(columns.high[x]), std::min(LANES, blocks - x));
                store(range_of + first, largest(ranges), std::min(LANES, blocks - x));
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

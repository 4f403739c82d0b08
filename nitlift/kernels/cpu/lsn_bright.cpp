// models/operations.py, on contiguous planes.
#include <array>

#include "lsn_products.h"

namespace {

constexpr int STRIP_PIXELS = (ROW_PIXELS - 2) / GROUP_PIXELS * GROUP_PIXELS;

// Down the columns, a convolution is Winograd's F(4, 3) (Lavin and Gray, 2016), which halves the multiplications:
// six sums of input rows are each convolved along their length, and four sums of the results are the output rows.
constexpr int MADE_ROWS = 4, TERMS = 6;
constexpr float OF_WEIGHTS[TERMS][3] = {{1.f / 4, 0, 0},
                                        {-1.f / 6, -1.f / 6, -1.f / 6},
                                        {-1.f / 6, 1.f / 6, -1.f / 6},
                                        {1.f / 24, 1.f / 12, 1.f / 6},
                                        {1.f / 24, -1.f / 12, 1.f / 6},
                                        {0, 0, 1}};

INLINE std::array<Vec, TERMS> terms_of_rows(const Vec (&r)[TERMS]) {
    const Vec a = r[4] - 4 * r[2], b = r[3] - 4 * r[1], c = r[4] - r[2], d = r[3] - r[1];
    return {4 * (r[0] - r[2]) + c, a + b, a - b, c + 2 * d, c - 2 * d, r[5] - r[3] - 4 * d};
}

INLINE std::array<Vec, MADE_ROWS> rows_of_terms(const Vec (&t)[TERMS]) {
    const Vec a = t[1] + t[2], b = t[1] - t[2], c = t[3] + t[4], d = t[3] - t[4];
    return {t[0] + a + c, b + 2 * d, a + 4 * c, b + 8 * d + t[5]};
}

// `weight` is (outputs, channels, 3, 3). Term 1 is in every output row once, and so takes the bias.
Matrix<Float32> term_matrix(int term, const float* weight, const float* bias, int64_t outputs, int64_t channels) {
    std::vector<float> rows(outputs * (3 * channels + 1));
    const float* g = OF_WEIGHTS[term];
    float* to = rows.data();
    for (int o = 0; o < outputs; ++o) {
        for (int c = 0; c < channels; ++c, weight += 9)
            for (int x = 0; x < 3; ++x) *to++ = g[0] * weight[x] + g[1] * weight[3 + x] + g[2] * weight[6 + x];
        *to++ = term == 1 ? bias[o] : 0;
    }
    return Matrix<Float32>({outputs, 3 * channels, rows.data()});
}

__attribute__((noinline)) void convolve_along(const Matrix<Float32>& matrix, const float* rows, int count, float* out) {
    for (int x = 0; x < count; x += GROUP_PIXELS) {
        const float* weights = matrix.words.data();
        for (int first = 0; first < matrix.outputs; first += GROUP_OUTPUTS) {
            Sums<Float32> sums(matrix, first);
            const float *pixels = rows + x, *end = pixels + matrix.depth / 3 * ROW_PIXELS;
            do {
                REPEAT(column, 3) sums.add(weights + column * GROUP_OUTPUTS, pixels + column - 1);
                weights += 3 * GROUP_OUTPUTS;
            } while ((pixels += ROW_PIXELS) != end);
            sums.emit_each([=](int i, int lane, Vec v) { store(out + (first + i) * ROW_PIXELS + x + lane, v); });
        }
    }
}

// The terms of the rows around `top`, for `count` columns from `left` and one more each side.
void read_terms(const Features& in, int64_t top, int64_t left, int count, Rows& terms) {
    static const float NOTHING[ROW_PIXELS] = {};
    const int begin = left ? -1 : 0, end = count + (left + count < in.width);
    for (int c = 0; c < in.channels; ++c) {
        const float* rows[TERMS];
        REPEAT(i, TERMS) {
            rows[i] = in.has_row(top + i - 1) ? in.at(c, top + i - 1, left) : NOTHING + 1;
            if (in.has_row(top + i + 3) && i > 1) in.prefetch(c, top + i + 3, {left, count});
        }
        auto put = [&](int x, int lanes) __attribute__((always_inline)) {
            Vec values[TERMS];
            REPEAT(i, TERMS) values[i] = load(rows[i] + x, lanes);
            const auto made = terms_of_rows(values);
            REPEAT(i, TERMS) store(terms[int(i * in.channels + c)] + x, made[i]);
        };
        if (end - begin < LANES)
            put(begin, end - begin);
        else
            for (int x = begin; x < end; x += LANES) put(std::min(x, end - LANES), LANES);
        REPEAT(i, TERMS) {
            float* term = terms[int(i * in.channels + c)];
            if (begin == 0) term[-1] = 0;
            term[end] = 0;
        }
    }
}

}  // namespace

// A leak of 1 is no activation.
EXPORT void bright_convolve(float* maps, int64_t images, int64_t channels, int64_t height, int64_t width,
                            const float* weight, const float* bias, int64_t outputs, const float* leak,
                            int64_t adds_input, float* to, int threads) {
    std::vector<Matrix<Float32>> matrices;
    for (int term = 0; term < TERMS; ++term) matrices.push_back(term_matrix(term, weight, bias, outputs, channels));
    const int64_t band_rows = MADE_ROWS * divide_up(height, 8 * MADE_ROWS), bands = divide_up(height, band_rows);
    parallel_for(images * bands, threads, [&](int64_t task) {
        const int64_t image = task / bands, first = task % bands * band_rows;
        const int room = padded(outputs);
        const Features in{{height, width}, channels, maps + image * channels * height * width};
        const Features out{{height, width}, outputs, to + image * outputs * height * width};
        const Vec slope = splat(*leak);
        Rows terms(TERMS * channels), made(TERMS * room);
        for (int64_t top = first; top < std::min(height, first + band_rows); top += MADE_ROWS)
            for (int64_t left = 0; left < width; left += STRIP_PIXELS) {
                const int count = int(std::min<int64_t>(STRIP_PIXELS, width - left));
                read_terms(in, top, left, count, terms);
                for (int i = 0; i < TERMS; ++i)
                    convolve_along(matrices[i], terms[i * int(channels)], count, made[i * room]);
                for (int c = 0; c < outputs; ++c) {
                    auto put = [&](int x, int lanes) __attribute__((always_inline)) {
                        Vec values[TERMS];
                        REPEAT(i, TERMS) values[i] = load(made[i * room + c] + x);
                        const auto rows = rows_of_terms(values);
                        REPEAT(i, MADE_ROWS) {
                            if (top + i >= height) break;
                            Vec value = vmax(rows[i], slope * rows[i]);
                            if (adds_input) value += load(in.at(c, top + i, left + x), lanes);
                            store(out.at(c, top + i, left + x), value, lanes);
                        }
                    };
                    if (count < LANES)
                        put(0, count);
                    else
                        for (int x = 0; x < count; x += LANES) put(std::min(x, count - LANES), LANES);
                }
            }
    });
}

// The stride is 1 or 2, and divides the sides.
EXPORT void bright_filter(const float* maps, int64_t planes, int64_t in_height, int64_t in_width, const float* weights,
                          int64_t taps, int64_t stride, float* to, int threads) {
    constexpr int MOST_TAPS = 16, N = 4;
    const int64_t margin = (taps - stride) / 2, height = in_height / stride, width = in_width / stride;
    // A weighted sum of lines.
    auto weigh = [&](const float* const* lines, int64_t first, int64_t last, int64_t count, float* out) {
        int64_t x = 0;
        for (; x + N * LANES <= count; x += N * LANES) {
            Vec sums[N] = {};
            for (int64_t tap = first; tap < last; ++tap)
                REPEAT(i, N) sums[i] += weights[tap] * load(lines[tap] + x + i * LANES);
            REPEAT(i, N) store(out + x + i * LANES, sums[i]);
        }
        for (; x < count; x += LANES) {
            const int lanes = int(std::min<int64_t>(LANES, count - x));
            Vec sum{};
            for (int64_t tap = first; tap < last; ++tap) sum += weights[tap] * load(lines[tap] + x, lanes);
            store(out + x, sum, lanes);
        }
    };
    parallel_for(planes, threads, [&](int64_t plane) {
        Buffer padded(in_width + 2 * taps), phases(in_width + 2 * taps);
        float *const row = padded, *const even = phases, *const odd = even + width + taps;
        const float *down[MOST_TAPS], *across[MOST_TAPS];
        for (int tap = 0; tap < taps; ++tap) across[tap] = stride == 1 ? row + tap : (tap % 2 ? odd : even) + tap / 2;
        for (int64_t y = 0; y < height; ++y) {
            const int64_t top = y * stride - margin;
            const int64_t first = std::max<int64_t>(0, -top), last = std::min(taps, in_height - top);
            for (int64_t tap = first; tap < last; ++tap) down[tap] = maps + (plane * in_height + top + tap) * in_width;
            weigh(down, first, last, in_width, row + margin);
            if (stride == 2)
                for (int64_t x = 0; x < width + taps / 2; ++x) even[x] = row[2 * x], odd[x] = row[2 * x + 1];
            weigh(across, 0, taps, width, to + (plane * height + y) * width);
        }
    });
}

EXPORT void bright_merge(const float* coarse, int64_t planes, int64_t height, int64_t width, const float* fine,
                         float* to, int threads) {
    parallel_for(planes, threads, [&](int64_t plane) {
        Buffer padded(width + 2);
        float* __restrict row = padded + 1;
        auto coarse_row = [&](int64_t y) {
            return coarse + (plane * height + std::clamp<int64_t>(y, 0, height - 1)) * width;
        };
        for (int64_t y = 0; y < 2 * height; ++y) {
            const float *nearer = coarse_row(y / 2), *further = coarse_row(y / 2 + 2 * (y % 2) - 1);
            for (int64_t x = 0; x < width; ++x) row[x] = 0.75f * nearer[x] + 0.25f * further[x];
            row[-1] = row[0], row[width] = row[width - 1];
            const float* __restrict from = fine + (plane * 2 * height + y) * 2 * width;
            float* __restrict sum = to + (from - fine);
            for (int64_t x = 0; x < width; ++x) {
                sum[2 * x] = from[2 * x] + (0.75f * row[x] + 0.25f * row[x - 1]);
                sum[2 * x + 1] = from[2 * x + 1] + (0.75f * row[x] + 0.25f * row[x + 1]);
            }
        }
    });
}

// In place. `links` has room for 2 * levels planes, and `flows` for as many as `maps`.
// No link crosses an edge, so a plane is taken as one row, along which a step down is `width` pixels.
EXPORT void bright_diffuse(float* maps, int64_t planes, int64_t height, int64_t width, const float* conductance,
                           int64_t levels, int64_t rounds, float* links, float* flows, int threads) {
    const int64_t pixels = height * width;
    auto offset_of = [&](int axis, int level) { return std::min((axis ? 1 : width) << level, pixels); };
    auto links_of = [&](int axis, int level) { return links + (axis * levels + level) * pixels; };
    parallel_for(2, threads, [&](int axis) {
        for (int level = 0; level < levels; ++level) {
            const float *from = level ? links_of(axis, level - 1) : conductance, share = level ? 1 : 0.25f;
            const int64_t offset = offset_of(axis, std::max(0, level - 1));
            float* to = links_of(axis, level);
            for (int64_t i = 0; i < pixels - offset; ++i) to[i] = share * std::min(from[i], from[i + offset]);
            std::fill(to + pixels - offset, to + pixels, 0.f);
            for (int64_t y = 1; axis && y <= height; ++y) to[y * width - 1] = 0;
        }
    });
    parallel_for(planes, threads, [&](int64_t plane) {
        float* __restrict map = maps + plane * pixels, * __restrict flow = flows + plane * pixels;
        for (int step = 0; step < 2 * levels * rounds; ++step) {
            const int axis = step % 2, level = int(levels - 1 - step / 2 % levels);
            const float* __restrict link = links_of(axis, level);
            const int64_t offset = offset_of(axis, level), linked = pixels - offset;
            for (int64_t i = 0; i < linked; ++i) map[i] += flow[i] = (map[i + offset] - map[i]) * link[i];
            for (int64_t i = 0; i < linked; ++i) map[i + offset] -= flow[i];
        }
    });
}

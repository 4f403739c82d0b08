// Runs a derived function of the pixel over whole pictures, for nitlift/kernels/per_pixel.py.
#pragma once

#include "line.h"

struct Plane {
    const float* first;
    int64_t row_stride;
};

// Adds a line's sum and sum of squares. They are taken about its first value, so that float32 loses nothing where it
// is flat and bright.
inline void add_moments(float* values, int count, double* totals) {
    const float origin = values[0];
    std::fill(values + count, values + whole_curves(count), origin);
    Vec sum[CURVE_VECTORS]{}, squares[CURVE_VECTORS]{};
    for (int x = 0; x < count; x += CURVE_VECTORS * LANES)
        EACH_OF(CURVE_VECTORS) {
            const Vec offset = load(values + x + i * LANES) - origin;
            sum[i] += offset, squares[i] += offset * offset;
        }
    EACH_OF(CURVE_VECTORS - 1) sum[0] += sum[i + 1], squares[0] += squares[i + 1];
    const double offsets = sum_lanes(sum[0]), about = origin;
    totals[0] += offsets + count * about;
    totals[1] += sum_lanes(squares[0]) + about * (2 * offsets + count * about);
}

// The first `kept` results go to the planes of `out`. `sums` may be null, or else takes two for each result.
template <size_t INPUTS, size_t RESULTS>
void each_pixel(void (*step)(Inputs<INPUTS>, Outputs<RESULTS>, const float*, int), const Plane* in, int64_t height,
                int64_t width, const float* terms, float* out, size_t kept, double* sums, int threads) {
    const int64_t pieces = divide_up(width, TASK_PIXELS);
    std::vector<double> by_task(sums ? height * pieces * 2 * RESULTS : 0);
    parallel_for(height * pieces, threads, [&](int64_t task) {
        alignas(64) float scratch[INPUTS + RESULTS][Line::STRIDE];  // a step may run on to the end of a whole line
        const int64_t y = task / pieces, left = task % pieces * TASK_PIXELS,
                      right = std::min(width, left + TASK_PIXELS);
        for (int64_t x = left; x < right; x += LINE_PIXELS) {
            const int count = int(std::min<int64_t>(LINE_PIXELS, right - x));
            const bool is_whole = count == LINE_PIXELS;
            auto place = [&](size_t i) { return out + (i * height + y) * width + x; };
            std::array<const float*, INPUTS> from;
            std::array<float*, RESULTS> to;
            for (size_t i = 0; i < INPUTS; ++i) {
                from[i] = in[i].first + y * in[i].row_stride + x;
                if (is_whole) continue;
                std::fill(std::copy_n(from[i], count, scratch[i]), scratch[i] + LINE_PIXELS, 0.f);
                from[i] = scratch[i];
            }
            for (size_t i = 0; i < RESULTS; ++i) to[i] = is_whole && i < kept ? place(i) : scratch[INPUTS + i];
            step(from, to, terms, count);
            for (size_t i = 0; i < kept && !is_whole; ++i) std::copy_n(to[i], count, place(i));
            for (size_t i = 0; i < RESULTS && sums; ++i) add_moments(to[i], count, &by_task[2 * (task * RESULTS + i)]);
        }
    });
    for (size_t i = 0; i < by_task.size(); ++i) sums[i % (2 * RESULTS)] += by_task[i];
}

#define EACH_PIXEL(step)                                                                                    \
    EXPORT void each_##step(const Plane* in, int64_t height, int64_t width, const float* terms, float* out, \
                            int64_t kept, double* sums, int threads) {                                      \
        each_pixel(step, in, height, width, terms, out, kept, sums, threads);                               \
    }

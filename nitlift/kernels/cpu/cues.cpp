// `Backend.cues`: the bright branch's view of a picture, reduced down the columns and then along the rows.
#include <memory>

#include "pictures.h"
#include "steps.h"

// A resampling matrix without its zeros.
struct Band {
    const int64_t* firsts;
    const float* weights;
    int64_t count, taps;
};

namespace {

constexpr int CUES = 4, BAND_ROWS = 17;

// Rows `top` to `bottom` of the working size, at the picture's width, with each pixel's cues together.
void reduce_down(const Picture& picture, Band rows, int64_t top, int64_t bottom, float* to, int64_t stride) {
    Buffer ring(rows.taps * CUES * Line::STRIDE);
    auto held = [&](int64_t y) { return ring + y % rows.taps * CUES * Line::STRIDE; };
    std::vector<const float*> lines(rows.taps);
    Line codes{};
    alignas(64) float sums[CUES][LINE_PIXELS];
    for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
        const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
        for (int64_t row = top, y = rows.firsts[top]; row < bottom; ++row) {
            for (; y < rows.firsts[row] + rows.taps; ++y) {
                picture.read_line(y, left, count, codes);
                float* cues = held(y);
                steps::cues_of({PLANES_OF(codes)}, {PLANES(cues, Line::STRIDE), cues + 3 * Line::STRIDE}, nullptr,
                               count);
            }
            for (int64_t tap = 0; tap < rows.taps; ++tap) lines[tap] = held(rows.firsts[row] + tap);
            const float* weights = rows.weights + row * rows.taps;
            for (int x = 0; x < count; x += 2 * LANES) {
                Vec sum[2 * CUES] = {};
                for (int64_t tap = 0; tap < rows.taps; ++tap)
                    EACH_OF(2 * CUES)
                        sum[i] += weights[tap] * load(lines[tap] + i / 2 * Line::STRIDE + x + i % 2 * LANES);
                EACH_OF(2 * CUES) store(sums[i / 2] + x + i % 2 * LANES, sum[i]);
            }
            float* __restrict pixels = to + (row - top) * stride + CUES * left;
            for (int x = 0; x < count; ++x)
                for (int c = 0; c < CUES; ++c) pixels[CUES * x + c] = sums[c][x];
        }
    }
}

}  // namespace

// `to` is (CUES, rows, columns). There is a multiple of 8 columns.
EXPORT void reduced_cues(const Picture& picture, const Band& rows, const Band& columns, float* to, int threads) {
    parallel_spans(rows.count, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        const int64_t stride = CUES * picture.width;
        const std::unique_ptr<float[]> pixels(new float[(bottom - top) * stride]);
        reduce_down(picture, rows, top, bottom, pixels.get(), stride);
        for (int64_t row = top; row < bottom; ++row)
            for (int64_t column = 0; column < columns.count; column += 8) {
                const float *firsts[8], *weights = columns.weights + column * columns.taps;
                EACH_OF(8) firsts[i] = &pixels[(row - top) * stride + CUES * columns.firsts[column + i]];
                Quad sums[8] = {};
                for (int64_t tap = 0; tap < columns.taps; ++tap)
                    EACH_OF(8) sums[i] += weights[i * columns.taps + tap] * load<Quad>(firsts[i] + CUES * tap);
                for (int c = 0; c < CUES; ++c)
                    EACH_OF(8) to[(c * rows.count + row) * columns.count + column + i] = sums[i][c];
            }
    });
}

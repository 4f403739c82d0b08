// `overview_of`: a picture clipped to 0..1, and reduced down the columns and then along the rows.
#include <memory>

#include "pictures.h"

// A resampling matrix without its zeros.
struct Band {
    const int64_t* firsts;
    const float* weights;
    int64_t count, taps;
};

namespace {

constexpr int CHANNELS = 3, PADDED = 4, BAND_ROWS = 16;

// Rows `top` to `bottom` of the overview, at the picture's width, with each pixel's channels together.
void reduce_down(const Picture& picture, Band rows, int64_t top, int64_t bottom, float* to, int64_t stride) {
    Buffer ring(rows.taps * CHANNELS * Line::STRIDE);
    auto held = [&](int64_t y) { return ring + y % rows.taps * CHANNELS * Line::STRIDE; };
    std::vector<const float*> lines(rows.taps);
    Line codes{};
    alignas(64) float sums[CHANNELS][LINE_PIXELS];
    for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
        const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
        for (int64_t row = top, y = rows.firsts[top]; row < bottom; ++row) {
            for (; y < rows.firsts[row] + rows.taps; ++y) {
                picture.read_line(y, left, count, codes);
                for (int c = 0; c < CHANNELS; ++c)
                    for (int x = 0; x < count; x += LANES)
                        store(held(y) + c * Line::STRIDE + x, clamp(load(codes.planes[c] + x), splat(0), splat(1)));
            }
            for (int64_t tap = 0; tap < rows.taps; ++tap) lines[tap] = held(rows.firsts[row] + tap);
            const float* weights = rows.weights + row * rows.taps;
            for (int x = 0; x < count; x += 2 * LANES) {
                Vec sum[2 * CHANNELS] = {};
                for (int64_t tap = 0; tap < rows.taps; ++tap)
                    EACH_OF(2 * CHANNELS)
                        sum[i] += weights[tap] * load(lines[tap] + i / 2 * Line::STRIDE + x + i % 2 * LANES);
                EACH_OF(2 * CHANNELS) store(sums[i / 2] + x + i % 2 * LANES, sum[i]);
            }
            float* __restrict pixels = to + (row - top) * stride + PADDED * left;
            for (int x = 0; x < count; ++x)
                for (int c = 0; c < PADDED; ++c) pixels[PADDED * x + c] = c < CHANNELS ? sums[c][x] : 0;
        }
    }
}

}  // namespace

// `to` is (CHANNELS, rows, columns). There is a multiple of 8 columns.
EXPORT void overview(const Picture& picture, const Band& rows, const Band& columns, float* to, int threads) {
    parallel_spans(rows.count, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        const int64_t stride = PADDED * picture.width;
        const std::unique_ptr<float[]> pixels(new float[(bottom - top) * stride]);
        reduce_down(picture, rows, top, bottom, pixels.get(), stride);
        for (int64_t row = top; row < bottom; ++row)
            for (int64_t column = 0; column < columns.count; column += 8) {
                const float *firsts[8], *weights = columns.weights + column * columns.taps;
                EACH_OF(8) firsts[i] = &pixels[(row - top) * stride + PADDED * columns.firsts[column + i]];
                Quad sums[8] = {};
                for (int64_t tap = 0; tap < columns.taps; ++tap)
                    EACH_OF(8) sums[i] += weights[i * columns.taps + tap] * load<Quad>(firsts[i] + PADDED * tap);
                for (int c = 0; c < CHANNELS; ++c)
                    EACH_OF(8) to[(c * rows.count + row) * columns.count + column + i] = sums[i][c];
            }
    });
}

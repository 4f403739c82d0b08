// `Backend.cues`: the bright branch's view of a picture, reduced down the columns and then along the rows.
#include "pictures.h"
#include "steps.h"

// A resampling matrix without its zeros.
struct Band {
    const int64_t* firsts;
    const float* weights;
    int64_t count, taps;
};

namespace {

constexpr int CUES = 4, BAND_ROWS = 16;

// `to` is (CUES, rows, columns).
void reduce(const Picture& picture, Band rows, Band columns, float* to, int threads) {
    const int64_t stride = divide_up(picture.width, LINE_PIXELS) * LINE_PIXELS + 16;
    parallel_spans(rows.count, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        Buffer buffer((bottom - top) * CUES * stride), interleaved(CUES * picture.width);
        float* const sums = buffer;
        Line codes{};
        alignas(64) float cues[CUES][Line::STRIDE];
        for (int64_t y = rows.firsts[top]; y < rows.firsts[bottom - 1] + rows.taps; ++y)
            for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
                const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
                picture.read_line(y, left, count, codes);
                steps::cues_of({PLANES_OF(codes)}, {cues[0], cues[1], cues[2], cues[3]}, nullptr, count);
                for (int64_t row = top; row < bottom; ++row) {
                    const int64_t tap = y - rows.firsts[row];
                    if (tap < 0 || tap >= rows.taps) continue;
                    const float weight = rows.weights[row * rows.taps + tap];
                    for (int c = 0; c < CUES; ++c) {
                        float* sum = sums + ((row - top) * CUES + c) * stride + left;
                        for (int x = 0; x < count; x += LANES) store(sum + x, load(sum + x) + weight * load(cues[c] + x));
                    }
                }
            }
        for (int64_t row = top; row < bottom; ++row) {
            const float* __restrict planes = sums + (row - top) * CUES * stride;
            float* __restrict pixels = interleaved;
            for (int64_t x = 0; x < picture.width; ++x)
                for (int c = 0; c < CUES; ++c) pixels[CUES * x + c] = planes[c * stride + x];
            for (int64_t column = 0; column < columns.count; ++column) {
                const float* first = pixels + CUES * columns.firsts[column];
                Quad sum{};
                for (int64_t tap = 0; tap < columns.taps; ++tap)
                    sum += columns.weights[column * columns.taps + tap] * load<Quad>(first + CUES * tap);
                for (int c = 0; c < CUES; ++c) to[(c * rows.count + row) * columns.count + column] = sum[c];
            }
        }
    });
}

}  // namespace

EXPORT void cues_of_codes(const float* codes, int64_t height, int64_t width, const Band* rows, const Band* columns,
                          float* to, int threads) {
    reduce(FloatPicture(codes, height, width), *rows, *columns, to, threads);
}

EXPORT void cues_of_planes(const Planes* sdr, const Band* rows, const Band* columns, float* to, int threads) {
    reduce(PlanePicture(*sdr), *rows, *columns, to, threads);
}

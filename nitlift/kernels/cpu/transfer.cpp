// nitlift/colour/transfer.py: PQ and BT.1886.
#include "curves.h"

namespace {

template <class Curve>
void each_value(const float* from, float* to, int64_t size, int threads) {
    parallel_lines(size, threads, [=](int64_t i, int count, Line& line) {
        if (count == LINE_PIXELS) return follow<Curve>(from + i, to + i, count);
        float* values = line.planes[0];
        std::copy_n(from + i, count, values);
        follow<Curve>(values, values, count);
        std::copy_n(values, count, to + i);
    });
}

}  // namespace

EXPORT void encode_pq(const float* nits, float* codes, int64_t size, int threads) {
    each_value<PqEncode>(nits, codes, size, threads);
}

EXPORT void decode_pq(const float* codes, float* nits, int64_t size, int threads) {
    each_value<PqDecode>(codes, nits, size, threads);
}

EXPORT void decode_bt1886(const float* codes, float* light, int64_t size, int threads) {
    each_value<SignedGamma>(codes, light, size, threads);
}

// For each row of PQ codes: the most light, and the sum of it.
EXPORT void light_of_rows(const float* codes, float* peaks, double* sums, int64_t height, int64_t width, int threads) {
    parallel_spans(height, 32, threads, [=](int64_t top, int64_t bottom) {
        alignas(64) float nits[LINE_PIXELS];
        for (int64_t y = top; y < bottom; ++y) {
            Vec peak{}, sum{};
            for (int64_t left = 0; left < width; left += LINE_PIXELS) {
                const int count = int(std::min<int64_t>(LINE_PIXELS, width - left));
                const float* from = codes + y * width + left;
                if (count < LINE_PIXELS) std::fill(std::copy_n(from, count, nits), nits + LINE_PIXELS, 0.f);
                follow<PqDecode>(count < LINE_PIXELS ? nits : from, nits, count);
                for (int x = 0; x < count; x += LANES) peak = vmax(peak, load(nits + x)), sum += load(nits + x);
            }
            peaks[y] = 0, sums[y] = sum_lanes(sum);
            for (int i = 0; i < LANES; ++i) peaks[y] = std::max(peaks[y], peak[i]);
        }
    });
}

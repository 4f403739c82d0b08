// nitlift/kernels/light_counts.py: histograms of a PQ picture's light, in one reading.
#include <mutex>

#include "curves.h"
#include "pictures.h"

namespace {

// A bin is the top 16 bits of a float: 128 to the stop, from 1/64 nit to 16384.
constexpr int BINS = 20 * 128, FIRST_BIN = (127 - 6) * 128, BAND_ROWS = 128;

INLINE IntVec bin_of(Vec nits) { return ((IntVec)clamp(nits, 0x1p-6f, 10000.f) >> 16) - FIRST_BIN; }

}  // namespace

// Adds to the counts of the largest channel and then of luminance, and raises each channel's peak.
EXPORT void light_counts(const Picture& picture, const float* weights, int64_t* counts, float* peak_nits, int threads) {
    std::mutex adding;
    parallel_spans(picture.height, BAND_ROWS, threads, [&](int64_t top, int64_t bottom) {
        int32_t own[2][BINS]{};
        IntVec bins[2][LINE_PIXELS / LANES];
        Pixels peaks{};
        Line line{};
        for (int64_t y = top; y < bottom; ++y)
            for (int64_t left = 0; left < picture.width; left += LINE_PIXELS) {
                const int count = int(std::min<int64_t>(LINE_PIXELS, picture.width - left));
                picture.read_line(y, left, count, line);
                for (auto& plane : line.planes) std::fill(plane + count, plane + LINE_PIXELS, 0.f);
                follow<PqDecode>(line, line, count);
                for (int x = 0; x < count; x += LANES) {
                    const Pixels nits = line[x];
                    peaks = each([&](int c) { return vmax(nits[c], peaks[c]); });
                    bins[0][x / LANES] = bin_of(largest(nits));
                    bins[1][x / LANES] = bin_of(weights[0] * nits[0] + weights[1] * nits[1] + weights[2] * nits[2]);
                }
                for (int x = 0; x < count; ++x) REPEAT(i, 2) ++own[i][reinterpret_cast<const int32_t*>(bins[i])[x]];
            }
        const std::lock_guard lock(adding);
        for (int bin = 0; bin < 2 * BINS; ++bin) counts[bin] += own[bin / BINS][bin % BINS];
        for (int c = 0; c < 3; ++c)
            for (int lane = 0; lane < LANES; ++lane) peak_nits[c] = std::max(peak_nits[c], peaks[c][lane]);
    });
}

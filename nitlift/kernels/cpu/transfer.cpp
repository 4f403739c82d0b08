// nitlift/colour/transfer.py: PQ.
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

// nitlift/kernels/segments.py
#include "segments.h"

#include "parallel.h"

EXPORT void follow_segments(const float* values, float* out, int64_t size, const Segments* segments, int threads) {
    const Segments curve = *segments;
    parallel_pixels(size, threads, [=](int64_t i, int n) { store(out + i, curve(load(values + i, n)), n); });
}

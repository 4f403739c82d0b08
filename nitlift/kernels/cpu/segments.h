// nitlift/kernels/segments.py: a curve as straight segments, found by a float's leading bits.
#pragma once

#include "simd.h"

struct Segments {
    const float (*lines)[2];  // intercept and slope
    int32_t dropped_bits;
    float top;

    INLINE Vec operator()(Vec values) const {
        Vec x = clamp(values, 0.f, top), intercept, slope;
        IntVec segment = (IntVec)x >> dropped_bits;
        for (int lane = 0; lane < LANES; ++lane) {
            intercept[lane] = lines[uint32_t(segment[lane])][0];
            slope[lane] = lines[uint32_t(segment[lane])][1];
        }
        return intercept + slope * x;
    }
};

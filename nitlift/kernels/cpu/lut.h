// nitlift/colour/lut.py: tetrahedral interpolation.
#pragma once

#include "line.h"

struct Lut {
    const float* table;  // (size, size, size, 4), indexed by red, green and blue; the fourth value is padding
    int64_t size;

    // Works in whole vectors, on planes that lie `from_stride` and `to_stride` apart. `to` may be `from`.
    void interpolate(const float* from, int64_t from_stride, float* to, int64_t to_stride, int count) const;

    void interpolate(const Line& from, Line& to, int count) const {
        interpolate(from.planes[0], Line::STRIDE, to.planes[0], Line::STRIDE, count);
    }
};

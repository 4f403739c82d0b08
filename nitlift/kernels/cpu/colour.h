// Vectors of pixels, and the colour arithmetic of nitlift/colour on them.
#pragma once

#include "simd.h"

struct Pixels {
    Vec c[3];
    INLINE Vec& operator[](int i) { return c[i]; }
    INLINE Vec operator[](int i) const { return c[i]; }
};

template <class F>
INLINE Pixels each(const F& f) {
    return {{f(0), f(1), f(2)}};
}

INLINE Pixels operator*(Pixels p, Vec gain) { return {{p[0] * gain, p[1] * gain, p[2] * gain}}; }
INLINE Pixels operator+(Pixels p, Pixels q) { return {{p[0] + q[0], p[1] + q[1], p[2] + q[2]}}; }
INLINE Pixels operator-(Pixels p, Pixels q) { return {{p[0] - q[0], p[1] - q[1], p[2] - q[2]}}; }
INLINE Pixels choose(IntVec where, Pixels p, Pixels q) {
    return each([&](int c) { return where ? p[c] : q[c]; });
}
INLINE Vec largest(Pixels p) { return vmax(p[0], vmax(p[1], p[2])); }
INLINE Vec dot(const float* weights, Pixels p) { return weights[0] * p[0] + weights[1] * p[1] + weights[2] * p[2]; }
INLINE Pixels transform(const float* matrix, Pixels p) {
    return {{dot(matrix, p), dot(matrix + 3, p), dot(matrix + 6, p)}};
}

INLINE Pixels load_planes(const float* from, int64_t plane_size, int count) {
    return {{load(from, count), load(from + plane_size, count), load(from + 2 * plane_size, count)}};
}

INLINE void store_planes(float* to, int64_t plane_size, Pixels p, int count) {
    for (int c = 0; c < 3; ++c) store(to + c * plane_size, p[c], count);
}

INLINE Pixels unit_range(Pixels p) {
    return each([&](int c) { return clamp(p[c], 0.f, 1.f); });
}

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

constexpr float BT1886_GAMMA = 2.4f;
constexpr float PQ_M1 = 2610.f / 16384, PQ_M2 = 2523.f / 32, PQ_C1 = 3424.f / 4096, PQ_C3 = 2392.f / 128;

INLINE Vec pq_encode(Vec nits) {
    Vec y = vpow(vmin(nits * 1e-4f, 1.f), PQ_M1);
    Vec excess = (1 - PQ_C1) * (y - 1.f);  // the standard's ratio is 1 + excess / (1 + c3 y)
    return vexp2(PQ_M2 / LN2 * log_ratio(excess / (2.f + 2 * PQ_C3 * y + excess)));
}

INLINE Vec pq_decode(Vec code) {
    Vec below_one = -expm1_small(vlog2(clamp(code, 1e-7f, 1.f)) * (LN2 / PQ_M2));
    return 1e4f * vpow((1 - PQ_C1 - below_one) / (1 - PQ_C1 + PQ_C3 * below_one), 1 / PQ_M1);
}

INLINE Pixels pq_encode(Pixels p) { return {{pq_encode(p[0]), pq_encode(p[1]), pq_encode(p[2])}}; }
INLINE Pixels pq_decode(Pixels p) { return {{pq_decode(p[0]), pq_decode(p[1]), pq_decode(p[2])}}; }

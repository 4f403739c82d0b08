// nitlift/quality/metrics.py: what is outside BT.709, and how far.
#pragma once

#include "colour.h"

struct Bt709Gamut {
    float to_bt709[9], to_xyz[9], master_nits, tolerance;

    INLINE Pixels scaled(Pixels nits) const {
        return transform(to_bt709, each([&](int c) { return clamp(nits[c] * (1 / master_nits), 0.f, 1.f); }));
    }
    INLINE IntVec is_wide(Pixels r) const {
        Vec top = largest(r), bottom = vmin(r[0], vmin(r[1], r[2]));
        return (bottom < -tolerance * top) | (top > 1 + tolerance);
    }
    INLINE Vec distance(Pixels r) const {
        Pixels d = transform(to_xyz, each([&](int c) { return r[c] - clamp(r[c], 0.f, 1.f); }));
        return vsqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
    }
};

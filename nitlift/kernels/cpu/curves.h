// nitlift/colour/transfer.py, as minimax polynomials and their ratios. They take N vectors at once, a step of each
// in turn, so that the processor always has work that is not waiting.
#pragma once

#include "line.h"

#define EACH_OF(N) _Pragma("GCC unroll 8") for (int i = 0; i < N; ++i)

// `terms` start with the constant one.
template <int N, int TERMS>
INLINE void polynomial(const float (&terms)[TERMS], const Vec* x, Vec* sum) {
    EACH_OF(N) sum[i] = x[i] * terms[TERMS - 1] + terms[TERMS - 2];
#pragma GCC unroll 8
    for (int k = TERMS - 3; k >= 0; --k) EACH_OF(N) sum[i] = sum[i] * x[i] + terms[k];
}

// `terms` are those of log2(1 + f) / f, for 1 + f between sqrt(1/2) and sqrt(2).
template <int N, int TERMS>
INLINE void logarithm(const float (&terms)[TERMS], const Vec* x, Vec* result) {
    constexpr int ROOT_HALF_BITS = 0x3f3504f3;
    Vec f[N];
    EACH_OF(N) f[i] = (Vec)((((IntVec)x[i] - ROOT_HALF_BITS) & 0x7fffff) + ROOT_HALF_BITS) - 1.f;
    polynomial<N>(terms, f, result);
    EACH_OF(N) result[i] = result[i] * f[i] + to_float(((IntVec)x[i] - ROOT_HALF_BITS) >> 23);
}

// x^2.4, mirrored about zero, within 7 parts in a million. It is exact at 0 and 1.
struct SignedGamma {
    template <int N>
    static INLINE void apply(Vec* x) {
        constexpr float LOG[] = {1.44257797f, -0.720241381f, 0.486687221f, -0.394582189f, 0.252663145f};
        constexpr float EXP[] = {1.f, 0.693124182f, 0.240240986f, 0.0559065254f, 0.00958289206f};
        constexpr float ROUNDER = 0x1.8p23f;  // a sum with it has a whole number in its low bits
        Vec size[N], octaves[N], rounded[N], root[N];
        EACH_OF(N) size[i] = vabs(x[i]);
        logarithm<N>(LOG, size, octaves);
        EACH_OF(N) octaves[i] *= 0.4f;
        EACH_OF(N) rounded[i] = octaves[i] + ROUNDER;
        EACH_OF(N) octaves[i] -= rounded[i] - ROUNDER;
        polynomial<N>(EXP, octaves, root);
        EACH_OF(N) x[i] = x[i] * size[i] * (Vec)((Bits)root[i] + ((Bits)rounded[i] << 23));
    }
    typedef uint32_t Bits __attribute__((vector_size(sizeof(Vec))));
};

constexpr float PQ_BLACK = 7.30955903e-7f;  // the code of no light

// Within 1e-6. The fit is of the code's square root, over log2 of 1e-12 to 1e4 nits.
struct PqEncode {
    template <int N>
    static INLINE void apply(Vec* x) {
        constexpr float LOG[] = {1.44271349f, -0.7211318f, 0.479347549f, -0.367490859f, 0.322160137f, -0.206594457f};
        constexpr float ABOVE[] = {0.387227838f,   0.0550485432f,   0.003437266f,
                                   0.00011344051f, 1.94491905e-06f, 1.36024793e-08f};
        constexpr float BELOW[] = {1.f, 0.0243303151f, 0.00329820058f, 3.19727068e-05f, 2.48141795e-06f};
        Vec octaves[N], above[N], below[N];
        EACH_OF(N) x[i] = clamp(x[i], DARKEST_NITS, 1e4f);
        logarithm<N>(LOG, x, octaves);
        polynomial<N>(ABOVE, octaves, above);
        polynomial<N>(BELOW, octaves, below);
        EACH_OF(N) above[i] /= below[i];
        EACH_OF(N) x[i] = vmin(above[i] * above[i], 1.f);
    }
    static constexpr float DARKEST_NITS = 3e-13f;  // the fit is under PQ_BLACK here, so black comes back as 0
};

// Within 4 parts in a million from 5 nits to 2000, and 15 elsewhere. The fit is of the fourth root of nits / code².
struct PqDecode {
    template <int N>
    static INLINE void apply(Vec* x) {
        constexpr float ABOVE[] = {3.01349691f, 8.46864635f, 4.05100059f, -2.9184196f, -0.838395014f, -0.289197155f};
        constexpr float BELOW[] = {1.f, 1.29178607f, -3.08894529f, -2.1677267f, 2.89184517f};
        Vec root[N], above[N], below[N];
        EACH_OF(N) x[i] = clamp(x[i] - PQ_BLACK, 0.f, 1 - PQ_BLACK);
        EACH_OF(N) root[i] = vsqrt(x[i]) - 0.5f;
        polynomial<N>(ABOVE, root, above);
        polynomial<N>(BELOW, root, below);
        EACH_OF(N) above[i] /= below[i];
        EACH_OF(N) x[i] *= above[i] * above[i];
        EACH_OF(N) x[i] = vmin(x[i] * x[i], 1e4f);
    }
};

template <class Curve>
INLINE Vec follow(Vec v) {
    Curve::template apply<1>(&v);
    return v;
}

constexpr int CURVE_VECTORS = 4;
constexpr int whole_curves(int count) { return divide_up(count, CURVE_VECTORS * LANES) * CURVE_VECTORS * LANES; }

// `to` may be `from`. Both hold a whole line.
template <class Curve>
void follow(const float* from, float* to, int count) {
    constexpr int N = CURVE_VECTORS;
    for (int x = 0; x < count; x += N * LANES) {
        Vec values[N];
        EACH_OF(N) values[i] = load(from + x + i * LANES);
        Curve::template apply<N>(values);
        EACH_OF(N) store(to + x + i * LANES, values[i]);
    }
}

template <class Curve>
void follow(const Line& from, Line& to, int count) {
    for (int c = 0; c < 3; ++c) follow<Curve>(from.planes[c], to.planes[c], count);
}

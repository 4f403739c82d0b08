// nitlift/quality/scopes/overlays.py, each in one pass.
#include "gamut.h"
#include "parallel.h"
#include "segments.h"

struct OverlayConstants {
    Bt709Gamut gamut;
    float luma[3], highlight_nits, largest_distance, stripe[3], turbo[3][256];
};

namespace {

enum Kind { HEAT_MAP, HIGHLIGHT_ZEBRA, WIDE_GAMUT_ZEBRA, GAMUT_MAP };

struct Overlay : OverlayConstants {
    Segments curve;
    int64_t kind;

    // Turbo where marked, and `grey` elsewhere.
    template <class Position>
    INLINE Pixels coloured(IntVec marked, Vec grey, const Position& position) const {
        Pixels codes{{grey, grey, grey}};
        if (!any(marked)) return codes;
        IntVec entry = truncate(255.f * clamp(position(), 0.f, 1.f) + 0.5f);
        auto channel = [&](int c) {
            Vec values;
            for (int lane = 0; lane < LANES; ++lane) values[lane] = turbo[c][entry[lane]];
            return values;
        };
        return choose(marked, {{channel(0), channel(1), channel(2)}}, codes);
    }

    INLINE Pixels operator()(Pixels nits, Vec on_stripe) const {
        Vec y = dot(luma, nits);
        if (kind == HEAT_MAP) {
            auto decades = [&] { return vlog2(vmax(y * (1 / highlight_nits), 1.f)) * 0.30103f; };
            return coloured(y > highlight_nits, curve(y), decades);
        }
        Pixels bt709 = gamut.scaled(nits);
        if (kind == GAMUT_MAP) {
            auto root = [&] { return vsqrt(gamut.distance(bt709) * (1 / largest_distance)); };
            return coloured(gamut.is_wide(bt709), curve(y), root);
        }
        IntVec inked = (kind == HIGHLIGHT_ZEBRA ? y > highlight_nits : gamut.is_wide(bt709)) & (on_stripe > 0.f);
        Pixels light = transform(gamut.to_bt709, nits), ink{{splat(stripe[0]), splat(stripe[1]), splat(stripe[2])}};
        return choose(inked, ink, {{curve(light[0]), curve(light[1]), curve(light[2])}});
    }
};

}  // namespace

// `curve` gives the greys of a heat map, or the preview.
EXPORT void draw_overlay(const float* nits, float* codes, int64_t height, int64_t width, int64_t kind, int64_t period,
                         const OverlayConstants* constants, const Segments* curve, int threads) {
    const Overlay op{*constants, *curve, kind};
    std::vector<float> diagonals(width + period + LANES);
    for (size_t i = 0; i < diagonals.size(); ++i) diagonals[i] = int64_t(i) % period < period / 2;
    parallel_spans(height, 16, threads, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
            const float* stripes = diagonals.data() + row % period;
            for (int64_t x = 0, at = row * width; x < width; x += LANES, at += LANES) {
                int n = std::min<int64_t>(LANES, width - x);
                Pixels drawn = op(load_planes(nits + at, height * width, n), load(stripes + x));
                store_planes(codes + at, height * width, drawn, n);
            }
        }
    });
}
